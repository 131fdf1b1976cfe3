"""Bucketing dates into days, weeks, months, quarters or years."""

from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._core.errors import Hint, InputError, Option
from regard._report.date_parsing import UNDATED
from regard._report.report_options import PeriodUnit

_MAX_PERIODS = 200

_UNITS: tuple[PeriodUnit, ...] = ("day", "week", "month", "quarter", "year")
_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_MAX_DEFAULT_PERIODS = 40
_MIN_MENTIONS_PER_PERIOD = 30
_MIN_MENTIONS_PER_MONTH = 10
_MAX_EMPTY_PERIODS = 12
_MAX_OUTLIER_SHARE = 0.02


class Period(NamedTuple):
    key: str
    """The sortable name used in tables, such as "2025-03"."""
    name: str
    """The display name, such as "Mar 2025"."""
    indices: range
    """The indices of the timeline's periods that this period covers."""


GAP = Period("", "…", range(0))
"""Replaces a long run of empty periods, so that one outlying date does not compress the chart."""


class Timeline(NamedTuple):
    unit: PeriodUnit
    periods: list[Period]
    """In chronological order, including empty periods."""
    codes: NDArray[np.int64]
    """Each text's index in `periods`, or -1 if it has no date."""
    date_range: str


def build_timeline(
    days: NDArray[np.int64], unit: PeriodUnit | None, mention_count: int | None = None
) -> Timeline:
    """Assign the ordinals in `days` to periods of `unit`, which is selected if it is None."""
    ordinals = np.unique(days[days != UNDATED])
    dates = [date.fromordinal(ordinal) for ordinal in ordinals.tolist()]
    unit = unit or _select_unit(dates, mention_count or int(np.count_nonzero(days)))
    axis = _build_axis(dates, unit)
    if len(axis) > _MAX_PERIODS:
        hint = Hint(t"Choose a longer {Option('period')}, or correct the dates.")
        raise InputError(
            t"The dates run from {dates[0]} to {dates[-1]}, which is more than the {_MAX_PERIODS} "
            t"{unit}s that a trend can show. {hint}"
        )
    indices = {period_number: index for index, period_number in enumerate(axis)}
    codes = np.array([indices[_get_period_number(day, unit)] for day in dates])
    return Timeline(
        unit,
        [
            GAP
            if period_number is None
            else Period(*_format_period(period_number, unit), range(index, index + 1))
            for index, period_number in enumerate(axis)
        ],
        np.where(days == UNDATED, -1, codes[ordinals.searchsorted(days)]),
        " to ".join(dict.fromkeys([format_date(dates[0]), format_date(dates[-1])])),
    )


def merge_periods(timeline: Timeline, indices: range) -> Period:
    """Return one period that covers the periods of `timeline` at `indices`."""
    first, last = timeline.periods[indices[0]], timeline.periods[indices[-1]]
    if first == last:
        return first
    start = first.name.removesuffix(f" {last.name[-4:]}")
    return Period(f"{first.key}/{last.key}", f"{start} to {last.name}", indices)


def find_date_outliers(days: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the few dates that a long gap separates from the others.

    The gap must exceed both one year and the range of the other dates.
    """
    ordered = np.sort(days[days != UNDATED])
    max_outliers = max(int(_MAX_OUTLIER_SHARE * len(ordered)), min(2, len(ordered) // 10))
    if not max_outliers:
        return np.zeros(len(days), dtype=bool)
    gaps = np.flatnonzero(
        np.diff(ordered) > max(366, ordered[-1 - max_outliers] - ordered[max_outliers])
    )
    first = max((ordered[gap + 1] for gap in gaps if gap < max_outliers), default=ordered[0])
    last = min((ordered[gap] for gap in gaps if gap >= max_outliers), default=ordered[-1])
    return np.asarray((days != UNDATED) & ((days < first) | (days > last)))


def _select_unit(dates: list[date], mention_count: int) -> PeriodUnit:
    """Return the finest unit that gives neither too many periods nor too few mentions in each."""
    units = _UNITS
    if all(day.day == 1 for day in dates):  # The column holds months or years.
        units = _UNITS[4 if all(day.month == 1 for day in dates) else 2 :]
    for unit, coarser_unit in pairwise(units):
        period_count = len(_build_axis(dates, unit))
        has_enough_mentions = mention_count >= period_count * (
            _MIN_MENTIONS_PER_MONTH if unit == "month" else _MIN_MENTIONS_PER_PERIOD
        )
        if period_count <= _MAX_DEFAULT_PERIODS and (
            has_enough_mentions or len(_build_axis(dates, coarser_unit)) < 3
        ):
            return unit
    return "year"


def _build_axis(dates: list[date], unit: PeriodUnit) -> list[int | None]:
    """Return the period numbers that span `dates`, with None in place of each long gap."""
    period_numbers = sorted({_get_period_number(day, unit) for day in dates})
    axis: list[int | None] = [period_numbers[0]]
    for previous, period_number in pairwise(period_numbers):
        is_long_gap = period_number - previous - 1 > _MAX_EMPTY_PERIODS
        axis += [None, period_number] if is_long_gap else range(previous + 1, period_number + 1)
    return axis


def _get_period_number(day: date, unit: PeriodUnit) -> int:
    if unit in _MONTHS_PER_UNIT:
        return (12 * day.year + day.month - 1) // _MONTHS_PER_UNIT[unit]
    return (day - date.min).days // (7 if unit == "week" else 1)  # `date.min` is a Monday.


def _format_period(period_number: int, unit: PeriodUnit) -> tuple[str, str]:
    """Return the `key` and the `name` of a period."""
    if unit not in _MONTHS_PER_UNIT:
        day = date.min + timedelta(period_number * (7 if unit == "week" else 1))
        return day.isoformat(), format_date(day)
    year, month = divmod(period_number * _MONTHS_PER_UNIT[unit], 12)
    if unit == "month":
        return f"{year}-{month + 1:02}", f"{date(year, month + 1, 1):%b} {year}"
    if unit == "quarter":
        return f"{year}-Q{month // 3 + 1}", f"Q{month // 3 + 1} {year}"
    return str(year), str(year)


def format_date(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"
