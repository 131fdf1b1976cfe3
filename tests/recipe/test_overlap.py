from dataclasses import replace

import pytest

from recipe.config import RECIPE_DIRECTORY, Corpus, read_recipe
from recipe.data import Dataset, read_held_out_texts, remove_held_out
from recipe.overlap import OverlapIndex
from regard._core.types import Example

HELD_OUT = [
    "We didn't like the noisy fan (at all) on this machine.",
    "Superb kettle.",
    "It came on time. The lid is hard to take off.",
    "velmora rocks , saw her live tonight",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("we did n't like the noisy fan -LRB- at all -RRB- on this machine", "copy"),
        ("RT @x: We didn't like the noisy fan at all on this one https://t.example", "near copy"),
        ("I bought it in May. Superb kettle! Would buy again.", "part"),
        ("The lid is hard to take off.", "copy"),
        ("tonight saw velmora live , her band rocks", "near copy"),
        ("We didn't like the screen on this machine.", None),
        ("Superb kettle, poor lid.", None),
    ],
)  # fmt: skip
def test_held_out_sentences_are_recognised(text, expected):
    assert OverlapIndex(HELD_OUT).find_overlap(text) == expected


def test_other_splits_and_test_cases_are_removed_from_training(tmp_path):
    def create_dataset(name, *splits):
        return Dataset(
            Corpus(name, "", ""), *([Example(text, ()) for text in texts] for texts in splits)
        )

    recipe = replace(read_recipe(RECIPE_DIRECTORY / "english.toml"), held_out=())
    cases = ["Great food\nService was slow", "The zipper is flimsy and keeps jamming."]
    for _ in ("uncached", "cached"):
        train = ["SUPERB kettle", "The lid is hard to take off!", "A fine toaster.", *cases]
        datasets = {
            "a": create_dataset("a", train, [], []),
            "b": create_dataset("b", [], HELD_OUT[:2], HELD_OUT[2:]),
        }
        remove_held_out(
            datasets, read_held_out_texts(datasets, recipe, tmp_path), tmp_path, tmp_path
        )
        assert [example.text for example in datasets["a"].train] == ["A fine toaster."]
        assert datasets["a"].removed == {"copy": 4}
