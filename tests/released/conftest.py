"""What release 0.1 promised, through public names only. Add to these tests; do not loosen them."""

import csv
import io

import pytest
from released import stored


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored.write_inputs()


@pytest.fixture
def run(capsys):
    """Run a command, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        ended = stored.command(*arguments)
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return run


@pytest.fixture
def table(run):
    """Run a command, and return the rows of the CSV that it printed."""
    return lambda *arguments: list(csv.DictReader(io.StringIO(run(*arguments).out)))
