"""The wire format of Azure AI Language's sentiment API: requests, errors and results."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import AliasChoices, ConfigDict, Field
from pydantic.alias_generators import to_camel

from regard._core.types import MAX_TEXT_LENGTH, Extraction, Opinion, Span
from regard._inference.supported_languages import (
    detect_language_spans,
    get_main_language,
    is_unsupported_language,
)
from regard._inference.target_resolution import get_text_status
from regard._server.limits import MAX_AZURE_TASKS, HTTPError
from regard._server.offsets import CodePointOffsets, GraphemeOffsets, Utf16Offsets
from regard._server.schemas import RequestBody
from regard._text.authorship import mask_third_party_text
from regard._text.language_detection import LANGUAGE_NAMES, LanguageSpan
from regard._text.segmentation import split_sentences


class _AzureBody(RequestBody):
    """Ignores unknown fields, because each version of Azure's API adds some."""

    model_config = ConfigDict(extra="ignore", alias_generator=to_camel)
    error_hint: ClassVar[str] = "Of Azure's API, Regard answers sentiment analysis alone."


class AzureDocument(_AzureBody):
    id: str
    text: str | None
    language: str | None = None


class AnalysisInput(_AzureBody):
    documents: Annotated[list[AzureDocument], Field(fail_fast=True)]


class Parameters(_AzureBody):
    opinion_mining: bool | None = None
    string_index_type: (
        Literal["TextElements_v8", "TextElement_v8", "UnicodeCodePoint", "Utf16CodeUnit"] | None
    ) = None


class V3Task(_AzureBody):
    task_name: str | None = None
    parameters: Parameters | None = None


class Task(V3Task):
    kind: Literal["SentimentAnalysis"]


class AnalysisRequest(Task):
    analysis_input: AnalysisInput


class JobRequest(_AzureBody):
    tasks: Annotated[list[Task], Field(min_length=1, max_length=MAX_AZURE_TASKS)]
    analysis_input: AnalysisInput
    display_name: str | None = None


_UnsupportedTasks = Annotated[list[Any], Field(max_length=0)] | None


class V3Tasks(_AzureBody):
    """Version 3.1 has one list for each kind of task. Clients send the unused lists empty."""

    entity_linking_tasks: _UnsupportedTasks = None
    entity_recognition_tasks: _UnsupportedTasks = None
    entity_recognition_pii_tasks: _UnsupportedTasks = None
    key_phrase_extraction_tasks: _UnsupportedTasks = None
    sentiment_analysis_tasks: Annotated[
        list[V3Task], Field(min_length=1, max_length=MAX_AZURE_TASKS)
    ]


class V3JobRequest(_AzureBody):
    task_lists: V3Tasks = Field(alias="tasks")
    analysis_input: AnalysisInput
    display_name: str | None = None

    @property
    def tasks(self) -> list[V3Task]:
        return self.task_lists.sentiment_analysis_tasks


class ResultQuery(_AzureBody):
    """The query parameters that select statistics and a page of results."""

    show_stats: bool = False
    skip: int = Field(default=0, ge=0, validation_alias=AliasChoices("skip", "$skip"))
    top: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("top", "$top"))


AZURE_PATH_PREFIXES = ("/language/", "/text/analytics/")
"""Errors on paths with these prefixes use Azure's error format."""

_ERROR_CODES = {
    401: "Unauthorized",
    404: "NotFound",
    500: "InternalServerError",
    503: "ServiceUnavailable",
}


def _format_document_error(code: str, message: str) -> dict[str, Any]:
    return _format_error("InvalidArgument", code, message)


def format_azure_error(error: HTTPError) -> tuple[dict[str, Any], int]:
    """Convert `error` to the body and the status of an Azure error response."""
    status = 400 if error.status == 422 else error.status
    inner_code = error.code or ("InvalidRequestBodyFormat" if status == 400 else None)
    return {
        "error": _format_error(_ERROR_CODES.get(status, "InvalidRequest"), inner_code, str(error))
    }, status


def _format_error(code: str, inner_code: str | None, message: str) -> dict[str, Any]:
    error_object = {"code": code, "message": message}
    return (
        error_object | {"innererror": {"code": inner_code, "message": message}}
        if inner_code
        else error_object
    )


type Json = dict[str, Any]

POLAR_LABELS = ("positive", "negative")

_OFFSET_CONVERTERS: dict[str | None, type[CodePointOffsets]] = {
    "UnicodeCodePoint": CodePointOffsets,
    "Utf16CodeUnit": Utf16Offsets,
}
_EMPTY_TEXT_ERROR = _format_document_error("InvalidDocument", "Document text is empty.")
_TOO_LONG_ERROR = _format_document_error(
    "InvalidDocument", f"The text is over {MAX_TEXT_LENGTH:,} characters. Split it up."
)
_UNSUPPORTED_LANGUAGE_ERROR = _format_document_error(
    "UnsupportedLanguageCode",
    "The document's language code, or else its text, is of a language that this server's model "
    "does not read. Translate it, or serve the multilingual model.",
)


