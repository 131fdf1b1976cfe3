"""Building the model's inputs from a table row, and converting its outputs to `ResultRow`s."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast, get_args

from regard._analysis.named_targets import (
    find_exact_mentions,
    find_variant_mentions,
    locate_targets,
    may_contain_variants,
)
from regard._analysis.plan import AnalysisPlan
from regard._analysis.result_rows import ResultRow, format_name, parse_record
from regard._analysis.vector_encoding import encode_vector
from regard._core.errors import InputError
from regard._core.types import (
    MAX_TARGETS,
    MAX_TEXT_LENGTH,
    EmbeddedOpinion,
    Extraction,
    Mention,
    Opinion,
    Span,
    Status,
    Target,
    create_skipped_mention,
)
from regard._inference.model import Model, extract_with_vectors
from regard._inference.supported_languages import detect_language
from regard._io.tables.column_detection import read_span
from regard._io.tables.columns import ColumnMapping
from regard._io.tables.table import Row, format_cell
from regard._text.authorship import mask_third_party_text
from regard._text.canonicalization import canonicalize_target
from regard._text.coreference import resolve_coreferences
from regard._text.matching import Match, is_blank

PROBABILITY_DECIMALS = 4


class AnalysisInput(NamedTuple):
    """One text of a table row, with the targets to classify in it."""

    text: str
    targets: Sequence[Target] | None
    """None if the model detects the targets."""
    names: Sequence[str] | None = None
    """The output name of each target. Set only if each target yields one mention, as spans do."""
    fallback_status: Status = "no_targets"
    """The status of the output row if there is nothing to classify."""
    column_index: int = 0
    """The index of the text's column in the input row."""
    column_name: str = ""
    phrase: Span | None = None
    """For a reanalysed opinion, its previous phrase, or (0, 0) if it had none.

    If it is set, the input yields exactly one prediction.
    """


def build_inputs(plan: AnalysisPlan, values: Sequence[object]) -> list[AnalysisInput]:
    """Return one input for each text column of the row with these `values`."""
    text_columns = plan.text_columns
    if plan.per_row_text_columns:
        name = _read_name_cell(values, plan.previous_result_columns["text_column"])
        if name not in plan.per_row_text_columns:
            raise InputError(
                f"`text_column` names {name!r:.60}, and there is no such column. "
                "Restore the column's name, or analyse the original file."
            )
        text_columns = {plan.per_row_text_columns[name]: name}
    return [
        _build_input(plan, format_cell(values[index]), values)._replace(
            column_index=index, column_name=name
        )
        for index, name in text_columns.items()
    ]


def _build_input(plan: AnalysisPlan, text: str, values: Sequence[object]) -> AnalysisInput:
    if plan.is_reanalysis:
        return _build_reanalysis_input(plan, text, values)
    if plan.watchlist is not None:
        if is_blank(text) or len(text) > MAX_TEXT_LENGTH:
            return AnalysisInput(
                text, [], fallback_status="empty_text" if is_blank(text) else "too_long"
            )
        content = mask_third_party_text(text)
        matches = plan.watchlist.find_matches(
            content, variants=plan.options.variants, language=_detect_matching_language(plan, text)
        )
        matches = resolve_coreferences(content, matches) if plan.options.per_text else matches
        return AnalysisInput(
            text, [(match.start, match.end) for match in matches], [match.name for match in matches]
        )
    if plan.options.targets is not None or plan.finds_targets:
        return _expand_mentions(plan, AnalysisInput(text, plan.options.targets))
    target = _read_row_target(plan, values, _read_name_cell(values, plan.column_mapping.target))
    return _expand_mentions(plan, AnalysisInput(text, [target]))


def find_missed_variant(plan: AnalysisPlan, analysis_input: AnalysisInput) -> Match | None:
    """Return the first mention that the option `variants` would add, if that option is off."""
    text = analysis_input.text
    if (
        plan.options.variants
        or plan.is_reanalysis
        or plan.finds_targets
        or len(text) > MAX_TEXT_LENGTH
    ):
        return None
    text = mask_third_party_text(text)
    if plan.watchlist is not None:
        matches = plan.watchlist.find_matches(text, variants=True)
    else:
        names = analysis_input.names or [
            target for target in analysis_input.targets or () if isinstance(target, str)
        ]
        unique_names = list(dict.fromkeys(names))
        if not may_contain_variants(text, unique_names):
            return None
        matches = find_variant_mentions(text, unique_names, find_exact_mentions(text, unique_names))
    requested_targets = set(analysis_input.targets or ())
    first_match = min(
        (match for match in matches if (match.start, match.end) not in requested_targets),
        default=None,
    )
    # Only English is checked, to avoid loading another language's dictionary for a hint.
    return first_match if first_match and detect_language(text) in (None, "en") else None


