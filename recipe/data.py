"""Reading the corpora, splitting those without splits, and removing held-out texts."""

import functools
import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from recipe.config import RECIPE_DIRECTORY, Corpus, Recipe, read_recipe
from recipe.our_labels import hash_text, read_label_files
from recipe.overlap import OverlapIndex
from recipe.readers import read_files
from regard._core.files import atomic_write
from regard._core.types import Example
from regard._io.corpora.preparation import split_examples
from regard._text.matching import get_sentence_key

type FindOverlap = Callable[[str], str | None]

_SPLIT_SEED = 0
_RETOKENIZED_TWITTER_FILES = ("z-dataset/dong/train.conll",)
"""The Twitter corpus in the Z-Dataset's tokenization and the same row order, to match the two."""


@dataclass
class Dataset:
    """The splits of one corpus."""

    corpus: Corpus
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    removed: Counter[str] = field(default_factory=Counter)
    """The number of texts removed from `train`, by reason."""

    def remove_examples(self, reasons: Iterable[str | None]) -> None:
        """Remove each training example whose element of `reasons` is not None."""
        pairs = list(zip(self.train, reasons, strict=True))
        self.removed.update(reason for _, reason in pairs if reason)
        self.train = [example for example, reason in pairs if not reason]


type Datasets = dict[str, Dataset]


def read_datasets(recipe: Recipe, data_directory: Path) -> Datasets:
    """Read and split every corpus of `recipe`. Held-out texts are not removed yet."""
    datasets = {}
    for corpus in recipe.corpora:
        train, dev, test = (
            read_label_files(data_directory, patterns)
            if corpus.reader == "ours"
            else read_files(data_directory, patterns, corpus.reader)
            for patterns in (corpus.train, corpus.dev, corpus.test)
        )
        datasets[corpus.name] = Dataset(corpus, train, dev, test)
    # ASTE's validation sentences come from SemEval-2014's training split, so both hold them out.
    for name, aste_name in (("Restaurant", "ASTE 14res"), ("Laptop", "ASTE 14lap")):
        if name in datasets and aste_name in datasets:
            dataset, dev_keys = datasets[name], _get_sentence_keys(datasets[aste_name].dev)
            examples, dataset.train, dataset.dev = dataset.train, [], []
            for example in examples:
                is_dev = get_sentence_key(example.text) in dev_keys
                (dataset.dev if is_dev else dataset.train).append(example)
    for dataset in datasets.values():
        corpus = dataset.corpus
        for share, examples in ((corpus.test_share, dataset.test), (corpus.dev_share, dataset.dev)):
            if share:
                dataset.train, held_out_examples = split_examples(dataset.train, share, _SPLIT_SEED)
                examples.extend(held_out_examples)
    if twitter := datasets.get("Twitter"):
        dev_keys = _get_sentence_keys(datasets["Z-Dataset"].dev)
        retokenized = _read_retokenized_tweets(data_directory, twitter)
        twitter.dev = [
            example
            for example in twitter.train
            if get_sentence_key(retokenized[example.text]) in dev_keys
        ]
    return datasets


def read_held_out_texts(
    datasets: Datasets, recipe: Recipe, data_directory: Path, extra_paths: Iterable[Path] = ()
) -> list[str]:
    """Return every validation and test text, our test cases, and the texts in `extra_paths`."""
    texts = [*_read_evaluation_texts(datasets, recipe, data_directory), *_read_test_cases()]
    for path in extra_paths:
        lines = path.read_text(encoding="utf-8").split("\n")
        texts += [json.loads(line)["text"] for line in lines if line]
    return texts


