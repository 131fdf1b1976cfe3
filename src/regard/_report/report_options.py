"""The options of a report. The docstring of `_analysis.options` explains how to add one."""

# ruff: noqa: RUF009 (`to_field` returns a dataclass field)

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from regard._analysis.options import AnalysisOptions, Column, CommonKeywords, OptionSpec
from regard._core.errors import CallError, Option

DateOrder = Literal["dmy", "mdy", "ymd"]
PeriodUnit = Literal["day", "week", "month", "quarter", "year"]


@dataclass(frozen=True, kw_only=True)
class ReportOptions(AnalysisOptions):
    results: str | os.PathLike[str] | None = OptionSpec(
        "also write the results table, with one row for each opinion, to this file", "OUT"
    ).to_field()
    date_column: Column | None = OptionSpec(
        "the column of dates for the trend, or 'none' for no trend (default: detected)",
        "COLUMN",
        page_label="Date column",
    ).to_field()
    date_order: DateOrder | None = OptionSpec(
        "whether a date such as 03/04/25 has the day (dmy), the month (mdy) or the year (ymd) "
        "first",
        choices=get_args(DateOrder),
        page_label="Dates",
    ).to_field()
    period: PeriodUnit | None = OptionSpec(
        "the length of each period in the trend (default: chosen from the dates)",
        choices=get_args(PeriodUnit),
    ).to_field()
    group_column: Column | None = OptionSpec(
        "the column whose values are compared, or 'none' for no comparison (default: detected "
        "from a name such as 'product')",
        "COLUMN",
        page_label="Group column",
    ).to_field()
    rating_column: Column | None = OptionSpec(
        "the column of stars, scores or 0 to 10 recommendations, or 'none' to ignore ratings "
        "(default: detected)",
        "COLUMN",
        page_label="Rating column",
    ).to_field()
    compare: Sequence[str | float] | None = OptionSpec(
        "two values of the group column; the report shows what is new, grew or went away in the "
        "second (default: the files, if there are two)",
        "VALUE",
        action="extend",
        value_count=2,
        page_label="Compare",
    ).to_field()
    focus: str | None = OptionSpec(
        "the label by whose share targets and topics are ranked (default: negative)", "LABEL"
    ).to_field()
    title: str | None = OptionSpec("the title of the web page", "TEXT").to_field()

    def __post_init__(self) -> None:
        super().__post_init__()
        values = self.compare
        if values is not None and (
            isinstance(values, str) or not isinstance(values, Sequence) or len(values) != 2
        ):
            raise CallError(
                t"{Option('compare')} takes two values of the group column, not {values!r:.60}."
            )

    @property
    def named_columns(self) -> list[str]:
        columns = map(self.get_column, ("date_column", "group_column", "rating_column"))
        return super().named_columns + [column for column in columns if column is not None]


class ReportKeywords(CommonKeywords, total=False):
    sheet: str | None
    encoding: str | None
    header: bool | None
    verbatim: bool
    resume: bool
    results: str | os.PathLike[str] | None
    date_column: Column | None
    date_order: DateOrder | None
    period: PeriodUnit | None
    group_column: Column | None
    rating_column: Column | None
    compare: Sequence[str | float] | None
    focus: str | None
    title: str | None