def _detect_matching_language(plan: AnalysisPlan, text: str) -> str | None:
    """Return the language of `text` if target matching depends on it, and otherwise None."""
    return detect_language(text) if plan.options.variants or plan.options.per_text else None


def _expand_mentions(plan: AnalysisPlan, analysis_input: AnalysisInput) -> AnalysisInput:
    """Add variants and coreferences of string targets, if `variants` or `per_text` is set."""
    text, targets = analysis_input.text, analysis_input.targets
    if (
        not targets
        or not (plan.options.variants or plan.options.per_text)
        or len(text) > MAX_TEXT_LENGTH
    ):
        return analysis_input
    language = _detect_matching_language(plan, text)
    if isinstance(targets[0], tuple):  # A span from the row may cover a variant of its target.
        name, span = str(targets[0][0]), targets[0][-2:]
        variant_spans = [
            match[:2]
            for match in find_variant_mentions(text, [name], [], language)
            if match[:2] == span
        ]
        return AnalysisInput(text, variant_spans, [name]) if variant_spans else analysis_input
    names = list(map(str, targets))
    targets_and_names = locate_targets(
        mask_third_party_text(text),
        names,
        language,
        variants=plan.options.variants,
        coreferences=plan.options.per_text,
    )
    return AnalysisInput(text, *targets_and_names)


def _build_reanalysis_input(
    plan: AnalysisPlan, text: str, values: Sequence[object]
) -> AnalysisInput:
    """Rebuild the input that produced a row of a results table."""
    previous_columns = plan.previous_result_columns
    record = parse_record(Row(0, 0, list(values)), ColumnMapping(result_columns=previous_columns))
    previous = record.prediction
    name = _read_name_cell(values, previous_columns.get("target", plan.column_mapping.target))
    phrase = None
    if {"phrase_start", "phrase_end"} <= previous_columns.keys():
        phrase = previous.phrase or (0, 0)
    if span := previous.mention:
        return AnalysisInput(
            text, [(record.mention, *span)], [name or record.mention], phrase=phrase
        )
    if phrase not in (None, (0, 0)):
        return AnalysisInput(text, None if plan.options.opinions else [], phrase=phrase)
    status = previous.status
    # With any other status, the previous run may have ignored the row's offset columns.
    target = _read_row_target(plan, values, name) if status in ("bad_span", "ok", "") else name
    if target == "" and status == "unsupported_language" and plan.options.opinions:
        return AnalysisInput(text, None)
    if target == "" and status == "no_targets" and plan.options.has_codebook:
        # An empty `phrase` matches no opinion, so the row can only get the whole text's topic.
        return AnalysisInput(text, None, phrase=(0, 0))
    if target == "" and status != "ok" and status in get_args(Status):
        return AnalysisInput(text, [], fallback_status=cast(Status, status))
    return _expand_mentions(plan, AnalysisInput(text, [target]))


def _read_row_target(plan: AnalysisPlan, values: Sequence[object], name: str) -> Target:
    """Return `name`, with the span in the row's offset columns if there is one."""
    start, end = plan.column_mapping.start, plan.column_mapping.end
    span = None if start is None or end is None else read_span(values, start, end)
    return name if span is None else (name, *span)


def _read_name_cell(values: Sequence[object], index: int | None) -> str:
    return "" if index is None else format_name(values[index])


def predict_inputs(
    plan: AnalysisPlan, model: Model, inputs: Sequence[AnalysisInput]
) -> Iterator[list[ResultRow]]:
    """Run the model, and yield a non-empty list of predictions for each of `inputs`."""
    target_chunks = list(map(_split_targets, inputs))
    texts = [
        analysis_input.text
        for analysis_input, chunks in zip(inputs, target_chunks, strict=True)
        for _ in chunks
    ]
    targets = [chunk for chunks in target_chunks for chunk in chunks]
    if plan.options.opinions:
        extractions = (
            extract_with_vectors(model, texts, targets)
            if plan.theme_label
            else model.extract_many(
                texts, targets, topics=plan.topics, topic_examples=plan.topic_examples
            )
        )
        for analysis_input, chunks in zip(inputs, target_chunks, strict=True):
            yield _convert_extractions(analysis_input, list(islice(extractions, len(chunks))))
    else:
        results = model.predict_many(texts, targets)
        for analysis_input, chunks in zip(inputs, target_chunks, strict=True):
            mentions = [mention for result in islice(results, len(chunks)) for mention in result]
            yield _convert_mentions(plan, analysis_input, mentions)


