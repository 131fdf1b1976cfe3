"""Parsing the date in one cell. Surrounding words, times and time zones are ignored.

dateparser supplies the names of months and weekdays in other languages. Its parser is not used: it
takes milliseconds for each cell, and reads "on January 4, 2025" as April if it may skip words.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from regard._inference.supported_languages import MULTILINGUAL_LANGUAGES
from regard._io.tables.table import format_cell
from regard._text.matching import fold_case

UNDATED = 0
"""The ordinal of a cell that is blank or is not a date."""

YEAR_RANGE = (1900, 2100)
_SERIAL_NUMBER_RANGE = (20_000, 73_000)  # A spreadsheet's dates from 1954 to 2099.
_UNIX_SECONDS_RANGE = (5e8, 4e9)
_MAX_CELL_LENGTH = 120

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_START = r"(?<![\w/-])(?<!\d[.:])"
_END = r"(?![\d/]|\.\d)"
_WORD = r"[^\W\d_]{3,}"
_GAP = r"(?:[ ,./-]{0,3}| (?:of|del?) )"
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|o|°)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_ANY_YEAR = r"(?P<year>(?:19|20)\d\d(?!\d)|\d\d(?![\d:]| ?[ap]m\b|,? (?:19|20)\d\d))"
_MONTH_NAME = rf"(?P<month>{_WORD})"

_NUMERIC_MONTH = re.compile(r"(?P<year>(?:19|20)\d\d)\.?(?P<month>0[1-9]|1[012])")
_NUMBER = re.compile(r"(?:/date\()?(\d+(?:\.\d+)?(?:e\+?\d\d?)?)(?:(?:[+-]\d{4})?\)/)?")


class ParsedDate(NamedTuple):
    """A cell's date as an ordinal, parsed with the day, the month and the year first."""

    dmy: int
    mdy: int
    ymd: int


_NO_DATE = ParsedDate(UNDATED, UNDATED, UNDATED)


def parse_date(value: object) -> ParsedDate:
    text = format_cell(value).strip()
    return _parse_text(text) if 0 < len(text) <= _MAX_CELL_LENGTH else _NO_DATE


def parse_number(value: object) -> float | None:
    """Return the value of a cell that holds only a non-negative number, or else None."""
    match = _NUMBER.fullmatch(format_cell(value).strip().lower())
    return float(match[1]) if match else None


@lru_cache(maxsize=20_000)
def _parse_text(text: str) -> ParsedDate:
    if match := _NUMERIC_MONTH.fullmatch(text):
        return _convert_named_fields(match) or _NO_DATE
    if (number := parse_number(text)) is not None:
        return _create_unambiguous_date(_convert_number(number))
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    for pattern, convert_match in _FORMATS:
        for match in pattern.finditer(text):
            if (parsed := convert_match(match)) is not None:
                return parsed
    return _NO_DATE


def _convert_number(number: float) -> int:
    """Convert a year, a serial number, YYYYMMDD[hhmmss] or a Unix time, according to its range."""
    if YEAR_RANGE[0] <= number <= YEAR_RANGE[1]:
        return _compute_ordinal(int(number), 1, 1)
    if _SERIAL_NUMBER_RANGE[0] <= number < _SERIAL_NUMBER_RANGE[1]:
        return (date(1899, 12, 30) + timedelta(int(number))).toordinal()
    for digits in (number, number / 1e6):
        if 1900_00_00 < digits < 2100_00_00:
            year, month_and_day = divmod(int(digits), 10_000)
            return _compute_ordinal(year, *divmod(month_and_day, 100))
    for units_per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS_RANGE[0] <= number / units_per_second < _UNIX_SECONDS_RANGE[1]:
            return datetime.fromtimestamp(number / units_per_second, UTC).toordinal()
    return UNDATED


def _convert_named_fields(match: re.Match[str]) -> ParsedDate | None:
    """Convert the groups year, month and day. Return None if the month is an unknown word."""
    fields = match.groupdict()
    month = fields["month"]
    if month.isdecimal():
        month_number = int(month)
    elif indices := _find_name(month, _MONTHS):
        month_number = min(indices) + 1
    else:
        return None
    return _create_unambiguous_date(
        _compute_ordinal(_expand_year(fields["year"]), month_number, int(fields.get("day", 1)))
    )


