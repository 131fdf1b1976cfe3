import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from regard import RegardError
from regard._analysis import file_analysis, journal, pipeline
from regard._analysis.options import AnalysisOptions

SAMPLES = Path(__file__).parents[1] / "samples"
CONTENT = "id,text,target\n" + "".join(
    f"{index:03},Pen {index} is superb.,pen\n" for index in range(7)
)


@pytest.fixture
def predicted_blocks(monkeypatch):
    """Record the first row number of each block that the model predicts. A block has two rows."""
    first_row_numbers = []

    def predict_block(plan, model, block):
        first_row_numbers.append(block[0][0].number)
        return pipeline.predict_block(plan, model, block)

    monkeypatch.setattr(pipeline, "_BLOCK_ROW_COUNT", 2)
    monkeypatch.setattr(file_analysis, "predict_block", predict_block)
    return first_row_numbers


@pytest.fixture
def interrupt_run(analyze_csv, run_cli, predicted_blocks):
    """Run until a simulated full disk truncates the journal's line for the third block."""

    def interrupt_run(output, *flags):
        append = journal._append_line

        def append_until_disk_full(file, value):
            if len(predicted_blocks) < 3:
                return append(file, value)
            file.write(json.dumps(value).encode()[:20])
            raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(journal, "_append_line", append_until_disk_full)
            analyze_csv(CONTENT, "-o", output, *flags, status=2)
        assert "No space left" in run_cli.stderr
        assert "--resume" in run_cli.stderr
        assert not Path(output).exists()
        predicted_blocks.clear()

    return interrupt_run


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "xlsx", "parquet", "jsonl"])
def test_resumed_output_matches_an_uninterrupted_run(
    interrupt_run, run_cli, predicted_blocks, extension
):
    resumed, uninterrupted = Path(f"resumed.{extension}"), Path(f"whole.{extension}")
    interrupt_run(resumed)
    run_cli("analyze", "in.csv", "-o", resumed, "--resume")
    assert predicted_blocks == [5, 7]
    assert "(7 ok)" in run_cli.stderr
    run_cli("analyze", "in.csv", "-o", uninterrupted)
    assert resumed.read_bytes() == uninterrupted.read_bytes()
    assert sorted(Path().iterdir()) == [Path("in.csv"), resumed, uninterrupted]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (CONTENT.replace("006", "999"), [], "another input"),
        (CONTENT, ["-t", "pen"], "another choice of options"),
        (CONTENT, ["--model", SAMPLES / "model-v1-tan"], "another model"),
    ],
    ids=["input", "options", "model"],
)
def test_checksum_mismatch_is_rejected_and_keeps_the_journal(
    interrupt_run, analyze_csv, run_cli, predicted_blocks, content, flags, cause
):
    interrupt_run("out.csv")
    analyze_csv(content, "-o", "out.csv", "--resume", *flags, status=2)
    assert cause in run_cli.stderr
    analyze_csv(CONTENT, "-o", "out.csv", "--resume")
    assert predicted_blocks == [5, 7]


def test_opinions_are_resumed_with_the_same_options_only(interrupt_run, run_cli, predicted_blocks):
    flags = ["--topic", "tools", "--ignore", "pen", "--excerpts"]
    interrupt_run("out.csv", *flags)
    for other_flags in (
        flags[2:],
        ["--opinions", *flags[2:]],
        flags[:2],
        [*flags, "--find-targets"],
    ):
        run_cli("analyze", "in.csv", "-o", "out.csv", "--resume", *other_flags, status=2)
        assert "another choice of options" in run_cli.stderr
    run_cli("analyze", "in.csv", "-o", "out.csv", "--resume", *flags)
    assert predicted_blocks == [5, 7]
    run_cli("analyze", "in.csv", "-o", "whole.csv", *flags)
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_input_modified_during_the_run_leaves_no_output_or_journal(model, tmp_path):
    source = tmp_path / "in.csv"
    content = "text,target\n" + f"{'Tea ' * 50},pen\n" * 3000

    def modify_input(row_number, total):
        source.write_text(content.replace("pen", "ink"))

    source.write_text(content)
    with pytest.raises(RegardError, match="changed while"):
        file_analysis.analyze_file(
            source,
            tmp_path / "out.csv",
            model,
            progress=modify_input,
            options=AnalysisOptions(targets=["cup"]),
        )
    assert list(tmp_path.iterdir()) == [source]


