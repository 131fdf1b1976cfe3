"""The public inference API: `load` and `Model`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import lru_cache, partial
from itertools import repeat, zip_longest
from numbers import Integral
from pathlib import Path
from typing import Any

from regard._core.errors import CallError, InputError
from regard._core.types import Extraction, Mention, Target, TopicExample, TopicExampleSource
from regard._inference.batching import count_usable_cores
from regard._inference.codebook import Codebook
from regard._inference.model_store import find_multilingual_directory, resolve_model_directory
from regard._inference.predictor import Chunk, Predictor
from regard._inference.router import Router
from regard._inference.runtime_interface import Resources
from regard._inference.target_resolution import TextInput, build_text_input, require_list
from regard._inference.topics import TopicInput, Topics, TopicTerms, check_topics

# The read-ahead of `predict_many`. Larger chunks fill batches better but use more memory.
_CHUNK_TEXTS = 1024
_CHUNK_CHARACTERS = 200_000
_CODEBOOK_CACHE_SIZE = 8

_EXHAUSTED: Any = object()


def load(
    path: str | os.PathLike[str] | None = None, *, threads: int | None = None, device: str = "cpu"
) -> Model:
    """Load a model.

    Args:
        path: A model directory, "default" for the bundled English model, or "multilingual" if that
            package is installed. By default, each text goes to whichever of those two reads it.
        threads: The number of worker threads. By default, the cores that the process may use.
        device: "cpu", or "cuda", "directml" or "coreml" if ONNX Runtime has that provider.

    Returns:
        The loaded model.

    Raises:
        RegardError: The model is missing, damaged or written by a newer release, `threads` is not a
            positive integer, or `device` is unavailable.
    """
    return open_routed_model(path, create_resources(threads, device))


def open_routed_model(path: str | os.PathLike[str] | None, resources: Resources) -> Model:
    """Load `path`. If it is None, load the bundled model with routing to the multilingual one."""
    multilingual_directory = find_multilingual_directory() if path is None else None
    return open_model(resolve_model_directory(path), resources, multilingual_directory)


def open_model(
    directory: Path, resources: Resources, multilingual_directory: Path | None = None
) -> Model:
    """Load `directory`. Other languages are routed to `multilingual_directory`, if given."""
    return Model(Router(Predictor(directory, resources), multilingual_directory))


def create_resources(threads: int | None, device: str) -> Resources:
    """Validate `threads`, which defaults to the usable cores, and combine it with `device`."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"threads must be an integer of at least 1, not {threads!r}.")
    return Resources(int(threads or count_usable_cores()), device)


