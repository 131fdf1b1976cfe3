import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

API_KEY = "open-sesame"


class Server:
    """A real `regard serve` on a free loopback port."""

    def __init__(self, process, directory, api_key):
        self.process = process
        self.api_key = api_key
        self.temporary_directory = directory / "temporary"
        self._log_path = directory / "log"
        self.wait_until(lambda: "Serving on" in self.log or process.poll() is not None)
        match = re.search(r"http://127\.0\.0\.1:(\d+)", self.log)
        assert match, self.log
        self.url, self.port = match[0], int(match[1])
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)

    @property
    def log(self):
        return self._log_path.read_text()

    @staticmethod
    def wait_until(condition, timeout_seconds=90):
        deadline = time.monotonic() + timeout_seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "Timed out waiting for the condition."
            time.sleep(0.05)
        return value

    def get_job_directories(self):
        return set(self.temporary_directory.glob("*/job-*"))

    def post(self, body, path="/v1/predict"):
        content = json.dumps(body) if isinstance(body, dict | list) else body
        return self.client.post(path, content=content, headers={"Content-Type": "application/json"})

    def predict(self, text, targets=None, offsets="codepoints"):
        response = self.post(
            {"documents": [{"text": text, "targets": targets}], "offsets": offsets}
        )
        assert response.status_code == 200, response.text
        return response.json()["results"][0]

    def get_metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            sample.value
            for sample in samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def open_request(self, body, length=None):
        """Send the headers and `body`, possibly shorter than `length`. Return the socket."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=90)
        header_text = (
            "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {self.api_key}\r\nContent-Length: {length or len(body)}\r\n\r\n"
        )
        connection.sendall(header_text.encode() + body)
        return connection


@contextmanager
def run_server(directory, *flags, api_key=None):
    (directory / "temporary").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "REGARD_API_KEY"}
    environment |= {"TMPDIR": str(directory / "temporary")} | (
        {"REGARD_API_KEY": api_key} if api_key else {}
    )
    command = [sys.executable, "-m", "regard", "serve", "--port", "0", "--threads", "2", *flags]
    with (directory / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        server = Server(process, directory, api_key)
        with server.client:
            yield server
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server with the default limits and no API key."""
    with run_server(tmp_path_factory.mktemp("server")) as running_server:
        yield running_server


@pytest.fixture(scope="session")
def strict_server(tmp_path_factory):
    """A server with an API key and low limits."""
    flags = [
        "--max-body-mb",
        "1",
        "--max-documents",
        "5",
        "--max-queue",
        "2",
        "--max-upload-mb",
        "1",
    ]
    with run_server(tmp_path_factory.mktemp("strict"), *flags, api_key=API_KEY) as running_server:
        yield running_server


@pytest.fixture
def start_server(tmp_path_factory):
    """A function that starts a server for one test, which may stop it."""
    with ExitStack() as stack:
        yield lambda *flags, api_key=None: stack.enter_context(
            run_server(tmp_path_factory.mktemp("single-test"), *flags, api_key=api_key)
        )


@pytest.fixture
def page(browser):
    """A page that fails the test on a script error, a CSP violation or an external request."""
    expect.set_options(timeout=60_000)
    errors = []
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on(
            "console",
            lambda message: "Content Security" in message.text and errors.append(message.text),
        )
        context.on(
            "request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url)
        )
        yield context.new_page()
    assert errors == []
