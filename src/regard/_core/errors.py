"""Exceptions, and the messages that they and log records carry.

An error message names the cause, the location and the fix. It refers to options as data (`Option`),
so that each front end can name them in its own terms, as a flag or as a keyword.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from string.templatelib import Template, convert


@dataclass(frozen=True)
class Option:
    """A reference to an option, as an interpolation in a message's template string."""

    name: str
    """The Python keyword, such as `text_column`."""
    value: object = None
    """The value to suggest, if any. `True` suggests switching the option on."""
    choices: tuple[str, ...] = ()
    """The values that would resolve the error, for a front end that offers a list."""


def format_keyword(option: Option) -> str:
    """Format `option` as a Python caller would pass it."""
    return f"`{option.name}`" if option.value is None else f"{option.name}={option.value!r}"


class Message:
    """The text of an error or a log record. `str` names its options as Python keywords.

    Example: `Message(t"Name the column with {Option('text_column')}.")`. A template may interpolate
    other templates and messages.
    """

    def __init__(self, content: Content) -> None:
        self._parts = tuple(_flatten_content(content))

    @property
    def options(self) -> list[Option]:
        """The options that the message refers to, in order."""
        return [part for part in self._iterate_parts() if isinstance(part, Option)]

    def render(self, format_option: Callable[[Option], str]) -> str:
        """Return the text, with each option formatted by `format_option`."""
        return "".join(
            part if isinstance(part, str) else format_option(part) for part in self._iterate_parts()
        )

    def replace_hints(self, replace_hint: Callable[[Hint], Content]) -> Message:
        """Return a copy in which each `Hint` is replaced by the result of `replace_hint`."""
        message = Message("")
        for part in self._parts:
            content = replace_hint(part) if isinstance(part, Hint) else t"{part}"
            message._parts += tuple(_flatten_content(content))
        return message

    def _iterate_parts(self) -> Iterator[str | Option]:
        for part in self._parts:
            yield from part._iterate_parts() if isinstance(part, Hint) else [part]

    def __str__(self) -> str:
        return self.render(format_keyword)

    def __repr__(self) -> str:
        return repr(str(self))


class Hint(Message):
    """A sentence that suggests options. A front end that lacks them may reword or omit it."""


type Content = str | Template | Message


def _flatten_content(content: Content) -> Iterator[str | Option | Hint]:
    if isinstance(content, Message):
        yield from content._parts
        return
    for part in [content] if isinstance(content, str) else content:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Option | Hint):
            yield part.value
        elif isinstance(part.value, Template | Message):
            yield from _flatten_content(part.value)
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


class RegardError(Exception):
    """Base class of every error that Regard raises deliberately."""

    def __init__(self, content: Content) -> None:
        self.message = Message(content)
        super().__init__(str(self.message))


class InputError(RegardError, ValueError):
    """A file, value or option that cannot be used."""


class CallError(InputError, TypeError):
    """An argument of the wrong type or structure, such as a string instead of a list."""


class ModelError(RegardError):
    """A model directory that is missing, damaged or written by a newer release."""


class OutputError(RegardError):
    """A result that could not be written."""


class MissingExtraError(RegardError, ImportError):
    """An optional dependency that is not installed."""


def require_extra(extra: str, purpose: str, *packages: str) -> None:
    """Raise `MissingExtraError` unless all `packages` are installed, without importing them.

    The message says that `purpose` needs the optional dependency group `extra`.
    """
    missing = [name for name in packages if not _is_installed(name)]
    if missing:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra, and {', '.join(missing)} "
            f"{'is' if len(missing) == 1 else 'are'} not installed. "
            f'In your copy of the Regard repository, run: pip install ".[{extra}]"'
        )


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ImportError:
        return False
