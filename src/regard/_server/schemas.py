"""The request and response schemas. Their class names and docstrings are public in OpenAPI."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from regard._core.types import Extraction, Mention
from regard._inference.topics import MAX_TOPIC_TERMS

TOPICS_RULE = (
    "must be a list of names, or an object with a list of further words for each name: "
    f"1 to {MAX_TOPIC_TERMS:,} names and words in all, each of 1 to 200 characters"
)
MAX_TOPIC_EXAMPLES = 10_000
TOPIC_EXAMPLES_RULE = (
    f'must be a list of 1 to {MAX_TOPIC_EXAMPLES:,} objects with a "text" and a "topic": '
    f"at most {MAX_TOPIC_TERMS:,} topics in all, each of 1 to 200 characters"
)


def _coerce_integer(value: object) -> object:
    """Convert a float such as 4.0 to an int, because JSON Schema counts it as an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Offset = Annotated[StrictInt, BeforeValidator(_coerce_integer)]
DocumentId = str | Offset
Targets = Annotated[
    list[str | tuple[Offset, Offset] | tuple[str, Offset, Offset] | None], Field(fail_fast=True)
]
# These constraints only appear in the OpenAPI document. `check_topics` enforces them.
_TOPIC_NAME_SCHEMA: dict[str, Any] = {"pattern": r"[^\s\x1c-\x1f\x85]", "maxLength": 200}
_TopicNames = Annotated[
    list[Annotated[str, Field(json_schema_extra=_TOPIC_NAME_SCHEMA)]], Field(fail_fast=True)
]
Topics = (
    Annotated[_TopicNames, Field(json_schema_extra={"minItems": 1})]
    | Annotated[
        dict[str, _TopicNames],
        Field(json_schema_extra={"minProperties": 1, "propertyNames": _TOPIC_NAME_SCHEMA}),
    ]
)


class RequestBody(BaseModel):
    """Base class of request objects. An unknown field is an error, so typos are not ignored."""

    model_config = ConfigDict(extra="forbid")
    error_hint: ClassVar[str] = "/openapi.json describes the request."


class Document(RequestBody):
    """A text and its targets."""

    id: DocumentId | None = Field(default=None, description="Returned in the response's `ids`.")
    text: str | None
    targets: Targets | None = Field(
        default=None,
        description="Strings, [start, end] spans, or [string, start, end] to check a span against "
        "a string. A string matches all its mentions. Without targets, the model finds them.",
    )


class Question(RequestBody):
    """Documents to analyze. An invalid document gets a status, and does not fail the others."""

    documents: Annotated[list[Document], Field(fail_fast=True)] = Field(
        examples=[[{"text": "The price is fair but the food is poor.", "targets": ["price"]}]]
    )
    offsets: Literal["codepoints", "utf16"] = Field(
        default="codepoints",
        description="The unit of offsets, in the request and the response. JavaScript, Java and "
        "C# index strings in utf16.",
    )


class TopicExample(RequestBody):
    """A text and its topics."""

    text: str = Field(json_schema_extra={"pattern": _TOPIC_NAME_SCHEMA["pattern"]})
    topic: str = Field(
        description='One topic, or several that are separated by ";".',
        json_schema_extra={"pattern": r"[^;\s\x1c-\x1f\x85]"},
    )


_TopicExamples = Annotated[
    list[TopicExample], Field(fail_fast=True, json_schema_extra={"minItems": 1})
]


class OpinionQuestion(Question):
    """Documents to extract opinions from. With targets, only opinions about them are returned."""

    topics: Topics | None = Field(
        default=None,
        description=f"Without them and `topic_examples`, the model's general topics are used. "
        f"They {TOPICS_RULE}.",
        examples=[["price", "delivery"], {"delivery": ["shipping", "courier"]}],
    )
    topic_examples: _TopicExamples | None = Field(
        default=None,
        description="Texts to learn topics from, with or without `topics`. "
        f"They {TOPIC_EXAMPLES_RULE}.",
        examples=[[{"text": "The parcel came a week late.", "topic": "delivery"}]],
    )


class _Response(BaseModel):
    # The configuration also applies to the library's dataclasses inside a response.
    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


_Ids = Annotated[
    list[DocumentId | None],
    Field(description="Each document's `id`, in order. Absent if no document has one."),
]


class Answer(_Response):
    results: list[list[Mention]] = Field(description="One list for each document, in order.")
    ids: _Ids


class OpinionAnswer(_Response):
    results: list[Extraction] = Field(description="One for each document, in order.")
    ids: _Ids


class Health(BaseModel):
    status: Literal["ok"]
    version: str = Field(description="Regard's version.")


class Problem(BaseModel):
    detail: str = Field(description="The cause and the fix. It never quotes a value.")
