"""Replacing the general topics of a table's opinions with themes, in two passes over its blocks.

The first pass samples the opinions from which the themes are discovered, and spools the predictions
to a temporary file. The second assigns every opinion, so time is linear and memory is bounded.
"""

import json
import random
import tempfile
from collections.abc import Iterable, Iterator

from regard._analysis.pipeline import Block, PredictedBlock
from regard._analysis.result_rows import ResultRow
from regard._analysis.vector_encoding import decode_vector, encode_vector
from regard._inference.runtime_interface import Resources
from regard._inference.topics import OVERALL_TOPIC
from regard._themes.discovery import discover_themes
from regard._themes.features import ThemeOpinion, embed_opinions
from regard._themes.wording import get_clause, get_wording

MAX_SAMPLE_SIZE = 4000
"""The number of opinions with the focus label that are clustered. As many others are sampled."""

_CLAUSE_CONTEXT_WORDS = 6
_TARGET_CONTEXT_WORDS = 4


class _Reservoir:
    """A uniform random sample of a stream, which is the same on every run."""

    def __init__(self) -> None:
        self.opinions: list[ThemeOpinion] = []
        self._seen_count = 0
        self._random = random.Random(0)

    def add(self, opinion: ThemeOpinion) -> None:
        self._seen_count += 1
        if len(self.opinions) < MAX_SAMPLE_SIZE:
            self.opinions.append(opinion)
        elif (index := self._random.randrange(self._seen_count)) < MAX_SAMPLE_SIZE:
            self.opinions[index] = opinion


def assign_themes(
    predicted_blocks: Iterable[PredictedBlock],
    reread_blocks: Iterable[Block],
    focus_label: str,
    resources: Resources,
) -> Iterator[PredictedBlock]:
    """Yield `predicted_blocks` with a theme as the topic of each opinion.

    Args:
        predicted_blocks: The table's blocks, with predictions that have a `topic_vector`.
        reread_blocks: The same blocks again. They are read after `predicted_blocks` is exhausted.
        focus_label: The label of the opinions that are clustered.
        resources: The threads on which their wordings are embedded.
    """
    reservoirs = {True: _Reservoir(), False: _Reservoir()}
    with tempfile.TemporaryFile() as spool:
        text_count = 0
        for block, predictions in predicted_blocks:
            opinions = embed_opinions(
                _read_opinions(block, predictions, focus_label, text_count), resources
            )
            for opinion in opinions:
                reservoirs[opinion.is_focus].add(opinion)
            vectors = [encode_vector(opinion.vector) for opinion in opinions]
            predictions = _replace_field(predictions, "topic_vector", vectors)
            spool.write(json.dumps(predictions).encode() + b"\n")
            text_count += len(block)
        sample = reservoirs[True].opinions + reservoirs[False].opinions
        classifier = discover_themes(sample) if sample else None
        spool.seek(0)
        for block in reread_blocks:
            stored = json.loads(spool.readline() or "[]")
            if len(stored) != len(block):
                continue  # The table has changed, so `reread_blocks` raises at its end.
            predictions = [[ResultRow(*values) for values in rows] for rows in stored]
            if classifier:
                themes = classifier.classify_opinions(
                    _read_opinions(block, predictions, focus_label)
                )
                predictions = _replace_field(predictions, "topic", themes)
            yield block, predictions


def _read_opinions(
    block: Block, predictions: list[list[ResultRow]], focus_label: str, first_text_index: int = 0
) -> list[ThemeOpinion]:
    """Return an opinion for each of `predictions` that has a `topic_vector`."""
    opinions = []
    for text_index, ((_, analysis_input), rows) in enumerate(
        zip(block, predictions, strict=True), first_text_index
    ):
        text = analysis_input.text
        for row in rows:
            if row.topic_vector is None:
                continue
            spans = sorted(filter(None, (row.mention, row.phrase)))
            opinions.append(
                ThemeOpinion(
                    text_index=text_index,
                    target=text[slice(*row.mention)] if row.mention else "",
                    wording=get_wording(text, spans)
                    if row.phrase
                    else get_clause(text, spans, _TARGET_CONTEXT_WORDS),
                    clause=get_clause(text, spans, _CLAUSE_CONTEXT_WORDS),
                    vector=decode_vector(row.topic_vector),
                    is_overall=row.topic == OVERALL_TOPIC,
                    is_focus=row.label == focus_label,
                    is_praise=row.label == "positive",
                    is_english=row.language in (None, "en"),
                )
            )
    return opinions


def _replace_field(
    predictions: list[list[ResultRow]], field_name: str, values: list[str]
) -> list[list[ResultRow]]:
    """Set `field_name` to the next of `values` in each prediction that has a `topic_vector`."""
    remaining = iter(values)
    return [
        [
            row if row.topic_vector is None else row._replace(**{field_name: next(remaining)})  # type: ignore[arg-type]
            for row in rows
        ]
        for rows in predictions
    ]
