"""`analyze_spark` on a standalone cluster of one master and two workers, all on loopback."""

import datetime
import gc
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path

import pandas
import psutil
import pyarrow
import pyspark
import pytest
from pyspark.sql import SparkSession

import regard

HOST = "127.0.0.1"
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.environ.get("CI")), reason="Spark needs Java"
)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline, "Timed out waiting for the condition."
        time.sleep(0.05)
    return value


def kill_process_tree(process):
    """Kill a JVM that a test started, with its executor and Python workers."""
    if process.poll() is None:
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("spark")
    launcher = Path(pyspark.__file__).parent / "bin" / "spark-class"
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in {
            "SPARK_HOME": str(launcher.parent.parent),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_HOSTNAME": HOST,
            "SPARK_LOCAL_DIRS": str(directory),
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false",
            "JAVA_TOOL_OPTIONS": LIGHT_JVM,
            "PYSPARK_PYTHON": sys.executable,
        }.items():
            patch.setenv(name, value)

        def start_daemon(class_name, name, *arguments):
            command = [
                launcher,
                f"org.apache.spark.deploy.{class_name}",
                "--host",
                HOST,
                "--port",
                "0",
            ]
            log = stack.enter_context((directory / f"{name}.log").open("w"))
            command += ["--webui-port", "0", *arguments]
            process = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(kill_process_tree, process)
            return process

        master = start_daemon("master.Master", "master")
        log = (directory / "master.log").read_text
        wait_until(lambda: "spark://" in log() or master.poll() is not None)
        assert master.poll() is None, log()
        url = re.search(r"spark://[\d.:]+", log())[0]
        workers = [
            start_daemon("worker.Worker", name, "-c", "1", "-m", "1g", "-d", directory / name, url)
            for name in ("first", "second")
        ]
        settings = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.ui.enabled": "false",
            "spark.ui.liveUpdate.period": "0",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "3",
            "spark.sql.warehouse.dir": str(directory / "warehouse"),
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        }

        @stack.callback
        def kill_driver():
            if gateway := pyspark.SparkContext._gateway:
                gateway.shutdown()
                kill_process_tree(gateway.proc)
                pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None

        stack.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        spark = SparkSession.builder.master(url).config(map=settings).getOrCreate()
        stack.callback(spark.stop)
        yield spark, workers


@pytest.fixture
def spark(cluster):
    return cluster[0]


def assert_matches_analyze_frame(result, rows, columns, model, **options):
    """Assert that `result` has the same rows as `analyze_frame` gives, in the same order."""
    frame = pandas.DataFrame(rows, columns=columns, dtype=object)
    expected = regard.analyze_frame(frame, model=model, **options).astype(object)
    assert list(result[0].__fields__) == list(expected.columns)
    assert len(result) == len(expected)
    for row, values in zip(result, expected.where(expected.notna(), None).values, strict=True):
        assert list(row) == [
            pytest.approx(value, abs=1e-3) if type(value) is float else value for value in values
        ]


def test_spark_matches_predict(spark, assert_matches_predict):
    def predict_rows(rows):
        frame = spark.createDataFrame(rows, "text string, start int, end int")
        return [(row.sentiment, row.confidence) for row in regard.analyze_spark(frame).collect()]

    assert_matches_predict(predict_rows)


def test_targets_spans_invalid_rows_and_unusual_columns_match_analyze_frame(spark, model):
    text = "👍🏽 The soup was wonderful but the soup of the day was stale."
    other_values = (datetime.date(2024, 2, 1), Decimal("1.50"), ["a"], "mine")
    rows = [
        (text, "soup", None, None, *other_values),
        (None,) * 8,
        (text, "soup", 7, 11, *other_values),
        (text, "soup", 7, 400, *other_values),
        (text, "wine", None, None, *other_values),
        (None, "soup", None, None, *other_values),
        (text, None, None, None, *other_values),
    ] * 2
    columns = ["Review", "target", "start", "end", "a.b", "price", "price", "status"]
    types = "a string, b string, c int, d int, e date, f decimal(5, 2), g array<string>, h string"
    frame = spark.createDataFrame(rows, types).toDF(*columns)
    result = regard.analyze_spark(frame, min_confidence=0.9)
    assert result.dtypes[:8] == frame.dtypes
    assert_matches_analyze_frame(result.collect(), rows, columns, model, min_confidence=0.9)


@pytest.mark.parametrize("time_zone", ["GMT+8", "Z"])
def test_columns_that_python_cannot_represent_pass_through(spark, time_zone, request):
    request.addfinalizer(lambda: spark.conf.unset("spark.sql.session.timeZone"))
    spark.conf.set("spark.sql.session.timeZone", time_zone)
    frame = spark.range(2, numPartitions=1).selectExpr(
        "concat('The soup was wonderful. ', CAST(X'FF' AS string)) AS text",
        "TIMESTAMP '2025-03-04 23:30:00.123456' AS created",
        "make_date(12345, 1, 1) AS far_date",
        "INTERVAL '1-2' YEAR TO MONTH AS tenure",
        "make_interval(1, 2, 3) AS calendar_interval",
        "CAST(X'C328' AS string) AS invalid",
        "map('k', array(named_struct('a', timestamp_seconds(id), 'a', 1))) AS nested",
        "parse_json('[1, null]') AS variant",
        "NULL AS missing",
    )
    result = regard.analyze_spark(frame, targets=["soup"])
    assert result.schema.fields[: len(frame.columns)] == frame.schema.fields
    as_bytes = [f"hex(CAST({name} AS string))" for name in frame.columns]
    assert list(map(tuple, result.selectExpr(*as_bytes, "sentiment", "row").collect())) == [
        (*row, "positive", row_number)
        for row_number, row in enumerate(frame.selectExpr(*as_bytes).collect(), 1)
    ]


