"""The data types that every layer shares, their size limits, and their stored names.

`stored_as` freezes the names under which private dataclasses appear in users' files and in
fingerprints, so renaming a class or a field changes no manifest, record or checkpoint.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Literal, NamedTuple

_STORED_NAMES: dict[type, str] = {}
_ATTRIBUTES_BY_KEY: dict[type, dict[str, str]] = {}

MAX_TEXT_LENGTH = 1_000_000
MAX_TARGETS = 10_000
MAX_TOPIC_LENGTH = 200
SENTIMENTS = ("negative", "neutral", "positive")
TEXT_LABELS = (*SENTIMENTS, "mixed")
OTHER_TOPIC = "other"

type Span = tuple[int, int]
type Target = str | Span | tuple[str, int, int]
"""A string, a span, or a string together with the span at which it must occur."""
type TopicExampleSource = str | os.PathLike[str] | Iterable[tuple[str, str]] | Any
"""The path of an examples file, `(text, topic)` pairs, or a pandas or Polars frame."""

# No `type` statement: `get_args` reads the values, and the OpenAPI schema inlines them.
Status = Literal[
    "ok",
    "not_found",
    "no_targets",
    "empty_text",
    "empty_target",
    "bad_span",
    "too_long",
    "unsupported_language",
]


def stored_as[T](name: str, keys: str) -> Callable[[type[T]], type[T]]:
    """Declare a dataclass's stored `name` and its space-separated `keys`, in field order."""

    def register_class(cls: Any) -> Any:
        attributes = (field.name for field in fields(cls))
        _STORED_NAMES[cls] = name
        _ATTRIBUTES_BY_KEY[cls] = dict(zip(keys.split(), attributes, strict=True))
        return cls

    return register_class


def get_stored_keys(cls: type) -> list[str]:
    """Return the stored keys of a `stored_as` dataclass, in field order."""
    return list(_ATTRIBUTES_BY_KEY[cls])


def serialize(instance: object) -> dict[str, Any]:
    """Return the field values of `instance` by stored key. The values are not copied."""
    attributes = _ATTRIBUTES_BY_KEY[type(instance)]
    return {key: getattr(instance, attribute) for key, attribute in attributes.items()}


def deserialize[T](cls: type[T], values: Mapping[str, Any]) -> T:
    """Invert `serialize`. Raises `KeyError` for an unknown key, `TypeError` for a missing one."""
    attributes = _ATTRIBUTES_BY_KEY[cls]
    return cls(**{attributes[key]: value for key, value in values.items()})


def format_for_fingerprint(value: object) -> str:
    """Return `ascii(value)`, with stored names for dataclasses, also inside lists and tuples."""
    if is_dataclass(value):
        pairs = (f"{key}={format_for_fingerprint(item)}" for key, item in serialize(value).items())
        return f"{_STORED_NAMES[type(value)]}({', '.join(pairs)})"
    if not isinstance(value, list | tuple):
        return ascii(value)
    items = ", ".join(map(format_for_fingerprint, value))
    if isinstance(value, list):
        return f"[{items}]"
    return f"({items},)" if len(value) == 1 else f"({items})"


@dataclass(frozen=True, slots=True)
class Mention:
    """One occurrence of a target in a text, with the predicted sentiment towards it.

    Unless `status` is "ok", `probabilities` is empty and the other fields except `target` are None.
    """

    target: str | None
    """The requested string. For a span or a detected target, the text that it covers."""
    text: str | None
    """The mention as written in the input text: `text[start:end]`."""
    start: int | None
    """The start offset in the input text, in code points."""
    end: int | None
    """The end offset, exclusive."""
    label: str | None
    """The most probable label."""
    confidence: float | None
    """The probability of `label`."""
    probabilities: dict[str, float] = field(hash=False)
    """The probability of each of the model's labels."""
    status: Status
    """Either "ok" or the reason why the target was not classified."""

    def to_dict(self) -> dict[str, Any]:
        """Convert the mention to a dictionary.

        Returns:
            The JSON object that the command line and the server output.
        """
        values = {name: getattr(self, name) for name in self.__slots__}
        return values | {"probabilities": dict(self.probabilities)}


