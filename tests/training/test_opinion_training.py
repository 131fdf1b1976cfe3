"""Tests of training the opinion heads, with a tiny model trained on simple sentences."""

import itertools
from dataclasses import replace

import pandas
import pytest
import torch

import regard
from regard._cli.main import main
from regard._inference.model_store import read_manifest
from regard._training import neural

FAST_SETTINGS = {"learning_rate": 0.01, "encoder_rate": 0.003, "batch_size": 8, "frozen_layers": 0}
TOPICS = {"soup": "food", "bread": "food", "room": "housing", "door": "housing"}
LABELS = {"bad": "negative", "poor": "negative", "good": "positive", "great": "positive"}
OPINIONS = pandas.DataFrame(
    [
        (
            f"{opening} {target} was {word}.",
            target,
            word,
            LABELS[word],
            TOPICS[target],
            LABELS[word],
        )
        for opening, target, word in itertools.product(["The", "My", "Our"], TOPICS, LABELS)
    ],
    columns=["text", "target", "phrase", "label", "topic", "text_label"],
)
MENTIONS = OPINIONS[["text", "target", "label"]]


@pytest.fixture(scope="module")
def trained_model(model, tiny_encoder, tmp_path_factory):
    if not model.finds_opinions:
        pytest.skip("The bundled model has no topic files")
    options = {
        "encoder": tiny_encoder,
        "find_targets": True,
        "epochs": 20,
        "settings": FAST_SETTINGS,
    }
    return regard.train(OPINIONS, tmp_path_factory.mktemp("taught"), dev=OPINIONS, **options)


@pytest.fixture
def fine_tune(trained_model, tmp_path):
    def train(data, **options):
        options = {
            "from_model": trained_model.path,
            "epochs": 8,
            "settings": FAST_SETTINGS,
        } | options
        return regard.train(data, tmp_path / "mine", **options)

    return train


def extract_opinion_tuples(model, texts=OPINIONS.text):
    return [
        (text, opinion.text, opinion.phrase, opinion.label, opinion.topic, extraction.label)
        for text, extraction in zip(texts, model.extract_many(list(texts)), strict=True)
        for opinion in extraction.opinions
    ]


def get_row_tuples(frame):
    return list(frame.itertuples(index=False, name=None))


def test_training_from_scratch_learns_all_heads_and_custom_topics(trained_model):
    assert extract_opinion_tuples(trained_model) == get_row_tuples(OPINIONS)
    validation = read_manifest(trained_model.path).training["validation"]
    assert validation["opinions"]["phrases found"] == [None, 1]


def test_training_without_opinion_heads_warns_about_ignored_phrases(tiny_encoder, tmp_path, caplog):
    model = regard.train(OPINIONS, tmp_path / "mine", encoder=tiny_encoder, epochs=1)
    assert not model.finds_opinions
    assert "but not phrases, topics or whole texts" in caplog.text


def test_fine_tuning_on_labels_preserves_other_heads(fine_tune):
    opposite = {"negative": "positive", "positive": "negative"}
    model = fine_tune(MENTIONS.replace({"label": opposite}), epochs=15)
    assert extract_opinion_tuples(model) == get_row_tuples(OPINIONS.replace({"label": opposite}))


def test_fine_tuning_on_new_label_names_preserves_other_heads(
    trained_model, fine_tune, monkeypatch
):
    monkeypatch.setattr("regard._training.train.BUNDLED_DIRECTORY", trained_model.path)
    names = {"label": {"negative": "boo", "positive": "yay"}}
    assert extract_opinion_tuples(
        fine_tune(MENTIONS.replace(names), from_model=None)
    ) == get_row_tuples(OPINIONS.replace(names))


def test_rejected_target_is_not_detected_in_other_texts(fine_tune):
    review_sheet = MENTIONS[~MENTIONS.text.str.startswith("Our")].copy()
    review_sheet.loc[review_sheet.target == "door", "label"] = "not a target"
    model = fine_tune(review_sheet)
    predictions = model.predict_many([f"Our {target} was good." for target in TOPICS])
    assert [mention.text for mentions in predictions for mention in mentions] == [
        "soup",
        "bread",
        "room",
    ]


