from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

TEXT = "👍🏽 The soup was wonderful 🙂 but the delivery was slow."
SECRET = "quokka-diagnosis"
DOCUMENTS = [
    {"text": TEXT},
    {"text": TEXT, "targets": ["soup", "wine", [4, 400]]},
    {"text": TEXT, "targets": []},
    {"text": None},
    {"text": "Die Suppe war sehr gut, aber das Brot war leider nicht frisch und auch zu teuer."},
    {"text": "Half an emoji \ud83d and a fine screen."},
]


def post_extract(server, documents, **options):
    response = server.post({"documents": documents, **options}, "/v1/extract")
    assert response.status_code == 200, response.text
    return response.json()["results"]


def to_approximate_dict(extraction):
    fields = extraction.to_dict()
    for record in (fields, *fields["opinions"]):
        for name in ("confidence", "probabilities"):
            record[name] = pytest.approx(record[name], abs=1e-3)
    return fields


@pytest.mark.parametrize("copies", [1, 12], ids=["small queue", "large queue"])
@pytest.mark.parametrize("topics", [None, ["food", "\ud83d x"], {"speed": ["delivery"]}], ids=ascii)
def test_extractions_match_the_library(server, model, copies, topics):
    expected = [
        model.extract(document["text"], document.get("targets"), topics=topics)
        for document in DOCUMENTS
    ]
    assert (
        post_extract(server, DOCUMENTS * copies, topics=topics)
        == [*map(to_approximate_dict, expected)] * copies
    )


def test_batched_requests_keep_their_route_and_topics(server, model):
    def send_request(index):
        if index % 3 == 0:
            return server.predict(TEXT, ["soup"])[0]["text"]
        topics = {f"topic {index % 3}": ["soup", "food"]}
        [result] = post_extract(server, [{"text": TEXT, "targets": ["soup"]}], topics=topics)
        return result["opinions"][0]["topic"]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(send_request, range(24))) == ["soup", "topic 1", "topic 2"] * 8


def test_utf16_offsets_apply_to_phrases(server):
    [result] = post_extract(server, [{"text": TEXT}], offsets="utf16")
    encoded_text = TEXT.encode("utf-16-le")
    for field, start, end in (("text", "start", "end"), ("phrase", "phrase_start", "phrase_end")):
        opinions = [opinion for opinion in result["opinions"] if opinion[field]]
        assert opinions
        for opinion in opinions:
            assert (
                encoded_text[2 * opinion[start] : 2 * opinion[end]].decode("utf-16-le")
                == opinion[field]
            )


@pytest.mark.parametrize(
    "topics",
    [SECRET, [], {}, [" "], [1], {SECRET: SECRET}, [SECRET * 20], ["a"] * 1001],
    ids=range(8),
)
def test_invalid_topics_error_states_the_rule_without_quoting_them(server, topics):
    response = server.post({"documents": [], "topics": topics}, "/v1/extract")
    assert response.status_code == 422
    assert response.json()["detail"].startswith("topics must be a list of names")
    assert SECRET not in response.text + server.log


def test_predict_limits_apply_to_extract(strict_server):
    payload = {"documents": [{"text": "a " * 1000, "targets": ["a"] * 101}]}
    assert "100,000 mentions" in strict_server.post(payload, "/v1/extract").text
    assert "limit is 5" in strict_server.post({"documents": DOCUMENTS}, "/v1/extract").text


def test_model_without_opinion_heads_rejects_and_hides_the_route(start_server):
    server = start_server("--model", Path(__file__).parents[1] / "samples" / "model-v1-regard")
    documents = [{"id": "0", "text": TEXT}]
    for path, status in (("/v1/extract", 422), ("/text/analytics/v3.1/sentiment", 400)):
        response = server.post({"documents": documents}, path)
        assert (response.status_code, "lacks the heads" in response.text) == (status, True)
    assert "/v1/extract" not in server.client.get("/openapi.json").json()["paths"]


def test_topic_examples_match_the_library(server, model):
    pairs = [("Shipping took ages.", "logistics; speed"), ("Tasty stew \ud83d", "kitchen")]
    documents = [*DOCUMENTS, {"text": "See you on Monday."}]
    expected = [
        model.extract(document["text"], document.get("targets"), topic_examples=pairs)
        for document in documents
    ]
    examples = [{"text": text, "topic": topic} for text, topic in pairs]
    results = post_extract(server, documents, topic_examples=examples)
    assert results == list(map(to_approximate_dict, expected))
    assert "topic" in results[-1]


@pytest.mark.parametrize(
    "examples",
    [
        f"{SECRET}.csv",
        [],
        [[SECRET, "a"]],
        [{"text": SECRET}],
        [{"text": "a", "topic": SECRET * 20}],
        [{"text": SECRET, "topic": ";".join(map(str, range(1001)))}],
    ],
    ids=["path", "empty", "pair", "no topic", "long topic", "too many topics"],
)
def test_invalid_topic_examples_are_rejected_without_quoting(server, examples):
    response = server.post(
        {"documents": [{"text": TEXT}], "topic_examples": examples}, "/v1/extract"
    )
    assert response.status_code == 422
    assert response.json()["detail"].startswith("topic_examples must be")
    assert SECRET not in response.text
