"""Warnings about labelled data, grouped by category so that many bad rows give one message."""

from collections import defaultdict

_MAX_LISTED_ENTRIES = 5


class Diagnostics:
    """Warnings by category. A category describes a problem, and each entry gives a location."""

    def __init__(self) -> None:
        self._entries: dict[str, list[str]] = defaultdict(list)

    def add(self, category: str, location: str, detail: str = "") -> None:
        self._entries[category].append(f"{location}: {detail}" if detail else location)

    def format_messages(self) -> list[str]:
        """Return one message per category, with its count and its first entries."""
        messages = []
        for category, entries in self._entries.items():
            lines = [f"{category} ({len(entries):,}):", *entries[:_MAX_LISTED_ENTRIES]]
            if len(entries) > _MAX_LISTED_ENTRIES:
                lines.append(f"and {len(entries) - _MAX_LISTED_ENTRIES:,} more")
            messages.append("\n  ".join(lines))
        return messages


def quote_text(text: str, max_length: int = 60) -> str:
    """Quote `text` for a message, on one line and truncated to `max_length` characters."""
    return repr(text if len(text) <= max_length else text[: max_length - 3] + "...")
