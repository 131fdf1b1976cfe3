import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard._io.tables.table import Row
from regard._report.date_detection import find_date_columns
from regard._report.date_parsing import UNDATED, parse_date
from regard._report.periods import GAP, build_timeline

DAY = date(2025, 3, 4)


@pytest.mark.parametrize(
    "cell",
    [
        *(DAY, datetime(2025, 3, 4, 23, 59), "2025-03-04", " 2025/3/4 ", "2025.03.04"),
        *("2025-03-04T23:30:00-08:00", "2025-03-04 09:15", "4 March 2025", "March 4th, 2025"),
        *("04-Mar-25", "Mar 4, 2025 at 3:05 PM", "Tue, 04 Mar 2025 10:00:00 GMT"),
        *("Tue Mar 04 10:00:00 +0000 2025", 20250304, 45720, "45720.5", 1741089600, 1741089600000),
        *(1741089600000000, 1741089600000000000, "1.7410896E+12", "/Date(1741089600000+0100)/"),
        *(20250304153000, "20250304T153000Z", "2025年3月4日", "2025-Mar-04", "04MAR2025"),
        "Reviewed in the United States 🇺🇸 on March 4, 2025",
        "Tue Mar 04 2025 15:30:00 GMT-0500 (Eastern Standard Time)",
        "Tue, 04 Mar 2025 15:30:00 +0000 (UTC)",
        *("Mar 4, 2025 · 3:30\u202fPM UTC", "15:30 Mar 04, 2025", "04/Mar/2025:15:30:00 +0000"),
        *("Reviewed: 4 March 2025", "the 4th of March, 2025", "Posted on 2025-03-04."),
        *("Rezension aus Deutschland vom 4. März 2025", "Commenté en France le 4 mars 2025"),
        *("Revisado en España el 4 de marzo de 2025", "Recensito in Italia il 4 marzo 2025"),
        *("Beoordeeld in Nederland op 4 maart 2025", "terça-feira, 4 de março de 2025"),
        *("4 марта 2025 г.", "4 MART 2025 Salı", "mar. 4 mars 2025", "4 Ma\u0308rz 25"),
    ],
)
def test_formats_of_one_date_are_parsed(cell):
    assert parse_date(cell) == (DAY.toordinal(),) * 3


@pytest.mark.parametrize(
    "cell",
    [
        *(None, "", "n/a", "March", "Tuesday", "10:30", 7, 4.5, "2025-02-30", "31/31/2025"),
        *("9" * 50, "31 February 2025", "Mar 4 10:00", "4 March 10 am", "2 weeks ago"),
        *("iPhone 12 2020", "INV-2025-03-04", "10.1.12.25", "https://example.com/2025/03/04/"),
    ],
)
def test_invalid_dates_are_undated(cell):
    assert parse_date(cell) == (UNDATED,) * 3


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-04", "04/2025", "April 2025", "Date of stay: April 2025", "abril de 2025"),
        *(
            "2025 Apr",
            "2025.04",
            202504,
            "2025-Q2",
            "Q2 2025",
            "1er avril 2025",
            "1º de abril de 2025",
        ),
    ],
)
def test_month_or_quarter_is_its_first_day(cell):
    assert parse_date(cell) == (date(2025, 4, 1).toordinal(),) * 3


def test_english_dates_do_not_import_dateparser():
    code = (
        "import sys; from regard._report.date_parsing import parse_date;"
        "assert all(any(parse_date(cell)) for cell in sys.argv[1:]);"
        "assert 'dateparser' not in sys.modules"
    )
    cells = ["2025-03-04", "04/03/2025", "Sat Jan 04 2025", "Reviewed on January 4, 2025"]
    assert subprocess.run([sys.executable, "-c", code, *cells]).returncode == 0


@given(st.text("0123456789 /-.:TMarch+²٣", max_size=25))
def test_parse_date_never_raises(cell):
    assert min(parse_date(cell)) >= UNDATED


@pytest.fixture
def write_dates(write_results):
    return lambda *cells: write_results(
        [("Bad lid.", "lid", "negative", cell) for cell in cells], ["Date"]
    )


def get_periods(sections):
    return [row["period"] for row in sections["period"]]


def test_ambiguous_date_order_requires_the_option(write_dates, get_error, run_report, tmp_path):
    path = write_dates("01/01/2025", "03/04/2025")
    message = get_error(path, "-o", tmp_path / "report.html")
    assert "'03/04/2025' on line 3" in message
    assert "--date-order dmy" in message
    assert not (tmp_path / "report.html").exists()
    assert get_periods(run_report(path, "--period", "month", "--date-order", "dmy"))[1] == "2025-04"
    assert get_periods(run_report(path, "--period", "month", "--date-order", "mdy"))[1] == "2025-03"
    assert "period" not in run_report(path, "--date-column", "none")


@pytest.mark.parametrize(
    ("unambiguous_date", "month"), [("13.12.25", "2025-04"), ("12/13/2025", "2025-03")]
)
def test_unambiguous_date_in_a_skipped_row_determines_the_order(
    write_results, run_report, unambiguous_date, month
):
    path = write_results(
        [("Bad lid.", "lid", "negative", "3/4/2025"), ("", "", None, unambiguous_date)], ["date"]
    )
    assert get_periods(run_report(path, "--period", "month")) == [month]


def test_mixed_orders_name_both_lines(write_dates, get_error, run_report):
    path = write_dates("13/01/2025", "01/13/2025")
    assert "on line 2 but the month first in '01/13/2025' on line 3" in get_error(path)
    assert "See '01/13/2025' on line 3" in run_report(path, "--date-order", "dmy")["messages"]


