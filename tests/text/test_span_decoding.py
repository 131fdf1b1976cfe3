import numpy as np
import pytest

from regard._inference.model_store import BUNDLED_DIRECTORY
from regard._text.normalization import NORMALIZATION_V1, NORMALIZATION_V2
from regard._text.span_decoding import decode_target_spans, encode_tags, find_phrase_span
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document

SOFT_WRAPPED_TEXT = "I bought this for my mother in May and it does not\nwork at all."


@pytest.fixture(scope="module", params=[NORMALIZATION_V1, NORMALIZATION_V2])
def tokenizer(request):
    return Tokenizer.load(BUNDLED_DIRECTORY, request.param)


def find_span(text, part):
    return text.index(part), text.index(part) + len(part)


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("the touchpad battery life", ["touchpad", "battery life"], ["touchpad", "battery life"]),
        ("the touchpad", ["touch"], ["touchpad"]),
        ("a cafe\u0301 here", ["cafe"], ["cafe\u0301"]),
        ("see https://a.example/b 😍 !", ["https://a.example/b", "😍", "!"], []),
        ("mail jo@acme.com or www.acme.com", ["acme", "www"], []),
        ("Good pay\nFlexible hours", ["pay\nFlexible hours"], ["pay", "Flexible hours"]),
        ("Good pay<br>Nice hours", ["pay<br>Nice hours"], ["pay", "Nice hours"]),
        ("a <b>battery</b> died", [">battery<"], ["battery"]),
        ("the set-top -box", ["-box"], ["box"]),
        ("the Wi-Fi died", ["Fi"], ["Wi-Fi"]),
        ("hi @metro_east now", ["metro", "east"], ["@metro_east"]),
        ("@metro_east trains are late", ["east trains"], ["@metro_east", "trains"]),
        ("$AAPL and #NewPhone", ["AAPL", "New"], ["$AAPL", "#NewPhone"]),
        ("Acme's phone at Rosa's", ["Acme", "Rosa's"], ["Acme", "Rosa's"]),
        ("O'Brien's pub", ["Brien"], ["O'Brien"]),
        ("D'Angelo's pub", ["Angelo"], ["D'Angelo"]),
        ("L’application d'Orange", ["application", "Orange"], ["application", "Orange"]),
        ("J'aime l'accueil de L'Oréal", ["l'accueil", "L'Oréal"], ["accueil", "L'Oréal"]),
        ("le temps d'attente", ["temps d"], ["temps d'attente"]),
        ("il costo dell'app", ["'app"], ["app"]),
        ("Turkcell'in hattı Migros'ta", ["Turkcell", "Migros'ta"], ["Turkcell", "Migros'ta"]),
        ("AT&amp;T, ok", ["AT&amp;T,"], ["AT&amp;T"]),
        ("C++ or tea (green)", ["C++", "tea (green)"], ["C++", "tea (green)"]),
        ("nice (the pizza😍)", ["(the pizza😍"], ["the pizza"]),
    ],
)  # fmt: skip
def test_decoded_mentions_are_whole_words_on_one_line(tokenizer, text, tagged, expected):
    document = Document(text, tokenizer)
    tags = encode_tags(document.tokens, [find_span(text, part) for part in tagged])
    probabilities = np.eye(3, dtype=np.float32)[np.pad(tags, 1)]
    spans = decode_target_spans(
        document, document.window_ranges[0], document.core_ranges[0], probabilities, 0.5
    )
    assert [text[start:end] for start, end in spans] == expected


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("It doesn’t work.", "t work.", "doesn’t work"),
        ("It doesnâ€™t work", "t work", "doesnâ€™t work"),
        ("Nice\n- far too slow\n- ok", "Nice\n- far too slow\n-", "far too slow"),
        (SOFT_WRAPPED_TEXT, "does not\nwork", "does not\nwork"),
        ("Late again #NeverAgain", "Never", "#NeverAgain"),
        ("Ça n'ouvre pas", "ouvre pas", "n'ouvre pas"),
        ("J'adore l'excellent café", "excellent", "excellent"),
        ("J'adore ce café", "J'adore", "J'adore"),
        ("Food 😡", "😡", "😡"),
        ("Food , .", ", .", None),
    ],
)
def test_decoded_phrases_are_whole_words_and_cross_only_soft_wraps(
    tokenizer, text, tagged, expected
):
    document = Document(text, tokenizer)
    span = find_phrase_span(document, document.tokens.get_token_range(find_span(text, tagged)))
    assert (span and text[slice(*span)]) == expected
