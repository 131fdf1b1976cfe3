"""Scoring the set of topics of each text against a coded file, topic by topic."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from regard._core.types import OTHER_TOPIC, Example, Extraction
from regard._evaluation.label_scoring import compute_scores
from regard._evaluation.scores import TopicEvaluation
from regard._inference.codebook import normalize_topic_name


def score_topics(
    examples: Sequence[Example], extractions: Sequence[Extraction]
) -> TopicEvaluation | None:
    """Score the texts that have a gold topic, or return None if there are none.

    A text's predicted topics are those of its opinions, or the text's own topic if it has no
    opinion. `OTHER_TOPIC` stands for no topic, so it has no scores.
    """
    names: dict[str, str] = {}
    gold_counts, predicted_counts, correct_counts = Counter[str](), Counter[str](), Counter[str]()
    text_count = 0

    def get_keys(topics: Sequence[str | None]) -> set[str]:
        keys = {normalize_topic_name(topic): topic for topic in topics if topic}
        for key, topic in keys.items():
            names.setdefault(key, topic)
        return keys.keys() - {OTHER_TOPIC}

    for example, extraction in zip(examples, extractions, strict=True):
        if any(opinion.topic for opinion in example.opinions):
            gold = get_keys([opinion.topic for opinion in example.opinions])
            predicted = get_keys(
                [extraction.topic, *(opinion.topic for opinion in extraction.opinions)]
            )
            gold_counts.update(gold)
            predicted_counts.update(predicted)
            correct_counts.update(gold & predicted)
            text_count += 1
    if not gold_counts:
        return None
    keys = sorted(gold_counts | predicted_counts, key=lambda key: (-gold_counts[key], key))
    by_topic = {
        names[key]: compute_scores(correct_counts[key], predicted_counts[key], gold_counts[key])
        for key in keys
    }
    return TopicEvaluation(
        file="",
        scored=text_count,
        skipped=0,
        by_topic=by_topic,
        micro=compute_scores(correct_counts.total(), predicted_counts.total(), gold_counts.total()),
        macro_f1=fmean(scores.f1 for scores in by_topic.values() if scores.support),
    )
