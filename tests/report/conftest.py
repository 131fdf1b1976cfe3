import csv
import io

import pytest

from regard._cli.main import main
from regard._io.tables.writer import write_table

RESULT_COLUMNS = [
    "row",
    "target",
    "mention",
    "mention_start",
    "mention_end",
    "sentiment",
    "confidence",
    "status",
]


@pytest.fixture
def write_results(tmp_path):
    """Write a results file with one row for each (text, target, label, *other cells)."""

    def write(mentions, columns=(), name="results.csv"):
        rows = []
        for row_number, (text, target, label, *other_cells) in enumerate(mentions, 1):
            start = text.rindex(target) if label else 0
            result_cells = [target, target, start, start + len(target), label, 0.9, "ok"]
            rows.append(
                [
                    *other_cells,
                    text,
                    row_number,
                    *(result_cells if label else [*[None] * 6, "no_targets"]),
                ]
            )
        write_table(tmp_path / name, [*columns, "review", *RESULT_COLUMNS], rows)
        return tmp_path / name

    return write


@pytest.fixture
def sample_results(write_results):
    """Results where "lid" is negative throughout, "app" from May, and "battery" for the vacuum."""
    mentions = []
    for month in range(1, 7):
        for day in range(1, 9):
            product = "kettle" if day % 2 else "vacuum"
            labels = {
                "lid": "negative" if day > 1 else "neutral",
                "app": "negative" if month > 4 else "positive",
                "battery": "negative" if product == "vacuum" else "positive",
                "sound": "positive",
                "price": "positive",
            }
            mentions += [
                (
                    f"The {target} was {label} on {day}.",
                    target,
                    label,
                    f"2025-0{month}-0{day}",
                    product,
                )
                for target, label in labels.items()
            ]
    return write_results(
        [*mentions, ("Fine.", "", None, "2025-01-01", "kettle")], ["date", "product"]
    )


@pytest.fixture
def run_report(capsys):
    """Run `regard report`, and return its rows by breakdown, with stderr under "messages"."""

    def run_command(path, *options):
        assert main(["report", str(path), *options]) == 0
        output = capsys.readouterr()
        sections = {"messages": output.err}
        for row in csv.DictReader(io.StringIO(output.out)):
            sections.setdefault(row["breakdown"], []).append(row)
        return sections

    return run_command


@pytest.fixture
def get_error(capsys):
    """Run `regard report`, expect exit status 2, and return the error message."""

    def run_command(*arguments):
        assert main(["report", *map(str, arguments)]) == 2
        return capsys.readouterr().err.splitlines()[-1]

    return run_command


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a report in Chromium. The test fails on a console message or a network request."""
    pages, errors = [], []
    path = tmp_path / "report.html"

    def open_page(write_results, *options, files=(), **settings):
        assert main(["report", *map(str, [write_results, *files]), "-o", str(path), *options]) == 0
        page = browser.new_page(**settings)
        pages.append(page)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on(
            "request", lambda request: request.url == path.as_uri() or errors.append(request.url)
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def get_texts():
    """Return the rendered text of each element that matches a selector."""
    return lambda page, selector: [
        " ".join(text.split()) for text in page.locator(selector).all_inner_texts()
    ]


@pytest.fixture
def write_opinions(tmp_path):
    """Write results with topics. Each input row is a dict of its cells, plus `opinions`.

    An opinion is (target, phrase, label, topic), and optionally the name of its text column.
    """

    def write(rows, name="opinions.csv", text_columns=("review",)):
        input_columns = [key for key in rows[0] if key != "opinions"]
        output_rows = []
        for row_number, row in enumerate(rows, 1):
            opinions = {column: [] for column in text_columns}
            for target, phrase, label, topic, *column in row["opinions"]:
                opinions[column[0] if column else text_columns[0]].append(
                    (target, phrase, label, topic)
                )
            texts = {
                column: row.get(column)
                or " ".join(f"The {target} {phrase}." for target, phrase, *_ in items)
                for column, items in opinions.items()
            }
            cells = [row[key] for key in input_columns if key not in texts] + list(texts.values())
            for column, text in texts.items():
                prefix = [*cells, row_number, *[column] * (len(texts) > 1)]
                labels = {label for _, _, label, _ in opinions[column]}
                text_label = "mixed" if len(labels) > 1 else next(iter(labels), "neutral")
                for target, phrase, label, topic in opinions[column]:
                    start, phrase_start = text.index(target), text.index(phrase)
                    output_rows.append(
                        [
                            *(
                                *prefix,
                                target,
                                target,
                                start,
                                start + len(target),
                                label,
                                0.9,
                                "ok",
                            ),
                            *(phrase, phrase_start, phrase_start + len(phrase), topic, text_label),
                            row.get("locale", "en"),
                        ]
                    )
                if not opinions[column]:
                    status = "no_targets" if text else "empty_text"
                    output_rows.append(
                        [*prefix, *[None] * 6, status, *[None] * 4, text and "neutral", "en"]
                    )
        columns = [
            *(key for key in input_columns if key not in text_columns),
            *(
                *text_columns,
                "row",
                *["text_column"] * (len(text_columns) > 1),
                *RESULT_COLUMNS[1:],
            ),
            *("phrase", "phrase_start", "phrase_end", "topic", "text_sentiment", "language"),
        ]
        write_table(tmp_path / name, columns, output_rows)
        return tmp_path / name

    return write