@pytest.mark.parametrize(
    ("cell", "options", "month"),
    [
        ("Sat 04/01/2025", [], "2025-01"),
        ("Sa., 04.01.2025", [], "2025-01"),
        ("Tue 04/01/2025", [], "2025-04"),
        ("Sat 04/01/2025", ["--date-order", "dmy"], "2025-01"),
        ("Posted 04/01/2025", ["--date-order", "dmy"], "2025-01"),
        ("Posted 04/01/2025", ["--date-order", "mdy"], "2025-04"),
    ],
)
def test_order_of_a_date_after_a_word(write_dates, run_report, cell, options, month):
    assert get_periods(run_report(write_dates(cell), "--period", "month", *options)) == [month]


@pytest.mark.parametrize(
    "cells", [("25-03-14", "25-04-28"), ("25/03/14", "25/04/28"), ("24-03-15", "25-03-15")]
)
def test_year_that_may_be_first_requires_the_option(write_dates, get_error, run_report, cells):
    path = write_dates(*cells)
    assert "--date-order ymd" in get_error(path)
    assert get_periods(run_report(path, "--period", "year", "--date-order", "ymd"))[-1] == "2025"


@pytest.mark.parametrize(
    "cells", [("14-03-25", "28-04-25"), ("14/03/25", "15/03/25"), ("01/01/25", "n/a")]
)
def test_year_is_last_if_the_other_order_spreads_the_dates(write_dates, run_report, cells):
    assert get_periods(run_report(write_dates(*cells), "--period", "year")) == ["2025"]


def detect_column(**columns):
    names = list(columns)
    rows = [Row(1, 1, list(columns.values()))]
    indices = find_date_columns(names, rows, range(len(names)), "file.csv")
    return names[indices[0]] if indices else None


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"birth_date": "1980-03-14", "review_date": "2025-01-05"}, "review_date"),
        ({"Geburtsdatum": "14.03.1980", "Bewertet am": "15.01.2025"}, "Bewertet am"),
        ({"order_date": "2024-12-01", "Date": "2025-01-05"}, "Date"),
        ({"updated_at": "2025-03-01", "createdAt": "2025-01-05"}, "createdAt"),
        ({"user_created": "2012-03-01", "visit_date": "2025-01-05"}, "visit_date"),
        ({"repliedAt": "2025-03-01", "at": "2025-01-05"}, "at"),
        ({"Start time": "2025-01-05 23:58", "Completion time": "2025-01-06 00:03"}, "Start time"),
        ({"year": 2025, "month": "2025-02", "order_date": "2025-02-05"}, "order_date"),
        ({"unixReviewTime": 1741089600}, "unixReviewTime"),
        *(({name: 45720}, name) for name in ("date", "created", "month")),
        ({"year": 2025}, "year"),
        ({"DOB": "1980-03-14"}, None),
        *(({name: 45000}, None) for name in ("time_spent", "response_time", "time", "day_rate")),
        *(({name: 2018}, None) for name in ("load_time", "model_year", "created_by")),
    ],
)
def test_date_column_is_detected(columns, expected):
    assert detect_column(**columns) == expected


def test_two_plausible_date_columns_require_the_option(write_results, get_error, run_report):
    path = write_results(
        [("Bad lid.", "lid", "negative", "2025-01-05", "2025-02-20")], ["order_date", "visit_date"]
    )
    assert "'order_date', 'visit_date'. Choose the one for the trend" in get_error(path)
    sections = run_report(path, "--date-column", "visit_date", "--period", "month")
    assert get_periods(sections) == ["2025-02"]


def test_undated_mentions_count_everywhere_but_in_the_trend(write_dates, run_report):
    sections = run_report(write_dates("2025-01-05", "2025-01-05", "soon", ""))
    assert [sections[name][0]["mentions"] for name in ("all", "period")] == ["4", "2"]
    assert "2 texts without a usable date. See 'soon' on line 4" in sections["messages"]


def test_too_many_periods_are_rejected(write_dates, get_error):
    days = [date.fromordinal(DAY.toordinal() + 5 * step) for step in range(60)]
    assert "longer --period" in get_error(write_dates(*days), "--period", "day")


@pytest.mark.parametrize(
    ("length", "mentions", "unit"),
    [
        *((1, 5, "day"), (20, 9000, "day"), (180, 9000, "week"), (180, 200, "month")),
        *((1000, 9000, "month"), (3000, 9000, "quarter"), (9000, 9000, "year")),
    ],
)
def test_default_period_depends_on_the_range_and_count(length, mentions, unit):
    assert (
        build_timeline(DAY.toordinal() + np.arange(mentions) * length // mentions, None).unit
        == unit
    )


def test_outlier_date_does_not_coarsen_the_trend():
    days = np.append(DAY.toordinal() + np.arange(9000) // 20, date(1970, 1, 1).toordinal())
    timeline = build_timeline(days, None)
    assert [period.key for period in timeline.periods[:3]] == ["1970-01", GAP.key, "2025-03"]
    assert (timeline.codes[-1], timeline.codes[0]) == (0, 2)


def test_weeks_start_on_monday_and_include_empty_weeks():
    days = np.array([date(2025, 3, day).toordinal() for day in (2, 3, 9, 17)] + [UNDATED])
    timeline = build_timeline(days, "week")
    assert [period.key[5:] for period in timeline.periods] == ["02-24", "03-03", "03-10", "03-17"]
    assert timeline.codes.tolist() == [0, 1, 1, 3, -1]
