"""The form of an uploaded file: its fields, and messages that name options by those fields."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import Field, fields
from typing import Any, Literal

from pydantic import create_model

from regard._analysis.options import AnalysisOptions, get_spec
from regard._core.console import log
from regard._core.errors import Content, Hint, Message, Option, format_keyword
from regard._report.report_options import ReportOptions
from regard._server.schemas import RequestBody

type FileField = Literal["earlier_file", "topic_examples"]
"""A field whose value is the name of a further file that was uploaded to the same job."""

REPORT_OPTION_NAMES = {option.name for option in fields(ReportOptions)} - {
    option.name for option in fields(AnalysisOptions)
}
"""The options that change the report but not the results."""

_PAGE_OPTIONS = [
    option for option in ReportOptions.get_fields("report") if get_spec(option).page_label
]
_FILE_LABELS = {"earlier_file": "Earlier file", "topic_examples": "Topic examples"}
_LABELS = {option.name: get_spec(option).page_label for option in _PAGE_OPTIONS} | _FILE_LABELS
# Each replaces a whole hint that suggests its option.
_HINTS: dict[str, Content] = {
    "header": t"Choose in {Option('header')}.",
    "date_order": "Which comes first?",
    "targets": t"Name them in {Option('targets')}.",
    "period": "Correct the dates.",
}

FORM_FIELDS = [
    {
        "name": option.name,
        "label": (spec := get_spec(option)).page_label,
        "help": spec.help,
        "is_list": spec.action != "store",
        "is_report_option": option.name in REPORT_OPTION_NAMES,
    }
    for option in _PAGE_OPTIONS
]
"""Describes the options to the page, which adds a text box for any that it has no control for."""


def _get_form_type(option: Field[Any]) -> Any:
    """Accept only what a form can send. In particular, `topics` must not accept a path."""
    spec = get_spec(option)
    if option.default is False:
        return bool
    if spec.choices:
        return Literal[spec.choices] | None
    return (spec.parse if spec.action == "store" else list[str]) | None  # type: ignore[operator]


_FIELD_TYPES: dict[str, Any] = {
    option.name: (_get_form_type(option), option.default) for option in _PAGE_OPTIONS
} | dict.fromkeys(_FILE_LABELS, (str | None, None))
UploadOptions = create_model("UploadOptions", __base__=RequestBody, **_FIELD_TYPES)
"""The values of a file's form."""


def sanitize_file_name(name: str) -> str:
    """Keep only the safe characters of `name`, which selects the format and appears in messages."""
    return "".join(re.findall(r"[\w .()-]", name))[-50:].lstrip(". -") or "upload"


def format_for_page(message: Message) -> str:
    """Render `message` for the web page, where options are named by their form fields."""
    text = message.replace_hints(_replace_hint).render(_format_field)
    return text.replace(". the field “", ". The field “").strip()


def get_suggested_fields(message: Message) -> list[str]:
    """Return the names of the options in `message` that the form has a field for."""
    return [option.name for option in message.options if option.name in _LABELS]


def _replace_hint(hint: Hint) -> Content:
    """Omit a hint that cannot be followed on the page, unless `_HINTS` rewords it."""
    names = [option.name for option in hint.options]
    default = hint if all(name in _LABELS for name in names) else ""
    return next((_HINTS[name] for name in names if name in _HINTS), default)


def _format_field(option: Option) -> str:
    label = _LABELS.get(option.name)
    return f"the field “{label}”" if label else format_keyword(option)


_captured_messages: ContextVar[list[Message] | None] = ContextVar("captured_messages", default=None)


@contextmanager
def capture_log(warnings: list[Message]) -> Iterator[None]:
    """Divert this thread's log messages, which quote the user's file, to `warnings`."""
    token = _captured_messages.set(warnings)
    log.addFilter(_divert_record)
    try:
        yield
    finally:
        _captured_messages.reset(token)


def _divert_record(record: logging.LogRecord) -> bool:
    warnings = _captured_messages.get()
    if warnings is None:
        return True
    message = record.msg if isinstance(record.msg, Message) else Message(record.getMessage())
    option_names = {option.name for option in message.options}
    # Report skipped sheets at any log level. The page never resumes a run.
    if "sheet" in option_names or (
        record.levelno >= logging.WARNING and "resume" not in option_names
    ):
        warnings.append(message)
    return False
