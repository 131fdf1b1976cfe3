"""Sentiment lexicons: reading published formats, and inducing one from reviews or mentions."""

import json
import math
import re
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from regard._core.errors import InputError
from regard._io.corpora.labels import parse_sentiment
from regard._io.tables.source import create_corrupt_file_error, open_text
from regard._papers.linear.contexts import MentionContext, tokenize_words
from regard._papers.linear.features import (
    NEGATION_PREFIX,
    Lexicon,
    get_surface_words,
    mark_negation,
)

FOLD_COUNT = 5

_MIN_WORD_COUNT = 3
_MIN_ABSOLUTE_SCORE = 1.0


def induce_from_mentions(
    contexts: Sequence[MentionContext], gold: Sequence[int], labels: Sequence[str]
) -> tuple[Lexicon, ...]:
    """Score the words near a target by PMI(word, positive) - PMI(word, negative).

    If `labels` lack a positive or a negative label, return a one-versus-rest lexicon per label.
    """
    counts: list[Counter[str]] = [Counter() for _ in labels]
    for context, label in zip(contexts, gold, strict=True):
        counts[label].update(dict.fromkeys(get_surface_words(context), 1))
    counts_by_sentiment = dict(zip(map(parse_sentiment, labels), counts, strict=True))
    if "positive" in counts_by_sentiment and "negative" in counts_by_sentiment:
        return (
            _compute_pmi_scores(counts_by_sentiment["positive"], counts_by_sentiment["negative"]),
        )
    total_counts = sum(counts, Counter[str]())
    return tuple(
        _compute_pmi_scores(label_counts, total_counts - label_counts) for label_counts in counts
    )


@lru_cache(maxsize=1)
def _induce_from_reviews(reviews: tuple[tuple[str, bool], ...]) -> Lexicon:
    """Induce a PMI lexicon from rated reviews, after Kiritchenko et al., with negation marked."""
    counts = {True: Counter[str](), False: Counter[str]()}
    for text, is_positive in reviews:
        counts[is_positive].update(set(mark_negation(tokenize_words(text))))
    return _compute_pmi_scores(counts[True], counts[False]) if all(counts.values()) else {}


def get_fold(context: MentionContext) -> int:
    """Return a cross-validation fold, which is the same for all mentions of a sentence."""
    words = "".join((*context.left, *context.target, *context.right))
    return zlib.crc32(words.encode()) % FOLD_COUNT


def _compute_pmi_scores(positive: Counter[str], negative: Counter[str]) -> Lexicon:
    """Return the log ratio of each word's two rates, smoothed by one pseudo-count."""
    ratio = (positive.total() + 1) / (negative.total() + 1)
    prior = ratio / (1 + ratio)
    scores = {
        word: math.log2((positive[word] + prior) / (negative[word] + 1 - prior) / ratio)
        for word, count in sorted((positive + negative).items())
        if count >= _MIN_WORD_COUNT
    }
    return {
        word: round(score, 3) for word, score in scores.items() if abs(score) >= _MIN_ABSOLUTE_SCORE
    }


_JSON_OBJECT_START = re.compile(r'\s*\{\s*"')
_PRO_OR_CON = re.compile(r"\s*<(Pros|Cons)>(.*)</\1>\s*")


def _read_reviews(path: Path) -> list[tuple[str, bool]] | None:
    """Return (text, is_positive) per review, or None if `path` is not a file of reviews.

    A line is JSON with `text` and `stars`, in Yelp's format, or one of Liu's pros and cons.
    """
    with open_text(path) as file:
        lines = [(line_number, line) for line_number, line in enumerate(file, 1) if line.strip()]
    if lines and _PRO_OR_CON.fullmatch(lines[0][1]):
        return list(_parse_pros_and_cons(path, lines))
    return (
        list(_parse_starred_reviews(path, lines))
        if lines and _JSON_OBJECT_START.match(lines[0][1])
        else None
    )


def _parse_pros_and_cons(path: Path, lines: list[tuple[int, str]]) -> Iterator[tuple[str, bool]]:
    for line_number, line in lines:
        match = _PRO_OR_CON.fullmatch(line)
        if not match:
            raise InputError(
                f"{path}, line {line_number}, must be <Pros>…</Pros> or <Cons>…</Cons>."
            )
        yield match[2], match[1] == "Pros"


def _parse_starred_reviews(path: Path, lines: list[tuple[int, str]]) -> Iterator[tuple[str, bool]]:
    for line_number, line in lines:
        try:
            review = json.loads(line)
            text, stars = review["text"], float(review["stars"])
            if not (isinstance(text, str) and 1 <= stars <= 5):
                raise ValueError(stars)
        except ValueError, KeyError, TypeError:
            raise InputError(
                f"{path}, line {line_number}, is not a starred review. Give a JSON object a line, "
                'with "text", and "stars" from 1 to 5.'
            ) from None
        if abs(stars - 3) >= 1:
            yield text, stars > 3


