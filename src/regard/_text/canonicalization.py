"""Canonical names for detected targets: "Batteries", "battery" and "BATTERY" are one target.

English uses suffix rules. Other languages use simplemma's dictionaries, because a stemmer would
conflate French "pays" with "pay" and Spanish "batería" with "bate".
"""

import re
from functools import lru_cache
from os.path import commonprefix

from regard._text.matching import fold_case, fold_text
from regard._text.segmentation import TURKISH_SUFFIX

_LAST_WORD = re.compile(r"(?<![\w'’.])[A-Za-z]+$")

_IRREGULAR_PAIRS = """
    children>child men>man women>woman feet>foot teeth>tooth mice>mouse knives>knife wives>wife
    shelves>shelf halves>half loaves>loaf leaves>leaf scarves>scarf lives>life thieves>thief
    lenses>lens buses>bus gases>gas bonuses>bonus viruses>virus statuses>status campuses>campus
    potatoes>potato tomatoes>tomato mangoes>mango heroes>hero echoes>echo quizzes>quiz
    crises>crisis analyses>analysis indices>index chilies>chili chillies>chilli
"""
_INVARIANT_WORDS = """
    news series species lens gas bias canvas chaos means goods jeans pants shorts glasses
    sunglasses clothes scissors pliers headquarters earnings savings windows ios macos bios gps
    sms cms diabetes fries nachos
"""
# Nouns that are common in reviews. A word that is capitalized, or ends like "Texas" or "Paris", is
# singularized only if it is listed here. The list also separates "cookie-s" from "batter-ies".
_COMMON_WORDS = """
    account actor ad adapter agent alarm album amenity antenna app appetizer area article attendant
    bag bagel bar bartender bath bathroom battery bean bed bedroom beer belt bike bill blade blanket
    bolt book boot bottle bowl box brake bread brownie brush bug bulb burger burrito button cable
    cache cake call calorie camera cap car card carpet case chair channel chapter character charge
    charger chef chip choice class clip cocktail color colour combo connector control controller
    cookie cord cost course cover cpu cup curtain customer deal delivery demo design dessert device
    dish disk display doctor door dress drink drive driver dumpling earbud earphone edge effect egg
    elevator emoji employee enchilada engine entree episode exercise extra facility fajita fan
    feature fee file filter flavor flavour flight floor font food game glove gpu guide handle
    headache headphone headset hinge hoodie host hotel hour idea image ingredient instructor
    investor item job key keyboard kid label laptop lecture lesson lid light line lock logo lyric
    machine manager map margarita margin martini material mattress meal meat menu message mimosa
    mode model mojito monitor motor movie mug mussel niche noodle nurse order owner oyster package
    pad page pan pancake part pasta pen phone photo picture pie piece pillow pizza place plan plate
    player plug pocket pool port price printer problem product profit program quesadilla quiche
    rate recipe refund restaurant result return revenue review rib road roll room salad sale salsa
    samosa sandwich sauce scene screen screw seat selfie sensor server service setting share sheet
    shirt shoe shop shower side size sleeve smoothie sock soda sofa song sound soup speaker spec
    special steak stock store story strap student switch table tablet taco taxi tea teacher test
    ticket tie tire toilet tool topping tortilla towel toy track train tv tyre update user vegetable
    veggie video view waiter waitress wall watch wheel wine wing wire worker zip zipper
"""
_SINGULAR_BY_PLURAL = dict(pair.split(">") for pair in _IRREGULAR_PAIRS.split())
_INVARIANT_NOUNS = frozenset(_INVARIANT_WORDS.split())
_COMMON_NOUNS = frozenset(_COMMON_WORDS.split())
_COMMON_NOUN_SUFFIXES = ("tion", "sion", "ment", "ility", "ness")

LEMMATIZED_LANGUAGES = frozenset({"de", "es", "fr", "it", "nl", "pt", "ru", "tr"})
S_PLURAL_LANGUAGES = frozenset({"es", "fr", "pt"})
_ITALIAN_PLURALS_IN_A = frozenset({"braccia", "dita", "ginocchia", "labbra", "lenzuola", "uova"})
_MAX_LEMMATIZED_LENGTH = 40


