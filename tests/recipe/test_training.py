"""The recipe's stages, on a tiny encoder and synthetic texts."""

from dataclasses import replace

import pytest
import torch

from recipe.card import render_card
from recipe.config import RECIPE_DIRECTORY, read_recipe
from recipe.data import Dataset
from recipe.export import Export, calibrate_export
from recipe.mix import join_examples
from recipe.pipeline import build_continued_model, build_initial_model
from recipe.scores import extract_opinions, score_complaints
from recipe.training import continue_training, create_mix, create_pruned_model, train_model
from regard._core.errors import InputError
from regard._core.types import Annotation, Example, LabelledOpinion
from regard._inference.model_store import read_manifest
from regard._training.trainable import load_for_training

TARGETS = ("food", "room", "staff", "price")
LABELS_BY_PHRASE = {"great": "positive", "very bad": "negative"}


def create_example(target, phrase):
    text, label = f"the {target} was {phrase}", LABELS_BY_PHRASE[phrase]
    target_span, phrase_span = (4, 4 + len(target)), (len(text) - len(phrase), len(text))
    opinion = LabelledOpinion(target_span, phrase_span, label, target)
    return Example(text, (Annotation(*target_span, label),), "", True, (opinion,), label)


EXAMPLES = [create_example(target, phrase) for target in TARGETS for phrase in LABELS_BY_PHRASE]


@pytest.fixture
def recipe(tiny_encoder):
    english = read_recipe(RECIPE_DIRECTORY / "english.toml")
    settings = replace(
        english.settings,
        epochs=1,
        batch_size=8,
        learning_rate=1e-2,
        encoder_rate=3e-3,
        frozen_layers=None,
    )
    return replace(
        english,
        encoder=str(tiny_encoder),
        topic_encoder=str(tiny_encoder),
        layers=1,
        inner=48,
        settings=settings,
        languages=(),
        continued=replace(english.continued, settings=settings),
    )


@pytest.fixture
def datasets(recipe):
    corpus = replace(recipe.corpora[0], passes=120, continued_passes=3, join_share=0.0)
    return {"ours": Dataset(corpus, EXAMPLES, EXAMPLES, [])}


def test_exported_model_has_learned_every_head(recipe, datasets, tmp_path):
    model, _ = train_model(recipe, datasets, tmp_path)
    export = Export(model, recipe, tmp_path)
    calibrate_export(export, datasets)
    results = extract_opinions(export.load_model(), EXAMPLES)
    assert [
        [(opinion.text, opinion.phrase, opinion.label) for opinion in result.opinions]
        for result in results
    ] == [[(target, *pair)] for target in TARGETS for pair in LABELS_BY_PHRASE.items()]
    assert [result.label for result in results] == [example.label for example in EXAMPLES]
    assert score_complaints(EXAMPLES, results) == {"found": 1, "false_alarms": 0, "mean": 1}
    assert export.manifest.config["encoder"]["inner"] == 48


def test_pruned_weights_are_reused_on_restart(recipe, datasets, tmp_path):
    first = create_pruned_model(recipe, datasets, tmp_path)
    datasets["ours"].train = EXAMPLES[:1]
    second = create_pruned_model(recipe, datasets, tmp_path)
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())


def test_passes_are_spread_over_the_epochs(recipe, datasets, tmp_path):
    corpus = replace(datasets["ours"].corpus, passes=3)
    datasets["ours"].corpus = replace(corpus, first_epoch=1)
    datasets["other"] = Dataset(replace(corpus, opinions=None), EXAMPLES[:1], [], [])
    mix = create_mix(create_pruned_model(recipe, datasets, tmp_path), seed=0)
    assert [len(mix.create_epoch_items(datasets, epoch, 3)) for epoch in range(3)] == [1, 13, 13]


def test_continued_weights_are_averaged_with_the_starting_weights(recipe, datasets, tmp_path):
    export = Export(create_pruned_model(recipe, datasets, tmp_path), recipe, tmp_path)
    start_directory = tmp_path / "start"
    export.write_model(start_directory, export.manifest)

    def get_weights(start_share):
        stage = replace(recipe.continued, start_share=start_share)
        model, _ = continue_training(stage, datasets, start_directory, tmp_path)
        return torch.nn.utils.parameters_to_vector(model.network.parameters())

    start_network = load_for_training(start_directory)[0].network
    start_weights = torch.nn.utils.parameters_to_vector(start_network.parameters())
    trained_weights = get_weights(0.0)
    assert not torch.allclose(trained_weights, start_weights)
    torch.testing.assert_close(get_weights(0.25), 0.75 * trained_weights + 0.25 * start_weights)


def test_continued_model_records_its_stage_and_cannot_be_continued_again(
    recipe, datasets, tmp_path, monkeypatch
):
    # The card's scores need the real corpora.
    monkeypatch.setattr("recipe.pipeline.measure_english", lambda *_: {})
    monkeypatch.setattr("recipe.pipeline.render_card", lambda *_: "")
    initial, continued = tmp_path / "initial", tmp_path / "continued"
    build_initial_model(recipe, datasets, tmp_path, initial)
    build_continued_model(recipe, datasets, initial, tmp_path, continued)
    training = read_manifest(continued).training
    assert training["history"] == read_manifest(initial).training["history"]
    assert training["continued"]["start_share"] == recipe.continued.start_share
    with pytest.raises(InputError, match="continued training already"):
        build_continued_model(recipe, datasets, continued, tmp_path, tmp_path / "output")


@pytest.mark.parametrize("config_name", ["english.toml", "multilingual.toml"])
def test_shipped_card_matches_its_config_and_manifest(config_name):
    recipe = read_recipe(RECIPE_DIRECTORY / config_name)
    model_directory = RECIPE_DIRECTORY.parent / recipe.output
    card = (model_directory / "README.md").read_text(encoding="utf-8")
    assert card == render_card(recipe, read_manifest(model_directory))


def test_joined_examples_keep_their_spans():
    joined = join_examples(EXAMPLES[0], EXAMPLES[3])
    spans = [span for opinion in joined.opinions for span in (opinion.target, opinion.phrase)]
    assert [joined.text[start:end] for start, end in spans] == ["food", "great", "room", "very bad"]
    assert (joined.label, joined.annotations[1].start) == ("mixed", spans[2][0])
