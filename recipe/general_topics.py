"""Calibrating when a model's general topics abstain, on the topics of our validation labels."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from regard import Model
from regard._core.console import log
from regard._core.types import Example
from regard._inference.general_topics import GeneralTopics
from regard._inference.model import get_router
from regard._inference.predictor import Predictor
from regard._inference.target_resolution import build_text_input
from regard._io.corpora.labels import spans_overlap

_FIXED_SETTINGS = {"phrase_weight": 0.6, "ignore_proper_names": True}
_THRESHOLDS = (0.4, 0.45, 0.5, 0.55, 0.6)
_ACCURACY_TOLERANCE = 1.0
"""The lowest threshold within this many points of the best is selected, as it abstains least."""
_MIN_LABEL_SIMILARITY = 0.66
"""A gold topic is free text. It belongs to the general topic of a term that is this similar."""


def calibrate_general_topics(model: Model, examples: Sequence[Example]) -> dict[str, Any]:
    """Return the `opinions` settings that maximize accuracy, with `OTHER_TOPIC` as one class."""
    router = get_router(model)
    encoder = router.primary.get_topic_encoder()
    chunk = [build_text_input(example.text, None) for example in examples]
    inputs = router.dispatch_chunk(chunk, Predictor.detect_opinions)
    gold_topics = {
        (text_index, opinion_index): gold.topic
        for text_index, example in enumerate(examples)
        for opinion_index, opinion in enumerate(inputs[text_index].opinions)
        for gold in example.opinions
        if gold.topic
        and (
            spans_overlap(gold.phrase, opinion.phrase)
            or (not gold.phrase and spans_overlap(gold.target, opinion.target))
        )
    }
    label_classifier = GeneralTopics(encoder, {"general": _MIN_LABEL_SIMILARITY})
    label_vectors = encoder.embed_texts(list(gold_topics.values())) if gold_topics else ()
    expected_topics = [label_classifier.find_nearest_topic(vector) for vector in label_vectors]
    accuracies = {}
    for threshold in _THRESHOLDS:
        classifier = GeneralTopics(encoder, _FIXED_SETTINGS | {"general": threshold})
        topics = classifier.assign_topics(inputs)
        is_correct = [
            topics[text_index][opinion_index] == expected
            for (text_index, opinion_index), expected in zip(
                gold_topics, expected_topics, strict=True
            )
        ]
        accuracies[threshold] = round(100 * fmean(is_correct or [0]), 1)
    log.info("general: %s", accuracies)
    min_accuracy = max(accuracies.values()) - _ACCURACY_TOLERANCE
    selected = min(threshold for threshold in _THRESHOLDS if accuracies[threshold] >= min_accuracy)
    return _FIXED_SETTINGS | {"general": selected}
