"""Scores of the opinion heads that `regard evaluate` does not compute."""

import random
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from recipe.config import RECIPE_DIRECTORY
from regard import Extraction, Model
from regard._core.types import OTHER_TOPIC, Example
from regard._evaluation.opinion_scoring import score_opinions
from regard._inference.topics import OVERALL_TOPIC

_CUSTOM_TOPIC_COUNT = 12
_FOLD_COUNT = 10
_MIN_NHS_COMMENT_COUNT = 100
_GENERIC_NHS_TOPICS = (
    "Not assigned",
    "Labelling not possible",
    "Negative experience & dissatisfaction",
    "Positive experience & gratitude",
    "Unspecified communication",
)


def read_general_topics() -> dict[str, list[str]]:
    return tomllib.loads((RECIPE_DIRECTORY / "topics.toml").read_text(encoding="utf-8"))


def extract_opinions(
    model: Model, examples: Sequence[Example], topics: list[str] | None = None
) -> list[Extraction]:
    return list(model.extract_many([example.text for example in examples], topics=topics))


def score_complaints(
    examples: Sequence[Example], results: Sequence[Extraction]
) -> dict[str, float]:
    """Return how often a negative opinion is found in complaints, and in the other texts."""
    detections: dict[bool, list[bool]] = {True: [], False: []}
    for example, result in zip(examples, results, strict=True):
        is_complaint = example.label in ("negative", "mixed")
        detections[is_complaint].append(
            any(opinion.label == "negative" for opinion in result.opinions)
        )
    recall, false_alarm_rate = fmean(detections[True]), fmean(detections[False])
    balanced_accuracy = (recall + 1 - false_alarm_rate) / 2
    return {"found": recall, "false_alarms": false_alarm_rate, "mean": balanced_accuracy}


def score_text_labels(
    examples: Sequence[Example], results: Sequence[Extraction]
) -> dict[str, float]:
    """Score whole-text labels on a corpus without a mixed label. Mixed counts as neutral."""
    merged_results = (
        replace(result, label="neutral") if result.label == "mixed" else result
        for result in results
    )
    scores = score_opinions(examples, merged_results)
    return {"accuracy": scores.text_accuracy or 0.0, "macro_f1": scores.text_macro_f1 or 0.0}


def score_nhs_topics(model: Model, examples: Sequence[Example]) -> dict[str, float]:
    """Score the comments that have exactly one frequent, specific topic, given the topics' names.

    A comment's predicted topic is the most frequent among its opinions, or else its own.
    """
    counts = Counter(opinion.topic or "" for example in examples for opinion in example.opinions)
    names = sorted(
        name
        for name, count in counts.items()
        if count >= _MIN_NHS_COMMENT_COUNT and name not in _GENERIC_NHS_TOPICS
    )
    comments, expected_topics = [], []
    for example in examples:
        topics = [opinion.topic for opinion in example.opinions if opinion.topic in names]
        if len(topics) == 1:
            comments.append(example)
            expected_topics += topics
    is_correct = []
    results = extract_opinions(model, comments, names)
    for expected_topic, result in zip(expected_topics, results, strict=True):
        predicted = Counter(opinion.topic for opinion in result.opinions)
        predicted.update([result.topic] if result.topic else [])
        del predicted[OTHER_TOPIC]
        is_correct.append([topic for topic, _ in predicted.most_common(1)] == [expected_topic])
    return {"topics": len(names), "comments": len(comments), "accuracy": fmean(is_correct)}


def predict_topics(
    model: Model, examples: Sequence[Example], *, use_custom_topics: bool
) -> list[tuple[str, str | None]]:
    """Return the expected and predicted topic of each detected phrase with a general topic.

    With `use_custom_topics`, each fold of `examples` gets a few bare topic names, as a user would
    give, and every other topic is expected to be `OTHER_TOPIC`.
    """
    general_topics = read_general_topics()
    topics_by_term = {
        term: name for name, terms in general_topics.items() for term in (name, *terms)
    }
    specific_names = sorted(general_topics.keys() - {OVERALL_TOPIC})
    pairs = []
    for fold_index in range(_FOLD_COUNT):
        fold, names = examples[fold_index::_FOLD_COUNT], None
        if use_custom_topics:
            names = random.Random(fold_index).sample(specific_names, _CUSTOM_TOPIC_COUNT)
        for example, result in zip(fold, extract_opinions(model, fold, names), strict=True):
            for gold in example.opinions:
                if gold.phrase and (topic := topics_by_term.get(gold.topic or "")):
                    start, end = gold.phrase
                    predicted_topics = [
                        opinion.topic
                        for opinion in result.opinions
                        if (opinion.phrase_start or 0) < end and start < (opinion.phrase_end or 0)
                    ]
                    expected_topic = topic if names is None or topic in names else OTHER_TOPIC
                    pairs += [(expected_topic, predicted) for predicted in predicted_topics[:1]]
    return pairs
