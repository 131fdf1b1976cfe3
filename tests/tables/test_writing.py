"""Round trips through each output format, and atomic replacement of output files."""

import csv
import datetime
import io
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from regard import RegardError
from regard._core.files import atomic_write, atomic_write_directory
from regard._io.tables import parquet
from regard._io.tables.reader import open_table
from regard._io.tables.writer import validate_output_path, write_table

FORMATS = ["csv", "tsv.gz", "xlsx", "parquet", "jsonl", "json"]
RESULT_COLUMNS = ["text", "mention", "mention_start", "mention_end", "sentiment"]
CELLS = st.text(st.sampled_from("a1 ,;\t\r\n\"'=+-@\\_x<>&\0é😀\u2028"), min_size=1)


@pytest.mark.parametrize("extension", FORMATS)
@settings(max_examples=25)
@given(st.lists(CELLS, min_size=1, max_size=8))
@example(["'=a", "''-b", "=c", "-1", "'-1", "'plain", "\rd", "<r>\r</r>", "_x000D_"])
def test_results_round_trip(tmp_path_factory, extension, texts):
    path = tmp_path_factory.getbasetemp() / f"round.{extension}"
    rows = [[text, text, "0", "1", "good"] for text in texts]
    write_table(path, RESULT_COLUMNS, rows)
    with open_table(path) as table:
        assert (table.columns, [row.values for row in table]) == (RESULT_COLUMNS, rows)


def test_escapes_formulas_but_not_numbers(capsys):
    cells = ["=SUM(A1)", "+cmd|x", "-2+3", "@you", "\t=1", "-1", "+1.5", "-1e5", -3, "-", "it's"]
    write_table(None, ["=name"], [[cell] for cell in cells])
    expected = ["'" + cell for cell in ["=name", *cells[:5]]] + list(map(str, cells[5:]))
    assert capsys.readouterr().out.splitlines() == expected
    write_table(None, ["text"], [["=1"]], verbatim=True)
    assert capsys.readouterr().out == "text\n=1\n"


@pytest.mark.parametrize(
    ("text", "mention"),
    [("@acme the battery", "battery"), ("- pen", "pen"), ("@acme is bad", "@acme"), ("'=a b", "b")],
)
def test_offsets_are_true_of_escaped_cell(tmp_path, read_table, text, mention):
    start = text.index(mention)
    row = [text, mention, str(start), str(start + len(mention)), "good"]
    write_table(tmp_path / "a.csv", RESULT_COLUMNS, [row])
    _, cells = csv.reader(io.StringIO((tmp_path / "a.csv").read_text()))
    assert cells[0] == "'" + text
    assert cells[0][int(cells[2]) : int(cells[3])] == cells[1]
    assert read_table("a.csv")[1] == row
    released_row = [*cells[:2], *row[2:]]
    assert read_table("a.csv", f"{','.join(RESULT_COLUMNS)}\n{','.join(released_row)}")[1] == row


def test_escape_in_another_column_does_not_shift_offsets(capsys):
    write_table(None, ["author", *RESULT_COLUMNS], [["@ann", "Good pen", "pen", 5, 8, "good"]])
    assert capsys.readouterr().out.splitlines()[1] == "'@ann,Good pen,pen,5,8,good"


