"""The training mix: the examples that each corpus contributes, and their training items."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from recipe.config import Corpus
from recipe.data import Dataset, Datasets
from regard._core.types import SENTIMENTS, Example, Span
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document
from regard._training.items import (
    TagSupervision,
    TopicVectors,
    TrainingItem,
    make_document_items,
    make_opinion_items,
    merge_by_text,
)

_MAX_JOINED_WORD_COUNT = 20
_CAPITALIZED_WORD = regex.compile(r"[@#$]\w+|\p{Lu}[\w'’.-]*")
_FUNCTION_WORDS = frozenset(
    ["the", "a", "an", "he", "she", "it", "they", "we", "his", "their", "this"]
)


class Mix:
    def __init__(self, seed: int, tokenizer: Tokenizer, topics: TopicVectors) -> None:
        self._seed, self._tokenizer, self._topics = seed, tokenizer, topics

    def create_epoch_items(
        self, datasets: Datasets, epoch: int, epoch_count: int
    ) -> list[TrainingItem]:
        items: list[TrainingItem] = []
        for dataset in datasets.values():
            if (first_epoch := dataset.corpus.first_epoch) <= epoch:
                examples = self._sample_examples(
                    dataset, epoch - first_epoch, epoch_count - first_epoch
                )
                items += self.create_items(dataset.corpus, examples)
        return items

    def create_items(self, corpus: Corpus, examples: Sequence[Example]) -> Iterator[TrainingItem]:
        topic_vectors = self._topics(examples, own_words=corpus.reader == "ours")
        bias = (0.0, corpus.neutral_bias, 0.0)
        for example, vectors in zip(examples, topic_vectors, strict=True):
            supervision = _get_tag_supervision(corpus, example)
            if corpus.opinions is None:
                document = Document(example.text, self._tokenizer)
                items = list(
                    make_document_items(document, example, SENTIMENTS, supervision).values()
                )
            else:
                items = make_opinion_items(
                    example, self._tokenizer, SENTIMENTS, supervision, corpus.opinions, vectors
                )
            yield from (replace(item, bias=bias) for item in items)

    def _sample_examples(
        self, dataset: Dataset, shard_index: int, shard_count: int
    ) -> list[Example]:
        """Return one shard of the corpus's passes, with some short texts joined in pairs."""
        rng = random.Random(f"{self._seed}/{dataset.corpus.name}/joined/{shard_index}")
        examples, pending = [], None
        for example in self._slice_passes(dataset, shard_index, shard_count):
            if (
                len(example.text.split()) > _MAX_JOINED_WORD_COUNT
                or rng.random() >= dataset.corpus.join_share
            ):
                examples.append(example)
            elif pending is None:
                pending = example
            else:
                examples.append(join_examples(pending, example))
                pending = None
        return examples if pending is None else [*examples, pending]

    def _slice_passes(self, dataset: Dataset, shard_index: int, shard_count: int) -> list[Example]:
        """Return one slice of the concatenated passes, each of which has its own random order."""
        examples = [
            example
            for example in merge_by_text(dataset.train)
            if example.annotations or example.opinions or example.label or example.complete
        ]
        shard_size = len(examples) * dataset.corpus.passes / shard_count
        start, end = round(shard_index * shard_size), round((shard_index + 1) * shard_size)
        order: list[Example] = []
        while len(order) < end:
            rng = random.Random(f"{self._seed}/{dataset.corpus.name}/{len(order)}")
            order += rng.sample(examples, len(examples))
        return order[start:end]


def join_examples(first: Example, second: Example) -> Example:
    """Join two examples as two lines of one text."""
    offset = len(first.text) + 1

    def shift_span(span: Span | None) -> Span | None:
        return span and (span[0] + offset, span[1] + offset)

    annotations = (
        replace(annotation, start=annotation.start + offset, end=annotation.end + offset)
        for annotation in second.annotations
    )
    opinions = (
        replace(opinion, target=shift_span(opinion.target), phrase=shift_span(opinion.phrase))
        for opinion in second.opinions
    )
    labels = {first.label, second.label} - {"neutral"} or {"neutral"}
    return Example(
        f"{first.text}\n{second.text}",
        (*first.annotations, *annotations),
        first.location,
        first.complete and second.complete,
        (*first.opinions, *opinions),
        None if None in labels else "mixed" if len(labels) > 1 else labels.pop(),
    )


def _get_tag_supervision(corpus: Corpus, example: Example) -> TagSupervision | None:
    """Return the target spans and loss weights with which `example` trains the tagger."""
    if not corpus.tag_weight:
        return None
    spans = [(annotation.start, annotation.end) for annotation in example.annotations]
    if not corpus.names_only:
        return TagSupervision(tuple(spans), corpus.tag_weight)
    # A capitalized word may be an unannotated name, and any other word an unannotated aspect.
    unknown_spans = [*(match.span() for match in _CAPITALIZED_WORD.finditer(example.text)), *spans]
    name_spans = [span for span in spans if _is_name(example.text[slice(*span)], example.text)]
    weighted_spans = [(*span, 0.0) for span in unknown_spans]
    weighted_spans += [(*span, corpus.tag_weight) for span in name_spans]
    return TagSupervision(tuple(name_spans), corpus.tag_weight / 3, tuple(weighted_spans))


def _is_name(target: str, text: str) -> bool:
    words = target.split()
    is_cased = all(word[0].isupper() for word in (words[0], words[-1])) or text.islower()
    return is_cased and len(words) <= 4 and words[0].lower() not in _FUNCTION_WORDS
