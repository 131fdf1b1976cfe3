"""The opinions of a results table and a user's corrections to them, in an SQLite file."""

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from regard._analysis.result_rows import ResultRecord, ResultTable
from regard._core.types import OTHER_TOPIC
from regard._io.tables.table import replace_surrogates
from regard._report.masking import sanitize_record
from regard._report.quotes import Quote, split_excerpt
from regard._themes.wording import GAP_MARKER

PAGE_SIZE = 50

_CONTEXT_WORDS = 4
_SCHEMA = """
    CREATE TABLE opinions (
        id INTEGER PRIMARY KEY, topic TEXT, label TEXT, parts TEXT, wording TEXT, clause TEXT,
        row_number INTEGER, is_english INTEGER, original_topic TEXT, original_label TEXT
    );
    CREATE TABLE undo_log (step INTEGER, id INTEGER, topic TEXT, label TEXT);
"""
_IS_CORRECTED = "(topic IS NOT original_topic OR label IS NOT original_label)"
_HAS_ID = "id IN (SELECT value FROM json_each(:ids))"
_WOULD_CHANGE = "(topic != :topic OR label != :label)"  # A comparison with NULL is not true.


class StoredOpinion(NamedTuple):
    id: int
    """The index of its row in the results table."""
    topic: str | None
    label: str | None
    parts: list[str]
    """The excerpt, as alternating plain and highlighted strings."""
    wording: str
    """The target and the phrase, or the clause if there is no phrase."""
    clause: str
    """The target and the phrase, with a few words on each side."""
    row_number: int
    is_english: bool
    original_topic: str | None
    original_label: str | None


class Correction(NamedTuple):
    """New values for opinions. None leaves a value unchanged."""

    topic: str | None
    label: str | None


