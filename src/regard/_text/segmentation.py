"""Word, sentence and web or email address boundaries.

The papers' models keep their own word patterns, because stored models depend on them.
"""

from collections.abc import Iterator
from itertools import pairwise

import regex

from regard._core.types import Span
from regard._text.normalization import normalize_lines

# Scripts that are written without spaces give one word for each character.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{Nd}}_]--[{_UNSPACED_SCRIPTS}]]"
_LETTER_RUN = rf"{_LETTER}(?:{_LETTER}|[\p{{M}}\u00ad])*+"

WORD_PART = regex.compile(rf"{_LETTER_RUN}|\S\p{{M}}*", regex.V1)
"""A run of letters and digits, or one other character: the unit of target matching."""
WORD = regex.compile(
    rf"""(?:(?<!\w)[@\#$])?{_LETTER_RUN}(?:['’\-‐‑]{_LETTER_RUN})*+
    | [{_UNSPACED_SCRIPTS}]\p{{M}}* | (?=\p{{Extended_Pictographic}})\X""",
    regex.V1 | regex.VERBOSE,
)
"""A word including its contraction, hyphens and leading "@", "#" or "$", or an emoji."""

ELISION = regex.compile(
    r"""(?!(?-i:D['’]\p{Lu}\p{Ll}))
    (?:[cdjlmst]|\p{L}*qu|(?:a|co|da|de|ne|que|su)ll|un|quest)['’](?=[aeiouyhàâéèêëîïôùûœ\d])""",
    regex.IGNORECASE | regex.VERBOSE,
)
"""A French or Italian elided prefix, as in "l'eau" and "dell'app", but not "D'Angelo"."""
TURKISH_SUFFIX = regex.compile(
    r"""['’](?=\p{L})(?:l[ae]r)?(?:s?[ıiuü](?:m|[mn][ıiuü]z)?)?
    (?:[yn]?[ıiuüae]|n?[ıiuü]n|n?[dt][ae]n?|y?l[aeıiuü])?(?:ki)?(?:[dt][ıiuü]r|y?[dt][ıiuü])?$""",
    regex.IGNORECASE | regex.VERBOSE,
)
"""The case suffix that Turkish attaches to a name with an apostrophe: "Turkcell'in"."""

_ADDRESS = regex.compile(
    r"""(?: (?:https?://|(?<!\w)(?=www\.\w))(?:www\.)?(?P<name>)
        | (?<![\w.-])(?P<name>)(?=[\w.-]++(?<=\.(?:com|org|net|gov|edu|io|co|uk|ly))/\w)
        ) [^\s<>"]*[^\s<>".,;:!?)\]'”’/]
    | (?<![\w.+-])(?P<name>)[\w.+-]++@[\w-]++(?:\.[a-z][\w-]*+)++""",
    regex.IGNORECASE | regex.VERBOSE,
)

_ABBREVIATIONS = (
    r"\p{L}|mr|mrs|ms|dr|prof|st|jr|sr|sen|rep|gov|gen|lt|col|sgt|rev|inc|corp|co|ltd|vs|rs|mt|ft"
    r"|jan|feb|aug|sept?|oct|nov|dec|approx"
    # Other languages. These apply to every text, so none of them may be an English word.
    r"|bzgl|bzw|evtl|ggf|inkl|vgl|zzgl"
    r"|aprox|avda|dra|núm|pág|sra|sres|srta|uds|mlle|mme|dott|bijv|dhr|mevr|örn|напр|стр|тыс|ул"
)
_GERMAN_ORDINAL = (
    r"(?<=\b\d\d?\.)\s(?:januar|februar|märz|mai|juni|juli|oktober|dezember)\b"
    r"|(?<=\b(?:am|bis|seit)\s\d\d?\.)\s(?:april|august|september|november)\b"
    r"|(?<=\b(?:beim|das|dem|der|vom|zum|zur)\s\d\d?\.)"
)
_SENTENCE_END = regex.compile(
    rf"""(?:[!?…]|\.(?!{_GERMAN_ORDINAL})(?<!(?<![\w'’])(?:{_ABBREVIATIONS})\.))["'”’)\]]{{0,3}}(?=\s)
    | [。！？]
    | (?<=\p{{Ll}}{{2}})[.!?](?=(?-i:\p{{Lu}}\p{{Ll}}))
    | \n(?=[\t\r ]{{0,80}}(?:\n|[-*•]\s))""",
    regex.IGNORECASE | regex.VERBOSE,
)
_LINE_END = regex.compile("\n")


def find_addresses(text: str) -> Iterator[tuple[int, int, int]]:
    """Yield each URL's or email address's start, offset after "https://www.", and end.

    A bare domain such as "Booking.com" counts as a name, not as an address.
    """
    if "/" in text or "@" in text or "www." in text or "WWW." in text:
        for match in _ADDRESS.finditer(text):
            yield match.start(), match.start("name"), match.end()


def split_sentences(text: str) -> list[Span]:
    """Return the sentence spans of `text`, excluding the white space and markup between them.

    A line break ends a sentence unless it is a soft wrap.
    """
    normalized = normalize_lines(text)
    spans = []
    for start, end in pairwise([0, *find_sentence_ends(normalized.text), len(normalized.text)]):
        segment = normalized.text[start:end]
        if stripped := segment.strip():
            stripped_start = end - len(segment.lstrip())
            spans.append(normalized.to_source_span(stripped_start, stripped_start + len(stripped)))
    return spans


def find_sentence_ends(normalized_text: str, *, split_lines: bool = True) -> list[int]:
    """Return the sorted sentence end offsets, including line ends if `split_lines` is set."""
    patterns = (_SENTENCE_END, _LINE_END) if split_lines else (_SENTENCE_END,)
    return sorted(
        match.end() for pattern in patterns for match in pattern.finditer(normalized_text)
    )
