"""Conversion of labelled texts to training items, with the same windows as at inference."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from regard._core.types import TEXT_LABELS, Example, LabelledOpinion, Span
from regard._inference.topics import TopicEncoder, l2_normalize
from regard._text.span_decoding import encode_tags, get_word_start_mask
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document, Window

UNLABELLED = -1


@dataclass(frozen=True, slots=True)
class OpinionLabels:
    """The gold outputs of the opinion heads for a window of T tokens with M targets and phrases."""

    is_word: NDArray[np.bool_]
    """[T]: which tokens begin a word."""
    inside: NDArray[np.float32]
    inside_weights: NDArray[np.float32]
    bounds: NDArray[np.int64]
    """[2, T]: the first and the last word of each word's phrase, or `UNLABELLED`."""
    links: NDArray[np.float32]
    """[M, T]: for each span, the tokens of the targets or phrases that it is linked to."""
    link_weights: NDArray[np.float32]
    topics: tuple[tuple[int, int, NDArray[np.float32], float], ...]
    """For each opinion: its target's and its phrase's row, its topic's vector, and a weight."""


@dataclass(frozen=True, slots=True)
class TrainingItem:
    """One window with its gold labels."""

    window: Window
    labels: tuple[int, ...]
    """One for each of the window's targets, or `UNLABELLED`."""
    tags: NDArray[np.int64] | None = None
    tag_weights: NDArray[np.float32] | None = None
    """The loss weight of each token's tag. It is zero where the tag is unknown."""
    bias: tuple[float, ...] | None = None
    """An offset added to the logits in the loss, which corrects the corpus's selection bias."""
    opinions: OpinionLabels | None = None
    text_label: int | tuple[float, ...] | None = None
    """The document label's index or probabilities. Only a text's first window has it."""
    other_windows: tuple[TrainingItem, ...] = ()
    """The other windows of a text with a `text_label`, which must be in the same batch."""


@dataclass(frozen=True, slots=True)
class TagSupervision:
    """The supervision of target detection for one text: its target spans and their loss weights."""

    spans: tuple[Span, ...]
    weight: float = 1.0
    exceptions: tuple[tuple[int, int, float], ...] = ()
    """(start, end, weight) for character spans that override `weight`. Later entries take priority.
    """


def make_items(
    examples: Iterable[Example],
    tokenizer: Tokenizer,
    labels: Sequence[str],
    *,
    shared: bool,
    tagged: bool = False,
) -> list[TrainingItem]:
    """Return one item per labelled mention or, if `shared`, one per window.

    With `tagged`, the texts in which every target is annotated also supervise target detection.
    """
    items = []
    for example in merge_by_text(examples) if shared else examples:
        spans = tuple((annotation.start, annotation.end) for annotation in example.annotations)
        supervision = TagSupervision(spans) if tagged and example.complete else None
        for item in make_document_items(
            Document(example.text, tokenizer), example, labels, supervision
        ).values():
            items += [item] if shared else _split_by_target(item)
    return items


