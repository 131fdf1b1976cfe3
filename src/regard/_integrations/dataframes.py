"""`analyze_frame` and `report`: the Python functions that accept a pandas or Polars frame."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast, overload

from regard._analysis.options import AnalysisOptions, FrameKeywords, expand_keywords
from regard._analysis.pipeline import analyze_rows
from regard._analysis.plan import make_plan
from regard._core.errors import CallError
from regard._inference.model import Model
from regard._inference.routing import load_routed_model
from regard._io.tables.nested import add_nested_columns
from regard._io.tables.table import format_cell, get_frame_library, read_frame, replace_surrogates
from regard._report.report_options import ReportKeywords, ReportOptions


@expand_keywords(AnalysisOptions.get_fields("frame"))
def analyze_frame[Frame](
    frame: Frame,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    **keywords: Unpack[FrameKeywords],
) -> Frame:
    """Analyze the texts of a pandas or Polars frame.

    Args:
        frame: The input. Its columns keep their values and types, and a pandas index repeats with
            its rows.
        model: A loaded model or a model directory. The default is the bundled model.
        **keywords: The options of `regard analyze`. `watchlist` and `topics` each take a path, a
            list of names, or a mapping from names to lists of aliases. `topic_examples` takes a
            path, a frame or a list of `(text, topic)` pairs.

    Returns:
        A frame of the same library, with one row for each mention or opinion.

    Raises:
        RegardError: If the frame, the model or an option cannot be used.
    """
    library = get_frame_library(frame)
    if library is None:
        raise CallError(
            f"analyze_frame takes a pandas or Polars DataFrame, not {type(frame).__name__}. "
            "For a list of texts, use model.predict_many; for Spark, analyze_spark."
        )
    model = load_routed_model(model)
    options = AnalysisOptions(**keywords)
    frame_table = read_frame(frame)
    table = add_nested_columns(
        frame_table, next(iter(options.text_columns), None), options.named_columns
    )
    plan = make_plan(table, model, options)
    # Excerpts and nested fields cannot be copied from `frame`, so build them like added columns.
    retained_indices = [
        index for index in plan.retained_columns if index < len(frame_table.columns)
    ]
    generated_indices = [
        index
        for index in plan.retained_columns
        if index in plan.excerpt_columns or index not in retained_indices
    ]
    if any(table.columns.count(table.columns[index]) > 1 for index in generated_indices):
        raise CallError("With excerpts, the text column needs a name of its own. Rename it.")
    column_types = {table.columns[index]: str for index in generated_indices} | plan.added_columns
    row_indices = []
    columns: dict[str, list[object]] = {name: [] for name in column_types}
    for row, added_values in analyze_rows(plan, model, table):
        row_indices.append(row.line - 1)
        values = [
            format_cell(row.values[index]) or None for index in generated_indices
        ] + added_values
        for column, value in zip(columns.values(), values, strict=True):
            column.append(replace_surrogates(value) if isinstance(value, str) else value)
    join_columns = _join_pandas_columns if library == "pandas" else _join_polars_columns
    return cast(Frame, join_columns(frame, row_indices, retained_indices, columns, column_types))


def _create_frame(
    library: str, columns: dict[str, list[object]], column_types: dict[str, type]
) -> Any:
    if library == "polars":
        import polars

        return polars.DataFrame(columns, schema=column_types)
    import pandas

    dtypes = {int: "Int64", float: "float64", bool: "boolean", str: "string"}
    return pandas.DataFrame(
        {name: pandas.Series(columns[name], dtype=dtypes[column_types[name]]) for name in columns}
    )


def _join_pandas_columns(
    frame: Any,
    row_indices: list[int],
    retained_indices: list[int],
    columns: dict[str, list[object]],
    column_types: dict[str, type],
) -> Any:
    result = frame.iloc[row_indices, retained_indices].copy()
    labels = {str(label): label for label in result.columns}
    for name, series in _create_frame("pandas", columns, column_types).items():
        result[labels.get(name, name)] = series.array
    return result


def _join_polars_columns(
    frame: Any,
    row_indices: list[int],
    retained_indices: list[int],
    columns: dict[str, list[object]],
    column_types: dict[str, type],
) -> Any:
    import polars

    index_series = polars.Series(row_indices, dtype=polars.Int64)
    repeated_rows = frame.select(polars.nth(retained_indices).gather(index_series))
    return repeated_rows.with_columns(_create_frame("polars", columns, column_types))


@overload
def report(
    data: object,
    output: str | os.PathLike[str],
    *,
    model: Model | str | os.PathLike[str] | None = None,
    **keywords: Unpack[ReportKeywords],
) -> Path: ...
@overload
def report(
    data: object,
    output: None = None,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    **keywords: Unpack[ReportKeywords],
) -> Any: ...
@expand_keywords(ReportOptions.get_fields("report"))
def report(
    data: object,
    output: str | os.PathLike[str] | None = None,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    **keywords: Unpack[ReportKeywords],
) -> Any:
    """Write the report on a file or on a pandas or Polars frame, or return its table.

    Args:
        data: A path or a frame that holds raw texts or Regard's results, or a list of them.
        output: The path to write: a web page if it ends in .html, its opening as text if it ends
            in .md, and otherwise a table. If it is None, the table is returned.
        model: A loaded model or a model directory. The default is the bundled model.
        **keywords: The options of `regard report`.

    Returns:
        The path of the report. Without `output`, the table: a frame of the same library if `data`
        is a frame, and otherwise a list of dicts.

    Raises:
        RegardError: If the input, an option or the output path cannot be used.
    """
    # `analyze_frame` does not need the report.
    from regard._report.build import Source, compute_report_table, write_report

    inputs = list(data) if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str) and not os.path.exists(item) for item in inputs):  # noqa: PTH110
        inputs = [data]  # `read_frame` rejects a list of texts.
    sources: list[Source] = []
    for number, item in enumerate(inputs, 1):
        if isinstance(item, str | os.PathLike):
            sources.append(Path(item))
        else:
            table = read_frame(item)
            sources.append(replace(table, name=f"frame {number}") if len(inputs) > 1 else table)
    options, load_model = ReportOptions(**keywords), partial(load_routed_model, model)
    if output is not None:
        write_report(sources, Path(output), options, load_model)
        return Path(output)
    column_types, rows = compute_report_table(sources, options, load_model)
    library = get_frame_library(inputs[0])
    if library is None:
        return [dict(zip(column_types, row, strict=True)) for row in rows]
    columns = {
        name: [replace_surrogates(value) if isinstance(value, str) else value for value in values]
        for name, values in zip(column_types, zip(*rows, strict=True), strict=True)
    }
    return _create_frame(library, columns, column_types)
