"""The `train` function. It imports torch only after the training data has been validated."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from regard._core.errors import InputError, Option, require_extra
from regard._inference.batching import count_usable_cores
from regard._inference.model import Model, load
from regard._inference.model_store import (
    BUNDLED_DIRECTORY,
    check_destination,
    read_manifest,
    resolve_model_directory,
)
from regard._io.corpora.corpus import CorpusSource, list_corpus_sources, read_corpus
from regard._papers.catalog import validate_architecture_name
from regard._training.dataset import drop_unsupported_annotations, has_phrases, make_dataset
from regard._training.model_export import export_model

_PathLike = str | os.PathLike[str]


def train(
    files: CorpusSource | Iterable[CorpusSource],
    output: _PathLike,
    *,
    arch: str | None = None,
    dev: CorpusSource | None = None,
    vectors: _PathLike | None = None,
    encoder: _PathLike | None = None,
    from_model: _PathLike | None = None,
    epochs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    find_targets: bool = False,
    settings: Mapping[str, object] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
) -> Model:
    """Train a model and save it, as `regard train` does.

    With neither `arch` nor `from_model`, the bundled model is fine-tuned on the labels of `files`.
    An interrupted call resumes from its checkpoint when it is repeated.

    Args:
        files: The labelled training data: one or more paths, or pandas or Polars frames.
        output: The directory in which the model is saved.
        arch: The name of an architecture to train from scratch. `regard models` lists them.
        dev: The validation data. By default, it is split off from `files`.
        vectors: A file of pretrained word vectors, for an architecture that uses them.
        encoder: The name or directory of a pretrained encoder. Without `arch`, it selects the
            `regard` architecture.
        from_model: A saved model to fine-tune. Its labels are kept.
        epochs: The maximum number of epochs. The default depends on the architecture.
        seed: The random seed, from 0 to 2**32 - 1.
        threads: The maximum number of CPU threads.
        find_targets: Whether `files` annotate every target, so that the model can learn to detect
            targets. It requires the `regard` architecture.
        settings: Hyperparameter overrides by name, such as `{"batch_size": 8}`.
        sheet: The worksheet to read from a workbook.
        encoding: The text encoding of the files. By default, it is detected.
        header: Whether the first row of a table holds column names. By default, it is detected.
        text_column: The name of the column of texts. By default, it is detected.
        target_column: The name of the column of targets. By default, it is detected.
        label_column: The name of the column of labels. By default, it is detected.

    Returns:
        The trained model, loaded from `output`.

    Raises:
        RegardError: An argument or the data is invalid, the `train` extra is not installed, or
            `output` cannot be written.
    """
    sources = list_corpus_sources(files)
    directory = Path(output).expanduser()
    if arch is not None:
        validate_architecture_name(arch)
    elif encoder is not None and from_model is None:
        arch = "regard"
    base_directory = _resolve_base_model(arch, from_model, vectors, encoder)
    if not sources:
        raise InputError("There are no files to train on. Give at least one.")
    if not isinstance(seed, int) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads must be a whole number of at least 1, not {threads!r}.")
    if (
        find_targets
        and (arch if base_directory is None else read_manifest(base_directory).architecture)
        != "regard"
    ):
        raise InputError(
            t"Only the regard architecture finds targets. Leave out {Option('find_targets')}."
        )
    require_extra("train", "Training", "torch", "onnx", "onnxscript")
    check_destination(directory)

    base_manifest = None if base_directory is None else read_manifest(base_directory)
    may_add_opinion_heads = arch == "regard" and find_targets
    learns_opinions = base_manifest.finds_opinions if base_manifest else may_add_opinion_heads
    corpora = [
        read_corpus(
            source,
            sheet=sheet,
            encoding=encoding,
            header=header,
            text_column=text_column,
            target_column=target_column,
            label_column=label_column,
            complete=find_targets,
            categories=learns_opinions,
        )
        for source in (sources if dev is None else [*sources, dev])
    ]
    if may_add_opinion_heads:
        has_training_phrases = any(map(has_phrases, corpora[: len(sources)]))
        learns_opinions = has_training_phrases and read_manifest(BUNDLED_DIRECTORY).finds_opinions
    detects_targets = base_manifest is not None and base_manifest.finds_targets
    corpora = [
        drop_unsupported_annotations(
            corpus, opinions=learns_opinions, rejections=detects_targets or learns_opinions
        )
        for corpus in corpora
    ]
    data = make_dataset(
        corpora[: len(sources)],
        None if dev is None else corpora[-1],
        seed=seed,
        start_labels=base_manifest.labels if base_manifest else None,
        keep_labels=from_model is not None,
    )
    from regard._papers.networks.registry import get_network_architectures
    from regard._training.neural import RunInputs, fine_tune, limit_threads, train_from_scratch

    overrides = dict(settings or {}) | ({} if epochs is None else {"epochs": epochs})
    checkpoint = directory.resolve().with_name(f"{directory.resolve().name}.checkpoint")
    run = RunInputs(data, seed, overrides, checkpoint, threads or count_usable_cores())
    vector_path = None if vectors is None else Path(vectors).expanduser()
    with limit_threads(threads):
        if arch is None:
            manifest, write_files = fine_tune(run, base_directory or BUNDLED_DIRECTORY)
        elif arch in get_network_architectures():
            encoder_name = None if encoder is None else os.fspath(encoder)
            manifest, write_files = train_from_scratch(
                run, arch, vector_path, encoder_name, opinions=learns_opinions
            )
        elif encoder is None:
            from regard._papers.linear.architectures import get_linear_architectures

            manifest, write_files = get_linear_architectures()[arch].fit(
                data.train,
                data.dev,
                data.labels,
                vectors=vector_path,
                seed=seed,
                overrides=overrides,
            )
        else:
            raise InputError(t"{arch} has no pretrained encoder. Leave out {Option('encoder')}.")
        export_model(
            manifest,
            write_files,
            data,
            directory,
            seed=seed,
            base_directory=base_directory,
            threads=threads,
        )
    checkpoint.unlink(missing_ok=True)
    return load(directory, threads=threads)


def _resolve_base_model(
    arch: str | None,
    from_model: _PathLike | None,
    vectors: _PathLike | None,
    encoder: _PathLike | None,
) -> Path | None:
    """Return the directory of the model to fine-tune, or None to train from scratch."""
    if from_model is None:
        if arch is None and vectors is not None:
            raise InputError(
                t"{Option('vectors')} needs an architecture that reads them: "
                t"{Option('arch', 'tan-fm-pe')}."
            )
        return BUNDLED_DIRECTORY if arch is None else None
    if (arch, vectors, encoder) != (None, None, None):
        raise InputError(
            t"{Option('from_model')} takes the architecture, vectors and encoder from the model "
            t"that it names. Leave out {Option('from_model')}, or {Option('arch')}, "
            t"{Option('vectors')} and {Option('encoder')}."
        )
    return resolve_model_directory(from_model)