def remove_held_out(
    datasets: Datasets, held_out_texts: list[str], data_directory: Path, cache_directory: Path
) -> None:
    """Remove each training text that repeats one of `held_out_texts`."""
    with _cache_overlaps(held_out_texts, cache_directory) as find_overlap:
        if "Twitter" in datasets:
            _remove_held_out_tweets(datasets, data_directory, find_overlap)
        for dataset in datasets.values():
            dataset.remove_examples(find_overlap(example.text) for example in dataset.train)
    if semeval_2016 := datasets.get("SemEval-2016 restaurants"):
        # It relabels many sentences of SemEval-2014 under other rules. The older labels are kept.
        older_keys = _get_sentence_keys(datasets["Restaurant"].train)
        semeval_2016.remove_examples(
            "in Restaurant" if get_sentence_key(example.text) in older_keys else None
            for example in semeval_2016.train
        )


def _read_evaluation_texts(datasets: Datasets, recipe: Recipe, data_directory: Path) -> list[str]:
    examples = read_files(data_directory, recipe.held_out, "corpus")
    for dataset in datasets.values():
        examples += dataset.dev + dataset.test
    texts = [example.text for example in examples]
    if recipe.held_out_by:
        other_recipe = read_recipe(RECIPE_DIRECTORY / recipe.held_out_by)
        other_datasets = read_datasets(other_recipe, data_directory)
        texts += _read_evaluation_texts(other_datasets, other_recipe, data_directory)
    return texts


@contextmanager
def _cache_overlaps(held_out_texts: list[str], cache_directory: Path) -> Iterator[FindOverlap]:
    """Yield `OverlapIndex.find_overlap` with a cache on disk, since matching takes minutes."""
    path = cache_directory / f"overlaps-{hash_text(ascii(sorted(set(held_out_texts))))}.json"
    overlaps = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    get_index = functools.cache(lambda: OverlapIndex(held_out_texts))

    def find_overlap(text: str) -> str | None:
        if (key := hash_text(text)) not in overlaps:
            overlaps[key] = get_index().find_overlap(text)
        return overlaps[key] or None

    yield find_overlap
    cache_directory.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(overlaps), encoding="utf-8")


def _remove_held_out_tweets(
    datasets: Datasets, data_directory: Path, find_overlap: FindOverlap
) -> None:
    """Remove a tweet from Twitter and the Z-Dataset if it is held out in either tokenization."""
    twitter, z_dataset = datasets["Twitter"], datasets["Z-Dataset"]
    retokenized = _read_retokenized_tweets(data_directory, twitter)
    texts = [example.text for example in twitter.train]
    reasons = [find_overlap(text) or find_overlap(retokenized[text]) for text in texts]
    removed_keys = {
        get_sentence_key(retokenized[text])
        for text, reason in zip(texts, reasons, strict=True)
        if reason
    }
    twitter.remove_examples(reasons)
    z_dataset.remove_examples(
        "held out in Twitter" if get_sentence_key(example.text) in removed_keys else None
        for example in z_dataset.train
    )


def _read_retokenized_tweets(data_directory: Path, twitter: Dataset) -> dict[str, str]:
    examples = read_files(data_directory, _RETOKENIZED_TWITTER_FILES, "corpus")
    pairs = zip(twitter.train, examples, strict=True)
    return {original.text: retokenized.text for original, retokenized in pairs}


def _read_test_cases() -> list[str]:
    """Return the texts of the repository's hard cases and behavioural suite."""
    repository, texts = RECIPE_DIRECTORY.parent, []
    for path in sorted((repository / "tests").rglob("*.jsonl")):
        rows = map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1])
        texts += [row["text"] for row in rows if "case" in row and isinstance(row["text"], str)]
    suite = tomllib.loads((repository / "benchmarks/behaviour.toml").read_text(encoding="utf-8"))
    return [*texts, *_iterate_sentences(suite)]


def _iterate_sentences(value: object) -> Iterator[str]:
    """Yield each string of several words in a nested TOML `value`."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iterate_sentences(child)
    elif isinstance(value, str) and " " in value:
        yield value


def _get_sentence_keys(examples: Iterable[Example]) -> set[str]:
    return {get_sentence_key(example.text) for example in examples}
