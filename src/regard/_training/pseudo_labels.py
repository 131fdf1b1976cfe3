"""Pseudo-labels for fine-tuning the `regard` architecture on partially annotated data.

A user's file rarely annotates everything in a text. Missing annotations are filled in with the base
model's predictions, so that training one head does not degrade the others. A target that the file
rejects is also substituted into other sentences, so that the rejection generalizes.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from regard._core.console import log
from regard._core.metrics import softmax
from regard._core.types import OTHER_TOPIC, TEXT_LABELS, Example, LabelledOpinion, Mention, Span
from regard._inference.encoder_runtime import EncoderRuntime
from regard._inference.general_topics import GeneralTopics
from regard._inference.model import Model
from regard._inference.model_store import GENERAL_TOPICS_FILE, read_manifest
from regard._inference.predictor import link_phrases
from regard._inference.runtime_interface import OpinionOutput, Request, Resources
from regard._io.corpora.labels import (
    find_matching_opinion,
    normalize_label,
    parse_sentiment,
    spans_overlap,
)
from regard._text.canonicalization import get_canonical_key
from regard._text.span_decoding import BEGIN, INSIDE, OUTSIDE, get_word_start_mask
from regard._text.tokenization import Tokenizer
from regard._text.windows import MAX_WINDOW_TOKENS, Document, Window
from regard._training.dataset import TrainingDataset
from regard._training.items import (
    AnnotationConvention,
    TagSupervision,
    TopicVectors,
    TrainingItem,
    make_document_items,
    make_opinion_items,
    merge_by_text,
)

REJECTED_TARGET_WEIGHT = 10.0
"""The tag weight of a rejected target's words. It is high because such words are rare."""
ACCEPTED_TARGET_WEIGHT = 3.0
"""The tag weight of the other targets, which keeps the detector from just predicting fewer."""

_SUBSTITUTED_TARGET_WEIGHT = 5.0
_SUBSTITUTIONS_PER_NAME = 2
"""The number of substituted windows for each rejected name in each epoch."""


