"""The entry point: parse arguments, wrap the standard streams, and map errors to exit statuses."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, NoReturn, TextIO, cast

from regard._cli import analysis_commands as analysis
from regard._cli import model_commands as models
from regard._cli import predict, serve
from regard._cli.arguments import format_flag
from regard._core.console import (
    StyledText,
    Terminated,
    escape_control_characters,
    log_to_stderr,
    raise_on_termination,
)
from regard._core.errors import OutputError, RegardError
from regard._version import __version__

_COMMANDS = {
    "predict": (predict.add_predict_arguments, predict.run_predict),
    "analyze": (analysis.add_analyze_arguments, analysis.run_analyze),
    "report": (analysis.add_report_arguments, analysis.run_report),
    "topics": (analysis.add_topics_arguments, analysis.run_topics),
    "review": (analysis.add_review_arguments, analysis.run_review),
    "train": (models.add_train_arguments, models.run_train),
    "evaluate": (models.add_evaluate_arguments, models.run_evaluate),
    "serve": (serve.add_serve_arguments, serve.run_serve),
    "models": (models.add_models_arguments, models.run_models),
    "reproduce": (models.add_reproduce_arguments, models.run_reproduce),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `regard` command.

    Args:
        argv: The arguments after the program name. The default is `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 2 on an error, or 128 plus a signal number.

    Raises:
        SystemExit: From argparse, after `--help`, `--version` or a usage error.
    """
    with _wrap_standard_streams():
        try:
            with raise_on_termination(), log_to_stderr(format_flag):
                try:
                    arguments = build_parser().parse_args(argv)
                    arguments.run(arguments)
                finally:
                    sys.stdout.flush()
        except RegardError as error:
            return _report_exit(2, f"error: {error.message.render(format_flag)}")
        except BrokenPipeError:  # The reading process, such as `head`, closed the pipe.
            return 141
        except OSError as error:
            return _report_exit(
                2,
                f"error: Cannot use {error.filename or 'a file'}: {error.strerror or error}. "
                "Check the path, its permissions and the free space.",
            )
        except Terminated as termination:
            return _report_exit(128 + termination.signal_number, "terminated")
        except KeyboardInterrupt:
            return _report_exit(130, "interrupted")
    return 0


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all subcommands, without importing any heavy library."""
    parser = _EscapingParser(
        prog="regard",
        description="Find the sentiment of a text towards each target that it mentions.",
        epilog='Try: regard predict "The price is fair but the food is poor."',
    )
    parser.add_argument("--version", action="version", version=f"regard {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (add_arguments, run_command) in _COMMANDS.items():
        description = run_command.__doc__ or ""
        subparser = subparsers.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add_arguments(subparser)
        subparser.set_defaults(run=run_command)
    return parser


class _EscapingParser(argparse.ArgumentParser):
    """Escapes control characters in usage errors, which quote the user's arguments."""

    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))


def _report_exit(exit_status: int, message: str) -> int:
    """Print `message` to standard error and return `exit_status`."""
    with suppress(OSError):  # After SIGHUP, the terminal no longer exists.
        print(f"regard: {escape_control_characters(message)}", file=sys.stderr)
    return exit_status


@contextmanager
def _wrap_standard_streams() -> Iterator[None]:
    """Make standard output UTF-8, and substitute objects for streams that are closed."""
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    stdout = cast(TextIO, _StdoutWrapper(sys.stdout) if sys.stdout else _ClosedStdout())
    with redirect_stdout(stdout), redirect_stderr(sys.stderr or io.StringIO()):
        yield


class _StdoutWrapper:
    """Escapes control characters for a terminal. A file or a pipe receives the text unchanged."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._is_terminal = stream.isatty()

    def write(self, text: str) -> int:
        needs_escaping = self._is_terminal and not isinstance(text, StyledText)
        try:
            self._stream.write(escape_control_characters(text) if needs_escaping else text)
        except OSError as error:
            self._raise_write_error(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._raise_write_error(error)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _raise_write_error(self, error: OSError) -> NoReturn:
        # Python flushes again at exit. Redirect the descriptor so that this flush cannot fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL.
            raise BrokenPipeError from error
        raise _create_stdout_error(error.strerror or str(error)) from error


class _ClosedStdout(io.StringIO):
    def write(self, text: str) -> int:
        raise _create_stdout_error("it is closed")


def _create_stdout_error(cause: str) -> OutputError:
    return OutputError(
        f"Cannot write to standard output: {cause}. "
        "Send it to a terminal, or to a file on a disk with free space."
    )
