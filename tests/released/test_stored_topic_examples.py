"""Examples files, results files and review sheets that users keep still work as topic examples."""

from pathlib import Path

import pytest
from released.stored_opinions import RELEASE

EXAMPLES = Path(__file__).parents[1] / "samples" / "release-0.2-topics" / "examples.csv"


def get_topics(extraction):
    return {opinion.topic for opinion in extraction.opinions} or {extraction.topic}


def test_an_examples_file_gives_its_texts_their_topics(model):
    texts = ["The stew was lukewarm.", "Slow, and they overcharged us.", "See you on Monday."]
    topics = list(map(get_topics, model.extract_many(texts, topic_examples=EXAMPLES)))
    assert topics == [{"Kitchen"}, {"Speed", "Billing"}, {"other"}]


@pytest.mark.parametrize(
    "name",
    ["results.csv", "results.xlsx", "results.parquet", "results.jsonl", "sheet.csv", "sheet.xlsx"],
)
def test_a_released_result_file_is_an_examples_file(model, name):
    texts = ["The pasta was delicious.", "Far too expensive."]
    extractions = model.extract_many(texts, topic_examples=RELEASE / name)
    assert list(map(get_topics, extractions)) == [{"food and drink"}, {"price"}]
