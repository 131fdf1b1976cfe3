"""Converting input rows to output rows. Files, data frames and Spark all use this module."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat

from regard._analysis.plan import AnalysisPlan
from regard._analysis.postprocessing import (
    aggregate_by_target,
    get_leading_excerpt,
    get_name_keys,
    ignore_in_predictions,
    iter_excerpts,
)
from regard._analysis.pros_cons import (
    apply_column_polarity,
    build_missed_items_input,
    merge_predictions,
)
from regard._analysis.result_rows import ResultRow
from regard._analysis.row_prediction import AnalysisInput, build_inputs, predict_inputs
from regard._inference.model import Model
from regard._io.tables.table import Row, format_cell, parse_integer
from regard._text.non_answers import is_empty_list

# A block is the unit of one model call. Block boundaries depend only on the rows, so a resumed run
# forms the same batches as an uninterrupted one.
_BLOCK_ROW_COUNT = 1024
_BLOCK_CHARACTER_COUNT = 200_000
_BLOCK_TARGET_COUNT = 50_000

type Block = list[tuple[Row, AnalysisInput]]
"""Consecutive inputs with their rows. A row occurs once for each text column."""
type PredictedBlock = tuple[Block, list[list[ResultRow]]]
"""A block, and the predictions for each of its inputs."""
type OutputRow = tuple[Row, list[object]]
"""The input row that an output row repeats, and the values of `plan.added_columns`."""


def analyze_rows(plan: AnalysisPlan, model: Model, rows: Iterable[Row]) -> Iterator[OutputRow]:
    """Yield the output rows for `rows`, in input order."""
    for block in iter_blocks(plan, rows):
        for (row, analysis_input), predictions in zip(
            block, predict_block(plan, model, block), strict=True
        ):
            yield from iter_output_rows(plan, row, analysis_input, predictions)


def iter_blocks(
    plan: AnalysisPlan, rows: Iterable[Row], max_rows: int | None = None
) -> Iterator[Block]:
    """Group the inputs of `rows` into blocks, limited by row, character and target count."""
    max_rows = max_rows or _BLOCK_ROW_COUNT
    max_characters = _BLOCK_CHARACTER_COUNT * max_rows // _BLOCK_ROW_COUNT
    block: Block = []
    character_count = target_count = 0
    for row in rows if plan.is_reanalysis else _deduplicate_rows(plan, rows):
        for analysis_input in build_inputs(plan, row.values):
            block.append((row, analysis_input))
            character_count += len(analysis_input.text)
            target_count += len(analysis_input.targets or ())
        if (
            len(block) >= max_rows
            or character_count >= max_characters
            or target_count > _BLOCK_TARGET_COUNT
        ):
            yield block
            block, character_count, target_count = [], 0, 0
    if block:
        yield block


def predict_block(plan: AnalysisPlan, model: Model, block: Block) -> list[list[ResultRow]]:
    """Return a non-empty list of post-processed predictions for each input in `block`."""
    inputs = [analysis_input for _, analysis_input in block]
    results = list(predict_inputs(plan, model, inputs))
    if plan.column_polarity:
        _apply_polarities(plan, model, inputs, results)
    ignored_keys = get_name_keys(plan.options.ignore or ())
    results = [
        ignore_in_predictions(ignored_keys, analysis_input.text, predictions)
        if ignored_keys
        else predictions
        for analysis_input, predictions in zip(inputs, results, strict=True)
    ]
    if plan.options.per_text:
        return [
            aggregate_by_target(analysis_input.text, plan.labels, predictions)
            for analysis_input, predictions in zip(inputs, results, strict=True)
        ]
    return results


def _apply_polarities(
    plan: AnalysisPlan, model: Model, inputs: list[AnalysisInput], results: list[list[ResultRow]]
) -> None:
    """Update `results` in place for the inputs whose column is in `plan.column_polarity`."""
    polar_indices = [
        index
        for index, analysis_input in enumerate(inputs)
        if analysis_input.column_index in plan.column_polarity
    ]
    extra_inputs = {
        index: extra_input
        for index in polar_indices
        if (extra_input := build_missed_items_input(inputs[index], results[index]))
    }
    for index, extra_predictions in zip(
        extra_inputs, predict_inputs(plan, model, list(extra_inputs.values())), strict=True
    ):
        results[index] = merge_predictions(results[index], extra_predictions) or results[index]
    for index in polar_indices:
        analysis_input, polarity = inputs[index], plan.column_polarity[inputs[index].column_index]
        if (
            polarity == "negative"
            and analysis_input.targets is None
            and is_empty_list(analysis_input.text)
        ):
            text_sentiment = results[index][0].text_sentiment and "neutral"
            results[index] = [
                results[index][0].clear_prediction()._replace(text_sentiment=text_sentiment)
            ]
        results[index] = apply_column_polarity(
            polarity, plan.labels, analysis_input.text, results[index]
        )


def iter_output_rows(
    plan: AnalysisPlan, row: Row, analysis_input: AnalysisInput, predictions: list[ResultRow]
) -> Iterator[OutputRow]:
    """Yield one output row for each of the `predictions` for one text."""
    row_number = _get_original_row_number(plan, row) or row.number
    texts_and_predictions = (
        iter_excerpts(analysis_input.text, predictions)
        if plan.options.excerpts
        else zip(repeat(analysis_input.text), predictions)
    )
    for text, prediction in texts_and_predictions:
        values = _get_result_values(plan, text, prediction)
        values |= {"row": row_number, "text_column": analysis_input.column_name}
        source_row = (
            _replace_with_excerpt(plan, row, analysis_input.column_index, text)
            if plan.options.excerpts
            else row
        )
        yield source_row, [values.get(name) for name in plan.added_fields]


def _replace_with_excerpt(plan: AnalysisPlan, row: Row, column_index: int, excerpt: str) -> Row:
    """Put `excerpt` in `column_index`, and truncate the row's other text columns."""
    values = list(row.values)
    for index in plan.excerpt_columns:
        values[index] = get_leading_excerpt(format_cell(values[index])) or None
    values[column_index] = excerpt or None
    return row._replace(values=values)


