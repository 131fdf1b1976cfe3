"""Explanation by occlusion: weight each word near a mention by removing it and predicting again.

Only the model's output probabilities are needed, so this works for every architecture.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from regard._core.errors import InputError
from regard._core.types import Mention, Opinion, Span
from regard._inference.model import Model
from regard._text.authorship import mask_third_party_text
from regard._text.normalization import normalize_text
from regard._text.segmentation import WORD, split_sentences

MAX_PASSAGE_WORDS = 48
"""Neighbouring sentences are added to the mention's sentence up to this many words in total."""
MAX_CONTEXT_WORDS = 48
"""A longer sentence is truncated to this many words on each side of the mention."""

_MIN_PROBABILITY_CHANGE = 0.1
"""The change in the label's probability from which a removed word counts as influential."""

_MAX_CONTEXT_CHARACTERS = 1000


class WordWeight(NamedTuple):
    """The contribution of one word to a mention's label."""

    start: int
    end: int
    weight: float
    """The decrease in the label's log-odds when the word is removed. Negative for an increase."""
    moves: bool
    """Whether the probability changes notably. Near 1, log-odds change even if it does not."""


def explain_mention(model: Model, text: str, mention: Mention | Opinion) -> list[WordWeight]:
    """Return the weights of the words around `mention`, in text order.

    Raises:
        InputError: `mention` has no span or no label.
    """
    occlusion = Occlusion(text, mention)
    if isinstance(mention, Opinion) and _has_own_label(model, text, mention):
        extractions = model.extract_many(occlusion.texts, occlusion.targets)
        return occlusion.compute_weights(
            [_select_opinion(extraction.opinions, phrase_start)]
            for extraction, phrase_start in zip(extractions, occlusion.phrase_starts, strict=True)
        )
    return occlusion.compute_weights(model.predict_many(occlusion.texts, occlusion.targets))


def _has_own_label(model: Model, text: str, opinion: Opinion) -> bool:
    """Return whether the target has several phrases, each of which then has its own label."""
    assert opinion.start is not None and opinion.end is not None
    return len(model.extract(text, [(opinion.start, opinion.end)]).opinions) > 1


def _select_opinion(opinions: Sequence[Opinion], phrase_start: int) -> Opinion:
    """Return the opinion whose phrase is nearest to `phrase_start`."""
    return min(
        opinions,
        key=lambda opinion: max(
            (opinion.phrase_start or 0) - phrase_start, phrase_start - (opinion.phrase_end or 0)
        ),
    )


class Occlusion:
    """The model inputs that explain a mention, for a caller that runs the model itself.

    Pass `texts` and `targets` to `predict_many`, and its output to `compute_weights`.
    """

    def __init__(self, text: str, mention: Mention | Opinion) -> None:
        if mention.start is None or mention.end is None or mention.label is None:
            raise InputError(f"A mention with the status {mention.status} has nothing to explain.")
        self._label = mention.label
        self._probability = mention.probabilities.get(mention.label, 1.0)
        text = mask_third_party_text(text)
        span = mention.start, mention.end
        passage = find_passage(text, span)
        self._word_spans = _find_word_spans(text, passage[0], span[0]) + _find_word_spans(
            text, span[1], passage[1]
        )
        removals = [[], *([word] for word in self._word_spans)]
        variants = [remove_words(text, passage, span, words) for words in removals]
        self.texts = [variant for variant, _ in variants]
        self.targets = [[shifted_span] for _, shifted_span in variants]
        phrase_start = (mention.phrase_start if isinstance(mention, Opinion) else None) or 0
        self.phrase_starts = [
            phrase_start
            - passage[0]
            - sum(end - start for start, end in words if end <= phrase_start)
            for words in removals
        ]
        """The approximate offset of an opinion's phrase in each of `texts`."""

    def compute_weights(
        self, predictions: Iterable[Sequence[Mention | Opinion]]
    ) -> list[WordWeight]:
        baseline, *occluded_probabilities = (
            # A variant has no label if the removal makes its passage look like another's words.
            mentions[0].probabilities.get(self._label, self._probability)
            for mentions in predictions
        )
        return [
            WordWeight(
                start,
                end,
                _compute_log_odds(baseline) - _compute_log_odds(occluded),
                abs(baseline - occluded) >= _MIN_PROBABILITY_CHANGE,
            )
            for (start, end), occluded in zip(self._word_spans, occluded_probabilities, strict=True)
        ]


def find_passage(text: str, span: Span) -> Span:
    """Return the span of the sentences around `span` whose words are weighted."""
    min_start, max_end = (
        max(0, span[0] - _MAX_CONTEXT_CHARACTERS),
        min(len(text), span[1] + _MAX_CONTEXT_CHARACTERS),
    )
    words_before, words_after = (
        _find_word_spans(text, min_start, span[0]),
        _find_word_spans(text, span[1], max_end),
    )
    if len(words_before) > MAX_CONTEXT_WORDS:
        min_start = words_before[-MAX_CONTEXT_WORDS][0]
    if len(words_after) > MAX_CONTEXT_WORDS:
        max_end = words_after[MAX_CONTEXT_WORDS - 1][1]
    boundaries = [min_start + end for _, end in split_sentences(text[min_start:max_end])]
    starts = [min_start, *(boundary for boundary in boundaries if boundary <= span[0])]
    ends = [*(boundary for boundary in boundaries if boundary >= span[1]), max_end]
    start, end = starts.pop(), ends.pop(0)
    while True:
        if starts and len(_find_word_spans(text, starts[-1], end)) <= MAX_PASSAGE_WORDS:
            start = starts.pop()
        elif ends and len(_find_word_spans(text, start, ends[0])) <= MAX_PASSAGE_WORDS:
            end = ends.pop(0)
        else:
            return start, end


def remove_words(text: str, passage: Span, span: Span, words: Iterable[Span]) -> tuple[str, Span]:
    """Return the `passage` of `text` without `words`, and the new position of `span` in it.

    The spans in `words` must not overlap `span`.
    """
    remaining_text = text[passage[0] : passage[1]]
    shift = passage[0]
    for start, end in sorted(words, reverse=True):
        head, tail = remaining_text[: start - passage[0]], remaining_text[end - passage[0] :]
        has_extra_space = end != span[0] and tail.startswith(" ") and head[-1:] in ("", " ")
        remaining_text = head + tail[has_extra_space:]
        if end <= span[0]:
            shift += end - start + has_extra_space
    return remaining_text, (span[0] - shift, span[1] - shift)


def _compute_log_odds(probability: float) -> float:
    clipped = min(max(probability, 1e-12), 1 - 1e-12)
    return math.log(clipped / (1 - clipped))


def _find_word_spans(text: str, start: int, end: int) -> list[Span]:
    normalized = normalize_text(text[start:end])
    spans = (normalized.to_source_span(*match.span()) for match in WORD.finditer(normalized.text))
    return [(start + first, start + last) for first, last in spans]
