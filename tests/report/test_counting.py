"""Which texts a share counts: respondents, duplicates, groups and named targets."""

import csv

import pytest

import regard

RUDE = ("staff", "was rude", "negative", "service")
TASTY = ("food", "is tasty", "positive", "food")


def select_rows(table, breakdown):
    return [row for row in table if row["breakdown"] == breakdown]


def test_shares_are_of_respondents(write_opinions, open_report, get_texts):
    both = [(*RUDE, "q1"), (*RUDE, "q2")]
    answers = [both, [(*RUDE, "q2")], [(*TASTY, "q1"), (*TASTY, "q2")], [(*TASTY, "q1")]]
    rows = [
        {"stars": stars, "opinions": opinions}
        for stars, opinions in zip((1, 2, 5, 4), answers, strict=True)
    ]
    path = write_opinions(rows, text_columns=("q1", "q2"))
    table = regard.report(path, text_column="q1")
    service = select_rows(table, "topic")[0]
    assert (service["texts_negative"], service["texts_read"], service["rating_impact"]) == (
        2,
        4,
        -1.5,
    )
    by_column = select_rows(table, "topic by text column")[:2]
    assert [(row["group"], row["texts_negative"], row["texts_read"]) for row in by_column] == [
        *(("q2", 2, 3), ("q1", 1, 3))
    ]
    page = open_report(path, "--text-column", "q1")
    assert get_texts(page, ".themes .big, .themes .big + .note") == ["50%", "2 respondents"]
    script = "splitScope(FULL_SCOPE, facets[1]).map((part) => [part.numerator, part.denominator])"
    assert page.evaluate(script) == [[2, 4], [0, 4]]


@pytest.mark.parametrize(("id_column", "text_count"), [("review_id", 3), ("product_id", 5)])
def test_rows_with_one_id_date_and_text_count_once(
    id_column, text_count, write_opinions, run_report
):
    keys = [("a", "2025-01-01")] * 3 + [("a", "2025-01-02"), ("b", "2025-01-01")]
    rows = [{id_column: key, "date": day, "opinions": [RUDE, TASTY]} for key, day in keys]
    sections = run_report(write_opinions(rows))
    assert (sections["all"][0]["texts"], sections["all"][0]["mentions"]) == (
        str(text_count),
        str(2 * text_count),
    )
    assert ("duplicates: 2 rows" in sections["messages"]) == (text_count == 3)


def test_groups_ignore_the_unicode_normal_form(write_results):
    names = ["Z\u00fcrich", "Zu\u0308rich", "Leeds", "leeds "]
    path = write_results([("Bad lid", "lid", "negative", name) for name in names], ["store"])
    groups = select_rows(regard.report(path), "group")
    assert {row["group"]: row["texts"] for row in groups} == {"Z\u00fcrich": 2, "Leeds": 2}


@pytest.mark.parametrize(("count", "expected"), [(4, []), (30, ["English", "German"])])
def test_languages_are_groups_only_if_many_texts_differ(count, expected, write_opinions):
    rows = [{"locale": "de" if index < count else "en", "opinions": [RUDE]} for index in range(100)]
    groups = select_rows(regard.report(write_opinions(rows)), "group")
    assert [row["group"] for row in groups] == expected


@pytest.fixture
def brand_results(write_opinions):
    """Results of named targets: 12 texts name both brands, 6 name one, and 10 name none."""
    both = [
        ("Acme", "is overpriced", "negative", "price"),
        ("Bolt", "is fast", "positive", "speed"),
    ]
    rows = [{"review": None, "opinions": both}] * 12
    rows += [{"review": None, "opinions": [("Bolt", "is overpriced", "negative", "price")]}] * 6
    path = write_opinions(rows + [{"review": "Nothing to say.", "opinions": []}] * 10)
    with path.open(encoding="utf-8-sig", newline="") as file:
        records = list(csv.DictReader(file))
    for record in records[-10:]:
        record |= {"status": "not_found", "target": "Acme"}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    return path


def test_named_targets_get_a_grid_and_their_own_reasons(brand_results, open_report, get_texts):
    table = regard.report(brand_results)
    assert [
        (row["target"], row["topic"], row["mentions"], row["texts_read"], row["net_sentiment"])
        for row in select_rows(table, "target by topic")
    ] == [("Bolt", "speed", 12, 18, 1), ("Bolt", "price", 6, 18, -1), ("Acme", "price", 12, 12, -1)]
    assert [
        (row["target"], row["reason"], row["texts"]) for row in select_rows(table, "reason")
    ] == [*(("Acme", "acme is overpriced", 12), ("Bolt", "bolt is overpriced", 6))]
    page = open_report(brand_results)
    assert get_texts(page, ".legend li")[1:] == ["33% negative 6", "67% mixed 12"]
    assert get_texts(page, "#brands tbody tr")[0] == "Bolt +33 of 18 −100 of 6 +100 of 12"
    page.click("#brands tbody tr td:nth-child(3) button")
    assert get_texts(page, "dialog h2, dialog [role=status]") == [
        *("price · Bolt", "Quoting 6 opinions, the surest first.")
    ]


def test_target_as_the_group_does_not_multiply_texts(brand_results, open_report, get_texts):
    table = regard.report(brand_results, group_column="target", compare=["Acme", "Bolt"])
    assert (table[0]["texts"], table[0]["texts_read"]) == (18, 28)
    assert {row["group"]: row["texts"] for row in select_rows(table, "group")} == {
        "Bolt": 18,
        "Acme": 12,
    }
    assert {row["change"] for row in select_rows(table, "comparison") if row["topic"]} == {"shrank"}
    page = open_report(brand_results, "--group-column", "target")
    page.click("#topics tbody >> text=price")
    assert get_texts(page, "dialog .ranking >> nth=-1 >> tbody tr") == [
        "Acme 12 of 12 100%",
        "Bolt 6 of 18 33%",
    ]
