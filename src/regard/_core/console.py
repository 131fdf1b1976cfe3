"""Logging, terminal escaping and termination signals.

The logger `log` is silent until the application, or the `regard` command, adds a handler.
"""

import logging
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from regard._core.errors import Message, Option

_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)

log = logging.getLogger("regard")
log.addHandler(logging.NullHandler())


class StyledText(str):
    """Text that is already escaped. Its only control sequences are Regard's own colour codes."""

    def __str__(self) -> str:  # `print` would otherwise convert it to a plain `str`.
        return self


def escape_control_characters(text: str) -> str:
    """Escape the control and bidirectional characters in `text`, except tabs and line ends."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def log_to_stderr(format_option: Callable[[Option], str]) -> Iterator[None]:
    """Log at INFO level to standard error, naming options with `format_option`."""
    handler, level = logging.StreamHandler(sys.stderr), log.level
    handler.setFormatter(_ConsoleFormatter(format_option))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class _ConsoleFormatter(logging.Formatter):
    def __init__(self, format_option: Callable[[Option], str]) -> None:
        super().__init__()
        self._format_option = format_option

    def formatMessage(self, record: logging.LogRecord) -> str:
        if isinstance(record.msg, Message):
            return record.msg.render(self._format_option)
        return super().formatMessage(record)

    def format(self, record: logging.LogRecord) -> str:
        message = escape_control_characters(super().format(record))
        if record.levelno < logging.WARNING:
            return message
        return f"regard: {record.levelname.lower()}: {message}"


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM or SIGHUP, so that cleanup code runs as it does after Ctrl-C."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM and SIGHUP. A repeated signal kills the process at once."""

    def handle_signal(signal_number: int, _: object) -> None:
        signal.signal(signal_number, signal.SIG_DFL)
        raise Terminated(signal_number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [
        signal_number
        for signal_number in signal.Signals
        if on_main_thread
        and signal_number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(signal_number) is signal.SIG_DFL  # `nohup` ignores SIGHUP.
    ]
    try:
        for signal_number in signal_numbers:
            signal.signal(signal_number, handle_signal)
        yield
    finally:
        for signal_number in signal_numbers:
            signal.signal(signal_number, signal.SIG_DFL)
