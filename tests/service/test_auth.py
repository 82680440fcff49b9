"""Token authentication, and the loopback and cross-origin checks of a service without a token."""

import importlib
import socket
import sys

import pytest
from fastapi.testclient import TestClient

from spacy_stance.errors import InputError
from spacy_stance.service import serve
from spacy_stance.service.auth import TOKEN_VARIABLE, is_loopback, read_token

TOKEN = "0123456789abcdef"
BODY = {"texts": ["we love tea"]}


def test_request_without_valid_token_returns_401(create_client):
    client = create_client(token=TOKEN)
    for authorization in ("", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", "Bearer é".encode()):
        assert (
            client.post("/humor", json=BODY, headers={"Authorization": authorization}).status_code
            == 401
        )
    statuses = [client.get(path).status_code for path in ("/metrics", "/health", "/ready")]
    assert statuses == [401, 200, 200]
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "stance.example"}
    assert client.post("/humor", json=BODY, headers=headers).status_code == 200


def test_non_loopback_host_header_returns_403_without_token(client):
    def get_status(host):
        return client.get("/health", headers={"Host": host}).status_code

    assert set(
        map(get_status, ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]", "[::1]:1"])
    ) == {200}
    assert set(map(get_status, ["page.example:8000", "localhost.example", "0.0.0.0", ""])) == {403}


@pytest.mark.parametrize(
    "header", ["Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"]
)
def test_forwarded_request_is_rejected_unless_a_token_is_set(create_client, header):
    headers = {header: "192.0.2.1", "Authorization": f"Bearer {TOKEN}"}
    response = create_client().post("/humor", json=BODY, headers=headers)
    assert (response.status_code, "needs a token" in response.text) == (403, True)
    assert create_client(token=TOKEN).post("/humor", json=BODY, headers=headers).status_code == 200


@pytest.mark.parametrize(("token", "expected"), [(None, 403), (TOKEN, 200)])
def test_http_1_0_request_is_rejected_unless_a_token_is_set(create_client, token, expected):
    app = create_client(token=token).app

    async def downgrade_http_version(scope, receive, send):
        await app(scope | {"http_version": "1.0"}, receive, send)

    assert (
        TestClient(downgrade_http_version, "http://127.0.0.1:8000").get("/ready").status_code
        == expected
    )


def test_form_post_and_cors_preflight_are_rejected(client):
    for headers in ({}, {"Content-Type": "text/plain; application/json"}):
        assert client.post("/humor", content='{"texts": []}', headers=headers).status_code == 415
    headers = {"Origin": "http://page.example", "Access-Control-Request-Method": "POST"}
    assert "Access-Control-Allow-Origin" not in client.options("/humor", headers=headers).headers


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_read_token_prefers_file_over_environment_variable(tmp_path, monkeypatch, encoding):
    assert read_token(None) is None
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN.upper())
    (file := tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    assert (read_token(file), read_token(None)) == (TOKEN, TOKEN.upper())


@pytest.mark.parametrize("token", ["", "hunter2", f"{TOKEN} {TOKEN}"])
def test_read_token_rejects_invalid_token_without_echoing_it(monkeypatch, token):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(InputError, match="16 to 1,000") as error_info:
        read_token(None)
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "stance.example"])
def test_serve_rejects_non_loopback_host_without_token(monkeypatch, host):
    monkeypatch.delattr("spacy_stance.service.server._create_listener")
    assert not is_loopback(host)
    with pytest.raises(InputError, match=f"needs a token. Set {TOKEN_VARIABLE}"):
        serve(host=host)


def test_serve_rejects_port_in_use():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(InputError, match="`port`"),
    ):
        serve(port=listener.getsockname()[1])


def test_import_without_serve_extra_raises_with_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "spacy_stance.service")
    with pytest.raises(InputError, match=r'pip install "\.\[serve\]"'):
        importlib.import_module("spacy_stance.service")
