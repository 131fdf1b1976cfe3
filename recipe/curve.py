"""Analyses of our labels: the agreement of two labellings, and the learning curve."""

import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from recipe import scores
from recipe.config import Recipe
from recipe.data import Datasets
from recipe.export import Export
from recipe.measure import get_opinion_scores
from recipe.our_labels import read_label_files
from recipe.training import train_model
from regard import Extraction, Opinion
from regard._core.types import Example, LabelledOpinion

_LAYER_COUNT = 3
_PASSES = 2
_CORPORA = ("Our labels", "Our labels for unsure texts", "Our labels for hard kinds")


def measure_agreement(data_directory: Path, datasets: Datasets) -> dict[str, Any]:
    """Score the second labelling of some texts against the first, as if it were a prediction."""
    first_examples = {
        example.text: example
        for dataset in datasets.values()
        if dataset.corpus.reader == "ours"
        for example in dataset.train + dataset.dev
    }
    examples, results = [], []
    for second_example in read_label_files(data_directory, ["twice.jsonl.gz"]):
        if second_example.text in first_examples:
            examples.append(first_examples[second_example.text])
            results.append(_to_extraction(second_example))
    return {"texts": len(examples)} | _compute_percentages(examples, results)


def measure_curve_point(
    recipe: Recipe, datasets: Datasets, work_directory: Path, size: int
) -> dict[str, Any]:
    """Return the validation scores of a small network trained on `size` texts of our labels."""
    examples = [example for name in _CORPORA for example in datasets[name].train]
    random.Random(recipe.seed).shuffle(examples)
    main_dataset = datasets[_CORPORA[0]]
    corpus = replace(main_dataset.corpus, passes=_PASSES)
    dataset = replace(main_dataset, corpus=corpus, train=examples[:size])
    settings = replace(recipe.settings, epochs=1, batch_size=16, frozen_layers=0, encoder_rate=3e-4)
    recipe = replace(recipe, layers=_LAYER_COUNT, settings=settings)
    work_directory /= f"curve-{size}"
    model, _ = train_model(recipe, {corpus.name: dataset}, work_directory)
    export = Export(model, recipe, work_directory)
    results = scores.extract_opinions(export.load_model(), dataset.dev)
    return {"texts": len(dataset.train)} | _compute_percentages(dataset.dev, results)


def _compute_percentages(examples: list[Example], results: list[Extraction]) -> dict[str, Any]:
    row = get_opinion_scores(examples, results)
    row["complaints"] = scores.score_complaints(examples, results)["mean"]
    return {name: round(100 * value, 1) for name, value in row.items() if isinstance(value, float)}


def _to_extraction(example: Example) -> Extraction:
    def to_opinion(opinion: LabelledOpinion) -> Opinion:
        start, end = opinion.target or (None, None)
        phrase_start, phrase_end = opinion.phrase or (None, None)
        return Opinion(
            None,
            None,
            start,
            end,
            opinion.label,
            1.0,
            {},
            "ok",
            None,
            phrase_start,
            phrase_end,
            opinion.topic,
        )

    return Extraction(example.label, 1.0, {}, None, "ok", tuple(map(to_opinion, example.opinions)))
