"""Limits, fairness and shutdown. The tests wait for conditions and do not depend on timing."""

import json
import select
import signal
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

TEXT = "The price is fair but the food is poor. "


def build_body(text):
    return json.dumps({"documents": [{"text": text, "targets": ["food"]}]}).encode()


def read_response(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.headers, json.loads(response.read())


def wait_for_queue_size(server, lane, size):
    server.wait_until(lambda: server.get_metric("regard_queue_requests", lane=lane) == size)


def test_oversized_body_is_rejected_from_its_headers(strict_server):
    with strict_server.open_request(b"", length=2**20 + 1) as connection:
        status, _, error_body = read_response(connection)
    assert status == 413
    assert "1 MB" in error_body["detail"]


@pytest.mark.parametrize("chunked", [False, True])
def test_client_that_sends_an_oversized_body_receives_413(strict_server, chunked):
    chunks = [b" " * 2**16] * 64
    assert strict_server.post(iter(chunks) if chunked else b"".join(chunks)).status_code == 413
    assert strict_server.get_metric("regard_queue_requests") == 0


def test_oversized_headers_are_rejected(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=90) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(2**16 + 1, b"a"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_document_count_limit(strict_server):
    assert strict_server.post({"documents": [{"text": ""}] * 5}).status_code == 200
    response = strict_server.post({"documents": [{"text": ""}] * 6})
    assert response.status_code == 422
    assert "limit is 5" in response.json()["detail"]


@pytest.mark.parametrize("sent_bytes", [1, 5000])
def test_incomplete_body_takes_no_queue_slot(strict_server, sent_bytes):
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(
                strict_server.open_request(b" " * sent_bytes, length=sent_bytes + 1)
            )
        for text in (TEXT, TEXT + " " * 5000):
            assert strict_server.predict(text, ["food"])[0]["status"] == "ok"
        assert strict_server.get_metric("regard_queue_requests") == 0


def test_full_large_queue_rejects_from_headers_and_small_requests_succeed(strict_server):
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(strict_server.open_request(build_body(TEXT * 5000)))
        wait_for_queue_size(strict_server, "large", 2)
        status, headers, _ = read_response(
            stack.enter_context(strict_server.open_request(b"", length=9000))
        )
        assert status == 503
        assert int(headers["Retry-After"]) > 0
        assert strict_server.client.get("/health").status_code == 200
        assert strict_server.predict(TEXT, ["food"])[0]["status"] == "ok"
    wait_for_queue_size(strict_server, "large", 0)


def test_long_request_does_not_block_others_and_is_cancelled_on_disconnect(server):
    initial_count = server.get_metric("regard_documents_total")
    with server.open_request(build_body(TEXT * 25_000)) as connection:
        wait_for_queue_size(server, "large", 1)
        assert len(server.predict(TEXT, ["food"])) == 1
        assert len(server.predict(TEXT * 150, ["food"])) == 150
        assert server.client.get("/health").status_code == 200
        assert select.select([connection], [], [], 0)[0] == []
    wait_for_queue_size(server, "large", 0)
    assert server.get_metric("regard_documents_total") == initial_count + 2
    assert server.get_metric("regard_requests_total", status="499") >= 1
    assert "Traceback" not in server.log


def test_sigterm_finishes_the_requests_in_flight_and_leaves_no_files(start_server):
    server = start_server()
    upload = server.client.post(
        "/page/jobs?name=a.csv",
        content="text\nFine food.\n",
        headers={"Content-Type": "application/octet-stream"},
    )
    assert upload.status_code == 200
    assert any(server.temporary_directory.iterdir())
    payload = build_body(TEXT * 150)
    with server.open_request(payload[:-1], length=len(payload)) as connection:
        assert server.client.get("/health").status_code == 200  # The headers have arrived.
        with server.open_request(build_body("")) as idle:
            read_response(idle)
            server.process.send_signal(signal.SIGTERM)
            assert idle.recv(1) == b""  # Shutdown has started.
        connection.sendall(payload[-1:])
        status, _, results = read_response(connection)
    assert (status, len(results["results"][0])) == (200, 150)
    assert server.process.wait(60) == 0
    assert not any(server.temporary_directory.iterdir())