def test_spatial_columns_pass_through(spark):
    point = "0101000000000000000000F03F0000000000000040"
    frame = spark.range(1, numPartitions=1).selectExpr(
        "'The soup was wonderful.' AS text", f"array(st_geomfromwkb(X'{point}')) AS shapes"
    )
    result = regard.analyze_spark(frame, targets=["soup"])
    [row] = result.selectExpr("hex(st_asbinary(shapes[0]))", "sentiment").collect()
    assert tuple(row) == (point, "positive")


def test_variants_and_one_row_for_each_text(spark, model):
    rows, columns = [("Ann Lee won. Lee hates the batteries.",), ("Nothing.",)], ["text"]
    options = {"watchlist": ["Ann Lee", "battery"], "variants": True, "per_text": True}
    result = regard.analyze_spark(spark.createDataFrame(rows, columns), **options).collect()
    assert [row.target for row in result] == ["Ann Lee", "battery", None]
    assert_matches_analyze_frame(result, rows, columns, model, **options)


def test_previous_results_can_be_reanalyzed_with_a_watchlist(spark, model):
    rows = [(f"The soup, bread and tea {index} of ACME Inc were fine.",) for index in range(5)]
    first = regard.analyze_frame(
        pandas.DataFrame(rows, columns=["text"]), model=model, targets=["soup", "bread", "tea"]
    )
    rows, columns = first.astype(object).values.tolist(), list(first.columns)
    watchlist = {"Acme": ["ACME Inc"]}
    result = regard.analyze_spark(spark.createDataFrame(rows, columns), watchlist=watchlist)
    assert_matches_analyze_frame(result.collect(), rows, columns, model, watchlist=watchlist)


def test_opinions_in_several_columns_match_analyze_frame(spark, model):
    rows = [
        (1, "We came by bus. The team is lovely.", "pay"),
        (2, None, "Keeps crashing. Acme is awful."),
        (3, "La comida es muy buena y el servicio fue muy rápido.", "Meetings are on Tuesday."),
    ]
    columns = ["id", "pros", "cons"]
    options = {
        "text_column": ["pros", "cons"],
        "topics": {"money": ["pay"], "people": ["team"]},
        "topic_examples": [("It freezes all the time.", "software")],
        "ignore": ["Acme"],
        "excerpts": True,
    }
    result = regard.analyze_spark(spark.createDataFrame(rows, columns), **options).collect()
    assert_matches_analyze_frame(result, rows, columns, model, **options)
    assert ("The team is lovely.", "lovely") in [(row.pros, row.phrase) for row in result]


def test_worker_loads_the_model_once_with_one_thread(spark):
    def inspect_worker(batches):
        from regard._integrations.spark_executor import load_worker_model

        list(batches)
        hits, misses, *_ = load_worker_model.cache_info()
        models = [candidate for candidate in gc.get_objects() if type(candidate) is regard.Model]
        threads = sum(loaded_model._primary.resources.threads for loaded_model in models)
        yield pyarrow.record_batch({"hits": [hits], "misses": [misses], "threads": [threads]})

    regard.analyze_spark(spark.range(4, numPartitions=4).selectExpr("'Fine tea.' AS text")).count()
    schema = "hits long, misses long, threads long"
    workers = spark.range(4, numPartitions=4).mapInArrow(inspect_worker, schema)
    used_workers = [worker for worker in workers.collect() if worker.misses]
    assert {(worker.misses, worker.threads) for worker in used_workers} == {(1, 1)}
    assert any(worker.hits for worker in used_workers)


def test_opinions_in_other_languages_go_to_the_multilingual_model(spark, multilingual):
    texts = ["The food was delicious.", "La comida estaba muy buena y volveremos pronto."]
    frame = spark.createDataFrame([(text,) for text in texts], ["text"])
    rows = regard.analyze_spark(frame, opinions=True).collect()
    assert {row.text for row in rows if row.text_sentiment} == set(texts)


def test_invalid_calls_fail_on_the_driver(spark):
    with pytest.raises(regard.RegardError, match="analyze_frame"):
        regard.analyze_spark(pandas.DataFrame({"text": ["Fine."]}))
    with pytest.raises(regard.RegardError, match="no column named 'text'"):
        regard.analyze_spark(spark.range(1).selectExpr("id", "id AS other"))


def test_custom_model_survives_a_killed_worker(cluster, model, tmp_path):
    """This must be the last test, because it leaves the cluster with one worker."""
    spark, workers = cluster
    model_directory = shutil.copytree(model.path, tmp_path / "custom")
    manifest = model_directory / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"positive"', '"glad"'))
    custom_model = regard.load(model_directory)
    rows = [(f"Soup {index} was {('superb', 'cold')[index % 2]}.",) for index in range(600)]
    # One partition, which `analyze_spark` spreads over eight tasks.
    result = regard.analyze_spark(
        spark.createDataFrame(rows, ["text"]).coalesce(1), model=model_directory
    )
    shutil.rmtree(model_directory)
    tracker = spark.sparkContext.statusTracker()

    def get_running_stages():
        stages = filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))
        return [
            stage
            for stage in stages
            if stage.numTasks == 8 and stage.numCompletedTasks and stage.numActiveTasks > 1
        ]

    with ThreadPoolExecutor(1) as pool:
        collect_future = pool.submit(result.collect)
        [stage] = wait_until(
            lambda: get_running_stages() or (collect_future.done() and collect_future.result())
        )
        kill_process_tree(workers[0])
        assert_matches_analyze_frame(collect_future.result(), rows, ["text"], custom_model)
    stage = tracker.getStageInfo(stage.stageId)
    assert stage.numFailedTasks or stage.currentAttemptId
    assert "p_glad" in result.columns
