"""The runtime for the `regard` architecture: encodes each window once, then runs the heads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._core.types import TEXT_LABELS, Span
from regard._inference.batching import make_balanced_batches, pack_sequences
from regard._inference.model_store import Manifest, get_topics_directory
from regard._inference.onnx_session import check_class_count, open_session
from regard._inference.runtime_interface import (
    OpinionOutput,
    Phrase,
    Request,
    Resources,
    RuntimeOutput,
)
from regard._inference.topics import TopicEncoder
from regard._text.span_decoding import decode_target_spans, find_phrase_span, get_word_start_mask
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document

ENCODER_FILE = "encoder.onnx"
HEAD_FILE = "head.onnx"
PHRASES_FILE = "phrases.onnx"
LINKS_FILE = "links.onnx"

_BATCH_TOKENS = 256
_HEAD_TOKENS = 4096

_SpanOutput = tuple[NDArray[np.float32], ...]
"""A span's logits and, for opinions, its link logits for each token and its topic vector."""

_MAX_PHRASE_RADIUS = 16
"""The maximum number of words on either side of the word from which a phrase is decoded."""


@dataclass
class _TextState:
    """The outputs accumulated for one request across its windows."""

    document: Document
    request: Request
    logits: dict[Span, NDArray[np.float32]] = field(default_factory=dict)
    detected_spans: list[Span] = field(default_factory=list)
    topic_vectors: dict[Span, NDArray[np.float32]] = field(default_factory=dict)
    phrases: list[Phrase] = field(default_factory=list)
    window_logits: dict[Span, NDArray[np.float32]] = field(default_factory=dict)
    """Each window's contribution to the document-level logits, by window range."""


class _WindowTask(NamedTuple):
    """The work that one text requires from one window."""

    state: _TextState
    window_range: Span
    targets: dict[Span, Span]
    """The token range of each character span to classify."""
    search_range: Span | None = None
    """The tokens in which to detect targets or phrases, if any."""


class _WindowSpans(NamedTuple):
    """A task, its row in the batch, and all the spans to classify, including detected ones."""

    task: _WindowTask
    row: int
    targets: dict[Span, Span]
    phrases: dict[Span, Span]


class _EncoderJob(NamedTuple):
    """The token ids of a window, and all tasks with those ids, which share one encoder pass."""

    ids: NDArray[np.int64]
    tasks: list[_WindowTask]


