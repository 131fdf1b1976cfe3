"""Reading pretrained word vectors: GloVe or word2vec text, plain or compressed, or spaCy's."""

import codecs
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from regard._core.console import log
from regard._core.errors import InputError, require_extra

MAX_EXTRA_WORDS = 400_000
"""How many words to keep besides the required ones. Files are sorted by word frequency."""

type Vector = NDArray[np.float32]
type _LazyVectors = Iterator[tuple[str, Callable[[], Vector]]]
"""Words with functions that parse their vectors, as most vectors of a large file are unused."""

_FORMAT_HINT = "Each line must hold a word and then its numbers, with spaces between them."
_MAX_ABSOLUTE_VALUE = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class WordVectors:
    name: str
    """The name that is recorded in results. It contains no directory."""
    dimensions: int
    rows: dict[str, Vector]
    """The vector of each word, in file order."""


def read_vectors(
    path: Path,
    *,
    normalize_word: Callable[[str], str | None] = str,
    required_words: Container[str] = (),
    max_extra_words: int = MAX_EXTRA_WORDS,
) -> WordVectors:
    """Read a subset of the word vectors at `path`.

    Args:
        path: A GloVe or word2vec text file, optionally compressed, or a spaCy model directory.
        normalize_word: Returns a word's key, or None to skip it. The first word with a key wins.
        required_words: Keys to read from anywhere in the file.
        max_extra_words: How many other words to read from the start of the file.

    Raises:
        InputError: If `path` is missing or does not contain valid vectors.
    """
    if not path.exists():
        raise InputError(
            f"No word vectors at {path}: it does not exist. "
            "Give a GloVe or word2vec text file, or the directory of a spaCy model."
        )
    rows: dict[str, Vector] = {}
    dimensions = 0
    try:
        with ExitStack() as stack:
            name, entries = (
                _open_spacy_vectors(path) if path.is_dir() else _open_text_vectors(path, stack)
            )
            for word, parse_vector in entries:
                dimensions = dimensions or len(parse_vector())
                key = normalize_word(word)
                if (
                    key is not None
                    and key not in rows
                    and (key in required_words or max_extra_words > 0)
                ):
                    rows[key] = parse_vector()
                    max_extra_words -= key not in required_words
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read the word vectors {path}: {getattr(error, 'strerror', None) or error}. "
            "Check that the file is complete and readable, or unpack it first."
        ) from error
    if not dimensions:
        raise InputError(f"{path} holds no word vectors. {_FORMAT_HINT}")
    return WordVectors(name, dimensions, rows)


def _open_text_vectors(path: Path, stack: ExitStack) -> tuple[str, _LazyVectors]:
    name, location = path.name, str(path)
    file = stack.enter_context(path.open("rb"))
    stream: IO[bytes] = file
    if file.peek(4).startswith(b"\x1f\x8b"):
        stream = cast("IO[bytes]", stack.enter_context(gzip.open(file)))  # noqa: SIM115
    elif file.peek(4).startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [
            entry
            for entry in archive.infolist()
            if not entry.is_dir() and "__MACOSX" not in entry.filename
        ]
        if not members:
            return name, iter(())
        member = max(members, key=lambda entry: entry.file_size)
        name, location = Path(member.filename).name, f"{member.filename} in {path}"
        if len(members) > 1:
            log.info("Reading %s, the largest of its files. Unzip another to use that.", location)
        stream = stack.enter_context(archive.open(member))
    head = cast("io.BufferedReader", stream).peek(512)
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_utf16 and re.search(rb"[\x00-\x08]", head):
        raise InputError(
            f"{location} is a binary file, and word vectors are read from text. Use the .txt or "
            ".vec download, or save it with gensim's save_word2vec_format(path, binary=False)."
        )
    # word2vec truncates long words within a character, so invalid bytes are replaced.
    text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return name, _iter_text_vectors(stack.enter_context(text), location)


