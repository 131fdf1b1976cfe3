"""Reports on opinions. The results are fixtures, so only the sentence encoder runs."""

from collections import Counter

import pandas
import pytest

import regard
from regard._io.tables.writer import write_table
from regard._report.reasons import find_reasons

COLUMNS = (
    "row target mention mention_start mention_end sentiment confidence status "
    "phrase phrase_start phrase_end topic text_sentiment language"
)
CRASHES = [
    *[("Keeps crashing.", "", "Keeps crashing", "negative", "reliability")] * 4,
    *[("It crashes constantly.", "", "crashes constantly", "negative", "reliability")] * 2,
    *[("I lost my progress.", "", "lost my progress", "negative", "reliability")] * 2,
]
OTHER_OPINIONS = [
    *[("The lid is cracked.", "lid", "cracked", "negative", "other")] * 3,
    *[("Acme is awful.", "Acme", "awful", "negative", "overall")] * 9,
    *[("Terrible.", "", "Terrible", "negative", "other")] * 4,
    *[("The price is fair.", "price", "fair", "positive", "price")] * 9,
    *[("Bought on Monday.", "no_targets")] * 2,
    ("Das ist schlecht.", "unsupported_language"),
]


@pytest.fixture
def write_opinions(tmp_path):
    def find_span(text, fragment):
        return (
            [fragment, text.index(fragment), text.index(fragment) + len(fragment)]
            if fragment
            else [None] * 3
        )

    def write(opinions, language="en"):
        rows = []
        for row_number, (text, *opinion) in enumerate(opinions, 1):
            if len(opinion) == 1:
                text_sentiment = "neutral" if opinion == ["no_targets"] else None
                cells = [*[None] * 6, *opinion, *[None] * 4, text_sentiment]
            else:
                target, phrase, label, topic = opinion
                cells = [target.lower(), *find_span(text, target), label, 0.9, "ok"]
                cells += [*find_span(text, phrase), topic, label]
            rows.append([text, row_number, *cells, language])
        write_table(tmp_path / "opinions.csv", ["review", *COLUMNS.split()], rows)
        return tmp_path / "opinions.csv"

    return write


def test_page_starts_with_topics_and_reasons(open_report, write_opinions, get_texts):
    page = open_report(write_opinions(CRASHES + OTHER_OPINIONS))
    assert get_texts(page, "header .legend") == [
        "Whole texts: 69% negative 24 6% neutral 2 26% positive 9"
    ]
    assert get_texts(page, ".cautions") == [
        "Of 36 texts: 2 with no opinion found, 1 in another language."
    ]
    assert page.locator(".themes h3").all_text_contents() == ["Reliability"]
    assert get_texts(page, ".themes > li > div p") == ["23% 8 texts"]
    assert get_texts(page, ".reasons li") == ["6 “keeps crashing”", "2 “lost my progress”"]
    assert get_texts(page, "#by-share tbody th") == ["lid"]
    assert get_texts(page, ".remarks li") == ["Going well price (100% positive)."]
    page.click(".reasons .link")
    assert Counter(get_texts(page, ".quotes mark")) == {
        "Keeps crashing": 4,
        "crashes constantly": 2,
    }


def test_topic_column_is_counted_unchanged(write_opinions, run_report):
    misassigned = ("The lid is a joke.", "lid", "a joke", "negative", "food and drink")
    topics = {
        row["topic"]: row["texts"]
        for row in run_report(write_opinions([*OTHER_OPINIONS, misassigned]))["topic"]
    }
    assert topics == {"overall": "9", "food and drink": "1", "other": "7", "price": "9"}


def test_the_table_has_topics_and_reasons(write_opinions, run_report):
    sections = run_report(write_opinions(CRASHES + OTHER_OPINIONS))
    topics = {row["topic"]: (row["texts_negative"], row["texts_read"]) for row in sections["topic"]}
    assert topics["reliability"] == ("8", "35")
    reasons = {(row["topic"], row["reason"]): row["texts"] for row in sections["reason"]}
    assert reasons["reliability", "keeps crashing"] == "6"


def test_ignore_removes_the_target_and_keeps_its_opinions(write_opinions, run_report):
    sections = run_report(write_opinions(CRASHES + OTHER_OPINIONS), "--ignore", "ACME")
    assert {row["target"] for row in sections["target"]} == {"lid", "price"}
    assert sections["all"][0]["mentions"] == "33"


def test_shared_target_does_not_merge_different_reasons():
    denied, slow = (
        ["claim was denied", "claim was rejected"],
        ["claim takes too long", "slow claims"],
    )
    reasons = find_reasons(Counter(denied + slow), 9, ["claim"])
    assert sorted(sorted(reason.phrases) for reason in reasons) == [sorted(slow), denied]


def test_phrases_beyond_max_embedded_are_assigned_by_stems():
    phrase_counts = Counter(
        {"keeps crashing": 3, "too many adverts": 2, "it just keeps on crashing": 1}
    )
    assert [reason.phrases for reason in find_reasons(phrase_counts, 2)] == [
        ["keeps crashing", "it just keeps on crashing"],
        ["too many adverts"],
    ]


