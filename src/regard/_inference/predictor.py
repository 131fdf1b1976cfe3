"""Running a chunk of texts through a model, and building mentions and opinions from its output."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, cast

from regard._core.errors import InputError, ModelError, RegardError
from regard._core.metrics import softmax
from regard._core.types import (
    TEXT_LABELS,
    EmbeddedOpinion,
    Extraction,
    Mention,
    Opinion,
    Span,
    Status,
    create_skipped_mention,
)
from regard._inference.general_topics import GeneralTopics
from regard._inference.model_store import Manifest, create_damaged_model_error, read_manifest
from regard._inference.runtime_interface import (
    OpinionOutput,
    OpinionRuntime,
    Phrase,
    Request,
    Resources,
    Runtime,
    RuntimeOutput,
)
from regard._inference.target_resolution import ResolvedTarget, TextInput
from regard._inference.topics import OpinionVectors, TopicClassifier, TopicEncoder, TopicInput

# Imported on demand. Each module has `open_runtime(directory, manifest, resources) -> Runtime`.
_RUNTIME_MODULES = {
    "encoder": "regard._inference.encoder_runtime",
    "network": "regard._inference.network_runtime",
    "linear": "regard._papers.linear.runtime",
}

type Chunk = list[TextInput]

_NO_TARGET: tuple[str | None, str | None, int | None, int | None] = None, None, None, None


class Predictor:
    """The manifest and the runtime of one model directory."""

    def __init__(self, directory: Path, resources: Resources) -> None:
        self.manifest = read_manifest(directory)
        self.directory = directory.resolve()
        self.resources = resources
        self._runtime = self._open_runtime()

    def predict(self, chunk: Chunk) -> list[list[Mention]]:
        """Return the mentions of each text in `chunk`."""
        outputs = self._run_requests(
            {
                index: Request(item.content, spans)
                for index, item in enumerate(chunk)
                if (spans := item.spans) != []
            }
        )
        return [self._build_mentions(item, outputs.get(index)) for index, item in enumerate(chunk)]

    def extract(
        self, chunk: Chunk, classifier: TopicClassifier, *, keeps_vectors: bool = False
    ) -> list[Extraction]:
        """Extract the opinions of each text in `chunk`."""
        requests = _create_opinion_requests(chunk)
        extractions = {
            index: _create_non_answer_extraction(item, classifier)
            if item.status == "no_targets"
            else _create_skipped_extraction(item, item.status)
            for index, item in enumerate(chunk)
            if item.status
        }

        def extract_shard(indices: list[int]) -> None:
            outputs = self._run_requests({index: requests[index] for index in indices})
            decoded = {
                index: self._decode_opinions(chunk[index], output)
                for index, output in outputs.items()
            }
            all_topics = classifier.assign_topics([item.topic_input for item in decoded.values()])
            for (index, item), topics in zip(decoded.items(), all_topics, strict=True):
                extractions[index] = _build_extraction(
                    item, topics, self.manifest, keeps_vectors=keeps_vectors
                )

        lengths = {index: len(request.text) for index, request in requests.items()}
        self.resources.map_shards(extract_shard, lengths)
        return [extractions[index] for index in range(len(chunk))]

    def detect_opinions(self, chunk: Chunk) -> list[TopicInput]:
        """Return the opinions of each text without topics. A skipped text has no opinions."""
        outputs = self._run_requests(_create_opinion_requests(chunk))
        return [
            self._decode_opinions(item, outputs[index]).topic_input
            if index in outputs
            else TopicInput(item.text, item.language, ())
            for index, item in enumerate(chunk)
        ]

    @cached_property
    def general_topics(self) -> GeneralTopics:
        return GeneralTopics(self.get_topic_encoder(), self.manifest.config["opinions"])

    def get_topic_encoder(self) -> TopicEncoder:
        """Return the topic encoder. Raises `InputError` if the model has no opinion heads."""
        if not self.manifest.finds_opinions:
            raise InputError(
                f"The model at {self.directory} classifies targets, but lacks the heads for "
                "opinion phrases, topics and document labels. Use the bundled model or one "
                "trained from it, or request only mentions."
            )
        return cast(OpinionRuntime, self._runtime).topic_encoder

    def _open_runtime(self) -> Runtime:
        name = str(self.manifest.runtime)
        if name not in _RUNTIME_MODULES:
            raise ModelError(
                f"The model at {self.directory} needs the runtime {name!r}, which this Regard "
                "does not support. Upgrade Regard."
            )
        open_runtime = import_module(_RUNTIME_MODULES[name]).open_runtime
        try:
            runtime: Runtime = open_runtime(self.directory, self.manifest, self.resources)
        except RegardError:
            raise
        except Exception as error:  # ONNX Runtime and tokenizers raise bare `Exception`s.
            raise create_damaged_model_error(
                self.directory, f"its files do not load ({error})"
            ) from error
        return runtime

    def _run_requests(self, requests: dict[int, Request]) -> dict[int, RuntimeOutput]:
        outputs = self._runtime.predict(list(requests.values())) if requests else []
        return dict(zip(requests, outputs, strict=True))

    def _decode_opinions(self, item: TextInput, output: RuntimeOutput) -> _DecodedText:
        assert output.opinions is not None
        mentions = self._build_mentions(item, output)
        has_explicit_targets = item.targets is not None
        pairs = link_phrases(
            mentions,
            output.opinions,
            self.manifest.config["opinions"]["link"],
            has_explicit_targets=has_explicit_targets,
        )
        topic_input = TopicInput(item.text, item.language, [pair.vectors for pair in pairs])
        return _DecodedText(topic_input, mentions, pairs, output.opinions, has_explicit_targets)

    def _build_mentions(self, item: TextInput, output: RuntimeOutput | None) -> list[Mention]:
        text, targets = item.text, item.targets
        if output is None:
            return [
                create_skipped_mention(target.status, target.target) for target in targets or ()
            ]
        if targets is None:
            targets = [ResolvedTarget(text[slice(*span)], span, "ok") for span in output.spans]
        probability_rows = iter(softmax(output.logits, self.manifest.temperature).tolist())
        mentions = []
        for target, span, status, _ in targets:
            if span is None:
                mentions.append(create_skipped_mention(status, target))
                continue
            start, end = span
            prediction = get_top_label(self.manifest.labels, next(probability_rows))
            mentions.append(Mention(target, text[start:end], start, end, *prediction, "ok"))
        return mentions


def _create_opinion_requests(chunk: Chunk) -> dict[int, Request]:
    return {
        index: Request(item.content, item.spans, opinions=True)
        for index, item in enumerate(chunk)
        if not item.status
    }


class OpinionPair(NamedTuple):
    """A mention and its linked phrase. One of the two may be None."""

    mention: Mention | None
    phrase: Phrase | None
    vectors: OpinionVectors
    uses_phrase_label: bool
    """False for a target with at most one phrase, which keeps its label from `predict`."""


class _DecodedText(NamedTuple):
    topic_input: TopicInput
    mentions: list[Mention]
    pairs: list[OpinionPair]
    output: OpinionOutput
    has_explicit_targets: bool


def _create_non_answer_extraction(item: TextInput, classifier: TopicClassifier) -> Extraction:
    """Return the result for a text such as "N/A": neutral, and without opinions."""
    prediction = get_top_label(TEXT_LABELS, [float(label == "neutral") for label in TEXT_LABELS])
    (topics,) = classifier.assign_topics([TopicInput(item.text, None, ())])
    return Extraction(*prediction, None, "ok", (), topics[0] if topics else None)


def _create_skipped_extraction(item: TextInput, status: Status) -> Extraction:
    """Return the result for a text on which the model was not run because of `status`."""
    opinions = tuple(
        Opinion(target.target, None, None, None, None, None, {}, status)
        for target in item.targets or ()
        if target.target
    )
    return Extraction(None, None, {}, item.language, status, opinions)


def link_phrases(
    mentions: Sequence[Mention],
    opinion_output: OpinionOutput,
    link_threshold: float,
    *,
    has_explicit_targets: bool,
) -> list[OpinionPair]:
    """Pair each classified mention with each phrase whose link logit exceeds `link_threshold`.

    A mention without a phrase forms a pair by itself. So does a phrase without a mention, unless
    `has_explicit_targets` is set. The pairs are in text order.
    """
    mention_spans = [
        (mention, (mention.start, mention.end))
        for mention in mentions
        if mention.start is not None and mention.end is not None
    ]
    target_spans = {span for _, span in mention_spans}
    phrases_by_span: dict[Span, list[Phrase]] = defaultdict(list)
    pairs = []
    for phrase in opinion_output.phrases:
        linked_spans = [
            span
            for span, logit in phrase.link_logits.items()
            if logit > link_threshold and span in target_spans
        ]
        for span in linked_spans:
            phrases_by_span[span].append(phrase)
        if not linked_spans and not has_explicit_targets:
            vectors = OpinionVectors(None, phrase.span, None, phrase.topic_vector)
            pairs.append(OpinionPair(None, phrase, vectors, uses_phrase_label=True))
    for mention, span in mention_spans:
        linked_phrases, topic_vector = phrases_by_span[span], opinion_output.topic_vectors[span]
        for phrase in linked_phrases:
            vectors = OpinionVectors(span, phrase.span, topic_vector, phrase.topic_vector)
            pairs.append(OpinionPair(mention, phrase, vectors, len(linked_phrases) > 1))
        if not linked_phrases:
            vectors = OpinionVectors(span, None, topic_vector, None)
            pairs.append(OpinionPair(mention, None, vectors, uses_phrase_label=False))
    return sorted(pairs, key=_get_start_offsets)


def _build_extraction(
    decoded: _DecodedText, topics: list[str], manifest: Manifest, *, keeps_vectors: bool
) -> Extraction:
    (text, language, _), mentions, pairs, output, has_explicit_targets = decoded
    opinions = [
        _build_opinion(text, pair, topics[index], manifest, keeps_vector=keeps_vectors)
        for index, pair in enumerate(pairs)
    ]
    opinions += [Opinion(**mention.to_dict()) for mention in mentions if mention.status != "ok"]
    temperature = manifest.config["opinions"]["text_temperature"]
    prediction = get_top_label(TEXT_LABELS, softmax(output.text_logits, temperature).tolist())
    text_topic = topics[0] if topics and not pairs and not has_explicit_targets else None
    return Extraction(*prediction, language, "ok", tuple(opinions), text_topic)


def get_top_label(
    labels: Sequence[str], values: Sequence[float]
) -> tuple[str, float, dict[str, float]]:
    """Return the most probable label, its probability, and the probability `values` by label."""
    probabilities = dict(zip(labels, values, strict=True))
    label = max(probabilities, key=probabilities.__getitem__)
    return label, probabilities[label], probabilities


def _build_opinion(
    text: str, pair: OpinionPair, topic: str, manifest: Manifest, *, keeps_vector: bool
) -> Opinion:
    mention, phrase, _, uses_phrase_label = pair
    if phrase and uses_phrase_label:
        values = softmax(phrase.logits, manifest.temperature).tolist()
    else:
        assert mention is not None
        values = list(mention.probabilities.values())
    target_fields = (
        (mention.target, mention.text, mention.start, mention.end) if mention else _NO_TARGET
    )
    start, end = phrase.span if phrase else (None, None)
    phrase_text = text[start:end] if phrase else None
    label, confidence, probabilities = get_top_label(manifest.labels, values)
    create_opinion = (
        partial(EmbeddedOpinion, topic_vector=pair.vectors.mix_vectors())
        if keeps_vector
        else Opinion
    )
    return create_opinion(
        *target_fields, label, confidence, probabilities, "ok", phrase_text, start, end, topic
    )


def _get_start_offsets(pair: OpinionPair) -> list[int]:
    starts = [pair.mention and pair.mention.start, pair.phrase and pair.phrase.span[0]]
    return sorted(start for start in starts if isinstance(start, int))
