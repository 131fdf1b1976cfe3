import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from regard import __version__

TEXT = "The price is fair but the food is poor."
SECRET = "quokka-diagnosis"

DOCUMENTS = [
    {"text": TEXT, "targets": ["food", [4, 9], ["price", 4, 9], "wine", "", None, [4, 400]]},
    {"text": TEXT},
    {"text": TEXT, "targets": []},
    {"text": None, "targets": ["food"]},
    {"text": "  "},
    {"text": "👍🏽 The crème café is superb", "targets": ["café"]},
    {"text": "Half an emoji \ud83d and a fine screen.", "targets": ["screen", "\ud83d"]},
]


@pytest.mark.parametrize("copies", [1, 12], ids=["small queue", "large queue"])
def test_predictions_match_the_library(server, model, copies):
    results = server.post({"documents": DOCUMENTS * copies}).json()["results"]
    expected = [
        model.predict(document["text"], document.get("targets")) for document in DOCUMENTS
    ] * copies
    assert [len(mentions) for mentions in results] == [len(mentions) for mentions in expected]
    for mentions, expected_mentions in zip(results, expected, strict=True):
        for mention, fields in zip(
            mentions,
            [expected_mention.to_dict() for expected_mention in expected_mentions],
            strict=True,
        ):
            for name in ("confidence", "probabilities"):
                fields[name] = pytest.approx(fields[name], abs=1e-3)
            assert mention == fields


def test_too_long_text_gets_a_status_without_failing_other_documents(server):
    documents = [{"text": text, "targets": ["food"]} for text in ("food " * 200_001, TEXT)]
    results = server.post({"documents": documents}).json()["results"]
    assert [mentions[0]["status"] for mentions in results] == ["too_long", "ok"]


def test_empty_document_list(server):
    assert server.post({"documents": []}).json() == {"results": []}


def test_concurrent_clients_get_their_own_responses(server):
    def predict_item(index):
        return [
            mention["text"]
            for mention in server.predict(f"I like item {index}.", [f"item {index}"])
        ]

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(predict_item, range(72))) == [[f"item {index}"] for index in range(72)]


def test_utf16_offsets_apply_to_requests_and_responses(server):
    text = "👍🏽 The café 🙂 is superb"
    targets = ["café", [9, 13], ["CAFÉ", 9, 13], [14, 16], [15, 16], [9, 27]]
    mentions = server.predict(text, targets, offsets="utf16")
    assert [
        (mention["text"], mention["start"], mention["end"], mention["status"])
        for mention in mentions
    ] == [
        *[("café", 9, 13, "ok")] * 3,
        ("🙂", 14, 16, "ok"),
        *[(None, None, None, "bad_span")] * 2,
    ]
    assert server.predict(text, ["café"])[0]["start"] == 7


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (f'{{"documents": [{{"text": "{SECRET}', 400, "line 1, column 25"),
        (f'{{"documents": [{{"text": "{SECRET} é"}}]}}'.encode("cp1252"), 400, "UTF-8"),
        ('{"documents": [{"text": NaN}]}', 400, "NaN"),
        ("[" * 200_000, 400, "nested"),
        ('{"documents": ' + "9" * 5000 + "}", 400, "number"),
        ([SECRET], 422, "The body must be an object"),
        ({"text": SECRET}, 422, "documents is missing"),
        ({"documents": [SECRET]}, 422, "documents[0] must be an object"),
        ({"documents": [{"text": [SECRET]}]}, 422, "documents[0].text"),
        ({"documents": [{"text": "a", SECRET: 1}]}, 422, "unknown field at position 2"),
        ({"documents": [{"text": "a", "target": SECRET}]}, 422, 'an unknown field, "target"'),
        ({"documents": [], "topics": [SECRET]}, 422, 'The body has an unknown field, "topics"'),
        ({"documents": [{"text": "a", "id": [SECRET]}]}, 422, "[0].id must be a string or an"),
        ({"documents": [{"text": "a", "\ud83d": 1}]}, 422, "documents[0]"),
        ({"documents": [{"text": "a", "targets": SECRET}]}, 422, "valid list"),
        ({"documents": [{"text": "a", "targets": ["a", [SECRET, 1]]}]}, 422, "targets[1] must"),
        ({"documents": [{"text": "a", "targets": [[False, True]]}]}, 422, "targets[0] must"),
        ({"documents": [], "offsets": SECRET}, 422, "utf16"),
        ({"documents": [{"text": "a " * 1000, "targets": ["a"] * 101}]}, 422, "100,000 mentions"),
        ({"documents": [{"text": "a" * 10**5, "targets": [[0, 10**5]] * 101}]}, 422, "characters"),
    ],
    ids=range(21),
)
def test_invalid_body_error_names_the_cause_without_quoting_the_body(server, body, status, cause):
    response = server.post(body)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert SECRET not in response.text + server.log


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Content-Type": "application/x-www-form-urlencoded"},
        {"Content-Type": "application/json", "Content-Encoding": "gzip"},
    ],
)
def test_unsupported_media_type_error_names_the_expected_type(server, headers):
    response = server.client.post("/v1/predict", content='{"documents": []}', headers=headers)
    assert response.status_code == 415
    assert "application/json" in response.json()["detail"]


