"""Tokenization that keeps each token's offsets into the source text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import regex
import tokenizers
from numpy.typing import NDArray
from tokenizers import Regex, normalizers

from regard._core.types import Span
from regard._text.normalization import (
    NORMALIZATION_V1,
    NormalizedText,
    generate_shortened_forms,
    normalize_for_model,
)

TOKENIZER_FILE = "tokenizer.json"

# The tokenizer needs hundreds of bytes per character, so long texts are encoded in chunks.
_CHUNK_CHARACTERS = 20_000
_FREQUENCY_BAND_SIZE = 8000
"""Token ids are ordered by frequency. Ids in one band of this size count as equally frequent."""
# Lone surrogates, and the ligatures that normalise to whole words.
_UNSUPPORTED_CHARACTERS = re.compile("[\ud800-\udfff\ufdfa\ufdfb\u3300-\u3357]")
_UPPER_CASE_RUN = regex.compile(
    r"(?<![\w@#$])(?:\p{Lu}\W{1,3}){0,3}\p{Lu}{2,40}+(?:\W{1,3}\p{Lu}{1,40}+(?!\w))*(?!\w)"
)
"""Consecutive words in capitals, of which at least one has several letters."""
_UPPER_CASE_WORD = regex.compile(r"(?P<sentence_start>(?<=(?:^|[.!?\n])\W{0,4}))?\p{Lu}+")

# Published corpora are often pre-tokenised. These rules give them the tokens of raw text.
_DETOKENIZATION_RULES = (
    (r"(?i)-lrb-", "("),
    (r"(?i)-rrb-", ")"),
    (r"(?i)-[lr]qt-|``|''|[“”„]", '"'),
    (r"[’‘ʼ`´]", "'"),
    (r" (?=[nN] ?' ?[tT]\b)", ""),
    (r"-user-", "@user"),
    (r"-url-|https?://\S+", "url"),
)
# An encoder's vocabulary has no emoji, but it has words for what they express.
_EMOJI_BY_WORD = {
    "happy": "😀😃😄😁😊☺🙂😌😇🤗😺😸😎",
    "love": "😍🥰😘❤♥💕💖💗💙💚💛💜🧡🤍💞💓🫶😻",
    "great": "👍👌👏🙌💪💯🎉🥳🤩✨🌟🏆🥇✅🚀🔥🐐",
    "gains": "📈",
    "losses": "📉",
    "delicious": "😋🤤",
    "lol": "😂🤣😆😅",
    "sad": "😞😔😢😭☹🙁😟😥😓😿💔😕😣😖😫😩",
    "angry": "😠😡🤬😤👿💢🖕",
    "awful": "👎💩🗑❌🤡",
    "disgusting": "🤢🤮",
    "ugh": "🙄😒😑🤦😬",
}
_EMOJI_JOINERS = "[\ufe0f\u200d\U0001f3fb-\U0001f3ff]"


@dataclass(frozen=True, slots=True)
class Tokens:
    """A text's tokens, without special ones. Offsets are code points, end exclusive."""

    ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    normalized_text: str
    """The text after normalization, which is what was tokenized."""
    normalized_starts: NDArray[np.int64]
    """The start offsets in `normalized_text`. `starts` and `ends` refer to the source text."""
    normalized_ends: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.ids)

    def get_token_range(self, span: Span) -> Span:
        """Return the range of tokens that overlap the character `span`.

        If the tokenizer dropped all of its characters, return the next token, or else the last one.
        """
        first = int(self.ends.searchsorted(span[0], side="right"))
        last = int(self.starts.searchsorted(span[1], side="left"))
        first = min(first, len(self) - 1)
        return first, max(last, first + 1)


