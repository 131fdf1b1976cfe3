"""Rejecting formats that are not tables by name, so that their markup is never read as texts."""

import re
from collections.abc import Collection
from email.parser import HeaderParser

from regard._core.errors import InputError
from regard._io.tables.source import Source

_EXTENSIONS = {
    "a Word document": (".doc", ".docx", ".docm"),
    "a PowerPoint presentation": (".ppt", ".pptx"),
    "an OpenDocument text or presentation": (".odt", ".odp"),
    "a Pages document": (".pages",),
    "an EPUB book": (".epub",),
    "an email message": (".eml", ".emlx", ".msg", ".mht", ".mhtml"),
    "a mailbox": (".mbox", ".pst"),
    "a subtitle file": (".srt", ".vtt", ".ass", ".ssa", ".sbv", ".ttml"),
}
_ARCHIVE_PARTS = {
    "a Word document": "word/document.xml",
    "a PowerPoint presentation": "ppt/presentation.xml",
}
_BINARY_SIGNATURES = {"a PDF document": b"%PDF-", "an RTF document": b"{\\rtf"}
_TEXT_SIGNATURES = {
    "a WebVTT subtitle file": re.compile(r"WEBVTT\b"),
    "an SRT subtitle file": re.compile(r"\s*\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->"),
    "a mailbox": re.compile(r"From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d"),
    "an HTML page without a table": re.compile(r"\s*<(?:!doctype html|html)\b", re.IGNORECASE),
    "an XML document without a table": re.compile(r"\s*<\?xml\b"),
}
_MAIL_HEADERS = ("MIME-Version", "Message-ID", "Received", "Content-Type")


def reject_binary_document(source: Source, archive_parts: Collection[str] = ()) -> None:
    """Raise `InputError` if the extension, first bytes or `archive_parts` identify a document."""
    head = source.read_head(8)
    for description, extensions in _EXTENSIONS.items():
        if source.extension in extensions or _ARCHIVE_PARTS.get(description) in archive_parts:
            raise _create_format_error(source.name, description)
    for description, signature in _BINARY_SIGNATURES.items():
        if head.startswith(signature):
            raise _create_format_error(source.name, description)


def reject_text_document(name: str, head: str) -> None:
    """Raise `InputError` if `head`, the decoded start of the file `name`, identifies a document."""
    for description, pattern in _TEXT_SIGNATURES.items():
        if pattern.match(head):
            raise _create_format_error(name, description)
    headers = HeaderParser().parsestr(head[:20_000])
    if "From" in headers and any(header in headers for header in _MAIL_HEADERS):
        raise _create_format_error(name, "an email message")


def _create_format_error(name: str, description: str) -> InputError:
    return InputError(
        f"{name} is {description}, which Regard does not read. Save its texts as CSV or XLSX, or "
        "as a .txt file with one text a line."
    )
