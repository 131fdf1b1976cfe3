from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard import RegardError
from regard._analysis import row_prediction
from regard._analysis.watchlist import load_watchlist
from regard._inference import target_resolution
from regard._text.canonicalization import canonicalize_target, get_canonical_key
from regard._text.matching import TextIndex

TEXT = "acme, Inc. sold an apple to Apple. Tell us, ACME Inc. said in the US to Globex Inc."
EXPECTED_MATCHES = [
    ("acme, Inc.", "Acme Corp"),
    ("Apple", "Apple"),
    ("ACME Inc.", "Acme Corp"),
    ("US", "United States"),
]
FILES = {
    "a.txt": "# Firms\nAcme Corp: Acme, ACME Inc., Acme, Inc.\n\nApple (case-sensitive)\n"
    "United States: US (case sensitive); America\n",
    "a.csv": 'Name,Aliases,Case sensitive\nAcme Corp,"Acme; ACME Inc.; Acme, Inc.",\nApple,,yes\n'
    "United States,America,no\nUnited States,US,TRUE\n",
    "b.csv": 'My list\nname;alias 1;alias 2\nAcme Corp;ACME Inc.;"Acme, Inc."\n'
    "Apple (case-sensitive)\nUnited States;US (case-sensitive)\n",
    "c.csv": "Acme Corp: Acme, ACME Inc., Acme, Inc.\nApple (case-sensitive)\n"
    "United States: US (case-sensitive)\n",
    "d.csv": 'Apple (case-sensitive)\nAcme Corp,ACME Inc.,"Acme, Inc."\n'
    "United States,US (case-sensitive)\n",
    "e.txt": "name\taliases\tcase_sensitive\nAcme Corp\tACME Inc., Acme, Inc.\n"
    "Apple\t\tx\nUnited States\tUS\t1\n",
    "a.jsonl": '{"name": "Acme Corp", "aliases": ["ACME Inc.", "Acme, Inc."]}\n'
    '{"name": "Apple", "case_sensitive": true}\n'
    '{"name": "United States", "aliases": "US", "case_sensitive": true}',
}


def find_matches(source, text):
    return [
        (text[match.start : match.end], match.name)
        for match in load_watchlist(source).find_matches(text)
    ]


@pytest.mark.parametrize("name", FILES)
def test_watchlist_file_formats(tmp_path, name):
    (tmp_path / name).write_text(FILES[name], encoding="utf-16")
    assert find_matches(tmp_path / name, TEXT) == EXPECTED_MATCHES


def test_watchlist_from_a_mapping():
    names = {"Acme Corp": ["ACME Inc.", "Acme, Inc."], "Apple (case-sensitive)": []}
    assert find_matches(names, TEXT) == EXPECTED_MATCHES[:3]


def test_quotes_protect_colons_and_commas():
    lines = ['"Mission: Possible": "Smith, Jones"', "#launch"]
    assert find_matches(lines, "Mission: Possible by Smith, Jones and Smith #launch") == [
        ("Mission: Possible", "Mission: Possible"),
        ("Smith, Jones", "Mission: Possible"),
        ("#launch", "#launch"),
    ]


def test_the_longest_match_wins_wherever_it_starts():
    names = ["New York", "York Minster Trust", "York", "Trust"]
    assert [name for _, name in find_matches(names, "New York Minster Trust, York, New York")] == [
        "York Minster Trust",
        "York",
        "New York",
    ]


def test_names_that_differ_in_case():
    assert find_matches(["Acme", "ACME: AC"], "ac") == [("ac", "Acme")]
    assert find_matches(["Apple (case-sensitive)", "apple"], "Apple, APPLE") == [
        ("Apple", "Apple"),
        ("APPLE", "apple"),
    ]


WORDS = st.sampled_from(["a", "A", "b", "é", "É", "a's", "a’s", "a-b", "b.", "ab"])


@given(st.lists(WORDS, min_size=12).map(" ".join), st.lists(WORDS, min_size=1, max_size=2))
def test_a_name_matches_where_a_string_target_does(text, words):
    matches = load_watchlist({"  ".join(words): []}).find_matches(text)
    assert [(match.start, match.end) for match in matches] == TextIndex(text).find_mentions(
        " ".join(words)
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "Acme: AC\nAir Co: AC\n", r"'AC' stands for both 'Acme' .*line 1.*line 2"),
        ("a.txt", "# Nothing\n", "has no names"),
        ("a.txt", "Acme\n: AC\n", "missing in .*line 2"),
        ("a.jsonl", '{"who": "Acme"}', "no column 'name'"),
        ("a.csv", "name,case_sensitive\nAcme,perhaps\n", "line 2: case_sensitive is 'perhaps'"),
    ],
)
def test_invalid_watchlists_are_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(RegardError, match=message):
        load_watchlist(tmp_path / name)


def test_aliases_map_to_their_name_and_unmatched_rows_remain(analyze_csv):
    Path("list.txt").write_text(FILES["a.txt"])
    result = analyze_csv(f'id,text\n1,"{TEXT}"\n2,Nobody.\n3,\n', "--watchlist", "list.txt")
    assert [(row["mention"], row["target"]) for row in result[:4]] == EXPECTED_MATCHES
    assert [row["status"] for row in result] == ["ok"] * 4 + ["no_targets", "empty_text"]


def test_matches_over_max_targets_are_split_into_chunks(analyze_csv, monkeypatch):
    for module in (row_prediction, target_resolution):
        monkeypatch.setattr(module, "MAX_TARGETS", 2)
    Path("list.txt").write_text("A\nB\n")
    result = analyze_csv("text\na b a b a\nb\n", "--watchlist", "list.txt")
    assert [row["row"] + row["target"] + row["status"] for row in result] == [
        *(f"1{name}ok" for name in "ABABA"),
        "2Bok",
    ]


@pytest.mark.parametrize(
    "surface_forms",
    [
        "battery|Batteries|BATTERY|batteries",
        "fish taco|Fish  Tacos|fish tacos",
        "cookie|cookies",
        "sandwich|sandwiches",
        "knife|Knives",
        "widget|widgets",
        "lens|lenses",
        "glass|Glass",
        "reuters|Reuters",
        "texas|Texas|texas",
        "united states|United States",
        "mcdonald's|McDonald’s",
        "hummus|hummus",
    ],
)
def test_surface_forms_share_a_canonical_name(surface_forms):
    name, *others = surface_forms.split("|")
    assert {canonicalize_target(other) for other in others} == {name}
    assert {get_canonical_key(other) for other in others} == {get_canonical_key(name)}


def test_canonical_key_ignores_the_plural_of_a_capitalized_word():
    assert (
        get_canonical_key("Widgets") == get_canonical_key("widget") != get_canonical_key("gadget")
    )