def test_corrected_topic_is_added_to_model_topics(fine_tune):
    changed = OPINIONS.copy()
    changed.loc[changed.target == "door", "topic"] = "carpentry"
    model = fine_tune(changed[["text", "target", "label", "topic"]], epochs=15)
    assert extract_opinion_tuples(model) == get_row_tuples(changed)


def test_document_labels_are_sufficient_for_fine_tuning(trained_model, fine_tune):
    changed = OPINIONS.replace({"text_label": {"positive": "mixed"}})
    model = fine_tune(changed[["text", "text_label"]])
    assert model.labels == trained_model.labels
    assert [row[-1] for row in extract_opinion_tuples(model)] == list(changed.text_label)
    assert [row[:3] for row in extract_opinion_tuples(model)] == [
        row[:3] for row in get_row_tuples(OPINIONS)
    ]


def test_only_annotated_windows_of_long_text_are_used(fine_tune, monkeypatch):
    items, fit_network = [], neural.fit_network

    def record_items(network, get_epoch_items, *arguments, **options):
        items.extend(get_epoch_items(0))
        return fit_network(network, get_epoch_items, *arguments, **options)

    monkeypatch.setattr(neural, "fit_network", record_items)
    prefix = "The room was very good today. " * 40
    fine_tune(MENTIONS[:8].assign(text=lambda frame: prefix + frame.text), dev=MENTIONS, epochs=1)
    assert [len(item.other_windows) for item in items] == [0] * 8


def test_evaluate_scores_each_head_that_the_file_labels(trained_model, tmp_path, capsys):
    altered = OPINIONS.copy()
    altered.loc[:11, "phrase"] = "was " + altered.phrase[:12]
    altered.loc[:5, "text_label"] = "neutral"
    altered["topic"] = altered.topic.replace({"food": "meals"})
    [result] = regard.evaluate(altered, model=trained_model)
    scores = result.opinions
    assert (result.unit, result.accuracy, scores.text_accuracy) == ("targets", 1, 42 / 48)
    assert (scores.phrases.f1, scores.triplets.f1) == (0.75, 0.75)
    assert (scores.phrases_overlapping.f1, scores.links.f1) == (1, 1)
    assert (scores.topics.f1, scores.topic_accuracy) == (1, 1)
    expected = replace(result, opinions=None, topics=None)
    assert regard.evaluate(MENTIONS, model=trained_model)[0] == expected

    altered.to_csv(tmp_path / "gold.csv", index=False)
    assert main(["evaluate", str(tmp_path / "gold.csv"), "--model", str(trained_model.path)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "triplets, exact 75.0% 75.0% 75.0% 48" in printed
    assert "Whole-text accuracy 87.5%" in printed


@pytest.mark.parametrize(("columns", "unit"), [("phrase label", "phrases"), ("label", "texts")])
def test_evaluate_reports_accuracy_for_file_without_targets(trained_model, columns, unit):
    [result] = regard.evaluate(OPINIONS[["text", *columns.split()]], model=trained_model)
    assert (result.unit, result.scored, result.accuracy) == (unit, 48, 1)


def test_thread_limit_applies_only_during_training(
    write_training_file, tiny_encoder, tmp_path, monkeypatch
):
    thread_counts, default_threads, fit_network = [], torch.get_num_threads(), neural.fit_network

    def record_thread_count(*arguments, **options):
        thread_counts.append(torch.get_num_threads())
        return fit_network(*arguments, **options)

    monkeypatch.setattr(neural, "fit_network", record_thread_count)
    options = ["--encoder", str(tiny_encoder), "--epochs=1", f"--threads={default_threads + 1}"]
    assert main(["train", str(write_training_file()), "-o", str(tmp_path / "mine"), *options]) == 0
    assert (thread_counts, torch.get_num_threads()) == ([default_threads + 1], default_threads)