def _iter_text_vectors(lines: Iterable[str], location: str) -> _LazyVectors:
    dimensions = declared_count = word_count = 0
    for line_number, line in enumerate(lines, 1):
        fields = line.encode().split()  # Split bytes, because a word may be a no-break space.
        if not fields:
            continue
        if not dimensions and len(fields) == 2 and b"".join(fields).isdigit():
            declared_count, dimensions = map(int, fields)
            continue
        dimensions = dimensions or _count_trailing_numbers(fields)
        word, values = fields[:-dimensions], fields[-dimensions:]
        if not word or (len(word) > 1 and _is_extra_value(word[-1], values)):
            expected = f", where the file's vectors have {dimensions}" if dimensions else ""
            raise InputError(
                f"{location}, line {line_number}: {_count_trailing_numbers(fields)} numbers follow "
                f"the word{expected}. {_FORMAT_HINT}"
            )
        word_count += 1
        yield b" ".join(word).decode(), partial(_parse_vector, values, location, line_number)
    if word_count < declared_count:
        log.warning(
            "%s has %d of the %d words that its header declares.",
            location,
            word_count,
            declared_count,
        )


def _count_trailing_numbers(fields: list[bytes]) -> int:
    """Count the numeric fields at the end of `fields`. The first field is always a word."""
    return next(
        (count for count, field in enumerate(fields[:0:-1]) if not _is_number(field)),
        len(fields) - 1,
    )


def _is_extra_value(field: bytes, values: list[bytes]) -> bool:
    """Return whether `field` is an extra vector value, not the end of a word like "Windows 7"."""
    return _is_number(field) and not (field.isdigit() and b"." in values[0])


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _parse_vector(values: list[bytes], location: str, line_number: int) -> Vector:
    try:
        vector = np.array(list(map(float, values)))
        if np.abs(vector).max() <= _MAX_ABSOLUTE_VALUE:
            return vector.astype(np.float32)
    except ValueError:
        pass
    invalid_value = next(
        value
        for value in values
        if not (_is_number(value) and abs(float(value)) <= _MAX_ABSOLUTE_VALUE)
    )
    raise InputError(
        f"{location}, line {line_number}: {invalid_value.decode()[:40]!r} is not a number between "
        f"-{_MAX_ABSOLUTE_VALUE:.0f} and {_MAX_ABSOLUTE_VALUE:.0f}. {_FORMAT_HINT}"
    )


def _open_spacy_vectors(path: Path) -> tuple[str, _LazyVectors]:
    """Open the vectors in a spaCy model directory, or in the package that contains one."""
    patterns = ("key2row", "vocab/key2row", "*/vocab/key2row")
    matches = next(filter(None, (sorted(path.glob(pattern)) for pattern in patterns)), [])
    if len(matches) != 1:
        raise InputError(
            f"The directory {path} holds {len(matches) or 'no'} spaCy models with vectors. Give "
            "the directory of one, such as en_core_web_lg, or a GloVe or word2vec text file."
        )
    require_extra("parse", "Reading a spaCy model's vectors", "spacy")
    from spacy.vocab import Vocab

    vocab_directory = matches[0].resolve().parent
    try:
        vocab = Vocab().from_disk(vocab_directory, exclude=["lookups"])
        matrix: Vector = np.asarray(vocab.vectors.data, np.float32)
        rows = {
            vocab.strings[key]: matrix[row_index]
            for key, row_index in vocab.vectors.key2row.items()
            if key in vocab.strings
        }
        name = _read_spacy_model_name(vocab_directory.parent)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"The spaCy model at {path} is damaged ({error}). Install it again."
        ) from error
    if not rows:
        raise InputError(
            f"The spaCy model at {path} has no word vectors. Use one that has, such as "
            "en_core_web_md or en_core_web_lg."
        )
    return name, ((word, row.view) for word, row in rows.items())


def _read_spacy_model_name(model_directory: Path) -> str:
    try:
        meta: dict[str, Any] = json.loads((model_directory / "meta.json").read_bytes())
        return f"spaCy {meta['lang']}_{meta['name']} {meta['version']}"
    except FileNotFoundError, KeyError:
        return f"spaCy {model_directory.name}"
