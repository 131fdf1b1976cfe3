import pytest

ANNOTATED_TEXTS = [
    "The [price] is fair but the food is poor.",
    "The price is fair but the [food] is poor.",
    "👍🏽 The crème [café] is superb",
    "It came today.  The\t[zip] is broken.\n",
    "[Acme Corp] meets on Tuesday.",
    "We walked on. " * 60 + "At last the [view] made up for it all.",
]


@pytest.fixture
def assert_matches_predict(model):
    """A check that `predict_rows` maps (text, start, end) to the model's (label, confidence)."""

    def assert_matches(predict_rows):
        rows = [
            (text.replace("[", "").replace("]", ""), text.index("["), text.index("]") - 1)
            for text in ANNOTATED_TEXTS
        ]
        expected = [model.predict(text, [(start, end)])[0] for text, start, end in rows]
        assert len({mention.label for mention in expected}) > 1
        assert predict_rows(rows) == [
            (mention.label, pytest.approx(mention.confidence, abs=1e-3)) for mention in expected
        ]

    return assert_matches
