"""Stalled uploads and cancelled requests."""

import asyncio
import json
import re
import signal
import socket
import time

import pytest

from spacy_stance.service import serve, timeouts
from spacy_stance.service.app import create_app
from spacy_stance.service.endpoints import Endpoints

SCOPE = {
    "type": "http",
    "http_version": "1.1",
    "method": "POST",
    "path": "/humor",
    "query_string": b"",
    "headers": [(b"host", b"localhost"), (b"content-type", b"application/json")],
}


async def post_humor(receive, endpoints=None):
    """Return the status, headers and JSON body of the response."""
    app, messages = create_app(None, queue_size=1), []
    app.state.endpoints = endpoints

    async def send(message):
        messages.append(message)

    await app(dict(SCOPE), receive, send)
    start, body = messages
    return start["status"], dict(start["headers"]), json.loads(body["body"])


def make_stalling_receiver(body, more_body, stalled=None):
    messages = [{"type": "http.request", "body": body, "more_body": more_body}]

    async def receive():
        if messages:
            return messages.pop()
        if stalled:
            stalled.set()
        return await asyncio.Future()

    return receive


async def send_endless_body():
    await asyncio.sleep(0.001)
    return {"type": "http.request", "body": b" ", "more_body": True}


@pytest.mark.parametrize(
    ("timeout", "receive"),
    [
        ("IDLE_TIMEOUT_SECONDS", make_stalling_receiver(b'{"texts"', more_body=True)),
        ("BODY_TIMEOUT_SECONDS", send_endless_body),
    ],
)
def test_post_returns_408_on_upload_timeout(monkeypatch, timeout, receive):
    monkeypatch.setattr(timeouts, timeout, 0.02)
    status, headers, body = asyncio.run(post_humor(receive))
    assert (status, headers[b"connection"]) == (408, b"close")
    assert "0.02 seconds" in body["detail"]


def test_post_has_no_timeout_once_its_body_is_complete(monkeypatch):
    def rate_queries_with_delay(queries):
        time.sleep(0.1)
        return [None]

    monkeypatch.setattr(timeouts, "IDLE_TIMEOUT_SECONDS", 0.02)
    receive = make_stalling_receiver(b'{"texts": ["tea"]}', more_body=False)
    status, _, body = asyncio.run(post_humor(receive, Endpoints(None, rate_queries_with_delay)))
    assert (status, body) == (200, {"results": [None]})


def test_post_returns_503_when_cancelled_by_shutdown():
    async def post_and_cancel_request():
        stalled = asyncio.Event()
        task = asyncio.create_task(post_humor(make_stalling_receiver(b"{", True, stalled)))
        await stalled.wait()
        task.cancel()
        return await task

    status, _, body = asyncio.run(post_and_cancel_request())
    assert (status, "shutting down" in body["detail"]) == (503, True)


def test_serve_returns_after_sigterm_while_an_upload_stalls(monkeypatch):
    monkeypatch.setattr(timeouts, "IDLE_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(
        "spacy_stance.service.server.load_endpoints", lambda *_: Endpoints(None, None)
    )
    client = socket.socket()
    client.settimeout(60)

    def stall_upload_and_send_sigterm(line):
        if ready := re.match(r"Ready.*:(\d+)/docs", line):
            client.connect(("127.0.0.1", int(ready[1])))
            client.sendall(
                b"POST /humor HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b"Content-Length: 100\r\nExpect: 100-continue\r\n\r\n"
            )
            assert client.recv(1000).startswith(b"HTTP/1.1 100")  # the service awaits the body
            signal.raise_signal(signal.SIGTERM)

    with client:
        serve(port=0, shutdown_timeout=0, announce=stall_upload_and_send_sigterm)
        assert client.recv(1000).startswith(b"HTTP/1.1 503")