class SplitDocument(NamedTuple):
    """A document with its sentence spans, or with the error that prevents its analysis."""

    id: str
    text: str
    sentences: Sequence[Span] = ()
    error: Json | None = None
    language: str | None = None
    """The detected or else the declared language, which selects the model for short sentences."""
    detected_language: Json | None = None
    """Azure's `detectedLanguage` object, if the document's `language` is "auto"."""

    def get_model_inputs(self, *, opinions: bool) -> list[str]:
        """Return the sentences and, for `opinions`, the whole text, as /v1/extract reads it."""
        inputs = [self.text[start:end] for start, end in self.sentences]
        return [*inputs, self.text] if inputs and opinions else inputs


def split_document(document: AzureDocument, supported_languages: Sequence[str]) -> SplitDocument:
    """Split `document` into sentences. Empty `supported_languages` accepts any language."""
    text = document.text or ""
    if status := get_text_status(text, 0):
        return SplitDocument(
            document.id, text, error=_TOO_LONG_ERROR if status == "too_long" else _EMPTY_TEXT_ERROR
        )
    language_code = (document.language or "").lower().replace("_", "-").partition("-")[0]
    declared_language = None if language_code in ("", "auto") else language_code
    authored_text = mask_third_party_text(text)
    language_spans = detect_language_spans(authored_text)
    detected_language = get_main_language(language_spans)
    if is_unsupported_language(declared_language, supported_languages) or is_unsupported_language(
        detected_language, supported_languages
    ):
        return SplitDocument(document.id, text, error=_UNSUPPORTED_LANGUAGE_ERROR)
    language = declared_language if detected_language in (None, "en") else detected_language
    sentences = [
        (start, end)
        for start, end in split_sentences(text)
        if authored_text[start:end] == text[start:end]
        or any(map(str.isalnum, authored_text[start:end]))
    ]
    return SplitDocument(
        document.id,
        text,
        sentences,
        language=language,
        detected_language=_format_language(detected_language, language_spans)
        if language_code == "auto"
        else None,
    )


def _format_language(language: str | None, spans: Sequence[LanguageSpan]) -> Json:
    """Describe `language`. Its score is the fraction of the letters in `spans` that are in it."""
    if language is None:
        return {"name": "(Unknown)", "iso6391Name": "(Unknown)", "confidenceScore": 0.0}
    letter_count = sum(span.letter_count for span in spans if span.language == language)
    return {
        "name": LANGUAGE_NAMES.get(language, language),
        "iso6391Name": language,
        "confidenceScore": letter_count / max(1, sum(span.letter_count for span in spans)),
    }


