"""Uncertainty sampling: selecting the unlabelled texts to label next."""

import random
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from recipe.our_labels import LABEL_DIRECTORY, read_jsonl, read_public_texts
from regard import Extraction, Model

_WORD_COUNTS = range(3, 61)


def select_uncertain_texts(
    model: Model, data_directory: Path, sample_size: int, selection_size: int
) -> Iterator[dict[str, Any]]:
    """Yield, for each file, the `selection_size` least confident of `sample_size` new texts."""
    for rows in _sample_public_texts(data_directory, sample_size):
        results = model.extract_many(row["text"] for row in rows)
        pairs = [pair for pair in zip(rows, results, strict=True) if pair[1].status == "ok"]
        pairs.sort(key=lambda pair: _compute_confidence(pair[1]))
        yield from (row for row, _ in pairs[:selection_size])


def _sample_public_texts(data_directory: Path, sample_size: int) -> Iterator[list[dict[str, Any]]]:
    """Yield, for each unlabelled file, up to `sample_size` short texts that have no labels yet."""
    label_paths = LABEL_DIRECTORY.glob("*.jsonl.gz")
    labelled_hashes = {row.get("hash") for path in label_paths for row in read_jsonl(path)}
    for path in sorted((data_directory / "unlabelled").glob("*.jsonl.gz")):
        source = path.name.removesuffix(".jsonl.gz")
        rows = [
            {"source": source, "hash": text_hash, "span": [0, len(text)], "text": text}
            for text_hash, text in read_public_texts(data_directory, source).items()
            if text_hash not in labelled_hashes and len(text.split()) in _WORD_COUNTS
        ]
        yield random.Random(source).sample(rows, min(sample_size, len(rows)))


def _compute_confidence(result: Extraction) -> float:
    """Score low if any label is uncertain, or the opinions contradict the text's label."""
    polar_labels = {opinion.label for opinion in result.opinions} - {"neutral"}
    implied_label = "mixed" if len(polar_labels) > 1 else next(iter(polar_labels), "neutral")
    opinion_confidence = fmean([opinion.confidence or 0 for opinion in result.opinions] or [0.8])
    return (result.confidence or 0) + result.probabilities[str(implied_label)] + opinion_confidence
