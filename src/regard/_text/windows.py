"""Splitting a text into token windows, and padding windows into a batch.

The windows depend only on the text, and a mention's window only on the text and that mention.
Requesting more targets therefore never changes a prediction.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from regard._core.types import Span
from regard._text.normalization import NORMALIZATION_V1, NormalizedText, normalize_lines
from regard._text.segmentation import find_addresses, find_sentence_ends
from regard._text.tokenization import Tokenizer, Tokens

MAX_PACKED_TOKENS = 64
"""Sentences may share a window up to this many tokens. A text this short is never split."""
MAX_WINDOW_TOKENS = 126
"""A sentence longer than this is covered by overlapping windows of this many tokens."""
MIN_CONTEXT_TOKENS = 31
"""The minimum context on each side of a mention, in a window that splits its sentence."""
MAX_TARGET_TOKENS = 192
"""A longer target is truncated to this many tokens."""

_ANAPHORIC_START = regex.compile(
    r"\W{0,3}(?:(?:and|but|so|however|unfortunately|sadly),? )?"
    r"(?:it|its|they|their|he|his|she|her|this|that|these|those|both)\b",
    regex.IGNORECASE,
)
_HEADING = regex.compile(r"[^\n.!?:]{1,30}:\s|(?i:pros|cons) \.\n")
_LINE_START = regex.compile(r"(?<=\n)")
_MAX_FRAGMENT_TOKENS = 4

type Batch = dict[str, NDArray[np.int64]]
"""The input arrays of every network, in both PyTorch and ONNX."""
INPUT_NAMES = ("ids", "lengths", "owner", "start", "end")


@dataclass(frozen=True, slots=True)
class Window:
    """One network input: token ids, including special tokens, and the targets' token ranges."""

    ids: NDArray[np.int64]
    targets: tuple[Span, ...]


class Document:
    """A tokenized text and its windows. Ranges are token indices, end exclusive."""

    def __init__(self, text: str, tokenizer: Tokenizer) -> None:
        self.text = text
        self.tokens = tokenizer.encode(text)
        self._tokenizer = tokenizer
        plan = list(_plan_windows(self.tokens, tokenizer.normalization_version))
        self.window_ranges = [window_range for window_range, _ in plan]
        """The token range of each default window."""
        self.core_ranges = [core_range for _, core_range in plan]
        """The tokens for which each window has the best context. They partition the text."""
        self._core_starts = [first for first, _ in self.core_ranges]

    @cached_property
    def normalized(self) -> NormalizedText:
        """The normalized text for any model version, with addresses replaced by line breaks."""
        normalized = normalize_lines(self.text)
        return normalized.apply_edits(
            (start, end, "\n") for start, _, end in find_addresses(normalized.text)
        )

    @property
    def prefix_length(self) -> int:
        """The number of special tokens before the text in a window."""
        return len(self._tokenizer.prefix)

    def get_window_for_span(self, span: Span) -> tuple[Span, Span]:
        """Return the token ranges of the window that classifies `span`, and of `span` itself."""
        first, last = self.tokens.get_token_range(span)
        last = min(last, first + MAX_TARGET_TOKENS)
        index = bisect_right(self._core_starts, first) - 1
        window_range = self.window_ranges[index]
        splits_sentence = window_range[1] > self.core_ranges[index][1]
        if last > window_range[1] - (MIN_CONTEXT_TOKENS // 2 if splits_sentence else 0):
            window_range = (
                max(0, first - MIN_CONTEXT_TOKENS),
                min(len(self.tokens), last + MIN_CONTEXT_TOKENS),
            )
        return window_range, (first, last)

    def group_spans_by_window(self, spans: Sequence[Span]) -> dict[Span, dict[int, Span]]:
        """Map each required window's range to the token ranges of its `spans`, by span index."""
        groups: dict[Span, dict[int, Span]] = {}
        for index, span in enumerate(spans):
            window_range, token_range = self.get_window_for_span(span)
            groups.setdefault(window_range, {})[index] = token_range
        return groups

    def build_window(self, window_range: Span, targets: Sequence[Span] = ()) -> Window:
        """Build the network input for `window_range`. `targets` are token ranges in the text."""
        ids = self.tokens.ids[window_range[0] : window_range[1]]
        shift = self.prefix_length - window_range[0]
        return Window(
            np.concatenate([self._tokenizer.prefix, ids, self._tokenizer.suffix]),
            tuple((first + shift, last + shift) for first, last in targets),
        )

    def get_character_span(self, token_range: Span) -> Span:
        """Return the character span that `token_range` covers."""
        return int(self.tokens.starts[token_range[0]]), int(self.tokens.ends[token_range[1] - 1])


def _plan_windows(tokens: Tokens, normalization_version: int) -> Iterator[tuple[Span, Span]]:
    """Yield the token range and the core range of each default window."""
    for first, last in _group_sentences(tokens, normalization_version):
        start, core_start = first, first
        while start + MAX_WINDOW_TOKENS < last:
            core_end = start + MAX_WINDOW_TOKENS - MIN_CONTEXT_TOKENS
            yield (start, start + MAX_WINDOW_TOKENS), (core_start, core_end)
            start, core_start = (
                min(core_end - MIN_CONTEXT_TOKENS, last - MAX_WINDOW_TOKENS),
                core_end,
            )
        yield (start, last), (core_start, last)


def _group_sentences(tokens: Tokens, normalization_version: int) -> Iterator[Span]:
    """Yield the token range of each sentence together with the sentences that depend on it.

    Examples of dependent sentences are "It leaks." and "Never again!". Independent sentences are
    kept separate, because their sentiment would bias the prediction. A short text is one group.
    """
    group_start, text, starts = 0, tokens.normalized_text, tokens.normalized_starts
    if len(tokens) > MAX_PACKED_TOKENS:
        ends = find_sentence_ends(text, split_lines=normalization_version != NORMALIZATION_V1)
        boundaries = sorted({0, *starts.searchsorted(ends).tolist(), len(tokens)})
        is_under_heading = False
        for start, end in pairwise(boundaries):
            offset = int(starts[start])
            depends_on_previous = end - start <= _MAX_FRAGMENT_TOKENS or bool(
                _ANAPHORIC_START.match(text, offset)
            )
            if normalization_version != NORMALIZATION_V1:
                # List items depend on their heading ("Cons:"), and a heading starts a new group.
                is_heading = bool(_HEADING.match(text, offset))
                is_under_heading = is_heading or (
                    is_under_heading and bool(_LINE_START.match(text, offset))
                )
                depends_on_previous = not is_heading and (depends_on_previous or is_under_heading)
            if start > group_start and (
                end - group_start > MAX_PACKED_TOKENS or not depends_on_previous
            ):
                yield group_start, start
                group_start = start
    yield group_start, len(tokens)


def make_batch(windows: Sequence[Window]) -> Batch:
    """Pad S `windows` that contain M targets in total.

    Returns:
        `ids` [S, T], padded with zeros past `lengths` [S], and `owner`, `start` and `end` [M].
        Target m is the tokens `start[m]` to `end[m]`, end exclusive, of window `owner[m]`.
    """
    lengths = np.array([len(window.ids) for window in windows], dtype=np.int64)
    ids = np.zeros((len(windows), lengths.max()), dtype=np.int64)
    for row, window in zip(ids, windows, strict=True):
        row[: len(window.ids)] = window.ids
    targets = [(row, *span) for row, window in enumerate(windows) for span in window.targets]
    owner, start, end = np.array(targets, dtype=np.int64).reshape(-1, 3).T.copy()
    return {"ids": ids, "lengths": lengths, "owner": owner, "start": start, "end": end}