class EncoderRuntime:
    """Runs the encoder, the sentiment head and, if the model has them, the opinion heads."""

    def __init__(self, directory: Path, manifest: Manifest, resources: Resources) -> None:
        self._tokenizer = Tokenizer.load(directory, manifest.normalization_version)
        self._encoder = open_session(directory / ENCODER_FILE, resources.device)
        self._head = open_session(directory / HEAD_FILE, resources.device)
        self._target_threshold = float(manifest.config.get("threshold", 0.5))
        check_class_count(self._head, manifest.labels)
        self._class_count, self._resources = len(manifest.labels), resources
        if manifest.finds_opinions:
            self._phrase_head = open_session(directory / PHRASES_FILE, resources.device)
            self._link_head = open_session(directory / LINKS_FILE, resources.device)
            self._phrase_threshold = float(manifest.config["opinions"]["phrase"])
            self.topic_encoder = TopicEncoder(get_topics_directory(directory, manifest))

    def predict(self, requests: Sequence[Request]) -> list[RuntimeOutput]:
        states = [
            _TextState(Document(request.text, self._tokenizer), request) for request in requests
        ]
        self._run_tasks(task for state in states for task in _create_initial_tasks(state))
        # A detected target near the edge of its window is classified in its own window.
        self._run_tasks(
            task
            for state in states
            for task in _create_tasks(
                state, [span for span in state.detected_spans if span not in state.logits]
            )
        )
        return [self._build_output(state) for state in states]

    def _build_output(self, state: _TextState) -> RuntimeOutput:
        spans = (
            _remove_overlaps(state.detected_spans)
            if state.request.spans is None
            else state.request.spans
        )
        logits = np.array([state.logits[span] for span in spans], dtype=np.float32)
        opinion_output = None
        if state.request.opinions:
            phrases = {phrase.span: phrase for phrase in state.phrases}
            text_logits = pool_windows(
                [state.window_logits[window_range] for window_range in state.document.window_ranges]
            )
            opinion_output = OpinionOutput(
                text_logits,
                [phrases[span] for span in _remove_overlaps(phrases)],
                state.topic_vectors,
            )
        return RuntimeOutput(spans, logits.reshape(-1, self._class_count), opinion_output)

    def _run_tasks(self, tasks: Iterable[_WindowTask]) -> None:
        jobs: dict[bytes, _EncoderJob] = {}
        for task in tasks:
            ids = task.state.document.build_window(task.window_range).ids
            jobs.setdefault(ids.tobytes(), _EncoderJob(ids, [])).tasks.append(task)
        thread_count = self._resources.available_threads
        batches = make_balanced_batches(
            jobs.values(), lambda job: len(job.ids), _BATCH_TOKENS, thread_count
        )
        self._resources.map(self._run_batch, batches)

    def _run_batch(self, jobs: list[_EncoderJob]) -> None:
        inputs = pack_sequences([job.ids for job in jobs])
        outputs, remaining_jobs = self._encoder.run(None, inputs), iter(jobs)
        for start, end, length in inputs["groups"].tolist():
            hidden_states, tags = (
                output[start:end].reshape(-1, length, output.shape[1]) for output in outputs
            )
            self._run_heads(list(islice(remaining_jobs, len(hidden_states))), hidden_states, tags)

    def _run_heads(
        self, jobs: list[_EncoderJob], hidden_states: NDArray[np.float32], tags: NDArray[np.float32]
    ) -> None:
        """Detect and classify the targets and phrases in encoded windows of equal length."""
        window_spans = [
            _WindowSpans(task, row, task.targets | self._detect_targets(task, tags[row]), {})
            for row, job in enumerate(jobs)
            for task in job.tasks
        ]
        needs_opinions = any(entry.task.state.request.opinions for entry in window_spans)
        if needs_opinions:
            self._detect_phrases(window_spans, hidden_states)
        spans = [
            (row, first + shift, last + shift)
            for task, row, targets, phrases in window_spans
            for shift in [task.state.document.prefix_length - task.window_range[0]]
            for first, last in (*targets.values(), *phrases.values())
        ]
        outputs = self._classify_spans(spans, hidden_states, needs_opinions)
        for entry in window_spans:
            _store_outputs(
                entry,
                [*islice(outputs, len(entry.targets))],
                [*islice(outputs, len(entry.phrases))],
            )

    def _classify_spans(
        self,
        spans: list[tuple[int, int, int]],
        hidden_states: NDArray[np.float32],
        needs_opinions: bool,
    ) -> Iterator[_SpanOutput]:
        batch_size = max(1, _HEAD_TOKENS // hidden_states.shape[1])
        for offset in range(0, len(spans), batch_size):
            owner, start, end = np.array(
                spans[offset : offset + batch_size], dtype=np.int64
            ).T.copy()
            inputs = {"states": hidden_states, "owner": owner}
            logits, *extra_outputs = self._head.run(None, inputs | {"start": start, "end": end})
            if needs_opinions:
                extra_outputs = self._link_head.run(
                    None, inputs | {"views": extra_outputs[0], "distance": extra_outputs[1]}
                )
            yield from zip(logits, *(extra_outputs if needs_opinions else ()), strict=True)

    def _detect_targets(self, task: _WindowTask, tags: NDArray[np.float32]) -> dict[Span, Span]:
        """Record the targets that the window detects, and return those that it classifies."""
        if task.search_range is None or task.state.request.spans is not None:
            return {}
        document = task.state.document
        spans = decode_target_spans(
            document, task.window_range, task.search_range, tags, self._target_threshold
        )
        task.state.detected_spans.extend(spans)
        ranges_by_span = {span: document.get_window_for_span(span) for span in spans}
        return {
            span: token_range
            for span, (window_range, token_range) in ranges_by_span.items()
            if window_range == task.window_range
        }

    def _detect_phrases(
        self, window_spans: list[_WindowSpans], hidden_states: NDArray[np.float32]
    ) -> None:
        # One window per call: otherwise the rounding of the logits depends on the batch size.
        outputs = [
            self._phrase_head.run(None, {"states": window[None]}) for window in hidden_states
        ]
        for (state, window_range, _, core_range), row, _, phrases in window_spans:
            if state.request.opinions and core_range is not None:
                inside, bounds, state.window_logits[window_range] = (
                    output[0] for output in outputs[row]
                )
                decoder_inputs = inside, bounds, self._phrase_threshold
                phrases.update(
                    _decode_phrases(state.document, window_range, core_range, *decoder_inputs)
                )


def _store_outputs(
    window_spans: _WindowSpans, target_outputs: list[_SpanOutput], phrase_outputs: list[_SpanOutput]
) -> None:
    """Store the outputs for one window's targets and phrases in the state of its text."""
    state = window_spans.task.state
    state.logits.update(
        zip(window_spans.targets, (output[0] for output in target_outputs), strict=True)
    )
    if not state.request.opinions:
        return
    state.topic_vectors.update(
        zip(window_spans.targets, (output[2] for output in target_outputs), strict=True)
    )
    shift = state.document.prefix_length - window_spans.task.window_range[0]

    def pool_links(links: NDArray[np.float32], token_range: Span) -> float:
        return fmean(links[token_range[0] + shift : token_range[1] + shift].tolist())

    targets = list(zip(window_spans.targets.items(), target_outputs, strict=True))
    phrases = zip(window_spans.phrases.items(), phrase_outputs, strict=True)
    for (span, phrase_range), (logits, phrase_links, topic_vector) in phrases:
        # A link's logit is the mean of both directions: phrase to target, and target to phrase.
        link_logits = {
            target: (pool_links(phrase_links, target_range) + pool_links(links, phrase_range)) / 2
            for (target, target_range), (_, links, _) in targets
        }
        state.phrases.append(Phrase(span, logits, topic_vector, link_logits))


def _create_initial_tasks(state: _TextState) -> list[_WindowTask]:
    request, document = state.request, state.document
    tasks = {task.window_range: task for task in _create_tasks(state, request.spans or ())}
    if request.spans is None or request.opinions:
        for window_range, core_range in zip(
            document.window_ranges, document.core_ranges, strict=True
        ):
            targets = tasks[window_range].targets if window_range in tasks else {}
            tasks[window_range] = _WindowTask(state, window_range, targets, core_range)
    return list(tasks.values())


def _create_tasks(state: _TextState, spans: Sequence[Span]) -> list[_WindowTask]:
    return [
        _WindowTask(
            state,
            window_range,
            {spans[index]: token_range for index, token_range in targets.items()},
        )
        for window_range, targets in state.document.group_spans_by_window(spans).items()
    ]


def _remove_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Sort `spans` and drop each span that overlaps an earlier one."""
    selected: list[Span] = []
    for span in sorted(spans):
        if not selected or span[0] >= selected[-1][1]:
            selected.append(span)
    return selected


def _decode_phrases(
    document: Document,
    window_range: Span,
    core_range: Span,
    inside: NDArray[np.float32],
    bounds: NDArray[np.float32],
    threshold: float,
) -> dict[Span, Span]:
    """Return the token range of each phrase that starts in `core_range`, by character span.

    Phrases are decoded greedily, from the word with the highest `inside` score above `threshold`.
    `bounds` scores the first and last word of that word's phrase. A phrase that overlaps an earlier
    one is dropped.
    """
    if inside.max() <= threshold:
        return {}
    word_offsets = np.flatnonzero(get_word_start_mask(document.tokens, window_range))
    window_indices = word_offsets + document.prefix_length
    word_starts = [*(word_offsets + window_range[0]).tolist(), window_range[1]]
    word_scores = inside[window_indices]
    is_used = [False] * len(window_indices)
    phrases: dict[Span, Span] = {}
    ranking = np.argsort(-word_scores, kind="stable")
    for index in ranking[: (word_scores > threshold).sum()].tolist():
        if is_used[index]:
            continue
        start_scores, end_scores = bounds[:, window_indices[index], window_indices]
        first = max(0, index - _MAX_PHRASE_RADIUS)
        first += int(start_scores[first : index + 1].argmax())
        last = index + 1 + int(end_scores[index : index + _MAX_PHRASE_RADIUS].argmax())
        if any(is_used[first:last]):
            continue
        is_used[first:last] = [True] * (last - first)
        token_range = word_starts[first], word_starts[last]
        span = (
            find_phrase_span(document, token_range)
            if core_range[0] <= token_range[0] < core_range[1]
            else None
        )
        if span and not any(span[0] < end and start < span[1] for start, end in phrases):
            phrases[span] = token_range
    return phrases


def pool_windows(window_logits: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Return the document-level logits: the sum of mean, max and min pooling over windows.

    The max and min terms let one negative window count against many positive ones.
    """
    parts = np.array(window_logits).reshape(len(window_logits), 3, -1, len(TEXT_LABELS))
    if len(window_logits) == 1:
        pooled = parts[0].sum(0)
    else:
        pooled = parts[:, 0].mean(0) + parts[:, 1].max(0) + parts[:, 2].min(0)
    logits: NDArray[np.float32] = pooled.sum(0) / len(pooled)
    return logits


open_runtime = EncoderRuntime