@pytest.mark.parametrize("path", ["/v1/predict", "/v1/extract"])
def test_document_ids_are_returned_in_order(server, path):
    documents = [{"id": "a", "text": TEXT}, {"text": TEXT}, {"id": 0, "text": None}]
    body = server.post({"documents": documents}, path).json()
    assert (body["ids"], len(body["results"])) == (["a", None, 0], 3)
    assert server.post({"documents": documents[2:]}, path).json()["ids"] == [0]
    assert list(server.post({"documents": documents[1:2]}, path).json()) == ["results"]


def test_a_chunked_body_with_a_byte_order_mark_is_read(server):
    body = json.dumps({"documents": [{"text": TEXT, "targets": ["food"]}]}).encode("utf-8-sig")
    response = server.post(iter([body[:20], body[20:]]))
    assert response.request.headers["Transfer-Encoding"] == "chunked"
    assert response.json()["results"][0][0]["label"] == "negative"


def test_health_and_metrics(server):
    assert server.client.get("/health").json() == {"status": "ok", "version": __version__}
    documents = server.get_metric("regard_documents_total")
    requests = server.get_metric("regard_requests_total", route="/v1/predict", status="200")
    server.post({"documents": [{"text": SECRET}, {"text": TEXT}]})
    assert server.client.get(f"/{SECRET}").status_code == 404
    assert server.get_metric("regard_documents_total") == documents + 2
    assert (
        server.get_metric("regard_requests_total", route="/v1/predict", status="200")
        == requests + 1
    )
    assert SECRET not in server.client.get("/metrics").text + server.log


@pytest.mark.parametrize("path", ["/docs", "/redoc"])
def test_documentation_pages_are_disabled(server, path):
    assert server.client.get(path).status_code == 404


@pytest.mark.parametrize("header", [b"", b"Bearer wrong", b"Basic open-sesame", b"Bearer \xe9"])
def test_api_key_protects_the_model_and_metrics_routes(strict_server, header):
    headers = {"Authorization": header} if header else {}
    with httpx.Client(base_url=strict_server.url, headers=headers, trust_env=False) as client:
        for path in (
            "/v1/predict",
            "/v1/extract",
            "/page/explain",
            "/page/jobs",
            "/page/jobs/x/start",
            "/page/jobs/x/files/earlier_file",
            "/page/jobs/x/opinions/search",
        ):
            assert client.post(path, json={"documents": []}).status_code == 401
        assert client.get("/metrics").headers["WWW-Authenticate"] == "Bearer"
        for path in ("/", "/health", "/openapi.json"):
            assert client.get(path).status_code == 200
    assert strict_server.predict(TEXT, ["food"])[0]["label"] == "negative"