def format_document(
    document: SplitDocument, extractions: Mapping[str, Extraction], parameters: Parameters
) -> Json:
    """Build the document's entry for `documents`, or for `errors` if it has the key "error"."""
    text = document.text
    sentence_extractions = {span: extractions[text[slice(*span)]] for span in document.sentences}
    scores = {
        span: _get_sentence_scores(extraction)
        for span, extraction in sentence_extractions.items()
        if extraction.status == "ok"
    }
    unsupported_spans = [
        span
        for span, extraction in sentence_extractions.items()
        if extraction.status == "unsupported_language"
    ]
    if not scores:
        return {
            "id": document.id,
            "error": document.error
            or (_UNSUPPORTED_LANGUAGE_ERROR if unsupported_spans else _EMPTY_TEXT_ERROR),
        }
    graphemes = GraphemeOffsets(text)
    converter_class = _OFFSET_CONVERTERS.get(parameters.string_index_type)
    converter = converter_class(text) if converter_class else graphemes
    sentence_entries = [
        _format_span(text, span, converter)
        | {"sentiment": _get_top_label(sentence_scores), "confidenceScores": sentence_scores}
        for span, sentence_scores in scores.items()
    ]
    if parameters.opinion_mining:
        opinions = extractions[text].opinions
        _add_opinions(sentence_entries, [start for start, _ in scores], opinions, text, converter)
    document_scores = [
        sentence_scores
        for sentence_scores in scores.values()
        if _get_top_label(sentence_scores) in POLAR_LABELS
    ] or [*scores.values()]
    character_count = graphemes.to_units(len(text))
    return {
        "id": document.id,
        "sentiment": _combine_labels(map(_get_top_label, document_scores)),
        "confidenceScores": {
            name: fmean(sentence_scores[name] for sentence_scores in document_scores)
            for name in document_scores[0]
        },
        "sentences": sentence_entries,
        "warnings": [
            _format_skipped_sentence_warning(converter.to_units(start))
            for start, _ in unsupported_spans
        ],
        "statistics": {
            "charactersCount": character_count,
            "transactionsCount": -(-character_count // 1000),
        },
    } | ({"detectedLanguage": document.detected_language} if document.detected_language else {})


def format_results(
    entries: Sequence[Json], model_version: str, *, include_statistics: bool
) -> Json:
    """Build Azure's results object. This modifies `entries` in place."""
    documents = [entry for entry in entries if "error" not in entry]
    errors = [entry for entry in entries if "error" in entry]
    counts = {
        "documentsCount": len(entries),
        "validDocumentsCount": len(documents),
        "erroneousDocumentsCount": len(errors),
        "transactionsCount": sum(entry["statistics"]["transactionsCount"] for entry in documents),
    }
    for index, document in enumerate(documents):
        if not include_statistics:
            del document["statistics"]
        for target in (
            target for sentence in document["sentences"] for target in sentence.get("targets", ())
        ):
            for relation in target["relations"]:
                relation["ref"] = f"#/documents/{index}/{relation['ref']}"
    body = {"documents": documents, "errors": errors, "modelVersion": model_version}
    return body | {"statistics": counts} if include_statistics else body


def _add_opinions(
    sentence_entries: list[Json],
    sentence_starts: list[int],
    opinions: Sequence[Opinion],
    text: str,
    converter: CodePointOffsets,
) -> None:
    """Add targets and assessments to `sentence_entries`.

    Azure's format cannot express neutral targets or opinions without a target, so they are omitted.
    """

    def get_sentence_index(span: Span) -> int:
        return max(0, bisect_right(sentence_starts, span[0]) - 1)

    targets: dict[Span, list[Opinion]] = defaultdict(list)
    phrases: dict[tuple[Span, str], list[Opinion]] = defaultdict(list)
    for opinion in opinions:
        if opinion.start is not None and opinion.end is not None and opinion.label in POLAR_LABELS:
            targets[opinion.start, opinion.end].append(opinion)
            if opinion.phrase_start is not None and opinion.phrase_end is not None:
                phrases[(opinion.phrase_start, opinion.phrase_end), opinion.label].append(opinion)
    for sentence in sentence_entries:
        sentence.update(targets=[], assessments=[])
    refs: dict[Opinion, str] = {}
    for (span, _), span_opinions in sorted(phrases.items()):
        assessments = sentence_entries[get_sentence_index(span)]["assessments"]
        refs |= dict.fromkeys(
            span_opinions, f"sentences/{get_sentence_index(span)}/assessments/{len(assessments)}"
        )
        assessments.append(
            _format_span(text, span, converter)
            | _get_target_scores(span_opinions)
            | {"isNegated": False}
        )
    for span, span_opinions in sorted(targets.items()):
        relations = [
            {"relationType": "assessment", "ref": refs[opinion]}
            for opinion in span_opinions
            if opinion in refs
        ]
        target = (
            _format_span(text, span, converter)
            | _get_target_scores(span_opinions)
            | {"relations": relations}
        )
        sentence_entries[get_sentence_index(span)]["targets"].append(target)


def _format_span(text: str, span: Span, converter: CodePointOffsets) -> Json:
    start, end = map(converter.to_units, span)
    return {"text": text[slice(*span)], "offset": start, "length": end - start}


def _get_sentence_scores(sentence: Extraction) -> dict[str, float]:
    """Azure has no mixed sentences, so divide that probability between positive and negative."""
    probabilities = sentence.probabilities
    polar_scores = {name: probabilities[name] + probabilities["mixed"] / 2 for name in POLAR_LABELS}
    return {
        "positive": polar_scores["positive"],
        "neutral": probabilities["neutral"],
    } | polar_scores


def _get_target_scores(opinions: Sequence[Opinion]) -> Json:
    probabilities = {
        name: sum(opinion.probabilities[name] for opinion in opinions) for name in POLAR_LABELS
    }
    return {
        "sentiment": _combine_labels(str(opinion.label) for opinion in opinions),
        "confidenceScores": {
            name: probability / sum(probabilities.values())
            for name, probability in probabilities.items()
        },
    }


def _get_top_label(scores: Mapping[str, float]) -> str:
    return max(scores, key=scores.__getitem__)


def _combine_labels(labels: Iterable[str]) -> str:
    first_label, *other_labels = set(labels)
    return "mixed" if other_labels else first_label


def _format_skipped_sentence_warning(offset: int) -> Json:
    message = f"The sentence at offset {offset} is in another language, and was left out."
    return {"code": "DocumentTruncated", "message": message}
