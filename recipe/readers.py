"""Readers for the corpora that `regard train` has no format for. Each parses one file."""

import csv
import io
import json
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from regard._core.errors import InputError
from regard._core.types import SENTIMENTS, Annotation, Example, LabelledOpinion
from regard._io.corpora.corpus import read_corpus
from regard._text.matching import TextIndex

_FIRST_NHS_TOPIC = "Not assigned"


def read_files(data_directory: Path, patterns: tuple[str, ...], reader: str) -> list[Example]:
    """Read the files that match `patterns`. A pattern may end in a colon and an archive member."""
    examples: list[Example] = []
    for pattern in patterns:
        path_pattern, _, member = pattern.partition(":")
        if not (paths := sorted(data_directory.glob(path_pattern))):
            raise InputError(
                f"{data_directory / path_pattern} is missing. The recipe's TOML file lists all."
            )
        for path in paths:
            if reader == "corpus":
                examples += read_corpus(path).examples
            elif reader == "xlm_t":
                examples += _read_xlm_t(path, member)
            else:
                content = (zipfile.Path(path, member) if member else path).read_bytes()
                examples += _PARSERS[reader](content.decode(errors="replace"))
    return examples


def _read_xlm_t(path: Path, split: str) -> Iterator[Example]:
    """Yield the tweets of `split`, whose texts and labels are in two parallel files."""
    with tarfile.open(path) as archive:
        files = (archive.extractfile(f"{split}_{suffix}.txt") for suffix in ("text", "labels"))
        for text, label in zip(*(file or () for file in files), strict=True):
            yield Example(text.decode().strip(), (), label=SENTIMENTS[int(label)])


def _parse_csv(content: str) -> Iterator[dict[str, str]]:
    return csv.DictReader(io.StringIO(content.removeprefix("\ufeff"), newline=""))


def _get_label_by_sign(value: int) -> str:
    return SENTIMENTS[1 + (value > 0) - (value < 0)]


def _parse_tweets(content: str) -> Iterator[Example]:
    for line in content.split("\n"):
        if len(fields := line.split("\t")) >= 4:
            _, topic, score, text, *_ = fields
            spans = TextIndex(text).find_mentions(topic)[:1]
            yield Example(
                text, tuple(Annotation(*span, _get_label_by_sign(int(score))) for span in spans)
            )


def _parse_dynasent(content: str) -> Iterator[Example]:
    return (Example(row["text"], (), label=row["label"]) for row in _parse_csv(content))


def _parse_cebab(content: str) -> Iterator[Example]:
    """Derive the text's label from its four aspect labels, unless its stars contradict them."""
    for row in json.loads(content):
        aspects = {
            row[f"{aspect}_aspect_majority"] for aspect in ("food", "service", "noise", "ambiance")
        }
        stars, label = row["review_majority"], None
        if {"Positive", "Negative"} <= aspects:
            label = "mixed" if stars in ("2", "3", "4") else None
        elif stars in ("1", "5") or (stars, "Negative" in aspects) in (("2", True), ("4", False)):
            label = _get_label_by_sign(int(stars) - 3)
        yield Example(row["description"], (), label=label)


def _parse_pros_and_cons(content: str) -> Iterator[Example]:
    """Skip short fragments, whose polarity is ambiguous without their list's heading."""
    for side, text in re.findall(r"<(Pros|Cons)>(.+)</\1>", content):
        if len(text.split()) >= 4 and not re.search(r"(?i)\b(?:none|nothing)\b", text):
            yield Example(text, (), label="positive" if side == "Pros" else "negative")


def _parse_complaints(content: str) -> Iterator[Example]:
    for row in _parse_csv(content):
        yield Example(row["text"], (), label="negative" if row["complaint"] == "1" else "neutral")


def _parse_nhs(content: str) -> Iterator[Example]:
    """Represent each topic of a comment as an opinion without spans."""
    for row in _parse_csv(content):
        columns, score = list(row), row["Comment sentiment"]
        topics = [
            name for name in columns[columns.index(_FIRST_NHS_TOPIC) :] if row[name] in ("1", "1.0")
        ]
        label = _get_label_by_sign(3 - int(float(score))) if score else None
        opinions = tuple(LabelledOpinion(None, None, None, topic) for topic in topics)
        if row["FFT answer"].strip():
            yield Example(row["FFT answer"], (), opinions=opinions, label=label)


def _parse_persent(content: str) -> Iterator[Example]:
    return (Example(row["DOCUMENT"], ()) for row in _parse_csv(content))


_PARSERS: dict[str, Callable[[str], Iterator[Example]]] = {
    "tweets": _parse_tweets,
    "dynasent": _parse_dynasent,
    "cebab": _parse_cebab,
    "pros_and_cons": _parse_pros_and_cons,
    "complaints": _parse_complaints,
    "nhs": _parse_nhs,
    "persent": _parse_persent,
}