def test_run_without_resume_discards_the_journal(
    interrupt_run, analyze_csv, run_cli, predicted_blocks
):
    interrupt_run("out.csv")
    analyze_csv(CONTENT, "-o", "out.csv")
    assert "Starting again" in run_cli.stderr
    analyze_csv(CONTENT, "-o", "out.csv", "--resume")
    assert "no unfinished run" in run_cli.stderr
    assert predicted_blocks == [1, 3, 5, 7] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize(
    ("failure_code", "status"),
    [
        (
            "record = Journal.record; "
            "Journal.record = lambda *arguments: (record(*arguments), os.kill(pid, 9))",
            -9,
        ),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))", 2),
    ],
    ids=["kill", "file too large"],
)
def test_failed_subprocess_is_resumed(analyze_csv, run_cli, failure_code, status):
    analyze_csv("text,target\n" + "A pen,ink\n" * 3000, "-o", "whole.xlsx")
    script = (
        "import os, resource, sys; from regard._analysis.journal import Journal; "
        f"from regard._cli.main import main; pid = os.getpid(); {failure_code}; sys.exit(main())"
    )
    command = ["analyze", "in.csv", "-o", "out.xlsx"]
    process = subprocess.run([sys.executable, "-c", script, *command], capture_output=True)
    assert process.returncode == status
    assert b"Traceback" not in process.stderr
    assert not Path("out.xlsx").exists()
    run_cli(*command, "--resume")
    assert "Resuming" in run_cli.stderr
    assert Path("out.xlsx").read_bytes() == Path("whole.xlsx").read_bytes()
    assert len(list(Path().iterdir())) == 3


def test_concurrent_runs_cannot_share_an_output(tmp_path):
    with journal.open_journal(tmp_path / "out.csv", {}, resume=False):
        second = journal.open_journal(tmp_path / "out.csv", {}, resume=True)
        with pytest.raises(RegardError, match="Another run"), second:
            pass


def test_journal_of_a_later_format_is_rejected_and_kept(tmp_path):
    path = journal.get_journal_directory(tmp_path / "out.csv") / journal.JOURNAL_FILE
    path.parent.mkdir()
    content = '{"format":"regard-analysis","version":2}\n[[]]\n'
    path.write_text(content)
    resumed = journal.open_journal(tmp_path / "out.csv", {}, resume=True)
    with pytest.raises(RegardError, match="another journal format"), resumed:
        pass
    assert path.read_text() == content


def test_a_journal_of_version_1_is_read(tmp_path):
    directory = journal.get_journal_directory(tmp_path / "out.csv")
    directory.mkdir()
    shutil.copy(SAMPLES / "analysis-journal-v1.jsonl", directory / journal.JOURNAL_FILE)
    with journal.open_journal(tmp_path / "out.csv", {"input": "abc"}, resume=True) as opened:
        assert opened.read_block() == [
            [pipeline.ResultRow("pen", 2, 5, "good", [0.1, 0.9], "ok")],
            [pipeline.ResultRow("ink", None, None, None, [], "not_found")],
        ]
        assert opened.read_block() is None


def test_resume_requires_the_same_topic_examples(interrupt_run, run_cli):
    examples, flags = Path("examples.csv"), ["--topic-examples", "examples.csv"]
    examples.write_text("text,topic\nThe ink leaks.,pens\n", encoding="utf-8")
    interrupt_run("out.csv", *flags)
    examples.write_text("text,topic\nThe ink leaks.,ink\n", encoding="utf-8")
    run_cli("analyze", "in.csv", "-o", "out.csv", "--resume", *flags, status=2)
    assert "choice of options" in run_cli.stderr
    examples.write_text("topic,text\npens,The ink leaks.\n", encoding="utf-8")
    run_cli("analyze", "in.csv", "-o", "out.csv", "--resume", *flags)
    assert "Resuming" in run_cli.stderr