def test_read_only_output_is_not_replaced(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(RegardError, match="is read-only"):
        validate_output_path(path)
    with pytest.raises(RegardError, match="is read-only"), atomic_write(path):
        pass
    assert path.read_text() == "old"


def test_does_not_unescape_non_result_tables(read_table):
    assert read_table("a.csv", "text\n'=1\n")[1] == ["'=1"]


def test_formats_values_for_csv(capsys):
    row = [None, float("nan"), True, Decimal("1.10"), datetime.date(2024, 1, 2), {"é": [1]}]
    write_table(None, list("abcdefgh"), [[*row, datetime.timedelta(hours=30), "half \ud83d"]])
    line = ',,true,1.10,2024-01-02,"{""é"": [1]}",30:00:00,half \ufffd'
    assert capsys.readouterr().out.splitlines()[1] == line


def test_writes_standard_json_with_unique_keys(tmp_path):
    write_table(
        tmp_path / "a.jsonl", ["", "n", "n", "n_2"], [[float("nan"), [10**30], "\ud83d", 4]]
    )
    row = json.loads((tmp_path / "a.jsonl").read_text(encoding="utf-8"))
    assert row == {"column_1": None, "n": [10**30], "n_3": "\ud83d", "n_2": 4}


def test_preserves_parquet_types(tmp_path):
    original = pa.table(
        {
            "text": pa.array(["a", "b"], pa.large_string()),
            "small": pa.array([1, None], pa.int8()),
            "big": pa.array([2**64 - 1, 0], pa.uint64()),
            "single": pa.array([0.1, None], pa.float32()),
            "price": pa.array([Decimal("1.10"), None], pa.decimal128(9, 2)),
            "fine": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Rome")),
            "coarse": pa.array([1_700_000_000_000_000_000, 0], pa.timestamp("ns")),
            "wait": pa.array([1, None], pa.duration("ns")),
            "kind": pa.array(["x", "y"]).dictionary_encode(),
            "nested": pa.array([{"tags": ["a"]}, None]),
            "pairs": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
            "raw": pa.array([b"\xff", b""]),
            "nothing": pa.array([None, None], pa.date32()),
        }
    )
    pq.write_table(original, tmp_path / "in.parquet")
    with open_table(tmp_path / "in.parquet") as table:
        rows = [row.values for row in table]
        write_table(tmp_path / "out.parquet", table.columns, rows, types=table.types)
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(tmp_path / "in.parquet"))
    assert rows[0][3] == 0.1


def test_infers_parquet_types_from_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MAX_GROUP_ROWS", 1)
    columns = {
        "late": ([None, 2], [None, 2]),
        "real": ([1, 2.5], [1.0, 2.5]),
        "mixed": ([1, "n/a"], ["1", "n/a"]),
        "long": ([1, 10**30], ["1", str(10**30)]),
        "inexact": ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        "nested": ([{"a": 1}, None], ['{"a": 1}', None]),
    }
    rows = zip(*(inputs for inputs, _ in columns.values()), strict=True)
    write_table(tmp_path / "a.parquet", list(columns), rows)
    expected = {name: values for name, (_, values) in columns.items()}
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == expected


@pytest.mark.parametrize("extension", FORMATS)
def test_failed_write_keeps_existing_file(tmp_path, extension):
    def generate_rows():
        yield ["new"]
        raise KeyboardInterrupt

    path = tmp_path / f"a.{extension}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, ["text"], generate_rows())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", ["in.csv", "new/../in.csv", "soft.csv", "hard.csv"])
def test_rejects_output_that_is_an_input(tmp_path, name):
    source = tmp_path / "in.csv"
    source.write_text("text\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with pytest.raises(RegardError, match="would replace an input"):
        validate_output_path(tmp_path / name, [source])


@pytest.mark.parametrize("name", ["out", "out.xls", "out.xlsx.gz"])
def test_rejects_unknown_output_format(tmp_path, name):
    with pytest.raises(RegardError, match=r"End it with \.csv"):
        validate_output_path(tmp_path / name)


def test_escapes_formulas_after_whitespace(capsys):
    cells = [" =1+1", "\n@you", "\xa0\u200b+cmd|x", " -1", " plain"]
    write_table(None, ["text"], [[cell] for cell in cells])
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert [row[0] for row in rows[1:]] == ["'" + cell for cell in cells[:3]] + cells[3:]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_replaced_output_keeps_permissions_and_symlink(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to("real.csv")
    write_table(link, ["text"], [["new"]])
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("text\nnew\n", 0o600)
    assert link.is_symlink()
    with atomic_write_directory(tmp_path / "model"):
        (tmp_path / "model").mkdir(0o700)
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o700


def test_removes_temporary_files_of_dead_writers_only(tmp_path):
    path = tmp_path / "a[1].csv"
    code = (
        "import os, pathlib, sys; from regard._core.files import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])) as path:\n"
        "    path.write_text('half'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("last")
        write_table(path, ["text"], [])
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "last")


def test_rejects_output_locked_by_excel(tmp_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(13, "Permission denied")

    (tmp_path / "a.xlsx").touch()
    monkeypatch.setattr(Path, "open", raise_permission_error)
    with pytest.raises(RegardError, match=r"such as Excel\. Close it"):
        validate_output_path(tmp_path / "a.xlsx")