def merge_by_text(examples: Iterable[Example]) -> list[Example]:
    """Merge the examples that have the same text, so that each text is encoded once."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        groups[example.text].append(example)
    return [
        Example(
            text,
            tuple(annotation for example in group for annotation in example.annotations),
            group[0].location,
            any(example.complete for example in group),
            tuple(opinion for example in group for opinion in example.opinions),
            next((example.label for example in group if example.label), None),
            tuple(span for example in group for span in example.not_targets),
            tuple(span for example in group for span in example.not_phrases),
        )
        for text, group in groups.items()
    ]


def make_document_items(
    document: Document, example: Example, labels: Sequence[str], supervision: TagSupervision | None
) -> dict[Span, TrainingItem]:
    """Return an item by token range for each window with a labelled mention or `supervision`."""
    items = {}
    labelled = [annotation for annotation in example.annotations if annotation.label is not None]
    groups = document.group_spans_by_window(
        [(annotation.start, annotation.end) for annotation in labelled]
    )
    if supervision is not None:
        groups = {token_range: {} for token_range in document.window_ranges} | groups
        tags, weights = (
            encode_tags(document.tokens, supervision.spans),
            _compute_tag_weights(document, supervision),
        )
    for token_range, targets in groups.items():
        window = document.build_window(token_range, list(targets.values()))
        gold = tuple(labels.index(labelled[index].label) for index in targets)
        items[token_range] = TrainingItem(window, gold)
        if supervision is None:
            continue
        start, end = token_range
        padding = document.prefix_length, len(window.ids) - (end - start) - document.prefix_length
        word_weights = weights[start:end] * get_word_start_mask(document.tokens, token_range)
        window_tags, window_weights = (
            np.pad(tags[start:end], padding),
            np.pad(word_weights, padding),
        )
        items[token_range] = replace(
            items[token_range], tags=window_tags, tag_weights=window_weights
        )
    return items


def _compute_tag_weights(document: Document, supervision: TagSupervision) -> NDArray[np.float32]:
    weights = np.full(len(document.tokens), supervision.weight, dtype=np.float32)
    for start, end, weight in supervision.exceptions:
        weights[slice(*document.tokens.get_token_range((start, end)))] = weight
    return weights


def _split_by_target(item: TrainingItem) -> list[TrainingItem]:
    pairs = zip(item.window.targets, item.labels, strict=True)
    return [TrainingItem(Window(item.window.ids, (target,)), (label,)) for target, label in pairs]


def make_shuffled_batches(
    items: Sequence[TrainingItem], batch_size: int, pool_size: int, rng: np.random.Generator
) -> list[list[TrainingItem]]:
    """Return batches in random order. Pools of `pool_size` batches are sorted to reduce padding."""
    shuffled = [items[index] for index in rng.permutation(len(items)).tolist()]
    batches = []
    for offset in range(0, len(shuffled), batch_size * pool_size):
        ordered = sorted(
            shuffled[offset : offset + batch_size * pool_size],
            key=lambda item: len(item.window.ids),
        )
        batches += [
            ordered[index : index + batch_size] for index in range(0, len(ordered), batch_size)
        ]
    return [batches[index] for index in rng.permutation(len(batches))]


_BOUNDARY_MARGIN = 3
"""The tokens ignored on each side of a phrase that follows another convention for its boundaries.
"""
_OPINION_WORDS_WEIGHT = np.float32(0.5)
_NON_SPAN_LINK_WEIGHT = 0.04
"""The link loss weight of a word that is in no target or phrase."""


@dataclass(frozen=True, slots=True)
class AnnotationConvention:
    """Loss weights that express how closely a corpus follows Regard's annotation guidelines."""

    phrases: float = 1.0
    """The weight of the words inside a phrase."""
    others: float = 1.0
    """The weight of the other words. It should be low if the corpus leaves phrases unannotated."""
    bounds: bool = True
    """Whether the phrase boundaries follow Regard's guidelines."""
    links: float = 1.0
    topics: float = 1.0


class TopicVectors:
    """Computes the topic head's gold vectors, which mostly equal the embedding of the topic's name.

    The opinion's words are mixed in with a lower weight, so that narrower custom topics remain
    separable.
    """

    def __init__(self, encoder: TopicEncoder) -> None:
        self._encoder = encoder
        self._cache: dict[str, NDArray[np.float32]] = {}

    def __call__(
        self, examples: Sequence[Example], *, own_words: bool = True
    ) -> list[list[NDArray[np.float32] | None]]:
        """Return, for each example, a vector per opinion, or None if it has no topic."""
        pairs = [
            [
                opinion.topic
                and (
                    opinion.topic,
                    _get_opinion_words(example.text, opinion) if own_words else opinion.topic,
                )
                for opinion in example.opinions
            ]
            for example in examples
        ]
        new_terms = sorted(
            {term for row in pairs for pair in row for term in pair or ()} - self._cache.keys()
        )
        cache = self._cache
        cache.update(
            zip(new_terms, self._encoder.embed_texts(new_terms) if new_terms else (), strict=True)
        )
        return [
            [
                l2_normalize(cache[pair[0]] + _OPINION_WORDS_WEIGHT * cache[pair[1]])
                if pair
                else None
                for pair in row
            ]
            for row in pairs
        ]


def _get_opinion_words(text: str, opinion: LabelledOpinion) -> str:
    return " ".join(text[slice(*span)] for span in (opinion.target, opinion.phrase) if span)


def make_opinion_items(
    example: Example,
    tokenizer: Tokenizer,
    labels: Sequence[str],
    supervision: TagSupervision | None,
    convention: AnnotationConvention,
    topics: Sequence[NDArray[np.float32] | None],
) -> list[TrainingItem]:
    """Return the items of `example`. `topics` has a vector, or None, for each of its opinions.

    A text with a document label becomes one item, which contains its other windows.
    """
    document = Document(example.text, tokenizer)
    items = make_document_items(document, example, labels, supervision)
    for token_range in (
        document.window_ranges if example.opinions or example.label or supervision else ()
    ):
        item = items.get(token_range) or TrainingItem(document.build_window(token_range), ())
        items[token_range] = _add_opinion_labels(
            item, document, token_range, example, labels, convention, topics
        )
    if example.label is None:
        return list(items.values())
    first_item, *other_windows = (items.pop(token_range) for token_range in document.window_ranges)
    return [
        replace(
            first_item, text_label=TEXT_LABELS.index(example.label), other_windows=(*other_windows,)
        ),
        *items.values(),
    ]


