"""One run: train, select on validation data, optionally retrain, and score on the test file."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from regard._core.console import log
from regard._core.files import atomic_write
from regard._core.metrics import IntArray
from regard._core.types import SENTIMENTS, Example
from regard._evaluation.label_scoring import predict_log_probabilities
from regard._inference.model import Model, load
from regard._inference.model_store import Manifest, save_model
from regard._networks.base import Network
from regard._networks.masking import TargetMasks
from regard._papers.linear.architectures import get_linear_architectures
from regard._papers.networks.registry import get_network_architectures
from regard._papers.networks.tan import Tan
from regard._papers.reproduce.published_results import (
    ATTENTION_CORPUS,
    CONTRAST_SENTENCE,
    CONTRAST_TARGETS,
    SHIFT_SENTENCE,
    SHIFT_TARGET,
    SHIFT_WEIGHTS,
)
from regard._papers.reproduce.run_fingerprint import PAPER_NORMALIZATION, compute_fingerprint
from regard._papers.reproduce.run_plan import RunSpec
from regard._papers.reproduce.run_records import (
    RunRecord,
    build_test_fields,
    compute_scores,
    encode_digits,
    get_gold_labels,
    read_record,
    write_record,
)
from regard._papers.reproduce.standard_corpora import CorpusSplits
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document, make_batch
from regard._training.checkpoint import Checkpoint
from regard._training.forward import predict_items
from regard._training.items import TrainingItem, make_items
from regard._training.loop import enable_bfloat16, fit_network, supports_bfloat16
from regard._training.trainable import TrainableModel, apply_overrides, create_trainable_model


class _EpochLog:
    """Per-epoch metrics, stored next to the checkpoint.

    Entries are keyed by validation score, which the checkpoint also stores. Epoch numbers would be
    ambiguous, because a resumed run may repeat epochs.
    """

    def __init__(self, checkpoint: Path, expected_fingerprint: dict[str, str]) -> None:
        """Load the log. Delete `checkpoint` if the log was saved with a different fingerprint."""
        self._path, self._fingerprint = checkpoint.with_suffix(".json"), expected_fingerprint
        saved = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        if saved.get("fingerprint", expected_fingerprint) != expected_fingerprint:
            log.warning("%s has a different split or tokenization. Restarting.", checkpoint)
            checkpoint.unlink(missing_ok=True)
            saved = {}
        self._entries: dict[str, dict[str, Any]] = saved.get("entries", {})
        self._start_time: float = time.process_time() - saved.get("seconds", 0)
        self._save()

    def get_cpu_seconds(self) -> float:
        return time.process_time() - self._start_time

    def add(self, score: float, entry: dict[str, Any]) -> None:
        self._entries[repr(score)] = entry
        self._save()

    def get(self, score: float) -> dict[str, Any]:
        return self._entries[repr(score)]

    def _save(self) -> None:
        state = {"seconds": self.get_cpu_seconds(), "entries": self._entries}
        with atomic_write(self._path) as temporary_path:
            temporary_path.write_text(json.dumps(state | {"fingerprint": self._fingerprint}))


@torch.no_grad()
def _compute_attention(network: Tan, tokenizer: Tokenizer) -> dict[str, list[list[float]]]:
    """Return sentence attention weights: one row per `SHIFT_WEIGHTS` or `CONTRAST_TARGETS` item."""
    masks = _build_target_masks(SHIFT_SENTENCE, [SHIFT_TARGET] * len(SHIFT_WEIGHTS), tokenizer)
    target_weights = torch.zeros(masks.ids.shape)
    target_weights[masks.target] = torch.tensor(
        [[weight, 1 - weight] for weight in SHIFT_WEIGHTS]
    ).flatten()
    weights = {
        "shift": network.attend(masks, target_weights)[1],
        "contrast": network.attend(
            _build_target_masks(CONTRAST_SENTENCE, list(CONTRAST_TARGETS), tokenizer)
        )[1],
    }
    return {
        name: by_scope["sentence"].double().round(decimals=3).tolist()
        for name, by_scope in weights.items()
    }


def _build_target_masks(text: str, targets: list[str], tokenizer: Tokenizer) -> TargetMasks:
    document = Document(text, tokenizer)
    located_targets = [
        document.get_window_for_span((text.index(target), text.index(target) + len(target)))
        for target in targets
    ]
    batch = make_batch(
        [document.build_window(token_range, [target]) for token_range, target in located_targets]
    )
    return TargetMasks(**{name: torch.from_numpy(array) for name, array in batch.items()})


@dataclass(frozen=True)
class Experiment:
    """A run together with its data and output paths."""

    run: RunSpec
    data: CorpusSplits
    vectors: Path | None
    record_path: Path
    checkpoint: Path
    """Named by a digest of the run's configuration, so that no other run can resume from it."""

    def create_initial_record(self) -> RunRecord:
        """Return the fields of the first training's record that are known before training."""
        return replace(
            self._create_base_record(),
            fingerprint=compute_fingerprint(self.run, self.data),
            retrained=False,
        )

    def list_differences(self, record: RunRecord) -> list[str]:
        """Name the fields in which `record` differs from this run. Empty if it matches."""
        if record.fingerprint:
            return record.list_differences(
                replace(self.create_initial_record(), retrained=self.run.retrain)
            )
        return record.list_differences(self._create_base_record())

    def execute(self) -> RunRecord:
        """Train and evaluate the model, resuming from a checkpoint if one exists."""
        if self.run.model in get_linear_architectures():
            train, retrain = _train_linear, _retrain_linear
        else:
            train, retrain = _train_network, _retrain_network
        if not self.run.retrain:
            return train(self)
        first_record = self._find_first_record()
        if first_record is None:
            first_record = train(self)
            write_record(self.checkpoint.with_suffix(".first.json"), first_record)
        log.info("Training %s again, on the entire training file.", self.run)
        record = retrain(self, first_record)
        return replace(record, fingerprint=compute_fingerprint(self.run, self.data), retrained=True)

    def delete_checkpoints(self) -> None:
        """Delete the files that are needed only to resume after an interruption."""
        for suffix in (".safetensors", ".json", ".first.json", ".again.safetensors"):
            self.checkpoint.with_suffix(suffix).unlink(missing_ok=True)

    def _create_base_record(self) -> RunRecord:
        run, vectors = self.run, self.vectors.name if self.vectors else None
        fields = run.model, run.corpus, run.seed, run.get_settings(), self.data.files, vectors
        return RunRecord(*fields, retrained=run.retrain)

    def _find_first_record(self) -> RunRecord | None:
        """Return the saved first training of an interrupted run, or of the record to replace."""
        paths = self.checkpoint.with_suffix(".first.json"), self.record_path
        records = (read_record(path) for path in paths if path.exists())
        return next(
            (record for record in records if self.list_differences(record) == ["retrained"]), None
        )


