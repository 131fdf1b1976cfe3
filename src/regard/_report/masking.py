"""Removing markup, email addresses and phone numbers from the text that a report shows."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from regard._analysis.result_rows import ResultRecord
from regard._report.quotes import locate_fragment
from regard._text.normalization import Edit, NormalizedText, normalize_text

EMAIL_MASK, PHONE_MASK = "[email]", "[phone]"

_AT = r"(?:[@＠]|%40| ?[\[(]at[\])] ?)"
_EMAIL = rf"(?<![\w.+'-])\w[\w.+'-]{{0,63}}{_AT}[\w-]{{1,63}}(?:\.[\w-]{{1,63}})*\.[^\W\d_]{{2,24}}"
_SEPARATOR = r"[ \xa0\u202f./‐-–-]"
# Dates, times and amounts are matched so that their digits cannot become part of a phone number.
_CONTACT = re.compile(
    rf"""(?P<email>(?-x:{_EMAIL}))
    | (?<!\d)(?:(?:19|20)\d\d([-/.])[01]?\d\2[0-3]?\d
        | [0-3]?\d([-/.])[0-3]?\d\3(?:19|20)\d\d)(?!\d)
    | (?<![\d.])[0-3]?\d([-/.])[0-3]?\d\4\d\d(?![-/.]?\d) | \d\d?:\d\d | [$€£₹¥]\ ?\d[\d,.]*
    | (?P<phone>(?:\+\ ?|(?<!\d))(?:\(\+?\d{{1,5}}\)|\d++)
        (?:(?:\ -\ |{_SEPARATOR})?(?:\(\d{{1,5}}\)|\d++(?![:%]\d|%))){{0,11}})""",
    re.VERBOSE,
)
_CONTACT_HINT = re.compile(r"[@＠%\])\d](?:(?<=[@＠%])|(?<=at.)|(?:\D{0,3}\d){6})")
_NOT_PHONE = re.compile(
    r"""[1-9]\d{0,2}(?:[ .\xa0\u202f]\d{3})*[ .\xa0\u202f]000  # A round amount.
    | (?:19|20)\d\d(?:\D{1,3}(?:19|20)\d\d)+                   # Years.
    | \d+0\ ?[-–]\ ?\d+00                                      # A range of round amounts.
    | \d{1,3}\.\d\.\d.* | \d+\.\d{1,2}(?:\ .*)?                # A version or a decimal.
    | \d(?:\D\d)+""",
    re.VERBOSE,
)
_LOCAL_PHONE = re.compile(r"[+(0].*|\d{3,4}[ -]\d{4}|\d\d(?:\D\d\d){3}")
_PHONE_CONTEXT = re.compile(r"(?i)(?:call|phone|tel|mobile|cell|whatsapp|contact|ring)\D{0,20}$")
_MIN_LOCAL_DIGITS, _MIN_FULL_DIGITS = 7, 9
_CODE_HEADING = re.compile(r"(?i)product|sku|ean|gtin|upc|isbn|asin|version|build|store|branch")


def mask_contacts(text: str) -> str:
    """Replace each email address and phone number in `text`."""
    return NormalizedText(text).apply_edits(_find_contacts(text)).text


def mask_group_names(names: list[str], heading: str) -> list[str]:
    """Mask `names`, and number those that then coincide.

    A name of digits alone is retained if `heading` says that it is a code, as `product_id` does.
    """
    has_codes = bool(_CODE_HEADING.search(heading))
    masked_names = [
        name if has_codes and name.replace(".", "").isdecimal() else mask_contacts(name)
        for name in names
    ]
    totals, counts = Counter(masked_names), Counter[str]()
    for index, name in enumerate(masked_names):
        if totals[name] > 1 and name != names[index]:
            counts[name] += 1
            masked_names[index] = f"{name} {counts[name]}"
    return masked_names


def sanitize_record(record: ResultRecord) -> ResultRecord:
    """Return `record` without markup or contact details, with its offsets adjusted."""
    prediction, text = record.prediction, record.text
    normalized = _sanitize_text(text)
    names = prediction.target or "", prediction.topic or ""
    if (
        normalized.text == text
        and record.mention in text
        and record.phrase in text
        and tuple(map(_sanitize_name, names)) == names
    ):
        return record
    spans = [
        locate_fragment(text, fragment, start or 0) if fragment else None
        for fragment, start in (
            (record.mention, prediction.start),
            (record.phrase, prediction.phrase_start),
        )
    ]
    if normalized.text != text and not all(
        normalized.text[slice(*normalized.to_normalized_span(*span))].strip()
        for span in filter(None, spans)
    ):  # The opinion is about the markup itself.
        normalized = NormalizedText(text).apply_edits(_find_contacts(text))

    def convert_fragment(index: int, fragment: str) -> tuple[str, int]:
        if (span := spans[index]) is None:
            return _sanitize_name(fragment), 0
        start, end = normalized.to_normalized_span(*span)
        return normalized.text[start:end], start

    mention, start = convert_fragment(0, record.mention)
    phrase, phrase_start = convert_fragment(1, record.phrase)
    is_masked = mention != record.mention and (EMAIL_MASK in mention or PHONE_MASK in mention)
    target = mention if is_masked else _sanitize_name(prediction.target or "")
    return record._replace(
        text=normalized.text,
        mention=mention,
        phrase=phrase,
        prediction=prediction._replace(
            target=target,
            start=start,
            phrase_start=phrase_start,
            topic=_sanitize_name(prediction.topic or ""),
        ),
    )


@lru_cache(maxsize=1)
def _sanitize_text(text: str) -> NormalizedText:
    normalized = normalize_text(text)
    return normalized.apply_edits(_find_contacts(normalized.text))


@lru_cache(maxsize=30_000)
def _sanitize_name(name: str) -> str:
    return mask_contacts(normalize_text(name).text.strip() or name)


def _find_contacts(text: str) -> Iterator[Edit]:
    if not _CONTACT_HINT.search(text):
        return
    for match in _CONTACT.finditer(text):
        if match["email"]:
            yield *match.span(), EMAIL_MASK
        elif match["phone"] and _is_phone_number(
            match["phone"], text[max(0, match.start() - 30) : match.start()]
        ):
            yield *match.span(), PHONE_MASK


def _is_phone_number(candidate: str, preceding_text: str) -> bool:
    """Classify by form, because a text does not say which country's numbering plan applies."""
    digit_count = sum(map(str.isdecimal, candidate))
    if digit_count < _MIN_LOCAL_DIGITS:
        return False
    if _PHONE_CONTEXT.search(preceding_text):
        return True
    return not _NOT_PHONE.fullmatch(candidate) and (
        digit_count >= _MIN_FULL_DIGITS or bool(_LOCAL_PHONE.fullmatch(candidate))
    )
