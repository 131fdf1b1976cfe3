"""Azure's routes, called through Azure's Python client and with raw HTTP requests."""

from datetime import timedelta

import pytest
from azure.ai.textanalytics import (
    AnalyzeSentimentAction,
    ExtractKeyPhrasesAction,
    TextAnalyticsClient,
)
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError

POSITIVE_TEXT, NEGATIVE_TEXT = "The soup was wonderful.", "The waiter was very rude."
FAMILY_EMOJI = "👨‍👩‍👧"
GERMAN = "Die Suppe war sehr gut, aber das Brot war leider nicht frisch und auch zu teuer."
ANALYZE_PATH = "/language/:analyze-text?api-version=2099-01-01"
JOBS_PATH = "/language/analyze-text/jobs?api-version=2023-04-01"
SECRET = "quokka-diagnosis"


def create_client(server, key=None, **options):
    key = AzureKeyCredential(key or server.api_key or "unused")
    return TextAnalyticsClient(server.url, key, use_env_settings=False, **options)


def build_input(*texts):
    return {"documents": [{"id": str(index), "text": text} for index, text in enumerate(texts)]}


def build_analysis_body(*texts, **parameters):
    return {
        "kind": "SentimentAnalysis",
        "analysisInput": build_input(*texts),
        "parameters": parameters,
    }


def build_job_body(*texts, tasks=1):
    return {"analysisInput": build_input(*texts), "tasks": [{"kind": "SentimentAnalysis"}] * tasks}


@pytest.mark.parametrize("version", ["2023-04-01", "2022-05-01", "v3.1", "v3.0"])
def test_document_and_sentence_results(strict_server, version):
    results = create_client(strict_server, api_version=version).analyze_sentiment(
        [POSITIVE_TEXT, " ", f"{POSITIVE_TEXT}  {NEGATIVE_TEXT}", NEGATIVE_TEXT], show_stats=True
    )
    positive, empty, mixed, negative = results
    assert [result.id for result in results] == ["0", "1", "2", "3"]
    assert [result.sentiment for result in (positive, mixed, negative)] == [
        "positive",
        "mixed",
        "negative",
    ]
    assert empty.error.code == "InvalidDocument"
    assert [(sentence.text, sentence.sentiment) for sentence in mixed.sentences] == [
        (POSITIVE_TEXT, "positive"),
        (NEGATIVE_TEXT, "negative"),
    ]
    assert sum(mixed.confidence_scores.values()) == pytest.approx(1, abs=1e-5)
    assert (mixed.statistics.character_count, mixed.statistics.transaction_count) == (50, 1)


@pytest.mark.parametrize("version", ["2023-04-01", "v3.1"])
@pytest.mark.parametrize("padding", [0, 5000], ids=["small queue", "large queue"])
def test_mined_opinions_match_extract(server, model, version, padding):
    text = f"{FAMILY_EMOJI} {POSITIVE_TEXT} {NEGATIVE_TEXT}" + " " * padding
    [result] = create_client(server, api_version=version).analyze_sentiment(
        [text], show_opinion_mining=True
    )
    mined = [
        (
            opinion.target.text,
            opinion.target.offset,
            assessment.text,
            assessment.offset,
            assessment.sentiment,
        )
        for sentence in result.sentences
        for opinion in sentence.mined_opinions
        for assessment in opinion.assessments
    ]
    opinions = [
        opinion for opinion in model.extract(text).opinions if opinion.text and opinion.phrase
    ]
    assert mined == [
        (opinion.text, opinion.start, opinion.phrase, opinion.phrase_start, opinion.label)
        for opinion in opinions
    ]
    assert [(target, label) for target, *_, label in mined] == [
        ("soup", "positive"),
        ("waiter", "negative"),
    ]


@pytest.mark.parametrize(
    ("unit", "emoji_length"),
    [(None, 1), ("TextElements_v8", 1), ("UnicodeCodePoint", 5), ("Utf16CodeUnit", 8)],
)
def test_offsets_use_the_requested_string_index_type(server, unit, emoji_length):
    body = build_analysis_body(
        f"{FAMILY_EMOJI} {POSITIVE_TEXT} {NEGATIVE_TEXT}",
        stringIndexType=unit,
        opinionMining=True,
        newer=1,
    )
    first, second = server.post(body, ANALYZE_PATH).json()["results"]["documents"][0]["sentences"]
    assert (first["length"], second["offset"]) == (emoji_length + 24, emoji_length + 25)
    assert [(target["offset"], target["length"]) for target in second["targets"]] == [
        (emoji_length + 29, 6)
    ]


