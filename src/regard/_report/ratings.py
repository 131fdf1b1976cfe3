"""Parsing a column of stars, scores or recommendations, and detecting such a column."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._io.tables.table import format_cell, is_empty

_SCALES = (5, 10, 100)
_MIN_IN_SCALE_SHARE = 0.9
"""The share of values that a scale must cover. The rest are codes such as 99 for "no answer"."""
_MIN_PARSED_SHARE = 0.7
_MAX_CELL_LENGTH = 60
_MAX_DETRACTOR_SCORE, _MIN_PROMOTER_SCORE = 6, 9

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_FRACTION = re.compile(
    rf"\D*?({_NUMBER}) ?(?:[^\W\d]+ ){{0,2}}?(?:/|out of|of|von|sur|su|de|van|из) ?(\d+)(?:\.0)?\D*"
)
_SINGLE_NUMBER = re.compile(rf"(?:\D*?[ (\[=:_★⭐])?({_NUMBER})\D*")
_STAR_GLYPHS = re.compile(r"([★⭐🌟*]+)(\.5)?[☆✩]*")
_NUMBER_WORDS = ("one", "two", "three", "four", "five")
_VALUES_BY_PHRASE = {
    f"{word}{suffix}": value
    for value, word in enumerate(_NUMBER_WORDS, 1)
    for suffix in ("", " star", " stars")
} | {
    phrase: value
    for value, phrases in enumerate(
        (
            "very dissatisfied,extremely dissatisfied,very unsatisfied,very poor,terrible",
            "dissatisfied,somewhat dissatisfied,fairly dissatisfied,unsatisfied,poor",
            "neutral,neither satisfied nor dissatisfied,neither good nor poor,average,fair",
            "satisfied,somewhat satisfied,fairly satisfied,good",
            "very satisfied,extremely satisfied,very good,excellent",
        ),
        1,
    )
    for phrase in phrases.split(",")
}

_RECOMMENDATION_WORDS = frozenset({"nps", "ltr", "promoter", "recommend", "recommendation"})
_RATING_WORDS = _RECOMMENDATION_WORDS | {
    *("rating", "rate", "star", "stars", "csat", "satisfaction", "satisfied"),
    *("bewertung", "sterne", "etoiles", "estrellas", "estrelas", "stelle", "sterren"),
}
_WEAK_RATING_WORDS = frozenset({"score", "overall"})
"""These also name votes and model outputs, so every value of such a column must fit the scale."""
_QUALIFIER_WORDS = frozenset({"review", "reviews", "reviewer", "user", "customer", "value", "net"})
_AGGREGATE_WORDS = frozenset(
    {"count", "number", "num", "total", "average", "avg", "mean", "votes", "helpful", "id", "max"}
    | {"sentiment", "confidence", "predicted", "date", "hotel"}
)


class ParsedRating(NamedTuple):
    value: float
    scale: int | None
    """The maximum, if the cell states it, as "4/5" does."""


def parse_rating(cell: object) -> ParsedRating | None:
    """Parse 4, "4,5", "4.0 out of 5 stars", "★★★★☆", "9 - Very likely" or "Very satisfied"."""
    text = format_cell(cell)
    return _parse_rating_text(text) if len(text) <= _MAX_CELL_LENGTH else None


@lru_cache(maxsize=1024)
def _parse_rating_text(text: str) -> ParsedRating | None:
    text = " ".join(text.lower().replace("\ufe0f", "").replace("½", ".5").split())
    if match := _FRACTION.fullmatch(text):
        return ParsedRating(_parse_number(match[1]), int(match[2])) if int(match[2]) else None
    if match := _STAR_GLYPHS.fullmatch(text.replace(" ", "")):
        return ParsedRating(len(match[1]) + 0.5 * bool(match[2]), None)
    if match := _SINGLE_NUMBER.fullmatch(text):
        return ParsedRating(_parse_number(match[1]), None)
    return ParsedRating(_VALUES_BY_PHRASE[text], 5) if text in _VALUES_BY_PHRASE else None


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))


def rank_rating_column(name_words: Sequence[str], cells: Sequence[object]) -> int | None:
    """Return a column's priority as the rating column (lowest first), or None if it is not one.

    Args:
        name_words: The lower-case words of the column's name.
        cells: A sample of the column's cells.
    """
    texts = [format_cell(cell) for cell in cells if not is_empty(cell)]
    values = [rating.value for text in texts if (rating := parse_rating(text))]
    words = set(name_words)
    if not values or len(values) < _MIN_PARSED_SHARE * len(texts) or words & _AGGREGATE_WORDS:
        return None
    scale = _find_scale(np.array(values))
    if scale is None or (max(values) <= 1 and min(values) < 1):  # A flag or a probability.
        return None
    has_specific_words = bool(words - _RATING_WORDS - _WEAK_RATING_WORDS - _QUALIFIER_WORDS)
    if words & (_RATING_WORDS - {"rate"}) or ("rate" in words and "you" in words):
        return 2 if has_specific_words and "overall" not in words else 0
    if words & _WEAK_RATING_WORDS and not has_specific_words:
        return 1 if min(values) >= 0 and max(values) <= 10 else None
    return 3 if all(re.search("[★⭐]|stars?$|out of", text) for text in texts) else None


def _find_scale(values: NDArray[np.float64]) -> int | None:
    """Return the smallest of `_SCALES` that covers nearly all `values`, and none just above it."""
    for scale in _SCALES:
        is_covered = (values >= 0) & (values <= scale)
        if is_covered.mean() >= _MIN_IN_SCALE_SHARE and not np.any(
            (values > scale) & (values <= 10)
        ):
            return scale
    return None


@dataclass(frozen=True)
class Ratings:
    heading: str
    values: NDArray[np.float64]
    """Each text's rating, or NaN. A recommendation is 100, 0 or -100, so its mean is the NPS."""
    scale: int
    is_recommendation: bool

    @property
    def unit(self) -> str:
        return "NPS points" if self.is_recommendation else "stars" if self.scale == 5 else "points"

    @property
    def name(self) -> str:
        return "NPS" if self.is_recommendation else "rating"

    def format_mean(self, mean: float) -> str:
        if self.is_recommendation:
            return f"{mean:+.0f}".replace("-", "−") if round(mean) else "0"
        return f"{mean:.1f}"

    def format_difference(self, difference: float) -> str:
        precision = 1 if self.is_recommendation or self.scale > 10 else 2
        return f"{difference:z.{precision}f}".replace("-", "−")


