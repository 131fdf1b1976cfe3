"""The released routes, on a real `regard serve`. Those under /page were never promised."""

import os
import re
import subprocess
import sys

import httpx
import pytest
from released.stored import ENCODER, TEXT

import regard

KEY = "open-sesame"
MENTION = "target text start end label confidence probabilities status"


@pytest.fixture(scope="module")
def client():
    command = [sys.executable, "-m", "regard", "serve", "--host", "127.0.0.1", "--port", "0"]
    command += ["--model", ENCODER, "--threads", "1", "--max-documents", "3", "--max-queue", "4"]
    command += ["--max-body-mb", "1", "--max-upload-mb", "1"]
    environment = os.environ | {"REGARD_API_KEY": KEY}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stderr)
            url = next(filter(None, addresses))[0]
            headers = {"Authorization": f"Bearer {KEY}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def predict(client, *documents, **options):
    response = client.post("/v1/predict", json={"documents": documents, **options})
    return response.raise_for_status().json()["results"]


def test_predict(client):
    document = {"text": TEXT, "targets": ["bread", [4, 8], ["soup", 4, 8], "wine"]}
    explicit, detected, empty = predict(
        client, document, {"text": TEXT}, {"text": None, "targets": ["x"]}
    )
    assert all(set(MENTION.split()) <= set(mention) for mention in explicit + detected + empty)
    assert [mention["start"] for mention in explicit] == [24, 4, 4, None]
    assert [mention["status"] for mention in explicit + empty] == ["ok"] * 3 + [
        "not_found",
        "empty_text",
    ]
    expected = regard.load(ENCODER).predict(TEXT)
    assert [(mention["text"], mention["label"]) for mention in detected] == [
        (mention.text, mention.label) for mention in expected
    ]


@pytest.mark.parametrize(
    ("options", "start"), [({}, 6), ({"offsets": "codepoints"}, 6), ({"offsets": "utf16"}, 7)]
)
def test_offsets(client, options, start):
    document = {"text": f"🍜 {TEXT}", "targets": ["soup", [start, start + 4]]}
    (mentions,) = predict(client, document, **options)
    assert [(mention["text"], mention["start"]) for mention in mentions] == [("soup", start)] * 2


@pytest.mark.parametrize(
    ("status", "call"),
    [
        (400, {"content": "{", "headers": {"Content-Type": "application/json"}}),
        (401, {"json": {"documents": []}, "headers": {"Authorization": "Bearer wrong"}}),
        (413, {"json": {"documents": [{"text": "a" * 2**20}]}}),
        (415, {"content": "{}", "headers": {"Content-Type": "text/plain"}}),
        (422, {"json": {"documents": [{"text": TEXT, "tragets": []}]}}),
        (422, {"json": {"documents": [{"text": TEXT}] * 4}}),
    ],
)
def test_error_statuses(client, status, call):
    response = client.post("/v1/predict", **call)
    assert response.status_code == status
    assert isinstance(response.json()["detail"], str)


def test_the_routes_that_need_no_key(client):
    health, openapi, page = (
        client.get(path, headers={"Authorization": ""}).raise_for_status()
        for path in ("/health", "/openapi.json", "/")
    )
    assert health.json().items() >= {"status": "ok", "version": regard.__version__}.items()
    assert page.headers["Content-Type"].startswith("text/html")
    paths, schemas = openapi.json()["paths"], openapi.json()["components"]["schemas"]
    # Generated clients take their names from these.
    assert paths["/v1/predict"]["post"]["operationId"] == "predict"
    assert paths["/health"]["get"]["operationId"] == "health"
    assert paths["/metrics"]["get"]["operationId"] == "metrics"
    assert {"Question", "Document", "Answer", "Mention", "Health", "Problem"} <= set(schemas)


def test_metrics(client):
    predict(client, {"text": TEXT})
    text = client.get("/metrics").raise_for_status().text
    for series in (
        'regard_requests_total{route="/v1/predict",status="200"}',
        'regard_request_seconds_count{route="/v1/predict"}',
        "regard_documents_total",
        'regard_queue_requests{lane="small"}',
        'regard_queue_requests{lane="large"}',
        "regard_batch_requests_count",
    ):
        assert f"\n{series} " in text