class OpinionStore:
    def __init__(self, path: Path, results: ResultTable) -> None:
        """Store each row of `results` that has a label or a topic."""
        self._path = path
        has_topics = "topic" in results.column_mapping.result_columns
        path.unlink(missing_ok=True)
        with self._open_connection() as database:
            database.executescript(_SCHEMA)
            database.executemany(
                "INSERT INTO opinions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    _create_row(index, record, has_topics)
                    for index, record in enumerate(results)
                    if record.prediction.label or record.prediction.topic
                ),
            )
            rows = database.execute("SELECT DISTINCT label FROM opinions WHERE label IS NOT NULL")
            self.labels = list(dict.fromkeys([*results.labels, *(label for (label,) in rows)]))
            """The model's labels, and any others that a user wrote into the results."""

    def search_opinions(
        self, topic: str | None, label: str | None, words: str, offset: int
    ) -> tuple[list[StoredOpinion], int]:
        """Return a page of the matching opinions, and their total number.

        Each of `words` must start a word of the clause. Matches in the wording come first.
        """
        patterns = [re.compile(rf"(?<!\w){re.escape(word)}", re.I) for word in words.split()]
        query = (
            "FROM opinions WHERE (:topic IS NULL OR topic = :topic) "
            "AND (:label IS NULL OR label = :label) AND (NOT :has_words OR has_words(clause))"
        )
        parameters = {"topic": topic, "label": label, "has_words": bool(patterns)}

        def has_words(text: str) -> bool:
            return all(pattern.search(text) for pattern in patterns)

        with self._open_connection() as database:
            database.create_function("has_words", 1, has_words)
            [total] = database.execute(f"SELECT count(*) {query}", parameters).fetchone()
            rows = database.execute(
                f"SELECT * {query} ORDER BY :has_words AND NOT has_words(wording), id "
                f"LIMIT {PAGE_SIZE} OFFSET :offset",
                parameters | {"offset": offset},
            )
            return list(map(_parse_row, rows)), total

    def get_opinions(self, ids: Sequence[int]) -> list[StoredOpinion]:
        """Return the opinions with `ids`, in that order."""
        with self._open_connection() as database:
            rows = database.execute(
                "SELECT opinions.* FROM json_each(?) AS requested "
                "JOIN opinions ON opinions.id = requested.value ORDER BY requested.key",
                [json.dumps(ids)],
            )
            return list(map(_parse_row, rows))

    def iter_uncorrected(self, correction: Correction) -> Iterator[StoredOpinion]:
        """Yield the opinions that `correction` would change, except those already corrected."""
        with self._open_connection() as database:
            query = f"SELECT * FROM opinions WHERE {_WOULD_CHANGE} AND NOT {_IS_CORRECTED}"
            yield from map(_parse_row, database.execute(query, correction._asdict()))

    def count_topics(self) -> dict[str, int]:
        """Return the number of opinions of each topic, in descending order."""
        with self._open_connection() as database:
            return dict(
                database.execute(
                    "SELECT topic, count(*) FROM opinions WHERE topic IS NOT NULL "
                    "GROUP BY topic ORDER BY count(*) DESC, topic"
                )
            )

    def get_corrections(self) -> dict[int, Correction]:
        """Return the values that differ from the original ones, by opinion id."""
        with self._open_connection() as database:
            rows = database.execute(
                "SELECT id, nullif(topic, original_topic), nullif(label, original_label) "
                f"FROM opinions WHERE {_IS_CORRECTED}"
            )
            return {opinion_id: Correction(topic, label) for opinion_id, topic, label in rows}

    def can_undo(self) -> bool:
        with self._open_connection() as database:
            return database.execute("SELECT 1 FROM undo_log").fetchone() is not None

    def apply_correction(
        self, correction: Correction, ids: Sequence[int], from_topic: str | None
    ) -> int:
        """Correct the opinions with `ids` or `from_topic` in one step. Return how many changed."""
        condition = f"({_HAS_ID} OR topic = :from_topic) AND {_WOULD_CHANGE}"
        parameters = correction._asdict() | {"ids": json.dumps(ids), "from_topic": from_topic}
        with self._open_connection() as database:
            [step] = database.execute("SELECT 1 + ifnull(max(step), 0) FROM undo_log").fetchone()
            database.execute(
                f"INSERT INTO undo_log SELECT :step, id, topic, label FROM opinions "
                f"WHERE {condition}",
                parameters | {"step": step},
            )
            return database.execute(
                "UPDATE opinions SET topic = iif(topic IS NULL, NULL, ifnull(:topic, topic)), "
                f"label = iif(label IS NULL, NULL, ifnull(:label, label)) WHERE {condition}",
                parameters,
            ).rowcount

    def undo_correction(self) -> int:
        """Revert the last step, and return the number of opinions that it had changed."""
        is_last_step = "step = (SELECT max(step) FROM undo_log)"
        with self._open_connection() as database:
            database.execute(
                "UPDATE opinions SET topic = undo_log.topic, label = undo_log.label "
                f"FROM undo_log WHERE undo_log.id = opinions.id AND {is_last_step}"
            )
            return database.execute(f"DELETE FROM undo_log WHERE {is_last_step}").rowcount

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        """Open a connection for the calling thread, and commit its changes on exit."""
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            yield database


def _create_row(index: int, record: ResultRecord, has_topics: bool) -> list[object]:
    # The topic is stored as the results file has it, without masking.
    topic = " ".join((record.prediction.topic or "").split()) or OTHER_TOPIC
    record = sanitize_record(record)
    prediction = record.prediction
    if record.mention or record.phrase:
        parts = split_excerpt(
            record.text,
            [
                (record.mention, prediction.start or 0),
                (record.phrase, prediction.phrase_start or 0),
            ],
        )
    else:
        parts = split_excerpt(record.text, [(record.text, 0)])
    before, after = parts[0].split()[-_CONTEXT_WORDS:], parts[-1].split()[:_CONTEXT_WORDS]
    clause = " ".join([*before, "".join(parts[1:-1]), *after])
    wording = Quote(parts, record.phrase, "", None).phrase_text if record.phrase else clause
    values = [replace_surrogates(topic) if has_topics else None, prediction.label]
    return [
        index,
        *values,
        json.dumps(parts),
        replace_surrogates(wording.replace(GAP_MARKER, " ")),
        replace_surrogates(clause),
        record.row_number or record.source.number,
        prediction.language in (None, "en"),
        *values,
    ]


def _parse_row(row: tuple[object, ...]) -> StoredOpinion:
    opinion = StoredOpinion._make(row)
    return opinion._replace(parts=json.loads(str(opinion.parts)))
