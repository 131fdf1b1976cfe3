import pytest

from regard._text.canonicalization import canonicalize_target, get_canonical_key
from regard._text.segmentation import split_sentences
from regard._text.variants import VariantMatcher


@pytest.mark.parametrize(
    ("language", "mention", "expected"),
    [
        ("fr", "pays", "pays"),
        ("fr", "Cartes", "carte"),
        ("fr", "Paris", "paris"),
        ("es", "Baterías", "batería"),
        ("pt", "compras", "compra"),
        ("de", "Größe", "größe"),
        ("nl", "prijs", "prijs"),
        ("tr", "Turkcell'in", "turkcell"),
        ("tr", "İnternet hızı", "internet hızı"),
        (None, "kıyafet", "kıyafet"),
    ],
)
def test_canonical_name_depends_on_the_language(language, mention, expected):
    assert canonicalize_target(mention, language) == expected


@pytest.mark.parametrize(
    ("language", "left", "right", "is_equivalent"),
    [
        ("fr", "pays", "pay", False),
        ("es", "cuenta", "cuento", False),
        ("es", "habitación", "Habitaciones", True),
        ("pt", "entrega", "entregas", True),
        ("pt", "cartão de crédito", "cartões de crédito", True),
        ("it", "prezzo", "prezzi", True),
        ("de", "Haus", "Häuser", True),
        ("ru", "цена", "ценами", True),
        ("tr", "uygulama", "uygulamayı", True),
    ],
)
def test_inflected_forms_share_a_key_and_match_as_variants(language, left, right, is_equivalent):
    assert (
        get_canonical_key(left, language) == get_canonical_key(right, language)
    ) == is_equivalent
    for string, text in (left, right), (right, left):
        assert (
            bool(list(VariantMatcher([(string, False)]).find_variants(text, language)))
            == is_equivalent
        )


@pytest.mark.parametrize(
    "expected_sentences",
    [
        ["Am 3. Mai kam z. B. nichts bzw. wenig.", "Zum 2. Mal!"],
        ["El Sr. Ruiz y la Sra. Gil tardaron aprox. una hora.", "Fatal."],
        ["Дорого, т.е. 5 тыс. рублей.", "Ужас."],
        ["I am 30.", "I give it 3.", "April was worse."],
    ],
)
def test_abbreviations_and_ordinals_do_not_end_a_sentence(expected_sentences):
    text = " ".join(expected_sentences)
    assert [text[start:end] for start, end in split_sentences(text)] == expected_sentences
