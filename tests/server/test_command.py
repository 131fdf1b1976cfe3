import re
import socket
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from regard._cli.main import main
from regard._inference.model import Model
from regard._server.app import create_app
from regard._server.auth import resolve_api_key
from regard._server.limits import Limits


def send_request(model, method, path, body=None):
    with TestClient(create_app(model, 1, Limits(), None)) as client:
        return client.request(method, path, json=body)


def test_port_in_use_is_an_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        assert main(["serve", "--port", str(occupied_socket.getsockname()[1])]) == 2
    assert "Choose another --port" in capsys.readouterr().err


def test_missing_model_is_an_error(capsys, tmp_path):
    assert main(["serve", "--port", "0", "--model", str(tmp_path / "none")]) == 2
    assert "No model at" in capsys.readouterr().err


def test_missing_extra_is_an_error(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--port", "0"]) == 2
    assert ".[serve]" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["", " ", "clé"])
def test_invalid_api_key_is_an_error(capsys, monkeypatch, key):
    monkeypatch.setenv("REGARD_API_KEY", key)
    assert main(["serve", "--port", "0"]) == 2
    assert "REGARD_API_KEY" in capsys.readouterr().err


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2", "::1"])
def test_loopback_address_needs_no_api_key(address):
    assert resolve_api_key(None, bound_address=address) is None


def test_configured_api_key_is_used_and_not_logged(caplog):
    assert resolve_api_key("configured", bound_address="0.0.0.0") == "configured"
    assert "configured" not in caplog.text


def test_generated_api_keys_differ():
    assert len({resolve_api_key(None, bound_address="::") for _ in range(2)}) == 2


def test_non_loopback_address_requires_the_printed_api_key(monkeypatch, capsys):
    """The listener is a stub and the client calls the application directly, so no socket opens."""
    listener, apps = SimpleNamespace(getsockname=lambda: ("0.0.0.0", 8000)), []
    monkeypatch.delenv("REGARD_API_KEY", raising=False)
    monkeypatch.setattr("regard._server.app.open_listener", lambda *_: nullcontext(listener))
    monkeypatch.setattr("regard._server.app.run_server", lambda app, _: apps.append(app))
    assert main(["serve", "--threads", "1"]) == 0
    api_key = re.search(r"Generated key: (\w{32,})", capsys.readouterr().err)[1]
    with TestClient(apps[0]) as client:
        assert client.get("/health").status_code == 200
        for path in ("/v1/predict", "/text/analytics/v3.1/sentiment"):
            assert client.post(path, json={"documents": []}).status_code == 401
        headers = {"Authorization": f"Bearer {api_key}"}
        response = client.post("/v1/predict", json={"documents": []}, headers=headers)
        assert response.status_code == 200


def test_internal_error_log_omits_the_request_text(model, monkeypatch, caplog):
    def raise_key_error(self, texts, targets):
        raise KeyError(texts[0])

    monkeypatch.setattr(Model, "predict_many", raise_key_error)
    response = send_request(model, "POST", "/v1/predict", {"documents": [{"text": "quokka"}]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "quokka" not in caplog.text + response.text


def test_model_that_needs_targets_requires_them_in_requests_and_schema(model, monkeypatch):
    monkeypatch.setattr(Model, "finds_targets", False)
    response = send_request(model, "POST", "/v1/predict", {"documents": [{"text": "Fine food."}]})
    assert response.status_code == 422
    assert "needs targets" in response.json()["detail"]
    schemas = send_request(model, "GET", "/openapi.json").json()["components"]["schemas"]
    assert schemas["Document"]["required"] == ["text", "targets"]