def _add_opinion_labels(
    item: TrainingItem,
    document: Document,
    token_range: Span,
    example: Example,
    labels: Sequence[str],
    convention: AnnotationConvention,
    topics: Sequence[NDArray[np.float32] | None],
) -> TrainingItem:
    offset, length = document.prefix_length - token_range[0], len(item.window.ids)
    is_word = np.zeros(length, dtype=np.bool_)
    is_word[document.prefix_length : token_range[1] + offset] = get_word_start_mask(
        document.tokens, token_range
    )

    def to_window_span(span: Span | None) -> Span | None:
        start, end = document.tokens.get_token_range(span) if span else (-1, -1)
        return (
            (start + offset, end + offset)
            if token_range[0] <= start and end <= token_range[1]
            else None
        )

    opinions = [
        replace(
            opinion, target=to_window_span(opinion.target), phrase=to_window_span(opinion.phrase)
        )
        for opinion in example.opinions
    ]
    phrases = list(dict.fromkeys(opinion.phrase for opinion in opinions if opinion.phrase))
    targets = list(item.window.targets)
    targets += dict.fromkeys(
        opinion.target for opinion in opinions if opinion.target and opinion.target not in targets
    )
    target_rows = {span: row for row, span in enumerate(targets)}
    phrase_rows = {span: row for row, span in enumerate(phrases, len(targets))}

    inside, weights, bounds = _build_phrase_labels(phrases, is_word, convention)
    links = np.zeros((len(targets) + len(phrases), length), dtype=np.float32)
    link_weights = np.zeros_like(links)
    if phrases:
        link_weights += _NON_SPAN_LINK_WEIGHT * is_word
        for start, end in phrases:
            link_weights[: len(targets), start:end] = 0.5 / (end - start)
        for start, end in targets:
            link_weights[len(targets) :, start:end] = 0.5 / (end - start)
    topic_labels = []
    for opinion, vector in zip(opinions, topics, strict=True):
        span_rows = [target_rows[opinion.target]] if opinion.target else []
        span_rows += [phrase_rows[opinion.phrase]] if opinion.phrase else []
        if opinion.target and opinion.phrase:
            links[span_rows[0], slice(*opinion.phrase)] = 1
            links[span_rows[1], slice(*opinion.target)] = 1
        if span_rows and vector is not None:
            topic_labels.append((span_rows[0], span_rows[-1], vector, convention.topics))

    added_labels = [UNLABELLED] * (len(targets) - len(item.labels))
    added_labels += [_get_phrase_label(span, opinions, labels) for span in phrases]
    opinion_labels = OpinionLabels(
        is_word,
        inside,
        weights,
        bounds,
        links,
        link_weights * convention.links,
        tuple(topic_labels),
    )
    window = replace(item.window, targets=(*targets, *phrases))
    return replace(
        item, window=window, labels=(*item.labels, *added_labels), opinions=opinion_labels
    )


def _build_phrase_labels(
    phrases: Sequence[Span], is_word: NDArray[np.bool_], convention: AnnotationConvention
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64]]:
    inside = np.zeros(len(is_word), dtype=np.float32)
    weights = np.full_like(inside, convention.others)
    bounds = np.full((2, len(is_word)), UNLABELLED, dtype=np.int64)
    for start, end in phrases:
        inside[start:end] = 1
        word_indices = start + np.flatnonzero(is_word[start:end])
        if not convention.bounds:
            weights[max(0, start - _BOUNDARY_MARGIN) : end + _BOUNDARY_MARGIN] = 0
        elif len(word_indices):
            bounds[0, word_indices], bounds[1, word_indices] = word_indices[0], word_indices[-1]
    weights[inside == 1] = convention.phrases
    return inside, weights * is_word, bounds


def _get_phrase_label(
    span: Span, opinions: Sequence[LabelledOpinion], labels: Sequence[str]
) -> int:
    """Return the label index of `span`, or `UNLABELLED` if its opinions have different labels."""
    label, *other_labels = {opinion.label for opinion in opinions if opinion.phrase == span}
    return UNLABELLED if label is None or other_labels else labels.index(label)