def _train_linear(experiment: Experiment) -> RunRecord:
    test, start_time = experiment.data.test, time.process_time()
    train, dev = experiment.data.get_train_and_dev(experiment.run.seed)
    manifest, model = _fit_linear(experiment, train, dev, {})
    training = manifest.training
    result_fields = (
        build_test_fields(test, encode_digits(_predict_labels(model, test))) if test else {}
    )
    return replace(
        experiment.create_initial_record(),
        sources={kind: source for kind, source in training["sources"].items() if kind != "vectors"},
        chosen={key: training[key] for key in ("best_epoch", "c") if key in training},
        parameters=training["parameters"],
        validation=compute_scores(get_gold_labels(dev), _predict_labels(model, dev)),
        cpu_seconds=round(time.process_time() - start_time, 1),
        **result_fields,
    )


def _retrain_linear(experiment: Experiment, first_record: RunRecord) -> RunRecord:
    test, start_time = experiment.data.test or [], time.process_time()
    chosen = {
        "epochs" if key == "best_epoch" else key: value
        for key, value in first_record.chosen.items()
    }
    manifest, model = _fit_linear(experiment, experiment.data.train, None, chosen)
    result_fields = build_test_fields(test, encode_digits(_predict_labels(model, test)))
    seconds = round(first_record.cpu_seconds + time.process_time() - start_time, 1)
    return replace(
        first_record,
        parameters=manifest.training["parameters"],
        cpu_seconds=seconds,
        **result_fields,
    )


def _fit_linear(
    experiment: Experiment,
    train: list[Example],
    dev: list[Example] | None,
    chosen: Mapping[str, float],
) -> tuple[Manifest, Model]:
    run, overrides = experiment.run, {**experiment.run.overrides, **chosen}
    manifest, write_files = get_linear_architectures()[run.model].fit(
        train, dev, SENTIMENTS, vectors=experiment.vectors, seed=run.seed, overrides=overrides
    )
    with tempfile.TemporaryDirectory(prefix="regard-") as temporary_path:
        save_model(Path(temporary_path, "model"), manifest, write_files, card="")
        return manifest, load(Path(temporary_path, "model"), threads=1)


def _predict_labels(model: Model, examples: list[Example]) -> IntArray:
    return np.asarray(predict_log_probabilities(model, examples)[0].argmax(1))


