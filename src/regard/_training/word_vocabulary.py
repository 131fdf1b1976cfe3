"""The vocabulary, tokenizer and initial vectors of a word-level network."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import Regex, normalizers, pre_tokenizers

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._io.vectors import MAX_EXTRA_WORDS, read_vectors
from regard._text.normalization import NORMALIZATION_V1, normalize_for_model
from regard._text.tokenization import Tokenizer

_PADDING_TOKEN, _UNKNOWN_TOKEN, _SPARE_TOKEN = "[PAD]", "[UNK]", "[SPARE]"

# Raw text and text with Penn Treebank tokenization must yield the same words.
_REPLACEMENTS = {
    r"[\p{Cf}\x{FE0F}]": "",
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``|''|[“”„]": '"',
    "[`‘’ʼ]": "'",
    "-{2,}|[–—]": "--",
    r"\.{2,}": "...",
}
_LETTER_PATTERN = r"[\w&&[^\p{Han}\p{Hiragana}]]"
_WORD_PATTERN = "|".join(
    [
        r"https?://\S+",
        r"[:;]-?(?:[()]|[dp]\b)",
        r"(?:n't|'s|'m|'d|'re|'ve|'ll)\b",
        r"\d+(?:[.,:]\d+)+",
        r"can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b)",
        rf"{_LETTER_PATTERN}+?(?=n't\b)",
        rf"{_LETTER_PATTERN}+",
        r"\.\.\.|--|\S",
    ]
)
_NORMALIZER = normalizers.Sequence(
    [
        normalizers.NFKC(),
        normalizers.Lowercase(),
        *(
            normalizers.Replace(Regex(pattern), replacement)
            for pattern, replacement in _REPLACEMENTS.items()
        ),
    ]
)
_SPLITTER = pre_tokenizers.Split(Regex(_WORD_PATTERN), "removed", invert=True)


@dataclass(frozen=True)
class WordVocabulary:
    tokenizer: Tokenizer
    """Id 0 is padding and id 1 is the unknown word. Training words follow, most frequent first."""
    vectors: NDArray[np.floating[Any]]
    """One row for each id."""
    seen_word_count: int
    """Ids below this value occur in training. Higher ids exist only with pretrained vectors."""
    source: str
    """The display name of the vectors."""


def build_vocabulary(
    texts: Sequence[str],
    vectors: Path | None,
    *,
    dimensions: int = 300,
    seed: int,
    normalization_version: int = NORMALIZATION_V1,
    vocabulary_texts: Iterable[str] | None = None,
) -> WordVocabulary:
    """Assign ids to the words of the training `texts`, then to other words that have a vector.

    Args:
        texts: The training texts.
        vectors: A file of pretrained vectors, or None to initialize them randomly.
        dimensions: The vector size if `vectors` is None.
        seed: The seed of the random vectors.
        normalization_version: The text normalization that the tokenizer applies.
        vocabulary_texts: Restricts the other words to those in these texts. By default they are the
            first `MAX_EXTRA_WORDS` of the file.

    Raises:
        InputError: No training word has a vector in `vectors`.
    """
    if normalization_version != NORMALIZATION_V1:
        texts = [normalize_for_model(text, str).text for text in texts]
    counts = Counter(word for text in texts for word in split_words(text))
    words = [
        _PADDING_TOKEN,
        _UNKNOWN_TOKEN,
        *sorted(counts, key=lambda word: (-counts[word], word)),
    ]
    seen_word_count = len(words)
    rng = np.random.default_rng(seed)
    if vectors is None:
        log.info(
            Message(
                t"No word vectors were given, so they are learned from the training data alone. "
                t"Pretrained ones ({Option('vectors')}) usually score several points higher."
            )
        )
        table = rng.normal(0, 0.1, (seen_word_count, dimensions)).astype(np.float32)
        table[:2] = 0
        return WordVocabulary(
            build_word_tokenizer(words, normalization_version),
            table,
            seen_word_count,
            "learned from the training data",
        )

    required_words = set(counts).union(*map(split_words, vocabulary_texts or ()))
    max_extra_words = MAX_EXTRA_WORDS if vocabulary_texts is None else 0
    pretrained = read_vectors(
        vectors,
        normalize_word=normalize_vector_word,
        required_words=required_words,
        max_extra_words=max_extra_words,
    )
    known_vectors = [pretrained.rows[word] for word in words if word in pretrained.rows]
    if not known_vectors:
        raise InputError(
            f"No word of the training data has a vector in {vectors}. "
            "Check that the vectors are for the data's language."
        )
    words += [word for word in pretrained.rows if word not in counts] or [_SPARE_TOKEN]
    half_table = np.zeros((len(words), pretrained.dimensions), np.float16)
    # A training word that is missing from the file gets a small random vector.
    half_table[2:seen_word_count] = rng.normal(
        0, np.std(known_vectors) / 4, (seen_word_count - 2, pretrained.dimensions)
    )
    for row, word in zip(half_table, words, strict=True):
        if word in pretrained.rows:
            row[:] = pretrained.rows[word]
    log.info(
        "Word vectors from %s cover %s of the %s training words, and %s others.",
        pretrained.name,
        *(
            f"{count:,}"
            for count in (
                len(known_vectors),
                len(counts),
                len(pretrained.rows) - len(known_vectors),
            )
        ),
    )
    return WordVocabulary(
        build_word_tokenizer(words, normalization_version),
        half_table,
        seen_word_count,
        pretrained.name,
    )


def split_words(text: str) -> list[str]:
    normalized = _NORMALIZER.normalize_str(text.encode(errors="replace").decode())
    return [word for word, _ in _SPLITTER.pre_tokenize_str(normalized)]


def normalize_vector_word(word: str) -> str | None:
    """Return a vector file's `word` in normalized form, or None if it is not one token."""
    if word.isascii() and word.isalnum():
        return word.lower()
    parts = split_words(word)
    return parts[0] if len(parts) == 1 else None


def build_word_tokenizer(words: Sequence[str], normalization_version: int) -> Tokenizer:
    ids = {word: index for index, word in enumerate(words)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, _UNKNOWN_TOKEN))
    backend.normalizer = _NORMALIZER
    backend.pre_tokenizer = _SPLITTER
    return Tokenizer(backend, normalization_version)
