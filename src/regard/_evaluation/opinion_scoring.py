"""Scoring extracted opinions: phrases, links, triplets, topics and document-level labels."""

from collections.abc import Callable, Iterable, Sequence
from operator import eq
from typing import NamedTuple

from regard._core.types import OTHER_TOPIC, Example, Extraction, LabelledOpinion, Opinion, Span
from regard._evaluation.label_scoring import compute_scores
from regard._evaluation.scores import OpinionScores, Scores
from regard._io.corpora.labels import find_matching_opinion, spans_overlap


class _MatchKey(NamedTuple):
    """The parts of an opinion that must match for a prediction to be correct."""

    spans: tuple[Span, ...]
    label: str | None = None


type _GoldAndPredicted = tuple[Sequence[LabelledOpinion], Sequence[LabelledOpinion]]
"""The gold opinions and the predicted opinions of one text."""


def score_opinions(examples: Iterable[Example], extractions: Iterable[Extraction]) -> OpinionScores:
    """Score `extractions` against `examples`, in which every opinion must be annotated.

    `extractions` are the model's output for the examples' texts, without explicit targets.
    """
    pairs = list(zip(examples, extractions, strict=True))
    texts = [
        (example.opinions, [_to_labelled_opinion(opinion) for opinion in extraction.opinions])
        for example, extraction in pairs
    ]
    accuracy, macro_f1 = _score_document_labels(
        [(example.label, extraction.label) for example, extraction in pairs if example.label]
    )
    return OpinionScores(
        phrases=_score_matches(texts, _get_phrase_key, eq),
        phrases_overlapping=_score_matches(texts, _get_phrase_key, _keys_overlap),
        links=_score_matches(texts, _get_link_key, _keys_overlap),
        triplets=_score_matches(texts, _get_triplet_key, eq),
        triplets_overlapping=_score_matches(texts, _get_triplet_key, _keys_overlap),
        text_accuracy=accuracy,
        text_macro_f1=macro_f1,
        topics=_score_matches(
            [
                (gold, [*predicted, LabelledOpinion(None, None, None, extraction.topic)])
                for (gold, predicted), (_, extraction) in zip(texts, pairs, strict=True)
                if any(opinion.topic for opinion in gold)
            ],
            _get_topic_key,
            eq,
        ),
        topic_accuracy=_compute_topic_accuracy(texts),
    )


def _to_labelled_opinion(opinion: Opinion) -> LabelledOpinion:
    target, phrase = (
        None if start is None or end is None else (start, end)
        for start, end in ((opinion.start, opinion.end), (opinion.phrase_start, opinion.phrase_end))
    )
    return LabelledOpinion(target, phrase, opinion.label, opinion.topic)


def _get_phrase_key(opinion: LabelledOpinion) -> _MatchKey | None:
    return _MatchKey((opinion.phrase,)) if opinion.phrase else None


def _get_link_key(opinion: LabelledOpinion) -> _MatchKey | None:
    return (
        _MatchKey((opinion.target, opinion.phrase)) if opinion.target and opinion.phrase else None
    )


def _get_triplet_key(opinion: LabelledOpinion) -> _MatchKey | None:
    return (
        _MatchKey((opinion.target, opinion.phrase), opinion.label)
        if opinion.target and opinion.phrase and opinion.label
        else None
    )


def _get_topic_key(opinion: LabelledOpinion) -> _MatchKey | None:
    return (
        _MatchKey((), opinion.topic.casefold())
        if opinion.topic and opinion.topic.casefold() != OTHER_TOPIC
        else None
    )


def _keys_overlap(left: _MatchKey, right: _MatchKey) -> bool:
    return left.label == right.label and all(
        map(spans_overlap, left.spans, right.spans, strict=False)
    )


def _compute_topic_accuracy(texts: Sequence[_GoldAndPredicted]) -> float | None:
    is_correct = [
        _get_topic_key(opinion) == _get_topic_key(predicted[index])
        for gold, predicted in texts
        for opinion in gold
        if opinion.topic and (index := find_matching_opinion(opinion, predicted)) is not None
    ]
    return sum(is_correct) / len(is_correct) if is_correct else None


def _score_matches(
    texts: Sequence[_GoldAndPredicted],
    get_key: Callable[[LabelledOpinion], _MatchKey | None],
    keys_match: Callable[[_MatchKey, _MatchKey], bool],
) -> Scores | None:
    correct_count = predicted_count = gold_count = 0
    for text in texts:
        gold, predicted = (set(filter(None, map(get_key, opinions))) for opinions in text)
        correct_count += _count_maximum_matching(
            [
                [gold_key for gold_key in gold if keys_match(gold_key, predicted_key)]
                for predicted_key in predicted
            ]
        )
        predicted_count += len(predicted)
        gold_count += len(gold)
    return compute_scores(correct_count, predicted_count, gold_count) if gold_count else None


def _count_maximum_matching(candidates: Sequence[Sequence[_MatchKey]]) -> int:
    """Return the size of a maximum matching of predictions to gold keys (Kuhn's algorithm).

    `candidates` lists the gold keys that each prediction may be matched with.
    """
    index_by_key: dict[_MatchKey, int] = {}

    def try_assign(index: int, visited: set[_MatchKey]) -> bool:
        for key in sorted(candidates[index], key=index_by_key.__contains__):
            if key not in visited:
                visited.add(key)
                if key not in index_by_key or try_assign(index_by_key[key], visited):
                    index_by_key[key] = index
                    return True
        return False

    return sum(try_assign(index, set()) for index in range(len(candidates)))


def _score_document_labels(
    pairs: Sequence[tuple[str, str | None]],
) -> tuple[float | None, float | None]:
    """Return accuracy and macro-F1 over the gold labels. A missing prediction counts as wrong."""
    if not pairs:
        return None, None
    gold, predicted = zip(*pairs, strict=True)
    f1_scores = [
        compute_scores(pairs.count((label, label)), predicted.count(label), gold.count(label)).f1
        for label in sorted(set(gold))
    ]
    return sum(map(eq, gold, predicted, strict=True)) / len(pairs), sum(f1_scores) / len(f1_scores)
