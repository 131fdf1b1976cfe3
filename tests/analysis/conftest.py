import csv
import io
from pathlib import Path

import pytest

from regard._cli import analysis_commands as analyze_command
from regard._cli.main import main


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys, model):
    """Run `regard` in an empty directory, and return the CSV rows that it prints.

    `run_cli.stderr` holds the standard error of the last call.
    """
    monkeypatch.chdir(tmp_path)
    load_model = analyze_command.load_model
    monkeypatch.setattr(
        analyze_command,
        "load_model",
        lambda arguments: load_model(arguments) if arguments.model else model,
    )

    def run_cli(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        output, run_cli.stderr = capsys.readouterr()
        assert code == status, run_cli.stderr
        return list(csv.DictReader(io.StringIO(output, newline="")))

    return run_cli


@pytest.fixture
def analyze_csv(run_cli):
    """Write `content` to in.csv, and run `regard analyze` on it."""

    def analyze_csv(content, *arguments, status=0):
        Path("in.csv").write_text(content, encoding="utf-8", newline="")
        return run_cli("analyze", "in.csv", *arguments, status=status)

    return analyze_csv
