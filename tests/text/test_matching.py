import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard._analysis.watchlist import Alias, Watchlist
from regard._inference.target_resolution import build_text_input
from regard._text.matching import TextIndex, fold_text, get_sentence_key


def find_mention_texts(text, target):
    return [text[start:end] for start, end in TextIndex(text).find_mentions(target)]


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("Good support, loose port.", "port", ["port"]),
        ("The SCREEN, the screen, the screens", "Screen", ["SCREEN", "screen"]),
        ("A tea\u00a0pot, a tea \n pot", "tea pot", ["tea\u00a0pot", "tea \n pot"]),
        ("We like McDonald’s.", "mcdonald's", ["McDonald’s"]),
        ("Apple's phone", "Apple", ["Apple"]),
        ("A cafe\u0301 and a café, no cafe", "café", ["cafe\u0301", "café"]),
        ("A cafe\u0301", "cafe", []),
        ("Die STRASSE, die Straße", "straße", ["STRASSE", "Straße"]),
        ("İİİ then the ﬁlter", "filter", ["ﬁlter"]),
        ("İNTERNET yok, internet", "İnternet", ["İNTERNET", "internet"]),
        ("KIYAFET, Kıyafet", "kıyafet", ["KIYAFET", "Kıyafet"]),
        ("Turkcell'in hattı", "turkcell", ["Turkcell"]),
        ("L’application de l'application", "application", ["application", "application"]),
        ("C++ beats C (they say)", "c++", ["C++"]),
        ("It ends. Net income rose on .NET", ".net", [".NET"]),
        ("a.b a*b", "a*b", ["a*b"]),
        ("Acme™ rose", "acme", ["Acme"]),
        ("go #Lakers go", " lakers ", ["Lakers"]),
        ("这个电池很好", "电池", ["电池"]),
        ("ha ha ha", "ha ha", ["ha ha"]),
        ("life is battery", "battery life", []),
    ],
)  # fmt: skip
def test_string_matches_whole_words(text, target, expected):
    assert find_mention_texts(text, target) == expected


@given(
    st.text(),
    st.text("abcÉéñÅßøΩж한", min_size=1),
    st.text(),
    st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]),
)
def test_word_matches_in_any_case_and_normal_form(before, word, after, form):
    surface_form = unicodedata.normalize(form, word.upper())
    text = f"{before} {surface_form} {after}"
    spans = TextIndex(text).find_mentions(word)
    assert (len(before) + 1, len(before) + 1 + len(surface_form)) in spans
    assert all(fold_text(text[start:end]) == fold_text(word) for start, end in spans)


def test_sentence_key_ignores_tokenization():
    assert get_sentence_key("I did n't like it -LRB- much -RRB- .") == get_sentence_key(
        "I didn’t like it (much)."
    )
    assert get_sentence_key("I like it.") != get_sentence_key("I liked it.")
    assert get_sentence_key("👍") != get_sentence_key("👎")


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("AT&amp;T and AT&T", "AT&T", ["AT&amp;T", "AT&T"]),
        ("AT&amp;T and AT&T", "AT&amp;T", ["AT&amp;T", "AT&T"]),
        ("Fish &amp; chips, no amp", "amp", ["amp"]),
        ('<table class="table">A table</table>', "table", ["table"]),
        ("<b>Bat</b>tery<br>life", "battery", ["Bat</b>tery"]),
        ("RosaÃ¢â‚¬â„¢s or Rosaâ€™s", "Rosa's", ["RosaÃ¢â‚¬â„¢s", "Rosaâ€™s"]),
        ("The café", "cafÃ©", ["café"]),
        ("Pizzaaaa and fooood", "pizza and food", ["Pizzaaaa and fooood"]),
        ("Good god, gooood", "good", ["Good", "gooood"]),
        ("Louis XVIII, AAA", "XVII", []),
        ("Louis XVIII, AAA", "AA", []),
        ("Acme: acme.com/help, jo@acme.com, http://x.org/?q=acme", "acme", ["Acme"]),
        ("Acme.com is down", "acme", ["Acme"]),
        ("Mail jo@acme.com.", "Jo@acme.com", ["jo@acme.com"]),
        ("Mail jo@acme.com.", "acme.com", []),
        ("See (https://acme.com/a), ok", "https://acme.com/a", ["https://acme.com/a"]),
        ("See https://www.acme.com/ or www.acme.com/a", "acme.com", ["acme.com"]),
        ("Awww.Acme is sweet, and so is tea/coffee", "acme", ["Acme"]),
    ],
)  # fmt: skip
def test_strings_and_watchlists_match_the_normalized_text(text, target, expected):
    assert find_mention_texts(text, target) == expected
    watchlist_matches = Watchlist([Alias("name", target)]).find_matches(text)
    assert [text[match.start : match.end] for match in watchlist_matches] == expected


def test_span_is_validated_against_its_normalized_string():
    text = "AT&amp;T is baaaad"
    targets = [("AT&T", 0, 8), ("bad", 12, 18), ("AT&T", 0, 2), ("bed", 12, 18)]
    assert [target.status for target in build_text_input(text, targets).targets] == [
        "ok",
        "ok",
        "bad_span",
        "bad_span",
    ]


def test_markup_only_text_is_empty():
    assert [target.status for target in build_text_input("<p>&nbsp;<br></p>", None).targets] == [
        "empty_text"
    ]


def test_long_run_of_combining_marks_is_not_normalized():
    accented_word = "a" + "\u0301\u0323" * 1000
    assert fold_text(f"Food {accented_word}") == f"food {accented_word}"