def test_variants_are_merged_for_detected_targets_only(write_results, run_report):
    names = ["app"] * 6 + ["application", "mobile app", "the app", "apple", "wifi", "wifi", "wi-fi"]
    names += ["car", "car", "card", "bed", "bed", "bedroom"]
    path = write_results([(f"Bad {name}.", name, "negative") for name in names])
    assert {row["target"]: int(row["mentions"]) for row in run_report(path)["target"]} == {
        **{"app": 9, "apple": 1, "wifi": 3, "car": 2, "card": 1, "bed": 2, "bedroom": 1}
    }
    path = write_results(
        [(f"Bad {name}.", name, "negative") for name in ["Acme", "Acme", "Acme Air"]]
    )
    assert len(run_report(path)["target"]) == 2


def test_company_name_and_handles_are_not_concerns(tmp_path, open_report, get_texts):
    mentions = (
        [("Acme", "negative")] * 20 + [("@acmehelp", "negative")] * 9 + [("lid", "negative")] * 6
    )
    rows = [
        [f"As for {target}, well.", row_number, target.lower(), target, 7, 7 + len(target), label]
        for row_number, (target, label) in enumerate([*mentions, *[("price", "positive")] * 20], 1)
    ]
    write_table(tmp_path / "plain.csv", ["text", *COLUMNS.split()[:6]], rows)
    page = open_report(tmp_path / "plain.csv")
    assert get_texts(page, ".concerns h3") == ["lid"]
    assert "Acme" in get_texts(page, "#targets tbody th")


def test_non_english_values_are_merged_lexically(write_opinions, tmp_path):
    opinions = [
        (f"Super {target}", target, "Super", "positive", "price")
        for target in ("pays", "pay", "carte")
    ]
    opinions += [("Super cartes", "cartes", "Super", "positive", "price")]
    reasons = ("trop cher", "vraiment trop cher", "ne vaut pas le prix", "ne rembourse pas")
    opinions += [(phrase, "", phrase, "negative", "price") for phrase in reasons]
    table = pandas.read_csv(
        regard.report(write_opinions(opinions * 3, "fr"), tmp_path / "table.csv")
    )

    def get_text_counts(kind):
        return dict(table[table["breakdown"] == kind][[kind, "texts"]].values)

    assert get_text_counts("target") == {"pays": 3, "pay": 3, "carte": 6}
    assert get_text_counts("reason") == {
        "trop cher": 6,
        "ne vaut pas le prix": 3,
        "ne rembourse pas": 3,
    }


def test_correcting_one_target_does_not_make_the_targets_named(write_results, run_report):
    names = ["app"] * 6 + ["application", "driver", "Uber", "uber"]
    path = write_results([(f"Bad {name}.", name, "negative") for name in names])
    assert [row["mentions"] for row in run_report(path)["target"]] == ["7", "2", "1"]


def write_monthly_opinions(path, get_opinions):
    """Write a year of results, with the (phrase, topic) complaints of `get_opinions(month)`."""
    rows = []
    for month in range(1, 13):
        opinions = [(phrase, topic, "negative") for phrase, topic in get_opinions(month)]
        opinions += [("fair price", "price", "positive")] * (60 - len(opinions))
        for phrase, topic, label in opinions:
            cells = [len(rows) + 1, *[None] * 4, label, 0.9, "ok", phrase, 0, len(phrase), topic]
            rows.append([f"2025-{month:02}-{len(rows) % 28 + 1:02}", phrase, *cells, label, "en"])
    write_table(path, ["date", "review", *COLUMNS.split()], rows)
    return path


def test_change_in_a_topic_shows_its_reasons_and_that_it_ended(tmp_path, open_report, get_texts):
    spike = [("parcel never came", "delivery")] * 9 + [("box was crushed", "delivery")] * 8
    page = open_report(
        write_monthly_opinions(
            tmp_path / "opinions.csv",
            lambda month: [("rude courier", "delivery"), *(spike if month in (4, 5) else [])],
        )
    )
    [heading] = get_texts(page, ".changes h3")
    assert heading.startswith("Delivery: worse from Apr")
    assert heading.endswith(", now ended")
    assert get_texts(page, ".changes .reasons li") == [
        *("18 “parcel never came”", "16 “box was crushed”")
    ]


@pytest.mark.parametrize(("topic", "prefix"), [("food", "Food, "), ("other", "")])
def test_change_in_a_reason_is_found_in_a_stable_topic(
    topic, prefix, tmp_path, open_report, get_texts
):
    def get_opinions(month):
        new_count = 6 if month >= 7 else 0
        phrases = ["too salty"] * (40 - new_count) + ["found a hair"] * new_count
        return [(phrase, topic) for phrase in phrases]

    page = open_report(write_monthly_opinions(tmp_path / "opinions.csv", get_opinions))
    assert get_texts(page, ".changes h3") == [f"{prefix}“found a hair”: worse since Jul 2025"]


def test_change_is_found_in_a_problem_that_is_split_among_topics(tmp_path, open_report, get_texts):
    phrases = ["deleted my files", "erased my files", "my files are gone", "lost all my files"]
    topics = ["sync", "storage", "updates", "other"]

    def get_opinions(month):
        new_opinions = zip(phrases, topics, strict=True) if month >= 7 else []
        return [*(("too slow", topic) for topic in topics * 5), *new_opinions]

    page = open_report(write_monthly_opinions(tmp_path / "opinions.csv", get_opinions))
    [heading] = get_texts(page, ".changes h3")
    assert heading.endswith("files”: worse since Jul 2025")
    page.click(".changes h3 .link")
    assert set(get_texts(page, ".quotes mark")) <= set(phrases)
    assert get_texts(page, ".quotes mark")
