"""The spaCy component "regard", which sets the sentiment of each entity.

spaCy imports this module through an entry point in every program that has Regard installed, so
the import must not load a model or register an extension.
"""

import shutil
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from spacy.language import Language
from spacy.tokens import Doc, Span

from regard._inference.model_store import (
    BUNDLED_DIRECTORY,
    MANIFEST_FILE,
    find_multilingual_directory,
    resolve_model_directory,
)
from regard._integrations import list_model_files

if TYPE_CHECKING:
    from regard._inference.model import Model

_EXTENSIONS = ("sentiment", "sentiment_confidence", "sentiment_probabilities")


class EntitySentiment:
    """Sets the sentiment extensions of `doc.ents` to plain values, which a `Doc` can serialize."""

    def __init__(self, model: str | None, threads: int | None) -> None:
        self._model_directory = None if model is None else resolve_model_directory(model)
        """None if texts are routed by language."""
        self._threads = threads
        # Loaded on first use: `spacy.load` calls the factory before `from_disk` sets the directory.
        self._model: Model | None = None
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)

    def __call__(self, doc: Doc) -> Doc:
        self._annotate_entities([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        for batch in map(list, batched(docs, batch_size, strict=False)):
            self._annotate_entities(batch)
            yield from batch

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Copy the model to `path`, unless it is the bundled or the multilingual model."""
        path = Path(path)
        directory = self._model_directory or BUNDLED_DIRECTORY
        if directory in (BUNDLED_DIRECTORY, find_multilingual_directory()):
            # Otherwise `from_disk` would load a model that an earlier pipeline saved at `path`.
            (path / MANIFEST_FILE).unlink(missing_ok=True)
        elif path.resolve() != directory.resolve():
            path.mkdir(parents=True, exist_ok=True)
            for file in list_model_files(directory):
                shutil.copyfile(file, path / file.name)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> EntitySentiment:
        if Path(path, MANIFEST_FILE).exists():
            self._model_directory, self._model = Path(path).resolve(), None
        return self

    def _annotate_entities(self, docs: list[Doc]) -> None:
        if self._model is None:
            from regard._inference.model import load

            self._model = load(self._model_directory, threads=self._threads)
        spans = [[(entity.start_char, entity.end_char) for entity in doc.ents] for doc in docs]
        predictions = self._model.predict_many([doc.text for doc in docs], spans)
        for doc, mentions in zip(docs, predictions, strict=True):
            for entity, mention in zip(doc.ents, mentions, strict=True):
                entity._.sentiment = mention.label
                entity._.sentiment_confidence = mention.confidence
                entity._.sentiment_probabilities = mention.probabilities or None


@Language.factory(
    "regard",
    default_config={"model": None, "threads": None},
    requires=["doc.ents"],
    assigns=[f"span._.{name}" for name in _EXTENSIONS],
)
def make_component(
    nlp: Language, name: str, model: str | None, threads: int | None
) -> EntitySentiment:
    return EntitySentiment(model, threads)