@dataclass(frozen=True, slots=True)
class Opinion:
    """A sentiment expressed in a text, with its target, its opinion phrase and its topic.

    The fields up to `status` are those of `Mention`. Without a target, `target`, `text`, `start`
    and `end` are None. Without a phrase, the three phrase fields are None. An opinion whose status
    is "ok" has a target, a phrase or both.
    """

    target: str | None
    text: str | None
    start: int | None
    end: int | None
    """The end offset of the target, exclusive."""
    label: str | None
    confidence: float | None
    probabilities: dict[str, float] = field(hash=False)
    status: Status
    phrase: str | None = None
    """The words that express the sentiment: `text[phrase_start:phrase_end]`."""
    phrase_start: int | None = None
    phrase_end: int | None = None
    """The end offset of the phrase, exclusive."""
    topic: str | None = None
    """The opinion's topic, or "other" if it fits none."""

    def to_dict(self) -> dict[str, Any]:
        """Convert the opinion to a dictionary.

        Returns:
            The JSON object that the command line and the server output.
        """
        return asdict(self)


@dataclass(frozen=True, slots=True)
class EmbeddedOpinion(Opinion):
    """An opinion with its topic vector, from which themes are discovered. It is not public."""

    topic_vector: Any = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Extraction:
    """The opinions in a text, and the text's overall sentiment."""

    label: str | None
    """Negative, neutral, positive or mixed. None unless `status` is "ok"."""
    confidence: float | None
    probabilities: dict[str, float] = field(hash=False)
    language: str | None
    """An ISO 639-1 code, or None if the language could not be detected."""
    status: Status
    opinions: tuple[Opinion, ...]
    """In text order. Requested targets that could not be classified come last."""
    topic: str | None = None
    """The topic of a text in which no opinion is detected. Set only with the caller's topics or
    examples, and without targets. The JSON object has this key only if it is set."""

    def to_dict(self) -> dict[str, Any]:
        """Convert the extraction and its opinions to a dictionary.

        Returns:
            The JSON object that the command line and the server output.
        """
        values = asdict(self) | {"opinions": [opinion.to_dict() for opinion in self.opinions]}
        if self.topic is None:
            del values["topic"]
        return values


class TopicExample(NamedTuple):
    """A text with one of its topics. The spans, if any, identify the opinion that has the topic."""

    text: str
    topic: str
    target: Span | None = None
    phrase: Span | None = None

    @property
    def spans(self) -> list[Span]:
        return [span for span in (self.target, self.phrase) if span]


def create_skipped_mention(status: Status, target: str | None = None) -> Mention:
    """Return the placeholder for a `target` that was not classified because of `status`."""
    return Mention(target, None, None, None, None, None, {}, status)


@stored_as("Annotation", "start end label")
@dataclass(frozen=True, slots=True)
class Annotation:
    """A labelled mention. `label` is None for a target without a usable one ("conflict")."""

    start: int
    end: int
    label: str | None


@stored_as("LabelledOpinion", "target phrase label topic")
@dataclass(frozen=True, slots=True)
class LabelledOpinion:
    """An opinion in a labelled file. Some corpora provide only a label and a topic."""

    target: Span | None
    phrase: Span | None
    label: str | None
    topic: str | None = None


@stored_as("Example", "text annotations place complete opinions label not_targets not_phrases")
@dataclass(frozen=True, slots=True)
class Example:
    """A text from a labelled file, with its mentions."""

    text: str
    annotations: tuple[Annotation, ...]
    location: str = ""
    """The source location, for messages: "reviews.csv, line 12"."""
    complete: bool = False
    """Whether every target is annotated, so that other words are negatives for detection."""
    opinions: tuple[LabelledOpinion, ...] = ()
    """From a file with phrases or topics. Their targets are also in `annotations`."""
    label: str | None = None
    """The document-level label, one of `TEXT_LABELS`."""
    not_targets: tuple[Span, ...] = ()
    """Spans that a model detected as targets and a user rejected."""
    not_phrases: tuple[Span, ...] = ()

    @property
    def has_opinion_annotations(self) -> bool:
        """Whether the example has opinions, a document-level label or rejected spans."""
        return bool(self.opinions or self.label or self.not_targets or self.not_phrases)