class Tokenizer:
    """A word or subword tokenizer, with the special tokens (`prefix`, `suffix`) of a window."""

    def __init__(
        self, backend: tokenizers.Tokenizer, normalization_version: int = NORMALIZATION_V1
    ) -> None:
        backend.no_padding()
        backend.no_truncation()
        # Treat a literal "[SEP]" in the input as ordinary text.
        backend.encode_special_tokens = True
        self.backend, self.normalization_version = backend, normalization_version
        probe = backend.encode("a")
        content_indices = [
            index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None
        ]
        self.prefix = np.array(probe.ids[: content_indices[0]], dtype=np.int64)
        self.suffix = np.array(probe.ids[content_indices[-1] + 1 :], dtype=np.int64)
        self._placeholder_id: int = backend.encode("?", add_special_tokens=False).ids[0]
        self._unknown_ids = backend.encode("qzxjv", add_special_tokens=False).ids
        self._is_cased = backend.encode("A").ids != probe.ids

    @classmethod
    def load(
        cls,
        directory: Path,
        normalization_version: int = NORMALIZATION_V1,
        filename: str = TOKENIZER_FILE,
    ) -> Tokenizer:
        return cls(tokenizers.Tokenizer.from_file(str(directory / filename)), normalization_version)

    def save(self, directory: Path, filename: str = TOKENIZER_FILE) -> None:
        (directory / filename).write_text(self.backend.to_str(), encoding="utf-8")

    def encode(self, text: str) -> Tokens:
        """Tokenize `text`. There is at least one token, even if every character is dropped."""
        normalized = (
            NormalizedText(text)
            if self.normalization_version == NORMALIZATION_V1
            else normalize_for_model(text, self._respell_word)
        )
        ids: list[int] = []
        offsets = []
        model_text = _UNSUPPORTED_CHARACTERS.sub("\ufffd", normalized.text)
        if self._is_cased and self.normalization_version != NORMALIZATION_V1:
            model_text = _UPPER_CASE_RUN.sub(self._restore_case, model_text)
        for start, chunk in _split_chunks(model_text):
            encoding = self.backend.encode(chunk, add_special_tokens=False)
            ids += encoding.ids
            offsets.append(np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2) + start)
        if not ids:
            ids, offsets = [self._placeholder_id], [np.array([[0, len(text)]], dtype=np.int64)]
            normalized = NormalizedText(text)
        starts, ends = np.concatenate(offsets).T.copy()
        source_offsets = normalized.to_source_offsets(starts, ends)
        return Tokens(np.array(ids, dtype=np.int64), *source_offsets, normalized.text, starts, ends)

    def _restore_case(self, run: regex.Match[str]) -> str:
        """Rewrite a run of capitals in sentence case, keeping its length.

        A cased vocabulary splits capitals into meaningless pieces. Each word gets the spelling with
        the fewest tokens, so that German nouns and acronyms keep their capitals.
        """

        def count_tokens(form: str) -> int:
            return len(self.backend.encode(form, add_special_tokens=False).ids)

        pieces, position = [], run.start()
        for word in _UPPER_CASE_WORD.finditer(run.string, *run.span()):
            forms = _generate_case_forms(word[0], word["sentence_start"] is not None)
            pieces += [run.string[position : word.start()], min(forms, key=count_tokens)]
            position = word.end()
        return "".join(pieces)

    def _respell_word(self, word: str) -> str:
        """Return the most frequent shortened form of `word`: "baaad" is "bad", "gooood" "good"."""

        def get_rarity(form: str) -> tuple[int, int, int]:
            ids = self.backend.encode(form, add_special_tokens=False).ids
            return (
                len(ids) + 99 * (ids == self._unknown_ids),
                max(ids, default=0) // _FREQUENCY_BAND_SIZE,
                -len(form),
            )

        return min(generate_shortened_forms(word), key=get_rarity)


def _generate_case_forms(word: str, is_sentence_start: bool) -> list[str]:
    """Return the spellings of the upper-case `word` that have its length, the likeliest first."""
    turkish_form = word.replace("I", "ı").replace("İ", "i").lower()
    lower_forms = [turkish_form] if "İ" in word else [word.lower(), turkish_form]
    capitalized_forms = [word[0] + form[1:] for form in lower_forms]
    forms = (
        capitalized_forms + lower_forms if is_sentence_start else lower_forms + capitalized_forms
    )
    return [form for form in dict.fromkeys([*forms, word]) if len(form) == len(word)]


def _split_chunks(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        end = start + _CHUNK_CHARACTERS
        if end < len(text) and (space := text.rfind(" ", start + 1, end)) > 0:
            end = space
        yield start, text[start:end]
        start = end


def add_normalizers(backend: tokenizers.Tokenizer) -> None:
    """Prepend detokenization and emoji rules to `backend`'s normalizer. They are saved with it."""
    normalization_version = [
        *_DETOKENIZATION_RULES,
        (_EMOJI_JOINERS, ""),
        *((f"[{emoji}]+", f" {word} ") for word, emoji in _EMOJI_BY_WORD.items()),
        (r"[\x{1F000}-\x{1FAFF}\x{2600}-\x{27BF}]+", " * "),
    ]
    steps = [
        normalizers.Replace(Regex(pattern), replacement)
        for pattern, replacement in normalization_version
    ]
    existing_steps = [] if backend.normalizer is None else [backend.normalizer]
    backend.normalizer = normalizers.Sequence([*steps, normalizers.NFKC(), *existing_steps])