def _split_targets(analysis_input: AnalysisInput) -> Sequence[Sequence[Target] | None]:
    """Split the targets into chunks of at most `MAX_TARGETS`, the model's limit for one text."""
    targets = analysis_input.targets
    if not targets:
        return [targets]
    return [targets[start : start + MAX_TARGETS] for start in range(0, len(targets), MAX_TARGETS)]


def _convert_mentions(
    plan: AnalysisPlan, analysis_input: AnalysisInput, mentions: list[Mention]
) -> list[ResultRow]:
    if not mentions:
        return [_create_result_row(create_skipped_mention(analysis_input.fallback_status), None)]
    language = (
        detect_language(analysis_input.text)
        if analysis_input.targets is None and mentions[0].status == "ok"
        else None
    )
    detected_names = [_get_target_name(analysis_input, mention, language) for mention in mentions]
    rows = [
        _create_result_row(mention, name)
        for name, mention in zip(analysis_input.names or detected_names, mentions, strict=True)
    ]
    if all(row.status == "unsupported_language" for row in rows):
        return list({row.target: row for row in rows}.values())
    return rows


def _convert_extractions(
    analysis_input: AnalysisInput, extractions: list[Extraction]
) -> list[ResultRow]:
    """Convert the `extractions` of one text, one for each chunk of targets, to predictions."""
    document, names = extractions[0], analysis_input.names or []
    opinions = [opinion for extraction in extractions for opinion in extraction.opinions]
    if document.status != "ok":
        requested_names: list[str | None] = (
            [*names] or [opinion.target for opinion in opinions] or [None]
        )
        skipped = _create_result_row(create_skipped_mention(document.status), None)._replace(
            language=document.language
        )
        return [skipped._replace(target=name or None) for name in dict.fromkeys(requested_names)]
    named_targets = zip(analysis_input.targets or (), names, strict=False)
    names_by_span: dict[object, str] = {
        target[-2:]: name for target, name in named_targets if not isinstance(target, str)
    }
    string_targets = {target for target in analysis_input.targets or () if isinstance(target, str)}
    predictions = [
        _create_result_row(
            opinion,
            names_by_span.get((opinion.start, opinion.end), names[0])
            if names and (opinion.text or opinion.target not in string_targets)
            else _get_target_name(analysis_input, opinion, document.language),
        )._replace(
            phrase_start=opinion.phrase_start,
            phrase_end=opinion.phrase_end,
            topic=opinion.topic,
            topic_vector=encode_vector(opinion.topic_vector)
            if isinstance(opinion, EmbeddedOpinion)
            else None,
        )
        for opinion in opinions
    ]
    if analysis_input.phrase is not None:
        predictions = _select_matching_opinion(
            predictions, analysis_input.phrase, has_target=bool(analysis_input.targets)
        )
    predictions = predictions or [
        _create_result_row(create_skipped_mention(analysis_input.fallback_status), None)._replace(
            topic=document.topic
        )
    ]
    return [
        prediction._replace(text_sentiment=document.label, language=document.language)
        for prediction in predictions
    ]


def _select_matching_opinion(
    predictions: list[ResultRow], phrase: Span, *, has_target: bool
) -> list[ResultRow]:
    """Return at most one prediction: the one whose phrase overlaps `phrase` the most."""

    def compute_overlap(prediction: ResultRow) -> int:
        start, end = prediction.phrase or (0, 0)
        return min(end, phrase[1]) - max(start, phrase[0])

    if not has_target:
        predictions = [
            prediction.remove_target()
            for prediction in predictions
            if compute_overlap(prediction) > 0
        ]
    return sorted(predictions, key=compute_overlap, reverse=True)[:1]


def _get_target_name(
    analysis_input: AnalysisInput, result: Mention | Opinion, language: str | None
) -> str | None:
    """Return the canonical name of a detected target, or else the target that was requested."""
    return (
        canonicalize_target(result.text, language)
        if analysis_input.targets is None and result.text
        else result.target
    )


def _create_result_row(result: Mention | Opinion, name: str | None) -> ResultRow:
    probabilities = [
        round(probability, PROBABILITY_DECIMALS) for probability in result.probabilities.values()
    ]
    return ResultRow(
        name or None, result.start, result.end, result.label, probabilities, result.status
    )
