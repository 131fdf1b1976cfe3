"""Reading a column of dates, and inferring the order of day, month and year from all its cells."""

import numpy as np
from numpy.typing import NDArray

from regard._core.errors import Hint, InputError, Option
from regard._io.tables.table import format_cell, is_empty
from regard._report.date_parsing import UNDATED, ParsedDate, parse_date
from regard._report.report_options import DateOrder

_HYPHEN_TOLERANCE_DAYS = 5 * 366
"""How much longer the year-first range may be if dates have hyphens, as that order usually does."""


class DateColumn:
    """Collects a column's dates, to infer their order from all of them."""

    def __init__(self, name: str, file_name: str) -> None:
        self._name, self._file_name = name, file_name
        self._dates: list[ParsedDate] = []
        self._examples: dict[str, str] = {}
        """The first cell of each kind, with its line number."""

    def add(self, value: object, line: int) -> None:
        self._dates.append(parsed := parse_date(value))
        dmy, mdy, ymd = parsed
        if dmy == mdy == ymd != UNDATED or is_empty(value):
            return
        kinds = {
            "ambiguous": dmy and mdy and dmy != mdy,
            "only dmy": dmy and not mdy,
            "only mdy": mdy and not dmy,
            "only ymd": ymd and not dmy and not mdy,
            "valid ymd": ymd,
            "invalid dmy": not dmy,
            "invalid mdy": not mdy,
            "invalid ymd": not ymd,
        }
        for kind, applies in kinds.items():
            if applies and kind not in self._examples:
                self._examples[kind] = f"{format_cell(value)[:40]!r} on line {line}"

    def get_days(self, order: DateOrder | None) -> NDArray[np.int64]:
        """Return each cell's ordinal or `UNDATED`. If `order` is None, it is inferred."""
        index = ParsedDate._fields.index(order or self._infer_order())
        return np.array([parsed[index] for parsed in self._dates], dtype=np.int64)

    def get_invalid_example(self, order: DateOrder | None) -> str | None:
        """Describe a non-blank cell that is not a date in `order`, with its line number."""
        return self._examples.get(f"invalid {order or self._infer_order()}")

    def _infer_order(self) -> DateOrder:
        """Return the only order that fits the cells, or raise `InputError` if it is ambiguous."""
        examples = self._examples
        day_first, month_first = Option("date_order", "dmy"), Option("date_order", "mdy")
        hint = Hint(t"Add {day_first} for day first, or {month_first} for month first.")
        orders = {"only dmy", "only mdy"} & examples.keys()
        if self._is_year_first_plausible():
            if not orders and "ambiguous" not in examples:
                return "ymd" if "only ymd" in examples else "dmy"
            cause = f"could have the year first or last, as in {examples['valid ymd']}"
            hint = Hint(
                t"Add {Option('date_order', 'ymd')} for year first, {day_first} for day first, "
                t"or {month_first} for month first."
            )
        elif len(orders) == 2:
            cause = (
                f"has the day first in {examples['only dmy']} but the month first in "
                f"{examples['only mdy']}"
            )
        elif "ambiguous" in examples and not orders:
            cause = f"could have the day or the month first, as in {examples['ambiguous']}"
        else:
            return "mdy" if "only mdy" in orders else "dmy"
        raise InputError(t"The column {self._name!r} of {self._file_name} {cause}. {hint}")

    def _is_year_first_plausible(self) -> bool:
        """Return whether cells such as 25-03-14 may start with the year.

        Days that are misread as years spread the dates over decades, so this compares the ranges.
        """
        if "valid ymd" not in self._examples:
            return False
        dates = [parsed for parsed in set(self._dates) if any(parsed)]
        year_first = [parsed.ymd for parsed in dates]
        if not all(year_first):
            return False
        year_last = [day for parsed in dates if (day := parsed.dmy or parsed.mdy)]
        tolerance = _HYPHEN_TOLERANCE_DAYS if "-" in self._examples["valid ymd"] else 0
        return not year_last or bool(np.ptp(year_first) <= np.ptp(year_last) + tolerance)