def _convert_ambiguous_fields(match: re.Match[str]) -> ParsedDate:
    """Convert three numbers in each order. A weekday before them excludes the other weekdays."""
    first, second, third = match.groups()
    year, has_short_year = _expand_year(third), len(first) == len(third) == 2
    parsed = ParsedDate(
        _compute_ordinal(year, int(second), int(first)),
        _compute_ordinal(year, int(first), int(second)),
        _compute_ordinal(_expand_year(first), int(second), int(third))
        if has_short_year
        else UNDATED,
    )
    weekdays = _find_name(match.string[: match.start()].strip(" ,."), _WEEKDAYS)
    consistent = ParsedDate._make(
        day if day and date.fromordinal(day).weekday() in weekdays else UNDATED for day in parsed
    )
    return consistent if any(consistent) else parsed


def _convert_quarter(match: re.Match[str]) -> ParsedDate:
    month = 3 * int(match["quarter"]) - 2
    return _create_unambiguous_date(_compute_ordinal(int(match["year"]), month, 1))


def _convert_week(match: re.Match[str]) -> ParsedDate:
    try:
        monday = date.fromisocalendar(int(match["year"]), int(match["week"]), 1)
    except ValueError:
        return _NO_DATE
    return _create_unambiguous_date(monday.toordinal())


# The first format that matches wins, so those without a day come last.
_FORMATS: list[tuple[re.Pattern[str], Callable[[re.Match[str]], ParsedDate | None]]] = [
    (re.compile(pattern), convert_match)
    for pattern, convert_match in [
        (
            rf"{_START}(?P<year>\d{{4}})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?{_DAY}{_END}",
            _convert_named_fields,
        ),
        (rf"{_START}(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}|\d\d){_END}", _convert_ambiguous_fields),
        (rf"^{_YEAR}{_GAP}{_MONTH_NAME}{_GAP}{_DAY}(?!:)", _convert_named_fields),
        (rf"{_START}{_DAY}{_GAP}{_MONTH_NAME}{_GAP}{_ANY_YEAR}", _convert_named_fields),
        (rf"\b{_MONTH_NAME}{_GAP}{_DAY}{_GAP}{_ANY_YEAR}", _convert_named_fields),
        # The `date` command and Twitter put the time before the year.
        (rf"\b{_MONTH_NAME} {_DAY},? \d\d?:\d\d.*? {_YEAR}", _convert_named_fields),
        (rf"\b{_DAY} {_MONTH_NAME},? \d\d?:\d\d.*? {_YEAR}", _convert_named_fields),
        (r"^(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)[t _]\d", _convert_named_fields),
        (rf"\b{_MONTH_NAME}{_GAP}{_YEAR}", _convert_named_fields),
        (rf"^{_YEAR}{_GAP}{_MONTH_NAME}$", _convert_named_fields),
        (rf"^{_YEAR}[-/](?P<month>\d\d?)(?=$|[t ,])", _convert_named_fields),
        (rf"^(?P<month>\d\d?)[-/]{_YEAR}$", _convert_named_fields),
        (rf"^{_YEAR}[ /-]?q(?P<quarter>[1-4])$", _convert_quarter),
        (rf"^q(?P<quarter>[1-4])[ /-]?{_YEAR}$", _convert_quarter),
        (rf"^{_YEAR}-?w(?P<week>\d\d?)$", _convert_week),
    ]
]


@lru_cache(maxsize=1024)
def _find_name(word: str, names: tuple[str, ...]) -> frozenset[int]:
    """Return the indices of the English `names` that `word` abbreviates or translates."""
    if not word:
        return frozenset()
    # English needs no import of dateparser, which takes 0.3 seconds.
    indices = [index for index, name in enumerate(names) if len(word) > 2 and name.startswith(word)]
    return frozenset(
        indices
        or (index for index, name in enumerate(names) if _fold_name(word) in _load_aliases(name))
    )


@cache
def _load_aliases(name: str) -> frozenset[str]:
    """Return the translations and abbreviations of an English month or weekday."""
    from dateparser.languages.loader import default_loader

    locales = default_loader.get_locales(languages=list(MULTILINGUAL_LANGUAGES))
    return frozenset(_fold_name(alias) for locale in locales for alias in locale.info[name])


def _fold_name(name: str) -> str:
    """Remove the case and the accents of `name`."""
    characters = unicodedata.normalize("NFD", fold_case(name))
    return "".join(character for character in characters if not unicodedata.combining(character))


def _expand_year(digits: str) -> int:
    year = int(digits)
    return year if year >= 100 else year + (2000 if year < 69 else 1900)


def _create_unambiguous_date(ordinal: int) -> ParsedDate:
    return ParsedDate(ordinal, ordinal, ordinal)


def _compute_ordinal(year: int, month: int, day: int) -> int:
    try:
        return date(year, month, day).toordinal()
    except ValueError:
        return UNDATED