def test_unrequested_fields_are_omitted(server):
    results = server.post(build_analysis_body(POSITIVE_TEXT), ANALYZE_PATH).json()["results"]
    assert set(results) == {"documents", "errors", "modelVersion"}
    [document] = results["documents"]
    assert set(document) == {"id", "sentiment", "confidenceScores", "sentences", "warnings"}
    assert "targets" not in document["sentences"][0]


def test_invalid_document_does_not_fail_the_others(server):
    documents = [
        {"id": "declared", "text": POSITIVE_TEXT, "language": "de"},
        {"id": "detected", "text": GERMAN, "language": "en"},
        {"id": "long", "text": "a " * 500_001},
        {"id": "fine", "text": POSITIVE_TEXT, "language": "en-GB"},
    ]
    *invalid, valid = create_client(server).analyze_sentiment(documents)
    assert [result.error.code for result in invalid] == [
        *["UnsupportedLanguageCode"] * 2,
        "InvalidDocument",
    ]
    assert valid.sentiment == "positive"


def test_language_code_may_have_an_underscore(server):
    [result] = create_client(server).analyze_sentiment([POSITIVE_TEXT], language="en_US")
    assert result.sentiment == "positive"


@pytest.mark.parametrize(
    ("text", "name", "code", "score"),
    [(POSITIVE_TEXT, "English", "en", 1), ("10/10", "(Unknown)", "(Unknown)", 0)],
)
def test_auto_language_returns_the_detected_language(server, text, name, code, score):
    bodies = []
    create_client(server).analyze_sentiment(
        [text],
        language="auto",
        raw_response_hook=lambda response: bodies.append(response.raw_response["results"]),
    )
    [document] = bodies[0]["documents"]
    expected = {"name": name, "iso6391Name": code, "confidenceScore": score}
    assert document["detectedLanguage"] == expected


def test_azure_client_raises_its_error_types(strict_server):
    with pytest.raises(ClientAuthenticationError, match="Ocp-Apim-Subscription-Key"):
        create_client(strict_server, "wrong").analyze_sentiment([POSITIVE_TEXT])
    with pytest.raises(HttpResponseError, match="limit is 5") as raised:
        create_client(strict_server).analyze_sentiment([POSITIVE_TEXT] * 6)
    assert (raised.value.status_code, raised.value.error.code) == (400, "InvalidDocumentBatch")
    with pytest.raises(HttpResponseError, match="sentiment analysis alone"):
        create_client(strict_server).detect_language([POSITIVE_TEXT])


@pytest.mark.parametrize(
    ("path", "body", "status", "code"),
    [
        (ANALYZE_PATH, "{", 400, "InvalidRequestBodyFormat"),
        (ANALYZE_PATH, [SECRET], 400, "InvalidRequestBodyFormat"),
        (
            ANALYZE_PATH,
            build_analysis_body(SECRET, stringIndexType=SECRET),
            400,
            "InvalidRequestBodyFormat",
        ),
        (ANALYZE_PATH, build_analysis_body(), 400, "MissingInputDocuments"),
        (ANALYZE_PATH, build_analysis_body("Oh! " * 100_001), 400, "InvalidDocumentBatch"),
        (
            f"{ANALYZE_PATH}&showStats={SECRET}",
            build_analysis_body(POSITIVE_TEXT),
            400,
            "InvalidParameterValue",
        ),
        (JOBS_PATH, build_job_body("a" * 100_000, "b" * 25_001), 400, "InvalidDocumentBatch"),
        (JOBS_PATH, build_job_body(POSITIVE_TEXT, tasks=11), 400, "InvalidRequestBodyFormat"),
        (
            "/text/analytics/v3.1/sentiment",
            {"documents": [{"id": SECRET, "text": POSITIVE_TEXT}] * 2},
            400,
            "InvalidDocument",
        ),
        ("/text/analytics/v3.1/keyPhrases", build_input(POSITIVE_TEXT), 404, "NotFound"),
        (f"/language/analyze-text/jobs/{SECRET}:cancel", "", 404, "NotFound"),
    ],
    ids=range(11),
)
def test_invalid_request_gets_an_azure_error_without_quoting_the_body(
    server, path, body, status, code
):
    response = server.post(body, path)
    error = response.json()["error"]
    assert (response.status_code, error.get("innererror", error)["code"]) == (status, code)
    assert "Retry-After" not in response.headers
    assert SECRET not in response.text + server.log


