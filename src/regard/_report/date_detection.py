"""Finding the column that says when each text was written."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

from regard._core.errors import Hint, InputError
from regard._io.tables.columns import make_column_option, split_column_name
from regard._io.tables.table import Row, format_cell, is_empty
from regard._report.date_parsing import YEAR_RANGE, parse_date, parse_number

_DATE_WORDS = frozenset(
    {"date", "datetime", "timestamp", "published", "created", "posted", "submitted", "reviewed"}
    | {"recorded", "written", "datum", "fecha", "tarih", "tarihi", "дата"}
)
_PERIOD_WORDS = frozenset({"week", "month", "quarter", "year"})
_UNIT_WORDS = _PERIOD_WORDS | {"time", "day"}
"""Words that name a date, but also a quantity such as `response_time` or `day_rate`."""
_PREFERRED_WORDS = frozenset(
    {"review", "feedback", "comment", "survey", "post", "tweet", "message", "submission"}
    | {"publication", "creation", "at", "on", "of", "utc", "gmt", "unix", "iso"}
    | {"time", "day", "data"}  # "data" is also the Italian and Portuguese for "date".
).union(_DATE_WORDS)
"""A name that has only these words is the date of the text itself, unlike `order_date`."""
_EXCLUDED_NAME = re.compile(
    r"birth|geburt|geboorte|nacimiento|naissance|nascita|nascimento|рожден|do[gğ]um|expir"
    r"|\b(?:dob|born|due|since|join(?:ed)?|sign ?up|regist\w+|hired?|released?|launch(?:ed)?"
    r"|export(?:ed)?|scraped?|crawl(?:ed)?|reply|replied|model year)\b"
    r"|\b(?:user|account|author|profile) creat"
)
"""Dates that are not those of the feedback, even if the table has no others."""
_QUANTITY_WORDS = frozenset({"by", "count", "duration", "elapsed", "per", "spent"})
_MIN_DISTINCTIVE_NUMBER = 1900_00_00
"""Larger dates, such as 20250304 or a Unix time, are unlikely to be quantities."""
_MIN_AGREEMENT_RATIO = 0.9


def find_date_columns(
    names: Sequence[str], rows: Sequence[Row], free_indices: Iterable[int], file_name: str
) -> list[int]:
    """Return the most plausible date columns among `free_indices`, best first, from sample `rows`.

    Raises:
        InputError: If equally plausible columns have different dates.
    """
    words = {index: split_column_name(names[index]).split() for index in free_indices}
    indices = [index for index in words if not _EXCLUDED_NAME.search(" ".join(words[index]))]
    cells = {index: [row.values[index] for row in rows] for index in indices}
    named_indices = [index for index in indices if _has_date_word(words[index])]
    indices.sort(
        key=lambda index: (not _PERIOD_WORDS.isdisjoint(words[index]), index not in named_indices)
    )
    preferred_indices = [
        index for index in indices if words[index] and set(words[index]) <= _PREFERRED_WORDS
    ]
    for tier in (preferred_indices, indices):
        if candidates := [index for index in tier if _holds_dates(words[index], cells[index])]:
            break
    else:
        # The dates may start after the sample.
        return [index for index in named_indices if all(map(is_empty, cells[index]))]
    first, *others = candidates
    if all(_have_same_dates(cells[first], cells[index]) for index in others):
        return candidates
    candidate_names = ", ".join(repr(names[index]) for index in candidates)
    hint = Hint(t"Choose the one for the trend with {make_column_option('date_column', names)}.")
    raise InputError(t"{file_name} has different dates in the columns {candidate_names}. {hint}")


def _has_date_word(words: Sequence[str]) -> bool:
    return any(word in _DATE_WORDS or word in _UNIT_WORDS for word in words)


def _holds_dates(words: Sequence[str], cells: Sequence[object]) -> bool:
    """Return whether half of the non-blank `cells` are dates, or all if `words` name no date."""
    cells = [cell for cell in cells if not is_empty(cell)]
    if not _has_date_word(words):
        return bool(cells) and all(map(_is_unambiguous_date, cells))
    date_count = sum(any(parse_date(cell)) and not _is_quantity(words, cell) for cell in cells)
    return 0 < len(cells) <= 2 * date_count


def _is_unambiguous_date(cell: object) -> bool:
    """Return whether `cell` is a date rather than a count, a price or a version."""
    text = format_cell(cell).strip()
    is_number = re.fullmatch(r"\d+([-.]\d+)?", text)
    return bool(re.search(r"\d{4}|/.*/", text)) and not is_number and any(parse_date(text))


def _is_quantity(words: Sequence[str], cell: object) -> bool:
    """Return whether `cell` is a number that the column's name does not establish as a date."""
    if (number := parse_number(cell)) is None:
        return False
    if not _QUANTITY_WORDS.isdisjoint(words):
        return True
    if number >= _MIN_DISTINCTIVE_NUMBER or not _DATE_WORDS.isdisjoint(words):
        return False
    if number <= YEAR_RANGE[1]:
        return words[-1] != "year"
    return words[-1] == "time" or len(words) > 1


def _have_same_dates(cells: Sequence[object], other_cells: Sequence[object]) -> bool:
    """Return whether nearly all rows with a date in both columns have equivalent dates."""
    agreements = [
        any(_is_equivalent(day, other) for day in days if day for other in other_days if other)
        for days, other_days in zip(
            map(parse_date, cells), map(parse_date, other_cells), strict=True
        )
        if any(days) and any(other_days)
    ]
    return bool(agreements) and sum(agreements) >= _MIN_AGREEMENT_RATIO * len(agreements)


def _is_equivalent(ordinal: int, other_ordinal: int) -> bool:
    """Return whether the days are within one day, or the other starts a period of the first."""
    day, other = date.fromordinal(ordinal), date.fromordinal(other_ordinal)
    months = (day.month, day.month - (day.month - 1) % 3, 1)
    return (
        abs(ordinal - other_ordinal) <= 1
        or other_ordinal == ordinal - day.weekday()
        or other in [date(day.year, month, 1) for month in months]
    )
