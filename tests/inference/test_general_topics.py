import json
import shutil

import numpy as np
import pytest

import regard
from regard._inference.general_topics import GeneralTopics
from regard._inference.model import get_router
from regard._inference.topics import OpinionVectors, TopicInput, l2_normalize

SETTINGS = {"general": 0.55, "phrase_weight": 0.6, "ignore_proper_names": True}


@pytest.fixture
def encoder(model):
    return get_router(model).primary.get_topic_encoder()


def classify_target(encoder, text, target, settings=SETTINGS, language="en", phrase=None):
    """Classify an opinion whose vectors are exactly that of the topic "price"."""
    (vector,) = encoder.embed_texts(["price"])
    span = text.index(target), text.index(target) + len(target)
    opinion = OpinionVectors(span, phrase, vector, vector if phrase else None)
    inputs = [TopicInput(text, language, [opinion])]
    return GeneralTopics(encoder, settings).assign_topics(inputs)[0][0]


@pytest.mark.parametrize(
    ("text", "target", "is_name"),
    [
        ("I moved from BMW to Acura.", "BMW", True),
        ("I moved from BMW to Acura.", "Acura", True),
        ("Quillet replied.", "Quillet", True),
        ("Ada Byron replied.", "Ada Byron", True),
        ("ask @quillet", "@quillet", True),
        ("Tariffs again.", "Tariffs", False),
        ("The Customer Service, again.", "Customer Service", False),
        ("THE TARIFF AGAIN", "TARIFF", False),
        ("It was $40.", "$40", False),
        ("the tariff", "tariff", False),
    ],
)
def test_proper_name_alone_has_no_topic(encoder, text, target, is_name):
    assert classify_target(encoder, text, target) == ("other" if is_name else "price")


def test_proper_name_with_a_phrase_has_a_topic(encoder):
    assert classify_target(encoder, "BMW overcharges.", "BMW", phrase=(4, 15)) == "price"


def test_german_noun_is_not_a_proper_name(encoder):
    assert classify_target(encoder, "Der Tarif.", "Tarif", language="de") == "price"


def test_model_without_the_setting_gives_proper_names_a_topic(encoder):
    assert classify_target(encoder, "I have a BMW.", "BMW", {"general": 0.45}) == "price"


@pytest.mark.parametrize(("term", "expected"), [("price", "other"), ("overall", "overall")])
def test_only_overall_is_assigned_on_weak_evidence(encoder, term, expected):
    (vector,) = encoder.embed_texts([term])
    noise = l2_normalize(np.random.default_rng(0).normal(size=len(vector)).astype(np.float32))
    noise = l2_normalize(noise - (noise @ vector) * vector)
    weak_vector = 0.52 * vector + np.sqrt(1 - 0.52**2) * noise
    assert GeneralTopics(encoder, SETTINGS).find_nearest_topic(weak_vector) == expected


@pytest.mark.parametrize(
    "text", ["It is great fun to drive.", "The steering is vague.", "The ride was smooth."]
)
def test_opinion_about_driving_is_not_about_safety(model, text):
    topics = [opinion.topic for opinion in model.extract(text).opinions]
    assert topics
    assert "safety" not in topics


def test_multilingual_model_loads_with_other_general_topics(multilingual, tmp_path):
    directory = shutil.copytree(multilingual.path, tmp_path / "model")
    manifest = json.loads((directory / "manifest.json").read_bytes())
    manifest["config"]["borrowed"]["topics.safetensors"] = "0" * 64
    (directory / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert regard.load(directory).extract("La sopa estaba muy fría y era muy cara.").opinions