@pytest.mark.parametrize("version", ["2023-04-01", "2022-05-01", "v3.1"])
def test_a_job_with_two_actions(strict_server, version):
    actions = [AnalyzeSentimentAction(show_opinion_mining=True), AnalyzeSentimentAction()]
    poller = create_client(strict_server, api_version=version).begin_analyze_actions(
        [POSITIVE_TEXT, "", NEGATIVE_TEXT],
        actions,
        display_name="Soup",
        show_stats=True,
        polling_interval=0,
    )
    positive, empty, negative = poller.result()
    assert [result.sentiment for result in positive + negative] == ["positive"] * 2 + [
        "negative"
    ] * 2
    assert [len(result.sentences[0].mined_opinions or ()) for result in negative] == [1, 0]
    assert [result.error.code for result in empty] == ["InvalidDocument"] * 2
    assert positive[0].statistics.character_count == len(POSITIVE_TEXT)
    assert poller.details["display_name"] == "Soup"
    assert poller.details["expires_on"] - poller.details["created_on"] == timedelta(hours=24)
    if version != "v3.1":
        poller.cancel()


def test_v3_job_rejects_other_kinds_of_task(server):
    actions = [AnalyzeSentimentAction(), ExtractKeyPhrasesAction()]
    with pytest.raises(HttpResponseError, match=r"keyPhraseExtractionTasks.*sentiment analysis"):
        create_client(server, api_version="v3.1").begin_analyze_actions([POSITIVE_TEXT], actions)


def test_v3_job_results_are_paginated_and_need_the_api_key(strict_server):
    body = build_job_body(POSITIVE_TEXT, NEGATIVE_TEXT) | {
        "tasks": {"sentimentAnalysisTasks": [{}]}
    }
    job_url = strict_server.post(body, "/text/analytics/v3.1/analyze").headers["Operation-Location"]
    assert strict_server.client.get(job_url, headers={"Authorization": ""}).status_code == 401
    first = strict_server.client.get(f"{job_url}?$top=1").json()
    assert first["@nextLink"] == f"{job_url}?$top=1&$skip=1"
    last = strict_server.client.get(first["@nextLink"]).json()
    [task] = last["tasks"]["sentimentAnalysisTasks"]
    assert [document["id"] for document in task["results"]["documents"]] == ["1"]
    assert "@nextLink" not in last


def test_text_json_is_accepted(server):
    response = server.client.post(
        ANALYZE_PATH, json=build_analysis_body(POSITIVE_TEXT), headers={"Content-Type": "text/json"}
    )
    assert response.json()["results"]["documents"][0]["sentiment"] == "positive"


def test_job_results_are_paginated_and_need_the_api_key(strict_server):
    job_url = strict_server.post(
        build_job_body(POSITIVE_TEXT, NEGATIVE_TEXT, POSITIVE_TEXT), JOBS_PATH
    ).headers["Operation-Location"]
    assert strict_server.client.get(job_url, headers={"Authorization": ""}).status_code == 401
    first = strict_server.client.get(f"{job_url}&top=2").json()
    last = strict_server.client.get(first["nextLink"]).json()
    pages = [page["tasks"]["items"][0]["results"]["documents"] for page in (first, last)]
    assert [[document["id"] for document in page] for page in pages] == [["0", "1"], ["2"]]
    assert "nextLink" not in last


def test_job_url_follows_forwarded_headers(server):
    proxy = {"Proto": "https", "Host": "localhost:8443", "Prefix": "/regard/"}
    headers = {f"X-Forwarded-{name}": value for name, value in proxy.items()}
    job_url = server.client.post(
        JOBS_PATH, json=build_job_body(POSITIVE_TEXT), headers=headers
    ).headers["Operation-Location"]
    assert job_url.startswith("https://localhost:8443/regard/language/analyze-text/jobs/")
    assert job_url.endswith("?api-version=2023-04-01")


def test_an_owners_reply_is_left_out_of_the_sentences(server):
    text = "The soup was cold.\n\nResponse from the owner\nThank you! We love our wonderful guests."
    [result] = create_client(server).analyze_sentiment([text])
    assert [sentence.text for sentence in result.sentences] == ["The soup was cold."]
    assert result.sentiment == "negative"
