"""The executor side of `analyze_spark`, and the distribution of the model to the executors."""

import atexit
import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import batched, chain, groupby, repeat
from pathlib import Path
from typing import cast

import pyarrow
from pyspark import SparkContext, SparkFiles, TaskContext
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_type

from regard._analysis.pipeline import analyze_rows
from regard._analysis.plan import AnalysisPlan
from regard._core.errors import InputError
from regard._inference.model import Model, load, open_model
from regard._inference.model_store import MANIFEST_FILE
from regard._inference.runtime_interface import Resources
from regard._integrations import list_model_files
from regard._io.tables.table import Row, is_empty

_ARROW_TYPES = {
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
    str: pyarrow.string(),
}
_BATCH_ROW_COUNT = 256

_IDS_PER_PARTITION = 2**33
"""The size of the range of `monotonically_increasing_id` values in each partition."""

_distributed_archives: set[tuple[str, str]] = set()


def distribute_model(context: SparkContext, model_directory: Path) -> str:
    """Send a model to all current and future executors, and return the name of its archive.

    The bundled model is sent too, because an executor may have a different version installed.
    """
    digest = hashlib.sha256((model_directory / MANIFEST_FILE).read_bytes()).hexdigest()
    archive_name = f"regard-{digest[:16]}.zip"
    if (context.applicationId, archive_name) not in _distributed_archives:
        temporary_directory = Path(tempfile.mkdtemp(prefix="regard-spark-"))
        atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
        with zipfile.ZipFile(
            temporary_directory / archive_name, "w", strict_timestamps=False
        ) as archive:
            for file in list_model_files(model_directory):
                archive.write(file, file.name)
        context.addArchive(str(temporary_directory / archive_name))
        _distributed_archives.add((context.applicationId, archive_name))
    return archive_name


@lru_cache(maxsize=2)
def load_worker_model(
    threads: int, archive_name: str, multilingual_archive_name: str | None = None
) -> Model:
    """Load the model once for each Python worker, which Spark reuses for many tasks."""
    if multilingual_archive_name is None:
        return load(SparkFiles.get(archive_name), threads=threads)
    return open_model(
        Path(SparkFiles.get(archive_name)),
        Resources(threads),
        Path(SparkFiles.get(multilingual_archive_name)),
    )


def count_partition_rows(frame: DataFrame) -> list[int]:
    """Count the rows of each partition. The last column must be `monotonically_increasing_id`."""
    # `DataFrame.count` would drop the columns, and could then partition the rows differently.
    last_positions = [
        divmod(last_row.id, _IDS_PER_PARTITION)
        for last_row in frame.mapInArrow(_find_last_id, "id long").collect()
    ]
    sizes = {partition: index + 1 for partition, index in last_positions}
    return [sizes.get(partition, 0) for partition in range(max(sizes, default=0) + 1)]


def _find_last_id(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
    last_ids = [batch.columns[-1][-1].as_py() for batch in batches if batch.num_rows][-1:]
    yield pyarrow.record_batch([pyarrow.array(last_ids, pyarrow.int64())], ["id"])


def create_udf(
    plan: AnalysisPlan, archive_names: Sequence[str], first_row_numbers: Sequence[int]
) -> Callable[[Column], Column]:
    """Create a UDF that maps a struct of a row's cells and its id to an array of its results.

    `first_row_numbers` holds the 1-based number of the first row of each input partition.
    """
    fields = [(f"excerpt{index}", pyarrow.string()) for index in plan.excerpt_columns] + [
        (f"added{index}", _ARROW_TYPES[column_type])
        for index, column_type in enumerate(plan.added_columns.values())
    ]
    result_type = pyarrow.list_(pyarrow.struct(fields))

    def analyze_batches(batches: Iterator[pyarrow.Array]) -> Iterator[pyarrow.Array]:
        task = TaskContext.get()
        model = load_worker_model(task.cpus() if task else 1, *archive_names)
        results = _iter_row_results(plan, model, _read_rows(batches, first_row_numbers))
        for batch in batched(results, _BATCH_ROW_COUNT, strict=False):
            yield pyarrow.array(batch, result_type)

    # The optimizer may duplicate a deterministic UDF, which would run the model twice.
    udf = functions.arrow_udf(analyze_batches, from_arrow_type(result_type))  # type: ignore[attr-defined]
    return cast("Callable[[Column], Column]", udf.asNondeterministic())


def _read_rows(
    batches: Iterable[pyarrow.StructArray], first_row_numbers: Sequence[int]
) -> Iterator[Row]:
    """Yield the rows of `batches`, whose last field is the row id. `line` counts them from 0."""
    records = chain.from_iterable(
        zip(*(column.to_pylist() for column in batch.flatten()), strict=True) for batch in batches
    )
    for line, (*values, row_id) in enumerate(records):
        partition, index = divmod(row_id, _IDS_PER_PARTITION)
        if (
            partition + 1 >= len(first_row_numbers)
            or first_row_numbers[partition] + index >= first_row_numbers[partition + 1]
        ):
            raise InputError(
                "The DataFrame's rows changed after analyze_spark had numbered them. "
                "Cache it, or write it out and read it back, before the call."
            )
        yield Row(first_row_numbers[partition] + index, line, values)


def _iter_row_results(
    plan: AnalysisPlan, model: Model, rows: Iterable[Row]
) -> Iterator[list[tuple[object, ...]]]:
    """Yield one list of results for each of `rows`. It is empty for a blank or repeated row."""
    read_count = yielded_count = 0

    def iter_non_blank_rows() -> Iterator[Row]:
        nonlocal read_count
        for row in rows:
            read_count += 1
            if not all(map(is_empty, row.values)):
                yield row

    output_rows = analyze_rows(plan, model, iter_non_blank_rows())
    for line, group in groupby(output_rows, key=lambda output_row: output_row[0].line):
        yield from repeat([], line - yielded_count)
        yield [
            (*(row.values[index] for index in plan.excerpt_columns), *added_values)
            for row, added_values in group
        ]
        yielded_count = line + 1
    yield from repeat([], read_count - yielded_count)
