"""Detecting a text's languages and checking them against the languages that a model supports."""

from collections import Counter
from collections.abc import Collection, Iterable

from regard._text.authorship import mask_third_party_text
from regard._text.language_detection import (
    PREFERRED_LANGUAGES,
    UNDETERMINED,
    LanguageSpan,
    split_by_language,
)

MULTILINGUAL_LANGUAGES = PREFERRED_LANGUAGES
"""The multilingual model's languages, which are needed before it is loaded or even installed."""
NON_ENGLISH_LANGUAGES = frozenset(MULTILINGUAL_LANGUAGES) - {"en"}


class Passage(str):
    """A part of a document. It inherits `language` unless a non-English language is detected."""

    language: str | None = None


def create_passage(text: str, language: str | None) -> Passage:
    passage = Passage(text)
    passage.language = language
    return passage


def detect_language(text: str) -> str | None:
    """Return the language code of most of the author's words in `text`, or None if uncertain."""
    return get_main_language(detect_language_spans(mask_third_party_text(text)))


def detect_language_spans(content: str, default_language: str | None = None) -> list[LanguageSpan]:
    """Split `content` by language. `default_language` replaces English and uncertain results."""
    return [
        span._replace(language=default_language)
        if default_language and span.language in (None, "en", UNDETERMINED)
        else span
        for span in split_by_language(content)
    ]


def get_main_language(spans: Iterable[LanguageSpan]) -> str | None:
    """Return the language that has the most letters in `spans`, or None if it is uncertain."""
    letter_counts: Counter[str | None] = Counter()
    for span in spans:
        letter_counts[span.language] += span.letter_count
    language = max(letter_counts, key=letter_counts.__getitem__, default=None)
    return None if language == UNDETERMINED else language


def is_unsupported_language(language: str | None, supported: Collection[str]) -> bool:
    """Return whether `language` is not in `supported`. False if either of them is unknown."""
    return language not in (None, UNDETERMINED) and bool(supported) and language not in supported


def format_languages(supported: Collection[str]) -> str:
    """Describe the `supported` languages for a message."""
    return "English" if set(supported) == {"en"} else f"any of {', '.join(supported)}"