class RatingColumn:
    """Collects a column's ratings, to infer their scale from all of them."""

    def __init__(self, name: str, name_words: Sequence[str]) -> None:
        self._name, self._name_words = name, set(name_words)
        self._ratings: list[ParsedRating | None] = []
        self._mentions_likelihood = False

    def add(self, cell: object) -> None:
        self._ratings.append(parse_rating(cell))
        self._mentions_likelihood |= isinstance(cell, str) and "likely" in cell.lower()

    def get_ratings(self) -> Ratings | None:
        """Return the ratings on one scale, or None if no cell holds a rating."""
        values = np.array([rating.value if rating else np.nan for rating in self._ratings])
        stated_scales = np.array([(rating and rating.scale) or 0 for rating in self._ratings])
        parsed_values = values[~np.isnan(values)]
        if not len(parsed_values):
            return None
        scale: int | None
        if stated_scales.any():
            ((scale, _),) = Counter(stated_scales[stated_scales > 0].tolist()).most_common(1)
            values *= scale / np.where(stated_scales, stated_scales, scale)
        else:
            scale = 10 if "nps" in self._name_words else _find_scale(parsed_values)
        if scale is None:  # Any numeric column can be named as the rating.
            return Ratings(self._name, values, math.ceil(np.abs(parsed_values).max()), False)
        values[(values < 0) | (values > scale)] = np.nan
        if np.isnan(values).all():
            return None
        is_recommendation = scale == 10 and (
            self._mentions_likelihood or bool(self._name_words & _RECOMMENDATION_WORDS)
        )
        if is_recommendation:
            points = 100.0 * (values >= _MIN_PROMOTER_SCORE) - 100 * (
                values <= _MAX_DETRACTOR_SCORE
            )
            values = np.where(np.isnan(values), np.nan, points)
        return Ratings(self._name, values, scale, is_recommendation)
