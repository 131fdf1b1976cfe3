import pytest

from regard._inference.supported_languages import detect_language
from regard._text.language_detection import UNDETERMINED, split_by_language

STYLE_SHEET = "<style>" + ".cell{margin:0;font-family:Arial;color:#333} " * 60 + "</style>"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The delivery was late and the box was broken.", "en"),
        ("La comida es muy buena pero el servicio fue lento.", "es"),
        (f"{STYLE_SHEET}<p>Das Zimmer ist sehr sauber, aber nicht ruhig.</p>", "de"),
        (f'The food is bad. <img src="data:image/png;base64,{"iVBORw0KGgo" * 300}">', "en"),
        ("Le service est lent mais les plats sont bons.", "fr"),
        ("Еда была очень вкусная, но слишком дорогая.", "ru"),
        ("Сервис супер, сама не ожидала", "ru"),
        ("Дуже поганий застосунок, нічого не працює", "uk"),
        ("这家酒店的房间很干净。", "zh"),
        ("Muy mala app", "es"),
        ("MUY MALO", "es"),
        ("Pas bon", "fr"),
        ("Çok kötü", "tr"),
        ("Dålig service", "sv"),
        ("👍👍👍 10/10", None),
        ("Hotel", None),
        ("", None),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_language_is_identified(text, language):
    assert detect_language(text) == language


@pytest.mark.parametrize(
    "text",
    [
        "Great pizza",
        "Dont recommend",
        "My cat whines all night and my dog has a gland infection",
        "DONT INSTALL IT",
        "Love em",
        "Great solitaire game.",
        "App unusable",
        "Quieter night staff!",
        "Great crème brûlée",
        "@user loveeee youuuuuuuuu",
        "Great pierogi and kind staff, dziękuję bardzo!",
        "We had the chili con carne and a café au lait at La Casa de los Amigos.",
        "The 小笼包 was great \ud800",
        "𝐠𝐫𝐞𝐚𝐭 𝐟𝐨𝐨𝐝",
        "no " * 100,
        "Down again @la_casa_de_los_amigos #queonda https://ejemplo.es/la-comida-es-muy-buena",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_english_is_not_misclassified(text):
    assert detect_language(text) in ("en", None)


def test_each_sentence_has_its_own_language():
    text = "We stayed for three nights in June. " * 40 + "La habitación estaba muy sucia."
    *_, english, spanish = split_by_language(text)
    assert text[slice(*spanish.span)] == "La habitación estaba muy sucia."
    assert [english.language, spanish.language] == ["en", "es"]


def test_unknown_word_is_undetermined():
    assert [span.language for span in split_by_language("Berbat")] == [UNDETERMINED]