_MAX_EXTRACTED_BYTES = 200_000_000
_POLARITIES = {"positive": 1.0, "negative": -1.0, "neutral": 0.0, "both": 0.0}
_ARCHIVE_MEMBER_NAME = re.compile(r"(?!readme|\.).+\.txt", re.IGNORECASE)
_MPQA = re.compile(r"\bword1=(\S+).*\bpriorpolarity=(\w+)")
_NRC_NEGATED = re.compile(r"(.+)_neg(?:first)?")


def read_lexicons(paths: list[Path]) -> list[Lexicon]:
    """Read one lexicon per file. All unscored word lists form one lexicon, and all reviews another.

    Raises:
        InputError: A file is empty or malformed, or the reviews yield no lexicon.
    """
    lexicons: list[Lexicon] = []
    word_list_lexicon: dict[str, float] = {}
    reviews: list[tuple[str, bool]] = []
    review_file_names: list[str] = []
    for path in (file for source in paths for file in _extract_files(source)):
        if (file_reviews := _read_reviews(path)) is not None:
            reviews += file_reviews
            review_file_names.append(path.name)
            continue
        entries = _read_entries(path)
        if all(score is None for score in entries.values()):
            word_list_lexicon |= dict.fromkeys(entries, _infer_polarity_from_name(path))
        else:
            lexicons.append({word: score for word, score in entries.items() if score})
    induced = _induce_from_reviews(tuple(reviews)) if reviews else {}
    if review_file_names and not induced:
        raise InputError(
            f"No lexicon can be induced from {', '.join(review_file_names)}. "
            "Give more reviews, both good and bad ones."
        )
    return [*lexicons, *filter(None, (word_list_lexicon, induced))]


def _extract_files(path: Path) -> Iterator[Path]:
    """Yield `path`, or if it is a zip archive, each of its text files except the README."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        yield path
        return
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as temporary_directory:
            members = [
                member
                for member in archive.infolist()
                if _ARCHIVE_MEMBER_NAME.fullmatch(Path(member.filename).name)
            ]
            if not 0 < sum(member.file_size for member in members) <= _MAX_EXTRACTED_BYTES:
                raise InputError(
                    f"{path} must hold .txt files of at most {_MAX_EXTRACTED_BYTES // 10**6} MB in "
                    "all. Unpack it, and name the lexicon's files."
                )
            yield from (
                Path(archive.extract(member, Path(temporary_directory, path.name)))
                for member in members
            )
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise create_corrupt_file_error(str(path), "zip archive", error) from error


def _read_entries(path: Path) -> dict[str, float | None]:
    entries: dict[str, float | None] = {}
    with open_text(path) as file:
        lines = [(line_number, line.strip().lower()) for line_number, line in enumerate(file, 1)]
    lines = [
        (line_number, line)
        for line_number, line in lines
        if line.strip(",;") and not line.startswith((";", "# "))
    ]
    for line_number, line in lines:
        try:
            word, score = _parse_entry(line)
        except ValueError:
            if line_number == lines[0][0]:  # A header.
                continue
            raise InputError(
                f"{path}, line {line_number}: {line[:60]!r} is not a lexicon entry. Give a word a "
                "line: alone, or followed by a score or by positive or negative."
            ) from None
        negation_match = _NRC_NEGATED.fullmatch(word)
        word = NEGATION_PREFIX + negation_match[1] if negation_match else word
        entries[word] = entries.get(word) or score
    if not entries:
        raise InputError(f"The lexicon {path} holds no words. Check the file, or leave it out.")
    return entries


def _parse_entry(line: str) -> tuple[str, float | None]:
    if mpqa_match := _MPQA.search(line):
        return mpqa_match[1], _POLARITIES.get(mpqa_match[2], 0.0)
    separator = next((candidate for candidate in "\t;," if candidate in line[1:]), None)
    word, *values = (field.strip().strip('"') for field in line.split(separator))
    if not values:
        return word, None
    if (
        len(values) == 2 and values[0].isalpha() and values[1] in ("0", "1")
    ):  # NRC's emotion lexicon
        return word, _POLARITIES.get(values[0], 0.0) * int(values[1])
    score = (
        _POLARITIES[values[0]] if values[0] in _POLARITIES else float(values[0].replace(",", "."))
    )
    if not math.isfinite(score):
        raise ValueError(score)
    return word, score


def _infer_polarity_from_name(path: Path) -> float:
    is_positive, is_negative = (part in path.name.lower() for part in ("pos", "neg"))
    if is_positive == is_negative:
        raise InputError(
            f"The lexicon {path} lists words without scores, and its name does not tell their "
            "polarity. Name it positive-words.txt or negative-words.txt, or add scores."
        )
    return 1.0 if is_positive else -1.0
