"""Applying the polarity that a column's name implies: "pay" in a column "cons" is negative.

The model sees only the text, so the polarity is applied after prediction, and only to list items in
which the model found no opinion.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regard._analysis.result_rows import ResultRow
from regard._analysis.row_prediction import PROBABILITY_DECIMALS, AnalysisInput
from regard._core.types import Span
from regard._inference.supported_languages import detect_language
from regard._text.authorship import mask_third_party_text
from regard._text.canonicalization import canonicalize_target
from regard._text.non_answers import is_empty_list
from regard._text.segmentation import split_sentences

_MAX_LIST_LENGTH = 1000
_MAX_ITEM_WORDS = 4

_ITEM = re.compile(r"\w(?:(?!\s(?:and|&|\+|-|/)\s)[^,;|•])*")
_ARTICLE = re.compile(r"(?:(?:and|the|an?|my|our|their|your|\d+[.)])\s+)*", re.IGNORECASE)
_NEGATION = re.compile(r"(?:none|nothing|no\W*$)\b", re.IGNORECASE)


class _ListItem(NamedTuple):
    start: int
    end: int
    sentence_index: int

    def overlaps(self, prediction: ResultRow) -> bool:
        spans = (prediction.mention, prediction.phrase)
        return any(span and span[0] < self.end and self.start < span[1] for span in spans)

    def is_bare_mention(self, prediction: ResultRow) -> bool:
        """Return whether `prediction` has no phrase and its mention covers the whole item."""
        span = prediction.mention
        return not prediction.phrase and bool(
            span and span[0] <= self.start and self.end <= span[1]
        )


def build_missed_items_input(
    analysis_input: AnalysisInput, predictions: list[ResultRow]
) -> AnalysisInput | None:
    """Return an input for the list items that the model did not detect as targets, if any."""
    if analysis_input.targets is not None or analysis_input.phrase is not None:
        return None
    if predictions[0].status not in ("ok", "no_targets"):
        return None
    items = list(_iter_list_items(analysis_input.text))
    sentences_with_opinions = {
        item.sentence_index
        for item in items
        for prediction in predictions
        if item.overlaps(prediction) and not item.is_bare_mention(prediction)
    }
    spans: list[Span] = [
        (item.start, item.end)
        for item in items
        if item.sentence_index not in sentences_with_opinions
        and not any(map(item.overlaps, predictions))
    ]
    language = detect_language(analysis_input.text) if spans else None
    names = [canonicalize_target(analysis_input.text[start:end], language) for start, end in spans]
    return analysis_input._replace(targets=spans, names=names) if spans else None


def merge_predictions(
    predictions: list[ResultRow], extra_predictions: list[ResultRow]
) -> list[ResultRow]:
    """Combine the predictions that have the status "ok", sorted by offset."""
    labelled = [
        prediction for prediction in predictions + extra_predictions if prediction.status == "ok"
    ]
    return sorted(
        labelled, key=lambda prediction: min(filter(None, (prediction.mention, prediction.phrase)))
    )


def apply_column_polarity(
    polarity: str, labels: Sequence[str], text: str, predictions: list[ResultRow]
) -> list[ResultRow]:
    """Relabel as `polarity` the list items about which `text` expresses no opinion.

    Those are the neutral items, and the bare mentions whose label no other prediction supports.
    """
    items = list(_iter_list_items(text))
    bare_flags = [
        any(item.is_bare_mention(prediction) for item in items) for prediction in predictions
    ]
    expressed_labels = {
        prediction.label
        for prediction, is_bare in zip(predictions, bare_flags, strict=True)
        if not is_bare
    }
    relabel_flags = [
        any(item.overlaps(prediction) for item in items)
        if prediction.label == "neutral"
        else is_bare and prediction.label not in expressed_labels
        for prediction, is_bare in zip(predictions, bare_flags, strict=True)
    ]
    if not any(relabel_flags):
        return predictions
    pairs = zip(predictions, relabel_flags, strict=True)
    predictions = [
        _relabel_prediction(prediction, polarity, labels) if should_relabel else prediction
        for prediction, should_relabel in pairs
    ]
    if predictions[0].text_sentiment is None:
        return predictions
    text_sentiment = (
        "mixed"
        if {"negative", "positive"} <= {prediction.label for prediction in predictions}
        else polarity
    )
    return [prediction._replace(text_sentiment=text_sentiment) for prediction in predictions]


def _relabel_prediction(prediction: ResultRow, polarity: str, labels: Sequence[str]) -> ResultRow:
    """Set the label to `polarity`, and transfer the previous label's probability to it."""
    probabilities = dict(zip(labels, prediction.probabilities, strict=True))
    if prediction.label is not None and prediction.label != polarity:
        probabilities |= {
            polarity: round(
                probabilities[polarity] + probabilities[prediction.label], PROBABILITY_DECIMALS
            ),
            prediction.label: 0.0,
        }
    return prediction._replace(
        label=polarity, probabilities=[min(value, 1.0) for value in probabilities.values()]
    )


def _iter_list_items(text: str) -> Iterator[_ListItem]:
    """Yield the items of each sentence in which no item exceeds `_MAX_ITEM_WORDS` words."""
    if len(text) > _MAX_LIST_LENGTH or _NEGATION.match(text) or is_empty_list(text):
        return
    text = mask_third_party_text(text)
    for sentence_index, (start, end) in enumerate(split_sentences(text)):
        matches = list(_ITEM.finditer(text, start, end))
        if all(len(match[0].split()) <= _MAX_ITEM_WORDS for match in matches):
            for match in matches:
                article = _ARTICLE.match(match[0])
                prefix_length = article.end() if article else 0
                item_text = match[0][prefix_length:].rstrip(" \t\r\n.!?…")
                if any(map(str.isalpha, item_text)) and not (
                    _NEGATION.match(item_text) or is_empty_list(item_text)
                ):
                    yield _ListItem(
                        match.start() + prefix_length,
                        match.start() + prefix_length + len(item_text),
                        sentence_index,
                    )
