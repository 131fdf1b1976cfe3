"""Our model-labelled texts. `labels/README.md` describes their format and origin."""

import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from recipe.config import RECIPE_DIRECTORY
from regard._core.errors import InputError
from regard._core.files import atomic_write
from regard._core.types import Annotation, Example, LabelledOpinion, Span

LABEL_DIRECTORY = RECIPE_DIRECTORY / "labels"


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


@cache
def read_public_texts(data_directory: Path, source: str) -> dict[str, str]:
    """Return the texts of one file by hash. A `source` without a directory is in `unlabelled`."""
    path = data_directory / ("" if "/" in source else "unlabelled") / f"{source}.jsonl.gz"
    if not path.is_file():
        raise InputError(f"{path} is missing. recipe/labels/README.md lists the public texts.")
    return {hash_text(row["text"]): row["text"] for row in read_jsonl(path)}


def read_label_files(data_directory: Path, file_names: Iterable[str]) -> list[Example]:
    rows = (row for name in file_names for row in read_jsonl(LABEL_DIRECTORY / name))
    return [parse_example(_get_text(data_directory, row), row) for row in rows]


def _get_text(data_directory: Path, row: dict[str, Any]) -> str:
    if "text" in row:
        return str(row["text"])
    start, end = row["span"]
    return read_public_texts(data_directory, row["source"])[row["hash"]][start:end]


def parse_example(text: str, row: dict[str, Any]) -> Example:
    opinions = tuple(
        LabelledOpinion(target and tuple(target), phrase and tuple(phrase), label, topic)
        for target, phrase, label, topic in row["opinions"]
    )
    labels_by_target: dict[Span, set[str | None]] = defaultdict(set)
    for opinion in opinions:
        if opinion.target:
            labels_by_target[opinion.target].add(opinion.label)
    annotations = tuple(
        Annotation(*target, labels.pop() if len(labels) == 1 else None)
        for target, labels in labels_by_target.items()
    )
    location = "/".join(row[key] for key in ("language", "kind", "source") if key in row)
    return Example(text, annotations, location, True, opinions, row["label"])
