"""`regard.evaluate`: reads labelled files and runs every scorer that their annotations allow."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from regard._analysis.options import TopicSource
from regard._analysis.plan import read_topics
from regard._core.console import log
from regard._core.errors import InputError, Option
from regard._core.types import OTHER_TOPIC, Example, Extraction, TopicExample, TopicExampleSource
from regard._evaluation.label_scoring import score_classification, score_detection, score_texts
from regard._evaluation.opinion_scoring import score_opinions
from regard._evaluation.scores import Evaluation, TopicEvaluation
from regard._evaluation.topic_scoring import score_topics
from regard._inference.codebook import merge_topic_names, normalize_topic_name
from regard._inference.model import Model, get_router, load
from regard._inference.predictor import get_top_label
from regard._inference.topics import Topics, check_topics
from regard._io.corpora.corpus import Corpus, CorpusSource, list_corpus_sources, read_corpus
from regard._io.corpora.labels import add_phrases_as_targets, count_labels, map_to_model_labels
from regard._io.corpora.preparation import find_label_conflicts
from regard._io.tables.columns import format_names
from regard._io.topic_examples import read_topic_examples


class _CodebookArguments(NamedTuple):
    topics: Topics | None = None
    examples: tuple[TopicExample, ...] | None = None

    @property
    def is_set(self) -> bool:
        return self.topics is not None or self.examples is not None


def evaluate(
    files: CorpusSource | Iterable[CorpusSource],
    *,
    model: Model | str | os.PathLike[str] | None = None,
    find_targets: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    topics: TopicSource | None = None,
    topic_examples: TopicExampleSource | None = None,
) -> list[Evaluation | TopicEvaluation]:
    """Score a model on labelled files, as `regard evaluate` does.

    Args:
        files: One or more paths, or pandas or Polars frames.
        model: A loaded model or a model directory. By default, the bundled model.
        find_targets: Whether the files annotate every target, so that detection is scored too.
        sheet: The worksheet to read from a workbook.
        encoding: The encoding of text files. By default, it is detected.
        header: Whether the first row of a table holds column names. By default, it is detected.
        text_column: The column of texts. By default, it is inferred.
        target_column: The column of targets. By default, it is inferred.
        label_column: The column of gold labels. By default, it is inferred.
        topics: Topic names, a mapping from names to keywords, or the path of a topics file.
            Without `topics` and `topic_examples`, the names in each file's `topic` column are used.
        topic_examples: Texts with their topics, as for `Model.extract`.

    Returns:
        One evaluation for each file, in input order. A file that has topics but no labels gives a
        `TopicEvaluation`.

    Raises:
        RegardError: A file cannot be read or has nothing to score, the model cannot be loaded, or
            `find_targets` is set for a model that cannot detect targets.
    """
    sources = list_corpus_sources(files)
    if not sources:
        raise InputError("There are no files to evaluate on. Give at least one.")
    if not isinstance(model, Model):
        model = load(model)
    if find_targets and not model.finds_targets:
        raise InputError(
            t"The model at {model.path} was not trained to find targets. "
            t"Leave out {Option('find_targets')}, or use the bundled model."
        )
    codebook = _CodebookArguments(
        None if topics is None else read_topics(topics),
        None if topic_examples is None else read_topic_examples(topic_examples),
    )
    corpora = []
    for source in sources:  # Read and validate every file before the slow scoring starts.
        corpus = read_corpus(
            source,
            sheet=sheet,
            encoding=encoding,
            header=header,
            text_column=text_column,
            target_column=target_column,
            label_column=label_column,
            complete=find_targets,
            categories=model.finds_opinions,
        )
        _validate_codebook(codebook, corpus, model)
        corpora.append(_prepare_corpus(corpus, model))
    return [_score_corpus(model, corpus, codebook) for corpus in corpora]


def score_model(model: Model, examples: Iterable[Example]) -> Evaluation:
    """Score target classification, and detection if both `model` and `examples` support it."""
    examples = map_to_model_labels(model.labels, examples)
    result = score_classification(model, examples)
    complete_examples = [example for example in examples if example.complete]
    if complete_examples and model.finds_targets:
        return replace(result, finding=score_detection(model, complete_examples))
    return result


def _get_topic_names(examples: Sequence[Example]) -> list[str]:
    """Return the sorted gold topics of `examples`, without `OTHER_TOPIC`."""
    names = {opinion.topic for example in examples for opinion in example.opinions if opinion.topic}
    return sorted(name for name in names if normalize_topic_name(name) != OTHER_TOPIC)


def _validate_codebook(codebook: _CodebookArguments, corpus: Corpus, model: Model) -> None:
    """Check that `codebook` can be scored on `corpus`, and warn of what biases the scores."""
    if not codebook.is_set:
        return
    get_router(model).primary.get_topic_encoder()  # Raises if the model lacks the heads.
    gold_names = _get_topic_names(corpus.examples)
    if not gold_names:
        raise InputError(
            t"{corpus.name} has no topics to score. Add a column 'topic', or leave out "
            t"{Option('topics')} and {Option('topic_examples')}."
        )
    examples = codebook.examples or ()
    names = merge_topic_names(check_topics(codebook.topics) if codebook.topics else (), examples)
    keys = set(map(normalize_topic_name, names))
    if missing := [name for name in gold_names if normalize_topic_name(name) not in keys]:
        log.warning(
            "%s has topics that the codebook lacks, so their recall is 0: %s.",
            *(corpus.name, format_names(missing)),
        )
    example_texts = {example.text for example in examples}
    if overlap_count := sum(example.text in example_texts for example in corpus.examples):
        log.warning(
            "Texts in %s that are also topic examples, which inflates the scores: %s.",
            *(corpus.name, f"{overlap_count:,}"),
        )


def _prepare_corpus(corpus: Corpus, model: Model) -> Corpus:
    """Map the labels of `corpus` to the model's, log its warnings and check that it has labels."""
    for message in corpus.warnings:
        log.warning(message)
    examples = map_to_model_labels(model.labels, corpus.examples)
    has_opinions = any(example.opinions or example.label for example in examples)
    if has_opinions and not model.finds_opinions:
        log.info("The model lacks the heads for %s's phrases, topics and text labels.", corpus.name)
    has_opinion_labels = model.finds_opinions and (
        count_labels(add_phrases_as_targets(examples))
        or any(example.label for example in examples)
        or _get_topic_names(examples)
    )
    if not (count_labels(examples) or has_opinion_labels):
        raise InputError(
            f"{corpus.name} has no labelled target to score. Each row needs a text, a target "
            "that occurs in it, and a label."
        )
    for message in find_label_conflicts(examples):
        log.warning(message)
    return replace(corpus, examples=examples)