class RejectedTargets:
    """The canonical keys of the targets that the training data always or sometimes rejects."""

    def __init__(self, examples: Sequence[Example], tokenizer: Tokenizer) -> None:
        occurrences = {
            _get_target_key(example, span): (example.text, span)
            for example in examples
            for span in example.not_targets
        }
        accepted_keys = {
            _get_target_key(example, (annotation.start, annotation.end))
            for example in examples
            for annotation in example.annotations
        }
        self.always_rejected = occurrences.keys() - accepted_keys
        self.sometimes_rejected = occurrences.keys() & accepted_keys
        self._tokenized_names = []
        for text, span in (occurrences[key] for key in sorted(self.always_rejected)):
            tokens = tokenizer.encode(text)
            first, last = tokens.get_token_range(span)
            if last - first < MAX_WINDOW_TOKENS:
                self._tokenized_names.append(
                    (tokens.ids[first:last], get_word_start_mask(tokens, (first, last)))
                )

    def make_substituted_items(
        self, items: Sequence[TrainingItem], seed: Sequence[int]
    ) -> list[TrainingItem]:
        """Return short windows from `items` with one target replaced by an always rejected name."""
        if not self._tokenized_names:
            return []
        candidates: list[tuple[tuple[NDArray[Any], ...], Any]] = [
            ((window.window.ids, window.tags, window.tag_weights), first)
            for item in items
            for window in (item, *item.other_windows)
            if window.tags is not None and window.tag_weights is not None
            for first in np.flatnonzero((window.tags == BEGIN) & (window.tag_weights > 0))
        ]
        candidates.sort(key=lambda candidate: len(candidate[0][0]))
        rng, substituted = np.random.default_rng(seed), []
        for name_ids, word_start_mask in (
            self._tokenized_names * _SUBSTITUTIONS_PER_NAME if candidates else ()
        ):
            arrays, first = candidates[rng.integers((len(candidates) + 1) // 2)]
            last = first + 1 + np.append(arrays[1][first + 1 :] == INSIDE, False).argmin()
            replacements: tuple[NDArray[Any], ...]
            replacements = (
                name_ids,
                np.full(len(word_start_mask), OUTSIDE),
                _SUBSTITUTED_TARGET_WEIGHT * word_start_mask,
            )
            ids, tags, weights = (
                np.concatenate(
                    [original[:first], replacement, original[last:]],
                    dtype=original.dtype,
                    casting="unsafe",
                )
                for original, replacement in zip(arrays, replacements, strict=True)
            )
            substituted.append(TrainingItem(Window(ids, ()), (), tags, weights))
        return substituted


def _get_target_key(example: Example, span: Span) -> str:
    """Return the canonical key of the target at `span`."""
    return get_canonical_key(example.text[slice(*span)])


_DUPLICATE_TOPIC_SIMILARITY = 0.95
"""A general topic's term is dropped if its cosine similarity to a user's topic is this high."""

type _Vector = NDArray[np.float32]


class _CompletedExample(NamedTuple):
    example: Example
    topics: list[_Vector | None]
    """A gold topic vector, or None, for each opinion of `example`."""
    text_probabilities: tuple[float, ...]
    """The base model's probability for each document label."""


class _PredictedOpinion(NamedTuple):
    opinion: LabelledOpinion
    vector: _Vector


class OpinionPseudoLabeler:
    """Adds a model's predicted phrases, links, topics and document labels to examples."""

    def __init__(self, directory: Path, resources: Resources) -> None:
        self._manifest = read_manifest(directory)
        self._runtime = EncoderRuntime(directory, self._manifest, resources)
        self._topic_vectors = TopicVectors(self._runtime.topic_encoder)
        self._general_topics = GeneralTopics(
            self._runtime.topic_encoder, self._manifest.config["opinions"]
        )

    def complete_examples(
        self, examples: Sequence[Example], targets: Sequence[Sequence[Span]], data: TrainingDataset
    ) -> list[_CompletedExample]:
        """`targets` has all target spans of each text: both annotated and predicted ones."""
        spans = [list(dict.fromkeys(text_targets)) for text_targets in targets]
        requests = [
            Request(example.text, text_spans, opinions=True)
            for example, text_spans in zip(examples, spans, strict=True)
        ]
        completed = []
        for example, output in zip(examples, self._runtime.predict(requests), strict=True):
            assert output.opinions is not None
            predictions = self._predict_opinions(
                example, output.spans, output.logits, output.opinions
            )
            text_probabilities = tuple(softmax(output.opinions.text_logits).tolist())
            completed.append(
                _CompletedExample(
                    *self._merge_opinions(example, predictions, data), text_probabilities
                )
            )
        return completed

    def add_topics(self, examples: Sequence[Example], directory: Path) -> None:
        """Add the topics of `examples` to the general topics of the model in `directory`."""
        stored = load_file(directory / GENERAL_TOPICS_FILE)
        known_keys = {OTHER_TOPIC, *map(normalize_label, stored)}
        topics = {
            normalize_label(opinion.topic): opinion.topic
            for example in examples
            for opinion in example.opinions
            if opinion.topic
        }
        if names := [name for key, name in topics.items() if key not in known_keys]:
            new_vectors = self._runtime.topic_encoder.embed_texts(names)
            merged = {
                topic: vectors[(vectors @ new_vectors.T).max(1) < _DUPLICATE_TOPIC_SIMILARITY]
                for topic, vectors in stored.items()
            }
            merged |= dict(zip(names, new_vectors[:, None].astype(np.float16), strict=True))
            save_file(
                {topic: vectors for topic, vectors in merged.items() if len(vectors)},
                directory / GENERAL_TOPICS_FILE,
            )

    def _predict_opinions(
        self, example: Example, spans: Sequence[Span], logits: _Vector, heads: OpinionOutput
    ) -> list[_PredictedOpinion]:
        """Return the model's opinions for the targets at `spans`, without the rejected phrases."""
        phrases = [
            phrase
            for phrase in heads.phrases
            if not _overlaps_any(phrase.span, example.not_phrases)
        ]
        mentions = [Mention(None, None, *span, None, None, {}, "ok") for span in spans]
        logits_by_span = dict(zip(spans, logits, strict=True))
        link_threshold = self._manifest.config["opinions"]["link"]
        predictions = []
        for pair in link_phrases(
            mentions, heads._replace(phrases=phrases), link_threshold, has_explicit_targets=False
        ):
            mention, phrase = pair.mention, pair.phrase
            target = (
                (mention.start, mention.end)
                if mention and mention.start is not None and mention.end
                else None
            )
            scores = phrase.logits if phrase else logits_by_span[target or (0, 0)]
            label = self._manifest.labels[int(scores.argmax())]
            topic_vector = pair.vectors.mix_vectors()
            topic = self._general_topics.find_nearest_topic(topic_vector)
            opinion = LabelledOpinion(target, phrase.span if phrase else None, label, topic)
            predictions.append(_PredictedOpinion(opinion, topic_vector))
        return predictions

    def _merge_opinions(
        self, example: Example, predictions: Sequence[_PredictedOpinion], data: TrainingDataset
    ) -> tuple[Example, list[_Vector | None]]:
        predicted_opinions = [prediction.opinion for prediction in predictions]
        pairs: list[tuple[LabelledOpinion, _PredictedOpinion | None]] = []
        for opinion in (opinion for opinion in example.opinions if opinion.phrase):
            index = find_matching_opinion(opinion, predicted_opinions)
            pairs.append((opinion, None if index is None else predictions[index]))
        same_labels = data.labels == self._manifest.labels
        for prediction in predictions:
            opinion = prediction.opinion
            if example.text in data.fully_annotated_texts:
                opinion = replace(opinion, phrase=None)
            if _should_keep_prediction(opinion, predicted_opinions, example):
                label = _resolve_label(
                    opinion, predicted_opinions, example, same_labels=same_labels
                )
                pairs.append(
                    (
                        replace(opinion, label=label, topic=_resolve_topic(opinion, example)),
                        prediction,
                    )
                )
        merged = replace(example, opinions=tuple(opinion for opinion, _ in pairs))
        (name_vectors,) = self._topic_vectors([merged])
        # If the model already predicts the topic, its vector is more specific than the name's.
        return merged, [
            prediction.vector
            if prediction and _is_same_topic(opinion.topic, prediction.opinion.topic)
            else vector
            for (opinion, prediction), vector in zip(pairs, name_vectors, strict=True)
        ]


def _should_keep_prediction(
    predicted: LabelledOpinion, predicted_opinions: Sequence[LabelledOpinion], example: Example
) -> bool:
    """Return whether the `predicted` opinion is compatible with the phrases of `example`."""
    annotated_pairs = [
        (opinion.target, opinion.phrase) for opinion in example.opinions if opinion.phrase
    ]
    if predicted.phrase is None:
        return predicted.target is not None and all(
            predicted.target != target for target, _ in annotated_pairs
        )
    overlapping_pairs = {
        pair for pair in annotated_pairs if spans_overlap(predicted.phrase, pair[1])
    }
    # Annotating "great" for one target does not reject the same phrase for another target.
    return not overlapping_pairs or overlapping_pairs <= {
        (opinion.target, opinion.phrase)
        for opinion in predicted_opinions
        if opinion.target != predicted.target
    }


def _resolve_label(
    predicted: LabelledOpinion,
    predicted_opinions: Sequence[LabelledOpinion],
    example: Example,
    *,
    same_labels: bool,
) -> str | None:
    """Return the label of `predicted`. A target's only opinion gets its annotated label."""
    annotated_labels = {
        annotation.label
        for annotation in example.annotations
        if (annotation.start, annotation.end) == predicted.target
    }
    if not annotated_labels:
        return predicted.label if same_labels else None
    is_only_opinion = sum(opinion.target == predicted.target for opinion in predicted_opinions) == 1
    return annotated_labels.pop() if is_only_opinion and len(annotated_labels) == 1 else None


def _resolve_topic(predicted: LabelledOpinion, example: Example) -> str | None:
    """Return the single topic annotated for the opinion's target, or else for its label."""
    phraseless_opinions = [
        opinion for opinion in example.opinions if opinion.topic and not opinion.phrase
    ]
    if any(
        (annotation.start, annotation.end) == predicted.target for annotation in example.annotations
    ):
        topics = {
            opinion.topic for opinion in phraseless_opinions if opinion.target == predicted.target
        }
    else:
        matching_labels = None, _normalize_sentiment(predicted.label)
        topics = {
            opinion.topic
            for opinion in phraseless_opinions
            if not opinion.target and _normalize_sentiment(opinion.label) in matching_labels
        }
    return topics.pop() if len(topics) == 1 else None


def _normalize_sentiment(label: str | None) -> str | None:
    return label and (parse_sentiment(label) or label)


def _is_same_topic(topic: str | None, predicted_topic: str | None) -> bool:
    return topic is None or normalize_label(topic) == normalize_label(predicted_topic or "")


def _overlaps_any(span: Span, others: Sequence[Span]) -> bool:
    return any(spans_overlap(span, other) for other in others)


_MAX_PSEUDO_LABEL_WINDOWS = 2
"""A text with at most this many windows gets a document pseudo-label, so all its windows are used.
"""
_MAX_DOCUMENT_WINDOWS = 32
"""The window limit of a text with a document label, because its windows must fit in one batch."""


class PseudoLabelMerger:
    """Builds training items from a user's annotations merged with the base model's predictions."""

    def __init__(
        self,
        data: TrainingDataset,
        tokenizer: Tokenizer,
        model: Model,
        opinion_labeler: OpinionPseudoLabeler | None,
    ) -> None:
        self._data, self._tokenizer, self._model, self._opinion_labeler = (
            data,
            tokenizer,
            model,
            opinion_labeler,
        )
        self.rejections = RejectedTargets(data.train, tokenizer)

    def make_items(self, examples: Sequence[Example]) -> list[TrainingItem]:
        merged = merge_by_text(examples)
        predictions = self._model.predict_many(
            (example.text for example in merged),
            ([] if example.complete else None for example in merged),
        )
        supervisions = [
            self._build_supervision(example, mentions)
            for example, mentions in zip(merged, predictions, strict=True)
        ]
        items = []
        if self._opinion_labeler is None:
            for example, supervision in zip(merged, supervisions, strict=True):
                document = Document(example.text, self._tokenizer)
                windows = make_document_items(document, example, self._data.labels, supervision)
                items += _filter_annotated_windows(list(windows.values()), document, example)
            return items
        targets = [supervision.spans for supervision in supervisions]
        completed = self._opinion_labeler.complete_examples(merged, targets, self._data)
        for arguments in zip(merged, supervisions, completed, strict=True):
            items += self._make_items_with_opinions(*arguments)
        return items

    def _build_supervision(self, example: Example, mentions: Sequence[Mention]) -> TagSupervision:
        """Combine the annotated targets with the predicted `mentions` that are not rejected."""
        always, sometimes = self.rejections.always_rejected, self.rejections.sometimes_rejected
        spans = [(annotation.start, annotation.end) for annotation in example.annotations]
        annotated_spans = [*spans, *example.not_targets]
        predicted_spans = [
            (mention.start, mention.end)
            for mention in mentions
            if mention.start is not None and mention.end
        ]
        predicted_keys = {
            span: _get_target_key(example, span)
            for span in predicted_spans
            if not _overlaps_any(span, annotated_spans)
        }
        spans += [span for span, key in predicted_keys.items() if key not in always]
        weights = [(*span, REJECTED_TARGET_WEIGHT) for span in example.not_targets]
        if always or sometimes:
            # Ignore an unannotated mention of a name that is rejected only in some contexts.
            weights += [
                (*span, 0.0 if predicted_keys.get(span) in sometimes else ACCEPTED_TARGET_WEIGHT)
                for span in spans
            ]
        return TagSupervision(tuple(spans), exceptions=tuple(weights))

    def _make_items_with_opinions(
        self, original: Example, supervision: TagSupervision, completed: _CompletedExample
    ) -> list[TrainingItem]:
        example, topics, text_probabilities = completed
        document = Document(original.text, self._tokenizer)
        window_count = len(document.window_ranges)
        if original.label and window_count > _MAX_DOCUMENT_WINDOWS:
            log.warning(
                "%s: the text is too long to train on its whole-text label.", original.location
            )
            example = replace(example, label=None)
        uses_pseudo_label = original.label is None and window_count <= _MAX_PSEUDO_LABEL_WINDOWS
        if uses_pseudo_label:
            example = replace(example, label=TEXT_LABELS[0])
        labels = self._data.labels
        items = make_opinion_items(
            example, self._tokenizer, labels, supervision, AnnotationConvention(), topics
        )
        if uses_pseudo_label:
            items[0] = replace(items[0], text_label=text_probabilities)
        has_spanless_opinion = any(
            not (opinion.target or opinion.phrase) for opinion in original.opinions
        )
        uses_all_windows = example.label or (
            has_spanless_opinion and window_count <= _MAX_DOCUMENT_WINDOWS
        )
        return items if uses_all_windows else _filter_annotated_windows(items, document, original)


def _filter_annotated_windows(
    items: list[TrainingItem], document: Document, example: Example
) -> list[TrainingItem]:
    """Return the items whose window has an annotation, or all of them if `example` is complete."""
    if example.complete:
        return items
    spans = [
        (annotation.start, annotation.end)
        for annotation in example.annotations
        if annotation.label is not None
    ]
    spans += [
        span for opinion in example.opinions for span in (opinion.target, opinion.phrase) if span
    ]
    token_ranges = document.group_spans_by_window(
        [*spans, *example.not_targets, *example.not_phrases]
    )
    annotated_ids = {
        document.build_window(token_range).ids.tobytes() for token_range in token_ranges
    }
    return [item for item in items if item.window.ids.tobytes() in annotated_ids]