def _get_result_values(plan: AnalysisPlan, text: str, prediction: ResultRow) -> dict[str, object]:
    confidence = max(prediction.probabilities, default=None)
    label_probabilities = zip(plan.labels, prediction.probabilities, strict=False)
    return prediction._asdict() | {
        "mention": prediction.mention and text[slice(*prediction.mention)],
        "mention_start": prediction.start,
        "mention_end": prediction.end,
        "sentiment": prediction.label,
        "confidence": confidence,
        **{f"p_{label}": probability for label, probability in label_probabilities},
        "unsure": None
        if confidence is None
        else confidence < float(plan.options.min_confidence or 0),
        **dict.fromkeys(["phrase", "quote"], prediction.phrase and text[slice(*prediction.phrase)]),
        **{
            f"n_{label}": count
            for label, count in zip(plan.labels, chain(prediction.counts, repeat(0)), strict=False)
        },
    }


def _get_original_row_number(plan: AnalysisPlan, row: Row) -> int | None:
    """Return the `row` cell of a results table, or None if the input is not a results table."""
    return (
        parse_integer(row.values[plan.previous_result_columns["row"]])
        if "row" in plan.previous_result_columns
        else None
    )


def _deduplicate_rows(plan: AnalysisPlan, rows: Iterable[Row]) -> Iterator[Row]:
    """Skip the repeats of an input row, which a results table has once for each mention."""
    content_hashes: dict[tuple[int, str], int] = {}
    for row in rows:
        row_number = _get_original_row_number(plan, row)
        if row_number is not None:
            content_hash = hash(repr([row.values[index] for index in plan.retained_columns]))
            column_name = (
                format_cell(row.values[plan.previous_result_columns["text_column"]])
                if plan.per_row_text_columns
                else ""
            )
            if content_hashes.get((row_number, column_name)) == content_hash:
                continue
            content_hashes[row_number, column_name] = content_hash
        yield row