def canonicalize_target(mention: str, language: str | None = None) -> str:
    """Return the lower-case singular form of `mention`. A name such as "Reuters" keeps its "s".

    The result depends only on the arguments, so all workers and resumed runs agree on it.
    """
    if language is not None and language != "en":
        return _canonicalize_non_english(fold_text(mention, keep_case=True), language)
    name = fold_text(mention) if "ı" not in mention else fold_text(mention, keep_case=True).lower()
    last_word = _LAST_WORD.search(mention.rstrip()[-40:])
    if last_word is None or not name.endswith(word := last_word[0].lower()):
        return name
    return name.removesuffix(word) + _singularize_word(word, may_be_name=not last_word[0].islower())


def get_canonical_key(target: str, language: str | None = None) -> str:
    """Return a key that is equal for targets that differ only in case, spacing or inflection."""
    if language is None or language == "en":
        return canonicalize_target(fold_text(target))
    words = canonicalize_target(target, language).split(" ")
    return " ".join(fold_case(lemmatize_noun(word, language)) for word in words)


def generate_number_forms(word: str) -> set[str]:
    """Return candidate plurals and singulars of `word`. Non-words among them match nothing."""
    lower = word.lower()
    may_be_name = word != lower
    forms = {_singularize_word(lower, may_be_name=may_be_name)}
    forms |= {plural for plural, singular in _SINGULAR_BY_PLURAL.items() if singular == lower}
    if not lower.endswith("s"):
        forms.add(lower + "s")
    elif not (may_be_name or lower in _INVARIANT_NOUNS or lower.endswith(("ss", "us", "is"))):
        forms |= {lower[:-1]} if len(lower) > 3 else set()
    if len(lower) > 2 and lower.endswith(("s", "x", "z", "ch", "sh", "o")):
        forms.add(lower + "es")
    if re.search("[^aeiou]y$", lower):
        forms.add(lower[:-1] + "ies")
    if not lower[-1].isalpha():
        return set()
    stems = ((form, len(commonprefix([form, lower]))) for form in forms - {lower})  # noqa: RUF071
    return {word[:stem_length] + form[stem_length:] for form, stem_length in stems}


def is_common_noun(word: str) -> bool:
    """Return whether the lower-case `word` is a listed review noun or the plural of one."""
    return _singularize_word(word, may_be_name=True) in _COMMON_NOUNS


def _canonicalize_non_english(name: str, language: str) -> str:
    """Lower-case `name` and remove a plural "s". Full lemmatization needs too much memory."""
    if language == "tr":
        name = TURKISH_SUFFIX.sub("", name).replace("İ", "i")
        # An ASCII name keeps its dotted i: "IKEA" must not become "ıkea".
        return (name if name.isascii() else name.replace("I", "ı")).lower()
    if language in S_PLURAL_LANGUAGES and name.lower().endswith(("s", "x")):
        return lemmatize_noun(name.capitalize() if name.isupper() else name, language).lower()
    return name.lower()


def _singularize_word(word: str, *, may_be_name: bool) -> str:
    if word in _SINGULAR_BY_PLURAL:
        return _SINGULAR_BY_PLURAL[word]
    if not word.endswith("s") or word.endswith("ss") or word in _INVARIANT_NOUNS:
        return word
    if word[:-1] in _COMMON_NOUNS:
        return word[:-1]
    if word.endswith("ies") and len(word) > 4:
        singular = word[:-3] + "y"
    elif word.endswith(("sses", "xes", "ches", "shes", "zzes")):
        singular = word[:-2]
    else:
        singular = word[:-1]
    if singular in _COMMON_NOUNS or singular.endswith(_COMMON_NOUN_SUFFIXES):
        return singular
    is_ambiguous = may_be_name or len(word) < 4 or word.endswith(("as", "is", "os", "us", "ics"))
    return word if is_ambiguous else singular


@lru_cache(maxsize=20_000)
def lemmatize_noun(word: str, language: str) -> str:
    """Remove number and case inflection from `word`. Each dictionary is loaded on first use."""
    if language not in LEMMATIZED_LANGUAGES or not (
        word.isalpha() and 2 < len(word) <= _MAX_LEMMATIZED_LENGTH
    ):
        return word
    # An Italian noun in -a or -o is singular. simplemma takes "porta" for a form of "porto".
    if language == "it" and word.endswith(("a", "o")) and word not in _ITALIAN_PLURALS_IN_A:
        return word
    import simplemma

    lemma = simplemma.lemmatize(word, language, low_memory=True)
    # simplemma returns the infinitive for a noun that looks like a verb form, such as "compras".
    if (
        language in S_PLURAL_LANGUAGES
        and lemma.endswith("r")
        and not word.lower().startswith(lemma)
    ):
        return word.removesuffix("s")
    return lemma if len(lemma) <= len(word) or language == "ru" else word