class Model:
    """A model returned by `regard.load`. One instance can be shared between threads."""

    def __init__(self, router: Router) -> None:
        self._set_router(router)
        self._primary = router.primary

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names, in the order of each mention's `probabilities`."""
        return self._primary.manifest.labels

    @property
    def finds_targets(self) -> bool:
        """Whether the model can be called without targets."""
        return self._primary.manifest.finds_targets

    @property
    def finds_opinions(self) -> bool:
        """Whether the model has the heads that `extract` needs."""
        return self._primary.manifest.finds_opinions

    @property
    def path(self) -> Path:
        """The model directory."""
        return self._primary.directory

    def predict(self, text: str, targets: Sequence[Target] | None = None) -> list[Mention]:
        """Classify the sentiment towards every mention of `targets` in `text`.

        Args:
            text: The text to analyse.
            targets: Strings, `(start, end)` spans or `(string, start, end)` triples. If omitted,
                the model detects the targets.

        Returns:
            The mentions, in the order of `targets`. A target that cannot be classified gives one
            mention whose `status` is the reason. The list is empty if no target is detected.

        Raises:
            RegardError: An argument has the wrong type, or `targets` is omitted and the model
                cannot detect targets.
        """
        return self._router.predict([self._build_input(text, targets)])[0]

    def predict_many(
        self,
        texts: Iterable[str | None],
        targets: Iterable[Sequence[Target] | None] | None = None,
    ) -> Iterator[list[Mention]]:
        """Run `predict` lazily on many texts. Batching makes it much faster than a loop.

        Args:
            texts: The texts. A missing value gives the status "empty_text".
            targets: One list of targets, or None, for each text.

        Returns:
            An iterator over the mentions of each text, in input order.

        Raises:
            RegardError: As for `predict`, or `texts` and `targets` differ in length. An error in
                one item is raised during iteration.
        """
        return self._run_in_chunks(_zip_inputs(texts, targets), self._router.predict)

    def extract(
        self,
        text: str,
        targets: Sequence[Target] | None = None,
        *,
        topics: Topics | None = None,
        topic_examples: TopicExampleSource | None = None,
    ) -> Extraction:
        """Extract the opinions in `text`, with their phrases and topics, and its overall label.

        Args:
            text: The text to analyse.
            targets: As for `predict`. If specified, only opinions about them are returned.
            topics: Topic names, or a mapping from each name to keywords. Without `topics` and
                `topic_examples`, the model's general topics are used.
            topic_examples: Texts with their topics: the path of a table with the columns `text`
                and `topic`, such a pandas or Polars frame, or a list of `(text, topic)` pairs.
                Their topics are added to `topics`.

        Returns:
            The extraction. If the text cannot be analysed, its `status` is the reason.

        Raises:
            RegardError: An argument is invalid, or the model has no opinion heads.
        """
        extract_chunk = self._create_extractor(topics, topic_examples)
        return extract_chunk([self._build_input(text, targets)])[0]

    def extract_many(
        self,
        texts: Iterable[str | None],
        targets: Iterable[Sequence[Target] | None] | None = None,
        *,
        topics: Topics | None = None,
        topic_examples: TopicExampleSource | None = None,
    ) -> Iterator[Extraction]:
        """Run `extract` lazily on many texts, in batches.

        Args:
            texts: The texts. A missing value gives the status "empty_text".
            targets: One list of targets, or None, for each text.
            topics: As for `extract`. They apply to all texts.
            topic_examples: As for `extract`.

        Returns:
            An iterator over the extraction of each text, in input order.

        Raises:
            RegardError: As for `extract`, or `texts` and `targets` differ in length. An error in
                one item is raised during iteration.
        """
        return self._run_in_chunks(
            _zip_inputs(texts, targets), self._create_extractor(topics, topic_examples)
        )

    def __repr__(self) -> str:
        return f"<regard.Model {self._primary.manifest.architecture} at {self.path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as paths: a call to `load`, and the multilingual directory, if any, as state."""
        resources = self._primary.resources
        load_model = partial(load, threads=resources.threads, device=resources.device)
        return load_model, (self.path,), self._router.multilingual_directory

    def __setstate__(self, multilingual_directory: Path) -> None:
        self._set_router(Router(self._primary, multilingual_directory))

    def _build_input(self, text: object, targets: Iterable[object] | None) -> TextInput:
        if targets is None and not self.finds_targets:
            raise InputError(
                f"This model needs targets: {self.path} was not trained to find them. "
                "Name the targets, or use the bundled model."
            )
        return build_text_input(text, targets)

    def _run_in_chunks[ResultT](
        self, pairs: Iterable[tuple[Any, Any]], run_chunk: Callable[[Chunk], list[ResultT]]
    ) -> Iterator[ResultT]:
        chunk: Chunk = []
        character_count = 0
        for index, (text, targets) in enumerate(pairs):
            if text is _EXHAUSTED or targets is _EXHAUSTED:
                yield from run_chunk(chunk)
                raise _create_length_mismatch_error(
                    f"only {index} {'texts' if text is _EXHAUSTED else 'lists of targets'}"
                )
            try:
                chunk.append(self._build_input(text, targets))
            except CallError as error:
                yield from run_chunk(chunk)
                raise CallError(f"At index {index}: {error}") from None
            character_count += len(text) if isinstance(text, str) else 0
            if len(chunk) >= _CHUNK_TEXTS or character_count >= _CHUNK_CHARACTERS:
                yield from run_chunk(chunk)
                chunk, character_count = [], 0
        yield from run_chunk(chunk)

    def _create_extractor(
        self, topics: Topics | None, topic_examples: TopicExampleSource | None
    ) -> Callable[[Chunk], list[Extraction]]:
        self._primary.get_topic_encoder()  # Raises if the model has no opinion heads.
        codebook = None
        if topics is not None or topic_examples is not None:
            # Imported here because the table readers are slow to import.
            from regard._io.topic_examples import read_topic_examples

            codebook = self._get_codebook(
                () if topics is None else check_topics(topics),
                () if topic_examples is None else read_topic_examples(topic_examples),
            )

        def extract_chunk(predictor: Predictor, chunk: Chunk) -> list[Extraction]:
            # Routed models share one embedding space for topics, so one codebook serves both.
            return predictor.extract(chunk, codebook or predictor.general_topics)

        return partial(self._router.dispatch_chunk, run=extract_chunk)

    def _set_router(self, router: Router) -> None:
        self._router = router
        self._get_codebook = lru_cache(_CODEBOOK_CACHE_SIZE)(partial(fit_codebook, router))


def fit_codebook(router: Router, terms: TopicTerms, examples: tuple[TopicExample, ...]) -> Codebook:
    """Fit a codebook, with each example analysed by the model for its language."""

    def detect_opinions(texts: Sequence[str]) -> list[TopicInput]:
        chunk = [build_text_input(text, None) for text in texts]
        return router.dispatch_chunk(chunk, Predictor.detect_opinions)

    primary = router.primary
    return Codebook(
        primary.get_topic_encoder(), primary.resources, terms, examples, detect_opinions
    )


def extract_with_vectors(
    model: Model, texts: Iterable[str], targets: Iterable[Sequence[Target] | None]
) -> Iterator[Extraction]:
    """Like `model.extract_many`, but each opinion with the status "ok" is an `EmbeddedOpinion`."""

    def extract_chunk(predictor: Predictor, chunk: Chunk) -> list[Extraction]:
        return predictor.extract(chunk, predictor.general_topics, keeps_vectors=True)

    extractor = partial(model._router.dispatch_chunk, run=extract_chunk)
    return model._run_in_chunks(_zip_inputs(texts, targets), extractor)


def get_router(model: Model) -> Router:
    """Return the router behind `model`, which is not part of the public API."""
    return model._router


def _zip_inputs(
    texts: Iterable[object], targets: Iterable[object] | None
) -> Iterable[tuple[Any, Any]]:
    texts = require_list(texts, "texts")
    if targets is None:
        return zip(texts, repeat(None))
    targets = require_list(targets, "targets")
    if isinstance(texts, Sized) and isinstance(targets, Sized) and len(texts) != len(targets):
        raise _create_length_mismatch_error(
            f"{len(texts)} texts but {len(targets)} lists of targets"
        )
    return zip_longest(texts, targets, fillvalue=_EXHAUSTED)


def _create_length_mismatch_error(description: str) -> CallError:
    return CallError(f"There are {description}. Give one list of targets, or None, for each text.")
