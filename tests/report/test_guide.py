import re
import shlex
import shutil
from pathlib import Path

from regard._cli.main import main
from regard._io.tables.reader import open_table

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")


def test_the_guides_commands_run(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        extra_arguments = ["--epochs", "1"] if arguments[0] == "train" else []
        assert (program, main(arguments + extra_arguments)) == ("regard", 0), line
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists()
    assert "before training" in capsys.readouterr().out
    assert "By <bdi>product" in Path("report.html").read_text(encoding="utf-8")
    assert "By <bdi>outlet" in Path("coverage.html").read_text(encoding="utf-8")
    with open_table("coverage.csv") as table:
        rows = [dict(zip(table.columns, row.values, strict=True)) for row in table]
    assert {row["target"] for row in rows if row["mention"] == "VEL"} == {"Velmora Energy"}


def test_the_guides_watchlist_is_from_the_example():
    (guide_watchlist,) = re.findall(r"A \[watchlist.*?```text\n(.*?)```", GUIDE, re.DOTALL)
    example_watchlist = (ROOT / "examples" / "watchlist.txt").read_text(encoding="utf-8")
    assert set(guide_watchlist.splitlines()) <= set(example_watchlist.splitlines())
