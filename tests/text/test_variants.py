import pytest

from regard._text.variants import VariantMatcher


@pytest.mark.parametrize(
    ("string", "text", "expected"),
    [
        ("battery", "Batteries, a battery's cover", ["Batteries", "battery"]),
        ("dishes", "One dish", ["dish"]),
        ("bananas", "a banana", ["banana"]),
        ("cookies", "a cookie", ["cookie"]),
        ("knife", "Knives", ["Knives"]),
        ("children", "a child", ["child"]),
        ("wifi", "Wi-Fi, wi fi or WI‑FI", ["Wi-Fi", "wi fi", "WI‑FI"]),
        ("check-in", "checkin, check in, check-ins", ["checkin", "check in", "check-ins"]),
        ("touch screen", "two touchscreens", ["touchscreens"]),
        ("point of sale", "points of sale", ["points of sale"]),
        ("PS5", "my PS 5", ["PS 5"]),
        ("touchscreen", "no touch - screen dead; touch, screen", []),
        ("Acme.com", "Acme. Com", []),
        ("meat", "It cost me at least 5", []),
        ("therapist", "the rapist", []),
        ("IT", "its", []),
        ("news", "new", []),
        ("Williams", "William", []),
        ("price", "priced at https://a.com/prices/1", []),
    ],
)
def test_variants_are_matched(string, text, expected):
    assert [
        text[variant.start : variant.end]
        for variant in VariantMatcher([(string, False)]).find_variants(text)
    ] == expected


def test_case_sensitive_string_matches_only_its_case():
    assert [
        variant[:2] for variant in VariantMatcher([("Apple", True)]).find_variants("apples, Apples")
    ] == [(8, 14)]


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("porta", "Le porte del porto", ["porte"]),
        ("porto", "La porta e i porti", ["porti"]),
        ("attesa", "Attese infinite", ["Attese"]),
    ],
)
def test_italian_nouns_match_their_own_plural(target, text, expected):
    variants = VariantMatcher([(target, False)]).find_variants(text, "it")
    assert [text[start:end] for start, end, _ in variants] == expected


def test_prefilter_rejects_only_texts_without_a_variant():
    matcher = VariantMatcher([("wifi café", False)])
    assert matcher.may_match("The WI-FI <b>cafés</b> are slow")
    assert not matcher.may_match("The wifi is slow")
