"""Re-readable input sources (files, gzip, pipes, standard input) and their text encodings.

The encoding of the entire input is validated first, so an invalid byte is reported before any row
is processed.
"""

import codecs
import gzip
import io
import os
import select
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, TextIO, cast

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._io.tables.table import MAX_ROW_LENGTH

STDIN = "-"

MAX_UNCOMPRESSED_BYTES = 2_000_000_000
MAX_COMPRESSION_RATIO = 400
"""The limit for archive members that decompress to more than `_SMALL_MEMBER_BYTES`."""
_SMALL_MEMBER_BYTES = 20_000_000
_PIPE_CHUNK_BYTES = 1 << 20
_SIGNAL_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Source:
    """An input whose bytes can be read repeatedly. `name` identifies it in messages."""

    name: str
    path: Path
    extension: str
    spool: IO[bytes] | None = None
    """A temporary copy of a pipe's bytes. If it is set, `path` is unused."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the bytes from the start, decompressing gzip."""
        try:
            with (
                io.BufferedReader(_FileView(self.spool))
                if self.spool
                else self.path.open("rb") as file
            ):
                is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise create_corrupt_file_error(self.name, "gzip file", error) from error
        except OSError as error:
            raise _create_read_error(self.name, error) from error

    def read_head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open the bytes for random access. Gzip is decompressed to a temporary file."""
        with self.open() as file, tempfile.TemporaryFile() as spool:
            is_gzip = isinstance(file, gzip.GzipFile)
            if is_gzip:
                shutil.copyfileobj(file, spool)
                spool.seek(0)
            yield spool if is_gzip else file

    def list_workbook_parts(self) -> list[str]:
        """List the members of a zipped workbook, after checking its uncompressed size."""
        try:
            with self.open_seekable() as file:
                parts = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise create_corrupt_file_error(self.name, "XLSX or ODS workbook", error) from error
        uncompressed_bytes = sum(part.file_size for part in parts)
        if uncompressed_bytes > MAX_UNCOMPRESSED_BYTES or any(
            part.file_size > max(_SMALL_MEMBER_BYTES, MAX_COMPRESSION_RATIO * part.compress_size)
            for part in parts
        ):
            raise InputError(
                f"{self.name} unpacks to {uncompressed_bytes / 1e6:,.0f} MB. The limit for a "
                f"workbook is {MAX_UNCOMPRESSED_BYTES / 1e6:,.0f} MB, and {MAX_COMPRESSION_RATIO} "
                "times its packed size. Save the sheet as CSV."
            )
        return [part.filename for part in parts]


@contextmanager
def open_source(path: Path | str) -> Iterator[Source]:
    """Open `path`, or standard input for "-". A pipe is spooled so that it can be read twice."""
    is_stdin = str(path) == STDIN
    path = Path(path)
    name = "standard input" if is_stdin else str(path)
    if not is_stdin and (path.is_file() or path.is_dir() or not path.exists()):
        yield Source(name, path, get_extension(path))
        return
    if is_stdin and sys.stdin is None:
        raise InputError("Standard input is closed. Pipe the texts in, or name a file.")
    # The file is anonymous, so it is deleted even if the process is killed.
    with tempfile.TemporaryFile() as spool:
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as pipe:
            _copy_pipe(pipe, spool)
        yield Source(name, Path(os.devnull), get_extension(path), spool)


def _copy_pipe(pipe: IO[bytes], destination: IO[bytes]) -> None:
    """Copy `pipe` to its end, and let signal handlers run while it is idle.

    Python runs handlers only between the main thread's bytecodes. A signal that arrives just before
    a blocking read, or on another thread, would otherwise wait until the writer closes the pipe.
    """
    with suppress(io.UnsupportedOperation):  # An in-memory stream has no descriptor.
        while os.name == "posix":  # On Windows, `select` accepts only sockets.
            if select.select([pipe], [], [], _SIGNAL_POLL_SECONDS)[0]:
                chunk = cast(io.BufferedIOBase, pipe).read1(_PIPE_CHUNK_BYTES)
                if not chunk:
                    return
                destination.write(chunk)
    shutil.copyfileobj(pipe, destination)


class _FileView(io.RawIOBase):
    """A reader of a shared open file that keeps an independent position."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def get_extension(path: Path | str) -> str:
    """Return the lowercase extension of `path`, ignoring ".gz": ".csv" for "a.CSV.gz"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def create_corrupt_file_error(name: str, format_name: str, cause: object) -> InputError:
    return InputError(f"{name} is not a whole {format_name} ({cause}). Save or download it again.")


def _create_read_error(name: str, error: OSError) -> InputError:
    return InputError(
        f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
    )


_BLOCK_BYTES = 1 << 20
_SAMPLE_LINE_COUNT = 1000
_UNICODE_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le")
_SPREADSHEET_CODE_PAGES = (
    *(f"cp{number}" for number in range(1250, 1259)),
    "mac-roman",
    "cp850",
    "cp932",
    "gb18030",
    "cp949",
)
_CONFIDENCE_TOLERANCE = 0.01
"""Encodings whose confidence is within this distance of the highest are equally probable."""


@dataclass(frozen=True)
class TextSource:
    """A `Source` with a validated encoding."""

    source: Source
    encoding: str

    @contextmanager
    def open(self, newline: str | None = "") -> Iterator[TextIO]:
        with self.source.open() as file:
            stream = io.TextIOWrapper(file, self.encoding, newline=newline)
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream

    def read_head(self, size: int = 1 << 18) -> str:
        with self.open() as stream:
            return stream.read(size)

    def read_lines(self) -> Iterator[str]:
        """Yield each line with its original line ending."""
        with self.open() as stream:
            while line := stream.readline(MAX_ROW_LENGTH + 1):
                if len(line) > MAX_ROW_LENGTH:
                    raise create_length_error(self.source.name, "a line")
                yield line


@contextmanager
def open_text(path: Path | str, *, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, gzipped or not, in any usual encoding. Every line ends in "\\n"."""
    with open_source(path) as source, decode_source(source, encoding).open(newline=None) as stream:
        yield stream


