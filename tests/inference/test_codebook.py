import pickle

import numpy as np
import pytest

import regard
from regard._core.types import TopicExample
from regard._inference import codebook
from regard._inference.model import get_router
from regard._inference.topic_features import find_clauses
from regard._inference.topics import SpanRequest
from regard._text.segmentation import split_sentences

EXAMPLES = [
    ("Shipping took ages.", "A1"),
    ("My order never arrived.", "A1"),
    ("The courier left it in the rain.", "A1"),
    ("It costs too much.", "B2"),
    ("Good value for money.", "B2"),
    ("They doubled the fee.", "B2"),
]
TEXTS = ["The parcel came a week late.", "Way too expensive for me.", "Great!"]
TWO_OPINIONS = "The soup was cold. The waiter was rude."


def get_topics(model, text, *targets, **options):
    extraction = model.extract(text, targets or None, **options)
    return list(dict.fromkeys(opinion.topic for opinion in extraction.opinions)) or [
        extraction.topic
    ]


def test_examples_teach_topics_whose_names_mean_nothing(model):
    topics = [get_topics(model, text, topic_examples=EXAMPLES) for text in TEXTS]
    assert topics == [["A1"], ["B2"], ["other"]]


def test_names_and_examples_form_one_codebook(model):
    options = {"topics": ["staff", "a1."], "topic_examples": EXAMPLES}
    assert get_topics(model, "The waiter was rude.", **options) == ["staff"]
    assert get_topics(model, TEXTS[0], **options) == ["a1."]


def test_examples_of_other_exclude_similar_opinions(model):
    text, topics = "The coffee was lukewarm.", ["food", "price", "staff", "parking"]
    drinks = ["The tea was cold.", "Awful coffee.", "My latte was bitter.", "Weak espresso."]
    assert get_topics(model, text, topics=topics) == ["food"]
    examples = [(drink, "Other") for drink in drinks]
    assert get_topics(model, text, topics=topics, topic_examples=examples) == ["other"]


def test_keyword_decides_only_in_its_clause(model):
    topics = {"zoology": ["Tuesdays"], "food": [], "staff": []}
    text = "The waiter was rude on Tuesday, but the soup was delicious."
    assert get_topics(model, text, "waiter", "soup", topics=topics) == ["zoology", "food"]


def test_phrase_decides_without_a_target(model):
    topics = {"speed": ["too fast", "rushed"], "trainer": [], "venue": ["room"], "materials": []}
    assert get_topics(model, "It all went by rather quickly.", topics=topics) == ["speed"]


def test_text_without_an_opinion_gets_a_topic(model):
    text, topics = "Where is the car park?", ["parking", "food", "price"]
    assert get_topics(model, text, topics=topics) == ["parking"]
    extraction = model.extract("See you on Monday.", topics={"schedule": ["Monday"]})
    assert (extraction.opinions, extraction.to_dict()["topic"]) == ((), "schedule")


@pytest.mark.parametrize(
    ("text", "targets", "topics"),
    [("See you soon.", None, None), ("See you soon.", ["tea"], ["a"]), (TEXTS[0], None, ["a"])],
    ids=["general topics", "explicit targets", "has an opinion"],
)
def test_text_has_no_topic_otherwise(model, text, targets, topics):
    extraction = model.extract(text, targets, topics=topics)
    assert extraction.topic is None
    assert "topic" not in extraction.to_dict()


def test_example_with_offsets_overrides_only_its_opinion(model):
    examples = [TopicExample(TWO_OPINIONS, "staff", target=(4, 8))]
    options = {"topics": {"food": ["soup"], "manners": ["waiter"]}, "topic_examples": examples}
    assert get_topics(model, TWO_OPINIONS, **options) == ["staff", "manners"]


def test_topics_of_one_example_are_distributed_over_its_opinions(model):
    examples = [(TWO_OPINIONS, "staff; food")]
    assert get_topics(model, TWO_OPINIONS, topic_examples=examples) == ["food", "staff"]


def test_example_beyond_the_fitted_maximum_still_overrides(monkeypatch):
    monkeypatch.setattr(codebook, "MAX_FITTED_EXAMPLES", 1)
    model = regard.load()
    examples = [(text, "misc") for text in TEXTS]
    extractions = model.extract_many(TEXTS, topics=["price", "delivery"], topic_examples=examples)
    assert [extraction.opinions[0].topic for extraction in extractions] == ["misc"] * 3


def test_topics_do_not_depend_on_batch_threads_or_example_order(model):
    texts = [*TEXTS, TWO_OPINIONS, "", "\u200b.", "no end " * 200 + "and the fee is too high"]
    expected = [model.extract(text, topic_examples=EXAMPLES) for text in texts]
    other_model = pickle.loads(pickle.dumps(regard.load(threads=3)))
    assert list(other_model.extract_many(texts, topic_examples=EXAMPLES[::-1])) == expected


def test_pooling_a_whole_sentence_approximates_its_embedding(model):
    encoder = get_router(model).primary.get_topic_encoder()
    sentences = split_sentences(TWO_OPINIONS)
    request = SpanRequest(TWO_OPINIONS, [0, sentences[1][0]], [[span] for span in sentences])
    (pooled,) = encoder.embed_spans([request], lambda work, jobs: list(map(work, jobs)))
    expected = encoder.embed_texts([TWO_OPINIONS[slice(*span)] for span in sentences])
    assert np.einsum("sd,sd->s", pooled, expected) == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("Fine tea, but a slow till and no seats.", ["till", "slow"], "a slow till"),
        (
            "The tea, which I like, was cold. Sad.",
            ["tea", "cold"],
            "The tea, which I like, was cold.",
        ),
        ("I had tea. It was cold - again", ["tea", "cold"], "It was cold"),
        ("It cost 1,000 dollars", ["cost"], "It cost 1,000 dollars"),
    ],
)
def test_clause_extends_to_the_nearest_boundaries(text, words, expected):
    spans = [(text.index(word), text.index(word) + len(word)) for word in words]
    (clause,) = find_clauses(text, split_sentences(text), [spans])
    assert text[slice(*clause)].strip() == expected


def test_too_many_topics_are_rejected(model):
    with pytest.raises(regard.RegardError, match="1,001 topics"):
        model.extract("Fine.", topic_examples=[("a", f"topic {index}") for index in range(1001)])
