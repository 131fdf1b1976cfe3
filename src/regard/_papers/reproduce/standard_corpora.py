"""Locating the papers' corpora under a directory, and verifying their class counts."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from regard._core.errors import Content, InputError, Option
from regard._core.types import SENTIMENTS, Example
from regard._io.corpora.corpus import read_corpus
from regard._io.corpora.labels import count_labels
from regard._io.corpora.preparation import split_examples

VALIDATION_FRACTION = 0.1


class CorpusFile(NamedTuple):
    name: str
    counts: tuple[int, int, int]
    """The numbers of negative, neutral and positive targets that the papers report."""


@dataclass(frozen=True)
class StandardCorpus:
    title: str
    source: str
    editions: tuple[dict[str, CorpusFile], ...]
    """Alternative sets of files, by split name. The first complete set is used."""


_ABSA_PYTORCH = "github.com/songyouwei/ABSA-PyTorch, folder datasets/"
CORPORA = {
    "restaurant": StandardCorpus(
        "Restaurant",
        f"{_ABSA_PYTORCH}semeval14",
        (
            {
                "train": CorpusFile("Restaurants_Train.xml.seg", (807, 637, 2164)),
                "test": CorpusFile("Restaurants_Test_Gold.xml.seg", (196, 196, 728)),
            },
            {
                "train": CorpusFile("Restaurants_Train_v2.xml", (805, 633, 2164)),
                "test": CorpusFile("Restaurants_Test_Gold.xml", (196, 196, 728)),
            },
        ),
    ),
    "laptop": StandardCorpus(
        "Laptop",
        f"{_ABSA_PYTORCH}semeval14",
        (
            {
                "train": CorpusFile("Laptops_Train.xml.seg", (870, 464, 994)),
                "test": CorpusFile("Laptops_Test_Gold.xml.seg", (128, 169, 341)),
            },
            {
                "train": CorpusFile("Laptop_Train_v2.xml", (866, 460, 987)),
                "test": CorpusFile("Laptops_Test_Gold.xml", (128, 169, 341)),
            },
        ),
    ),
    "twitter": StandardCorpus(
        "Twitter",
        f"{_ABSA_PYTORCH}acl-14-short-data",
        (
            {
                "train": CorpusFile("train.raw", (1560, 3127, 1561)),
                "test": CorpusFile("test.raw", (173, 346, 173)),
            },
        ),
    ),
    "z-dataset": StandardCorpus(
        "Z-Dataset",
        "github.com/vipzgy/AttentionTargetSentiment",
        (
            {
                "train": CorpusFile("all.conll.train", (2384, 4689, 2416)),
                "dev": CorpusFile("all.conll.dev", (272, 509, 255)),
                "test": CorpusFile("all.conll.test", (295, 581, 294)),
            },
        ),
    ),
}


@dataclass(frozen=True)
class CorpusSplits:
    """A corpus with one example per labelled mention, in file order."""

    files: dict[str, str]
    """The truncated SHA-256 digest of each file's examples, by file name."""
    train: list[Example]
    dev: list[Example] | None = None
    test: list[Example] | None = None
    """None during tuning, which never opens the test file."""
    digest_cache: dict[str, str] = field(default_factory=dict, compare=False)
    """The fingerprint components that have been computed so far."""

    def get_train_and_dev(self, seed: int) -> tuple[list[Example], list[Example]]:
        """Return the training and validation examples. The split depends only on `seed`."""
        return (
            (self.train, self.dev)
            if self.dev
            else split_examples(self.train, VALIDATION_FRACTION, seed)
        )

    def list_texts(self) -> list[str]:
        return [
            example.text
            for examples in (self.train, self.dev, self.test)
            for example in examples or ()
        ]


def load_standard_corpus(name: str, directory: Path, *, with_test: bool) -> CorpusSplits:
    """Load the corpus `name` from `directory`, with its test file only if `with_test` is set.

    Raises:
        InputError: If a file is missing or its class counts differ from those in the papers.
    """
    if not directory.is_dir():
        raise InputError(
            t"{directory} is not a directory. Give {Option('data')} the one that holds the corpora."
        )
    standard, paths_by_name = CORPORA[name], index_files(directory)
    editions = [
        {split: file for split, file in edition.items() if with_test or split != "test"}
        for edition in standard.editions
    ]
    for edition in editions:
        if all(paths_by_name[file.name.lower()] for file in edition.values()):
            splits = {
                split: _read_standard_file(paths_by_name[file.name.lower()], file, standard)
                for split, file in edition.items()
            }
            digests = {
                edition[split].name: compute_examples_digest(examples)
                for split, examples in splits.items()
            }
            return CorpusSplits(digests, splits["train"], splits.get("dev"), splits.get("test"))
    missing = [file.name for file in editions[0].values() if not paths_by_name[file.name.lower()]]
    raise InputError(
        t"The {standard.title} corpus is not under {directory}: there is no "
        t"{' or '.join(missing)}. Get it from {standard.source}, or name only the others with "
        t"{Option('corpora')}."
    )


def index_files(directory: Path) -> dict[str, list[Path]]:
    """Return the paths of all files under `directory`, grouped by lowercase file name."""
    paths_by_name: dict[str, list[Path]] = defaultdict(list)
    visited: set[Path] = set()
    for root, subdirectories, names in os.walk(directory, followlinks=True):
        is_cycle = Path(root).resolve() in visited
        visited.add(Path(root).resolve())
        subdirectories[:] = (
            [] if is_cycle else sorted(name for name in subdirectories if not name.startswith("."))
        )
        for name in names:
            paths_by_name[name.lower()].append(Path(root, name))
    return paths_by_name


def _read_standard_file(
    paths: list[Path], file: CorpusFile, standard: StandardCorpus
) -> list[Example]:
    """Read the first of `paths` whose class counts equal `file.counts`."""
    errors: list[Content] = []
    for path in paths:
        try:
            examples = read_corpus(path).examples
        except InputError as error:
            errors.append(error.message)
            continue
        counts = tuple(count_labels(examples)[label] for label in SENTIMENTS)
        if counts == file.counts:
            return [
                replace(example, annotations=(annotation,), complete=False)
                for example in examples
                for annotation in example.annotations
                if annotation.label in SENTIMENTS
            ]
        errors.append(
            f"{path} has {'/'.join(map(str, counts))} negative/neutral/positive targets, where "
            f"the papers' has {'/'.join(map(str, file.counts))}."
        )
    raise InputError(t"{errors[0]} Get the standard file from {standard.source}.")


def compute_examples_digest(examples: list[Example]) -> str:
    rows = [
        (example.text, annotation.start, annotation.end, annotation.label)
        for example in examples
        for annotation in example.annotations
    ]
    return compute_digest(rows)


def compute_digest(value: object, length: int = 12) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]
