"""`analyze_spark`: the equivalent of `regard analyze` for a Spark DataFrame."""

import os
import re
from functools import cache, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Unpack

from regard._analysis.options import AnalysisOptions, FrameKeywords, expand_keywords
from regard._analysis.plan import AnalysisPlan, make_plan
from regard._core.errors import CallError, require_extra
from regard._inference.model import Model
from regard._inference.routing import get_model_directories, load_routed_model
from regard._io.tables.column_detection import SAMPLE_ROW_COUNT
from regard._io.tables.columns import find_named_columns
from regard._io.tables.table import Row, Table

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

_MIN_REPARTITION_ROWS = 500
_ID_COLUMN = "id"
_SPATIAL_TYPE = re.compile(r"\b(?:geometry|geography)\(")


@expand_keywords(AnalysisOptions.get_fields("frame"))
def analyze_spark(
    dataframe: "DataFrame",  # noqa: UP037 (`inspect.signature` must work without PySpark)
    *,
    model: Model | str | os.PathLike[str] | None = None,
    **keywords: Unpack[FrameKeywords],
) -> "DataFrame":  # noqa: UP037
    """Analyze the texts of a Spark DataFrame.

    Args:
        dataframe: The input. The call reads it once to number its rows; the analysis is lazy.
        model: A loaded model or a model directory, which only the driver needs to have.
        **keywords: The options of `analyze_frame`. Only the driver reads the files that they name.

    Returns:
        A new DataFrame with one row for each mention or opinion.

    Raises:
        RegardError: If the DataFrame, the model or an option cannot be used.
    """
    # Imported here, so that `from regard import *` works without the extra.
    require_extra("spark", "analyze_spark", "pandas", "pyspark")
    from pyspark.sql import functions

    from regard._integrations import spark_executor

    _validate_dataframe(dataframe)
    columns = dataframe.columns
    # Rename the columns by position, because their names may repeat or contain dots.
    frame = dataframe.toDF(*(f"c{index}" for index in range(len(columns))))
    model = load_routed_model(model, threads=1)
    cells = _select_cells(frame)
    get_sample = cache(partial(_collect_sample, frame.select(cells), columns))
    table = Table("the DataFrame", columns, lambda: iter(get_sample()))
    options = AnalysisOptions(**keywords)
    plan = make_plan(table, model, options)

    frame = frame.withColumn(_ID_COLUMN, functions.monotonically_increasing_id())
    partition_sizes = spark_executor.count_partition_rows(frame.select(*cells, _ID_COLUMN))
    first_row_numbers = list(accumulate(partition_sizes, initial=1))
    context = dataframe.sparkSession.sparkContext
    archive_names = [
        spark_executor.distribute_model(context, directory)
        for directory in get_model_directories(model)
    ]
    analyze = spark_executor.create_udf(plan, archive_names, first_row_numbers)
    results = _balance_partitions(frame, plan, partition_sizes).select(
        "*", functions.inline(analyze(functions.struct(*cells, _ID_COLUMN)))
    )
    return results.select(
        *(
            f"excerpt{index}" if index in plan.excerpt_columns else f"c{index}"
            for index in plan.retained_columns
        ),
        *(f"added{index}" for index in range(len(plan.added_columns))),
    ).toDF(*plan.get_output_columns(columns))


def _select_cells(frame: DataFrame) -> list[Column]:
    """Return a copy of each column in a type that Python can read.

    Arrow and Python cannot represent every value of Spark's types, so the original columns stay in
    the JVM. Other types become bytes, which column detection does not mistake for texts.
    """
    from pyspark.sql import functions, types

    cells = []
    for field in frame.schema:
        cell = functions.col(field.name)
        if isinstance(field.dataType, types.StringType):
            cell = functions.make_valid_utf8(cell)
        elif _SPATIAL_TYPE.search(field.dataType.simpleString()):  # It has no cast to a string.
            cell = functions.when(cell.isNotNull(), True)
        elif not isinstance(field.dataType, types.NumericType | types.BooleanType):
            cell = cell.cast("string").cast("binary")
        cells.append(cell.alias(field.name))
    return cells


def _validate_dataframe(dataframe: DataFrame) -> None:
    frame_type = type(dataframe)
    if not hasattr(frame_type, "mapInArrow"):
        raise CallError(
            f"analyze_spark takes a Spark DataFrame, not "
            f"{frame_type.__module__}.{frame_type.__name__}. "
            "For pandas or Polars, use analyze_frame."
        )
    if frame_type.__module__.startswith("pyspark.sql.connect"):
        raise CallError(
            "analyze_spark cannot send its model through Spark Connect. Use a classic session."
        )
    if dataframe.isStreaming:
        raise CallError(
            "analyze_spark cannot number the rows of a stream. Call it in foreachBatch."
        )


def _collect_sample(frame: DataFrame, columns: list[str]) -> list[Row]:
    """Collect what `make_plan` inspects: the first rows, and the first with offsets or mentions."""
    rows = frame.take(SAMPLE_ROW_COUNT)
    indices = find_named_columns(columns, {"start", "end", "mention", "regardmention"})
    if indices and len(rows) == SAMPLE_ROW_COUNT:
        conditions = [f"trim(cast(c{index} AS string)) != ''" for index in indices]
        rows += frame.where(" OR ".join(conditions)).take(2 * SAMPLE_ROW_COUNT)
    return [Row(row_number, row_number, list(row)) for row_number, row in enumerate(rows, 1)]


def _balance_partitions(
    frame: DataFrame, plan: AnalysisPlan, partition_sizes: list[int]
) -> DataFrame:
    """Repartition `frame` in row order if one partition is much larger than a core's share.

    Spark partitions by bytes, so a small file becomes one task even if it takes many minutes.
    """
    core_count = frame.sparkSession.sparkContext.defaultParallelism
    if "row" in plan.previous_result_columns and not plan.is_reanalysis:
        # Previous results for one input row are merged, so they must be in the same partition.
        key_index = plan.previous_result_columns["row"]
    elif max(partition_sizes) > max(_MIN_REPARTITION_ROWS, 1.5 * sum(partition_sizes) / core_count):
        key_index = -1
    else:
        return frame
    return frame.repartitionByRange(4 * core_count, frame.columns[key_index]).sortWithinPartitions(
        _ID_COLUMN
    )