def _score_corpus(
    model: Model, corpus: Corpus, codebook: _CodebookArguments
) -> Evaluation | TopicEvaluation:
    log.info("Scoring %s", corpus.name)
    examples, opinion_scores, topic_scores = corpus.examples, None, None
    extractions: list[Extraction] = []
    if model.finds_opinions and any(example.opinions or example.label for example in examples):
        extractions = extract_examples(model, examples, codebook)
        opinion_scores = score_opinions(examples, extractions)
        if topic_scores := score_topics(examples, extractions):
            topic_scores = replace(topic_scores, file=corpus.name, skipped=corpus.skipped_count)
    if count_labels(examples):
        result = score_model(model, examples)
    elif count_labels(phrase_examples := add_phrases_as_targets(examples)):
        result = replace(score_classification(model, phrase_examples), unit="phrases")
    elif topic_scores and not any(example.label for example in examples):
        return topic_scores
    else:
        result = score_texts(examples, extractions)
    skipped_count = result.skipped + corpus.skipped_count
    return replace(
        result,
        file=corpus.name,
        skipped=skipped_count,
        opinions=opinion_scores,
        topics=topic_scores,
    )


def extract_examples(
    model: Model, examples: Sequence[Example], codebook: _CodebookArguments | None = None
) -> list[Extraction]:
    """Run `extract` with `codebook`, or else with the topic names of `examples`.

    The label "mixed" becomes "neutral" unless `examples` use it.
    """
    if codebook is None or not codebook.is_set:
        codebook = _CodebookArguments(_get_topic_names(examples) or None)
    extractions = model.extract_many(
        [example.text for example in examples],
        topics=codebook.topics,
        topic_examples=codebook.examples,
    )
    uses_mixed = any(example.label == "mixed" for example in examples)
    return [
        extraction
        if uses_mixed or extraction.label is None
        else _merge_mixed_into_neutral(extraction)
        for extraction in extractions
    ]


def _merge_mixed_into_neutral(extraction: Extraction) -> Extraction:
    probabilities = dict(extraction.probabilities)
    probabilities["neutral"] += probabilities.pop("mixed")
    label, confidence, _ = get_top_label(list(probabilities), list(probabilities.values()))
    return replace(extraction, label=label, confidence=confidence, probabilities=probabilities)
