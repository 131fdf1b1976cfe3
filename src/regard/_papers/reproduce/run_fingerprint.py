"""Digests of a run's inputs, which detect changes to the split, the tokenization or a lexicon."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from regard._core.types import SENTIMENTS, Example
from regard._networks.transformer import load_encoder
from regard._papers.linear.architectures import (
    INDUCED_LEXICON,
    get_linear_architectures,
    split_lexicon_names,
)
from regard._papers.linear.contexts import extract_contexts
from regard._papers.networks.registry import get_network_architectures
from regard._papers.reproduce.run_plan import RunSpec
from regard._papers.reproduce.standard_corpora import (
    CorpusSplits,
    compute_digest,
    compute_examples_digest,
)
from regard._text.normalization import NORMALIZATION_V1
from regard._training.items import make_items
from regard._training.word_vocabulary import build_word_tokenizer, split_words

PAPER_NORMALIZATION = NORMALIZATION_V1
"""The text normalization of the papers and of the committed records."""


def compute_fingerprint(run: RunSpec, data: CorpusSplits) -> dict[str, str]:
    def get_cached_digest(key: str, compute: Callable[[], str]) -> str:
        if key not in data.digest_cache:
            data.digest_cache[key] = compute()
        return data.digest_cache[key]

    digests = {
        "split": get_cached_digest(
            f"seed {run.seed}", lambda: compute_examples_digest(data.get_train_and_dev(run.seed)[1])
        )
    }
    examples = [*data.train, *(data.dev or ()), *(data.test or ())]
    if run.model not in get_linear_architectures():
        encoder = get_network_architectures()[run.model].encoder
        return digests | {
            "tokens": get_cached_digest(f"ids {encoder}", lambda: _hash_windows(examples, encoder))
        }
    digests["tokens"] = get_cached_digest("words", lambda: _hash_contexts(examples))
    lexicon_names = split_lexicon_names(str(run.overrides.get("lexicons", "")))
    paths = [Path(name).expanduser() for name in lexicon_names if name != INDUCED_LEXICON]
    if file_digests := [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()
    ]:
        digests["lexicons"] = compute_digest(file_digests)
    return digests


def _hash_contexts(examples: list[Example]) -> str:
    mentions = (
        (example.text, [(annotation.start, annotation.end) for annotation in example.annotations])
        for example in examples
    )
    return compute_digest(
        [
            (context.left, context.target, context.right)
            for context in extract_contexts(mentions, None)
        ]
    )


def _hash_windows(examples: list[Example], encoder: str | None) -> str:
    """Hash the tokens of each window and the token range of its target."""
    if encoder:
        tokenizer = load_encoder(encoder)[1]
        tokenizer.normalization_version = PAPER_NORMALIZATION
    else:
        words = {word for example in examples for word in split_words(example.text)}
        tokenizer = build_word_tokenizer(["[PAD]", "[UNK]", *sorted(words)], PAPER_NORMALIZATION)
    tokens_by_id = {token_id: token for token, token_id in tokenizer.backend.get_vocab().items()}
    windows = (item.window for item in make_items(examples, tokenizer, SENTIMENTS, shared=False))
    return compute_digest(
        [
            (
                [tokens_by_id[token_id] for token_id in window.ids.tolist()],
                [*map(int, window.targets[0])],
            )
            for window in windows
        ]
    )
