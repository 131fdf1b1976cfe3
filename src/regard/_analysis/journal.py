"""The journal of predictions that makes a run resumable, stored in a directory beside the output.

The format is JSON Lines: a header, then one line of predictions for each block of rows. It holds no
input values, because a resumed run reads the input again and rewrites the whole output.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from regard._analysis.options import AnalysisOptions
from regard._analysis.plan import AnalysisPlan
from regard._analysis.result_rows import ResultRow
from regard._core.console import log
from regard._core.errors import InputError, Message, Option, OutputError
from regard._core.files import (
    UNFINISHED_NAME,
    create_private_directory,
    create_write_error,
    resolve_symlink,
)

_FORMAT = "regard-analysis"
_VERSION = 1
JOURNAL_FILE = "journal.jsonl"
_LOCK_FILE = "lock"
_RESUME = Option("resume", True)

# `serialize_options` formats these options separately, or they do not affect the predictions in a
# journal.
_UNLISTED_OPTIONS = {
    *("text_column", "target_column", "targets", "watchlist", "min_confidence", "verbatim"),
    *("excerpts", "sheet", "encoding", "header", "resume", "topic_examples"),
}
_RELEASED_ORDER = ("opinions", "topics", "ignore", "find_targets", "variants", "per_text")


class Journal:
    def __init__(self, directory: Path, file: BinaryIO, *, resumed: bool) -> None:
        self.directory = directory
        self.has_results = resumed
        """Whether the journal holds predictions, and so must be kept if the run fails."""
        self._file = file

    def read_block(self) -> list[list[ResultRow]] | None:
        """Return the next block's predictions, or truncate any partial line and return None."""
        start = self._file.tell()
        line = self._file.readline()
        try:
            if line.endswith(b"\n"):
                return [[ResultRow(*prediction) for prediction in row] for row in json.loads(line)]
        except ValueError, TypeError:
            pass
        self._file.truncate(self._file.seek(start))
        return None

    def record(self, predictions: list[list[ResultRow]]) -> None:
        """Append one block's `predictions`, and flush them to disk."""
        _append_line(self._file, predictions)
        self.has_results = True

    def discard(self) -> None:
        self.has_results = False


def get_journal_directory(output: Path) -> Path:
    resolved = resolve_symlink(output)
    return resolved.parent / f".{resolved.name}.unfinished"


@contextmanager
def open_journal(output: Path, checksums: dict[str, str], *, resume: bool) -> Iterator[Journal]:
    """Lock and open the journal for `output`.

    Its directory is removed on exit, unless an exception occurs after predictions were recorded.

    Args:
        output: The path of the run's output file.
        checksums: A checksum of everything that the predictions depend on. The keys are stored in
            the header, and appear in the error message for a mismatch.
        resume: Whether to continue an existing journal instead of replacing it.

    Raises:
        InputError: `resume` is true, and the existing journal has different `checksums`.
        OutputError: Another process holds the lock, or the directory is not writable.
    """
    directory = get_journal_directory(output)
    journal = None
    try:
        create_private_directory(directory)
        (directory / JOURNAL_FILE).touch()
        with (
            FileLock(directory / _LOCK_FILE, timeout=0),
            (directory / JOURNAL_FILE).open("r+b") as file,
        ):
            journal = Journal(
                directory, file, resumed=_prepare_header(file, output, checksums, resume)
            )
            for entry in directory.iterdir():
                if entry.name not in (JOURNAL_FILE, _LOCK_FILE):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            yield journal
            journal.discard()
    except Timeout:
        raise OutputError(
            t"Another run is writing {output}. Wait for it, or give {Option('output')} "
            t"another name."
        ) from None
    except OSError as error:
        raise create_write_error(output, error) from error
    finally:
        if journal and journal.has_results:
            (directory / UNFINISHED_NAME).unlink(missing_ok=True)
            log.info(Message(t"The work so far is kept in {directory}. Add {_RESUME} to continue."))
        elif journal:
            shutil.rmtree(directory, ignore_errors=True)


def _prepare_header(file: BinaryIO, output: Path, checksums: dict[str, str], resume: bool) -> bool:
    """Validate or write the header, seek past it, and return whether a run is being resumed."""
    try:
        previous_header = dict(json.loads(file.readline()))
    except ValueError, TypeError:
        previous_header = {}
    header = {"format": _FORMAT, "version": _VERSION} | checksums
    if resume and previous_header:
        for name, value in header.items():
            if previous_header.get(name) != value:
                changed = name if name in checksums else "journal format"
                raise InputError(
                    t"Cannot resume {output}: the unfinished run had another {changed}. "
                    t"Repeat that run's command, or leave out {_RESUME} to start again."
                )
        log.info("Resuming the unfinished run.")
        return True
    if resume:
        log.info("There is no unfinished run for %s, so this one starts at the first row.", output)
    elif previous_header:
        log.warning(
            Message(t"Starting again. An unfinished run for {output} is dropped without {_RESUME}.")
        )
    file.truncate(file.seek(0))
    _append_line(file, header)
    return False


def _append_line(file: BinaryIO, value: object) -> None:
    file.write(json.dumps(value, separators=(",", ":")).encode() + b"\n")
    file.flush()
    os.fsync(file.fileno())


def compute_options_checksum(plan: AnalysisPlan) -> str:
    return hashlib.sha256(serialize_options(plan).encode()).hexdigest()


def serialize_options(plan: AnalysisPlan) -> str:
    """Return the string whose checksum the journal's header stores.

    It is a stored format, so it must not depend on the name of a private class or field. An option
    is listed only if it is set, so that adding an option changes no existing checksum.
    """
    options, mapping = plan.options, plan.column_mapping
    first_text_index, *other_text_indices = plan.text_columns
    columns = (
        f"Roles(text={mapping.text}, target={mapping.target}, start={mapping.start}, "
        f"end={mapping.end}, label={mapping.label}, added={mapping.result_columns!a})"
    )
    watchlist = plan.watchlist and plan.watchlist.get_contents()
    threshold = None if options.min_confidence is None else float(options.min_confidence)
    declared_names = [option.name for option in AnalysisOptions.get_fields("analyze")]
    values = {"texts": other_text_indices} | {
        name: getattr(options, name)
        for name in (*_RELEASED_ORDER, *sorted(declared_names))
        if name not in _UNLISTED_OPTIONS
    }
    parts = [
        f"({first_text_index}, {columns}, {options.targets!a}, {watchlist!a}, {threshold})",
        ascii(options.verbatim),
        *(f"({name!a}, {value!a})" for name, value in values.items() if value),
        *(["('themes', True)"] if plan.theme_label else []),
    ]
    if plan.topic_examples is not None:
        parts.append(ascii(("topic_examples", list(map(tuple, plan.topic_examples)))))
    return f"({', '.join(parts)})"
