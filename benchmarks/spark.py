"""Compare the throughput per core of `analyze_spark` and the library.

    python benchmarks/spark.py [--quick]

Spark runs in local mode with one task a core, from one Parquet file to another. Its time includes
numbering the rows, sending the model and loading it, but not the start of the JVM.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pyspark
from deployment import make_document, measure_library_rate, print_core_estimates, print_environment
from pyspark.sql import SparkSession

import regard
from regard._inference.batching import count_usable_cores

QUICK_DEFAULTS = {"rows": 10_000, "library_rows": 1500}


def time_spark(row_count, core_count):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.master(f"local[{core_count}]").config(map=settings)
    with tempfile.TemporaryDirectory() as directory, builder.getOrCreate() as spark:
        source, results = Path(directory, "rows.parquet"), Path(directory, "results")
        texts, targets = zip(*map(make_document, range(row_count)), strict=True)
        columns = {"text": texts, "target": [target for [target] in targets]}
        pyarrow.parquet.write_table(pyarrow.table(columns), source)
        start_time = time.perf_counter()
        regard.analyze_spark(spark.read.parquet(str(source))).write.parquet(str(results))
        seconds = time.perf_counter() - start_time
        written_count = spark.read.parquet(str(results)).where("status = 'ok'").count()
    if written_count != row_count:
        raise SystemExit(f"Spark analyzed {written_count:,} of {row_count:,} rows.")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--library-rows", type=int, default=20_000, help="before Spark, and after")
    parser.add_argument(
        "--quick", action="store_true", help=f"about a minute, with {QUICK_DEFAULTS}"
    )
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK_DEFAULTS)
    arguments = parser.parse_args()
    print_environment()
    model, core_count = regard.load(), count_usable_cores()
    rate_before = measure_library_rate(model, arguments.library_rows) / core_count
    seconds = time_spark(arguments.rows, core_count)
    rate_after = measure_library_rate(model, arguments.library_rows) / core_count
    rate = arguments.rows / seconds / core_count
    print(f"Library: {rate_before:.0f} rows a second a core before, {rate_after:.0f} after")
    print(f"Spark {pyspark.__version__}: {arguments.rows:,} rows in {seconds:.0f} seconds")
    print(f"Spark: {rate:.0f} rows a second a core")
    print(f"Share: {2 * rate / (rate_before + rate_after):.0%}")
    print_core_estimates(rate)


if __name__ == "__main__":
    main()
