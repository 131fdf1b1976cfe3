import random

import pytest

from regard._cli.main import main
from regard._papers.reproduce.standard_corpora import CORPORA, CorpusFile, StandardCorpus

OPINION_WORDS = ("awful", "there", "great")


def write_corpus(path, counts):
    """Write a `.seg` file of distinct sentences with the class `counts`."""
    labels = [label for label, count in enumerate(counts) for _ in range(count)]
    random.Random(0).shuffle(labels)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for index, label in enumerate(labels):
            target = "wine list" if index % 3 else "soup"
            file.write(
                f"the $T$ was {OPINION_WORDS[label]} {path.stem} {index}\n{target}\n{label - 1}\n"
            )


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """A data directory with a tiny replacement for the Restaurant corpus."""
    files = {
        "train": CorpusFile("train.seg", (20, 20, 20)),
        "test": CorpusFile("test.seg", (4, 5, 6)),
    }
    monkeypatch.setitem(
        CORPORA, "restaurant", StandardCorpus("Restaurant", "example.org", (files,))
    )
    for file in files.values():
        write_corpus(tmp_path / "data" / "deep" / file.name, file.counts)
    return tmp_path / "data"


@pytest.fixture
def run_reproduce(data_directory, tmp_path, monkeypatch, capsys):
    """Run the command on Restaurant in `tmp_path`, and return its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    rows = ["awful 1 0 0", "there 0 1 0", "great 0 0 1", "the 0.1 0.1 0.1", "wine 0.2 0 0.1"]
    (tmp_path / "toy.txt").write_text("\n".join(rows) + "\n")

    def run_command(flags):
        default_flags = "--corpora restaurant --vectors toy.txt --jobs 1 --seeds 1"
        status = main(
            ["reproduce", "--data", str(data_directory), *default_flags.split(), *flags.split()]
        )
        return status, *capsys.readouterr()

    return run_command