def decode_source(source: Source, encoding: str | None = None) -> TextSource:
    """Validate `source` in `encoding`, or else in the detected Unicode or Windows-1252."""
    if encoding is None:
        encoding = _detect_encoding(source)
    try:
        " ".encode(encoding)
    except LookupError, ValueError:
        raise InputError(
            f"{encoding!r} is not an encoding. Try utf-8, utf-16, cp1252 or mac-roman."
        ) from None
    if line_number := _find_invalid_line(source, encoding):
        raise InputError(
            t"{source.name}, line {line_number}, has bytes that are not text in the encoding "
            t"{encoding}. Save the file as UTF-8, or name its encoding with {Option('encoding')}."
        )
    return TextSource(source, encoding)


def create_length_error(location: str, description: str) -> InputError:
    return InputError(
        f"{location} has {description} of more than {MAX_ROW_LENGTH:,} characters, which is the "
        "limit. Split it into several rows."
    )


def _detect_encoding(source: Source) -> str:
    """Return a Unicode encoding or Windows-1252, and raise `InputError` for other code pages."""
    line_number = _find_invalid_line(source, "utf-8")
    if line_number is None and 0 not in source.read_head(1024):  # UTF-16 can be valid UTF-8.
        return "utf-8"
    import chardet

    with source.open() as file:
        lines = (line for line in file if not line.isascii() or 0 in line)
        sample = b"".join(islice(lines, _SAMPLE_LINE_COUNT))[:_BLOCK_BYTES]
    matches = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_UNICODE_ENCODINGS + _SPREADSHEET_CODE_PAGES,
        compat_names=False,
    )
    best = matches[0]["encoding"] or "utf-8"
    if best.startswith("utf"):
        return best
    # chardet rules out UTF-8 at the first invalid byte, however many valid sequences there are.
    as_utf8 = sample.decode("utf-8", "replace")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= 2 * as_utf8.count("\ufffd"):
        return "utf-8"
    min_confidence = matches[0]["confidence"] - _CONFIDENCE_TOLERANCE
    probable_texts = (
        sample.decode(match["encoding"] or best, "replace")
        for match in matches
        if match["confidence"] >= min_confidence
    )
    if sample.decode("cp1252", "replace") not in probable_texts:
        raise InputError(
            t"{source.name}, line {line_number or 1}, is neither UTF-8 nor Windows-1252. It "
            t"resembles {best}. Name the encoding with {Option('encoding')}, or save the file as "
            t"XLSX or in UTF-8."
        )
    log.warning(
        Message(
            t"{source.name}, line {line_number or 1}, is not UTF-8, so the file is read as "
            t"Windows-1252. {Option('encoding')} selects another encoding."
        )
    )
    return "cp1252"


def _find_invalid_line(source: Source, encoding: str) -> int | None:
    """Return the number of the first line that is invalid in `encoding`, if there is one."""
    decoder, line_number = codecs.getincrementaldecoder(encoding)(), 1
    try:
        with source.open() as file:
            while block := file.read(_BLOCK_BYTES):
                line_number += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line_number + error.object[: error.start].decode(encoding, "ignore").count("\n")
    return None
