import pytest

from regard._text.keywords import KeywordIndex


@pytest.mark.parametrize(
    ("keyword", "text", "expected"),
    [
        ("battery", "BATTERIES and a battery", ["BATTERIES", "battery"]),
        ("check-in", "Slow check in, slow Check-In.", ["check in", "Check-In"]),
        ("too fast", "Far too\nfast, too fastidious", ["too\nfast"]),
        ("IT", "It was IT again", ["IT"]),
        ("C++", "C is not C++", ["C++"]),
        ("A", "A room", []),
        ("12", "12 rooms", []),
        ("-", "a - b", []),
    ],
)
def test_keyword_matches_whole_words(keyword, text, expected):
    matches = KeywordIndex([(keyword, "topic")]).find_matches(text)
    assert [text[match.start : match.end] for match in matches] == expected


def test_longer_keyword_wins_and_a_shared_one_matches_each_topic():
    index = KeywordIndex([("room", "venue"), ("room service", "food"), ("room service", "staff")])
    matches = index.find_matches("Room service came to the room.")
    assert [match.name for match in matches] == ["food", "staff", "venue"]