def _train_network(experiment: Experiment) -> RunRecord:
    run, data, initial_record = experiment.run, experiment.data, experiment.create_initial_record()
    epoch_log = _EpochLog(experiment.checkpoint, initial_record.fingerprint)
    train, dev = data.get_train_and_dev(run.seed)
    trainable, train_items = _prepare_training(experiment, train)
    dev_items, test_items = (
        _encode_examples(trainable, dev),
        _encode_examples(trainable, data.test or ()),
    )

    def validate(network: Network) -> float:
        dev_predictions = predict_items(network, dev_items)
        entry: dict[str, Any] = {
            "validation": compute_scores(dev_predictions.gold, dev_predictions.logits.argmax(1))
        }
        if test_items:
            test_predictions = predict_items(network, test_items)
            predicted = test_predictions.logits.argmax(1)
            entry |= {
                "test": compute_scores(test_predictions.gold, predicted),
                "predicted": encode_digits(predicted),
            }
        epoch_log.add(dev_predictions.compute_score(), entry)
        return dev_predictions.compute_score()

    network, architecture = trainable.network, trainable.architecture
    checkpoint = Checkpoint(experiment.checkpoint, experiment.checkpoint.stem)
    settings = architecture.settings
    history = fit_network(
        network, lambda _: train_items, validate, settings, seed=run.seed, checkpoint=checkpoint
    )
    entries = [epoch_log.get(score) for score in history.scores]
    best_entry = entries[history.best_epoch - 1]
    sources = {"encoder": trainable.origin} if architecture.token_unit == "subwords" else {}
    record = replace(
        initial_record,
        sources=sources | ({"precision": "bfloat16"} if _uses_bfloat16(run) else {}),
        chosen={"best_epoch": history.best_epoch},
        validation=best_entry["validation"],
        cpu_seconds=round(epoch_log.get_cpu_seconds(), 1),
        **_describe_network(experiment, trainable),
    )
    if not data.test:
        return record
    by_epoch = [entry["test"] for entry in entries]
    return replace(
        record, test_by_epoch=by_epoch, **build_test_fields(data.test, best_entry["predicted"])
    )


def _retrain_network(experiment: Experiment, first_record: RunRecord) -> RunRecord:
    """Train from new weights with the same learning rate schedule, up to the selected epoch."""
    run, data, start_time = experiment.run, experiment.data, time.process_time()
    trainable, items = _prepare_training(experiment, data.train)
    epoch, test = int(first_record.chosen["best_epoch"]), data.test or []
    path = experiment.checkpoint.with_suffix(".again.safetensors")
    fit_network(
        trainable.network,
        lambda _: items,
        None,
        trainable.architecture.settings,
        seed=run.seed,
        checkpoint=Checkpoint(path, ascii([epoch, compute_fingerprint(run, data)])),
        last_epoch=epoch,
    )
    predicted = encode_digits(
        predict_items(trainable.network, _encode_examples(trainable, test)).logits.argmax(1)
    )
    return replace(
        first_record,
        cpu_seconds=round(first_record.cpu_seconds + time.process_time() - start_time, 1),
        **_describe_network(experiment, trainable),
        **build_test_fields(test, predicted),
    )


def _prepare_training(
    experiment: Experiment, train: list[Example]
) -> tuple[TrainableModel, list[TrainingItem]]:
    run = experiment.run
    architecture = apply_overrides(get_network_architectures()[run.model], run.overrides)
    trainable = create_trainable_model(
        architecture,
        [example.text for example in train],
        len(SENTIMENTS),
        vectors=experiment.vectors,
        encoder=None,
        seed=run.seed,
        normalization_version=PAPER_NORMALIZATION,
        vocabulary_texts={*experiment.data.list_texts(), SHIFT_SENTENCE, CONTRAST_SENTENCE},
    )
    if _uses_bfloat16(run):
        enable_bfloat16(trainable.network)
    return trainable, _encode_examples(trainable, train, shared=architecture.shares_encoder)


def _uses_bfloat16(run: RunSpec) -> bool:
    return run.bfloat16 and supports_bfloat16()


def _encode_examples(
    trainable: TrainableModel, examples: Sequence[Example], *, shared: bool = False
) -> list[TrainingItem]:
    return make_items(examples, trainable.tokenizer, SENTIMENTS, shared=shared)


def _describe_network(experiment: Experiment, trainable: TrainableModel) -> dict[str, Any]:
    """Return the `RunRecord` fields that are computed from the trained network."""
    network = trainable.network
    fields: dict[str, Any] = {
        "parameters": sum(
            parameter.numel() for parameter in network.parameters() if parameter.requires_grad
        )
    }
    if (
        isinstance(network, Tan)
        and experiment.data.test
        and experiment.run.corpus == ATTENTION_CORPUS
    ):
        fields["attention"] = _compute_attention(network, trainable.tokenizer)
    return fields
