import pytest

from regard import RegardError
from regard._io.tables.column_detection import (
    detect_columns,
    find_title_column,
    get_column_polarity,
)
from regard._io.tables.columns import OPINION_COLUMNS, make_unused_name, map_columns_by_name
from regard._io.tables.table import Row, Table

RESULT_COLUMNS = [
    "row",
    "mention",
    "mention_start",
    "mention_end",
    "sentiment",
    "confidence",
    "p_good",
]


def make_table(columns, *rows):
    return Table("a.csv", columns, lambda: (Row(1, 2, list(row)) for row in rows))


def test_maps_conventional_names_ignoring_case_and_spacing():
    mapping = map_columns_by_name(["LABEL", "review", " Text", "Target ", "End", "start"])
    assert (mapping.text, mapping.target, mapping.start, mapping.end, mapping.label) == (
        2,
        3,
        5,
        4,
        0,
    )
    assert mapping.result_columns == {}


@pytest.mark.parametrize("name", ["Review", "comments", "body", "Review Text", "reviewText"])
def test_selects_and_logs_conventional_text_column(name, caplog):
    caplog.set_level("INFO", "regard")
    assert map_columns_by_name(["review_id", "description", name]).text == 2
    assert repr(name) in caplog.text


def test_ambiguous_text_column_error_lists_columns():
    with pytest.raises(RegardError, match=r"`text_column`.*'id', 'review', 'comment'"):
        map_columns_by_name(["id", "review", "comment"])


def test_requested_columns_override_by_name_or_number():
    assert map_columns_by_name(["text", "My Notes"], text="my notes").text == 1
    assert map_columns_by_name(["text", "text"], text="2").text == 1
    with pytest.raises(RegardError, match="no column 'x'"):
        map_columns_by_name(["text"], target="x")


def test_distinguishes_result_columns_from_input_columns():
    mapping = map_columns_by_name(
        ["text", "Status", "p_value", "target", *RESULT_COLUMNS, "regard_status"]
    )
    assert mapping.result_columns == {
        name: 4 + index for index, name in enumerate([*RESULT_COLUMNS, "status"])
    }
    assert (mapping.target, mapping.start, mapping.end, mapping.label) == (3, 6, 7, 8)
    assert map_columns_by_name(["text", *RESULT_COLUMNS, "Label"]).label == 8


def test_make_unused_name_avoids_collisions():
    assert make_unused_name("row", ["text"]) == "row"
    assert make_unused_name("row", [" ROW", "regard_row"]) == "regard_regard_row"


def test_detects_text_column_of_results_from_offsets():
    row = ["Fine pen", "Dry ink", 1, "ink", 4, 7, "bad", 0.9, 0.1]
    assert detect_columns(make_table(["review", "reply", *RESULT_COLUMNS], row))[0] == 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [([4, 7], True), (["4.0", " 7 "], True), (["2024-01-01", "9:30"], False), (["", None], False)],
)
def test_maps_start_and_end_only_if_they_contain_integers(cells, expected):
    rows = [["a", "", ""]] * 500 + [["a", *cells]]
    _, mapping = detect_columns(make_table(["text", "start", "end"], *rows))
    assert (mapping.start is not None) == expected


def test_single_column_is_text_unless_its_name_is_a_sentence():
    assert detect_columns(make_table(["Notes"]))[0] == 0
    with pytest.raises(RegardError, match="add a header row"):
        detect_columns(make_table(["The pen leaks."]))


def test_user_topic_column_is_not_a_result_column():
    assert "topic" not in map_columns_by_name(["text", *RESULT_COLUMNS, "topic"]).result_columns
    result_columns = map_columns_by_name(
        ["text", "language", *RESULT_COLUMNS, *list(OPINION_COLUMNS)[:-1], "regard_language"]
    ).result_columns
    assert (result_columns["topic"], result_columns["language"]) == (12, 14)


PRODUCT_DESCRIPTION = "A steel pen with a fine nib."
REVIEWS = ["It leaks all over my hand.", "I love how it writes.", "The cap broke in a week."]
OTHER_TEXTS = ["The box was rather small.", "It came on a Monday morning.", "Sold by a local shop."]


@pytest.mark.parametrize(
    ("name", "cells", "second"),
    [
        ("Description", [PRODUCT_DESCRIPTION] * 3, "Review Details"),
        ("Description", OTHER_TEXTS, "customerFeedbackNotes"),
        ("Description", ["Pen"] * 3, "What they said"),
        ("Review Title", OTHER_TEXTS, "Description"),
        ("comments", ["3", "0", "12"], "body"),
        ("review", ["4.5", "3", "5"], "Review Details"),
    ],
)
def test_detects_text_column_from_values(name, cells, second):
    reviews = [f"{review} Really, it is so." for review in REVIEWS]
    assert detect_columns(make_table([name, second], *zip(cells, reviews, strict=True)))[0] == 1


@pytest.mark.parametrize(
    "names", [["Positive Review", "Negative Review"], ["review", "comment"], ["answer", "Remarks"]]
)
def test_similar_text_column_scores_raise_error(names):
    rows = [
        (review, f"{other} {other}" if "Remarks" in names else other)
        for review, other in zip(REVIEWS, OTHER_TEXTS, strict=True)
    ]
    with pytest.raises(RegardError, match="Choose with `text_column`"):
        detect_columns(make_table(names, *rows))


@pytest.mark.parametrize(
    ("polarity", "names"),
    [
        (
            "negative",
            "Cons|Negative_Review|review_cons|Dislikes|What could be better?|What didn't you like?",
        ),
        ("negative", "What did you like least?|areasForImprovement|What did not go well?"),
        (
            "positive",
            "PROS|Positive_Review|Likes|What did you like most?|What went well?|Strengths",
        ),
        (None, "text|Pros and cons|What did you like or dislike?|consumer|Would you like a call?"),
    ],
)
def test_column_name_implies_polarity(polarity, names):
    assert {name: get_column_polarity(name) for name in names.split("|")} == dict.fromkeys(
        names.split("|"), polarity
    )


REPLIES = [f"{text} We are so sorry, and would love to put things right." for text in OTHER_TEXTS]


def test_reply_does_not_win_by_length():
    rows = list(zip(REVIEWS, REPLIES, strict=True))
    with pytest.raises(RegardError, match=r"'response' .* or 'snippet'"):
        detect_columns(make_table(["snippet", "response"], *rows))
    assert detect_columns(make_table(["Guest comment", "Owner comment"], *rows))[0] == 0
    assert detect_columns(make_table(["snippet", "Owner comment"], *rows), text="snippet")[0] == 0


def test_response_to_repeated_question_is_the_text():
    rows = [("How was your stay with us?", review) for review in REVIEWS]
    assert detect_columns(make_table(["question", "response"], *rows))[0] == 1


@pytest.mark.parametrize(
    ("name", "titles", "expected"),
    [
        ("Review Title", OTHER_TEXTS, 0),
        ("title", ["Steel pen"] * 3, None),
        ("title", [review[:12] + "..." for review in REVIEWS], None),
        ("job_title", OTHER_TEXTS, None),
    ],
)
def test_finds_title_column_only_for_review_titles(name, titles, expected):
    table = make_table([name, "text"], *zip(titles, REVIEWS, strict=True))
    assert find_title_column(table, 1) == expected
