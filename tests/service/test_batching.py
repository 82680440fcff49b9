"""Batching, fair scheduling and queue limits, with a stub model that can block."""

import asyncio
import json
import threading

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.service.app import create_app
from spacy_stance.service.batching import BATCH_CHARS, Batcher, QueueFullError
from spacy_stance.service.endpoints import Endpoints
from spacy_stance.service.monitoring import ServiceMetrics
from spacy_stance.text.queries import Query

LONG_TEXT = "x" * BATCH_CHARS
TIMEOUT_SECONDS = 30


class UppercasePredictor:
    """Uppercases texts. It raises on "bad", and blocks on a text that starts with "slow"."""

    def __init__(self):
        self.batches = []
        self.blocked = threading.Event()
        self.released = threading.Event()

    def __call__(self, queries):
        texts = [query.text for query in queries]
        self.batches.append(texts)
        if any(text.startswith("slow") for text in texts):
            self.blocked.set()
            assert self.released.wait(TIMEOUT_SECONDS)
        if "bad" in texts:
            raise ValueError
        return [text.upper() for text in texts]

    async def wait_until_blocked(self):
        assert await asyncio.to_thread(self.blocked.wait, TIMEOUT_SECONDS)


def make_queries(*texts):
    return [Query(text, ()) for text in texts]


@given(st.lists(st.lists(st.integers(0, 5000), max_size=6), max_size=8))
def test_submit_returns_each_requests_results_in_order(lengths):
    requests = [
        [f"{i} {j} " + "a" * length for j, length in enumerate(texts)]
        for i, texts in enumerate(lengths)
    ]
    predictors = [UppercasePredictor(), lambda batch: [query.text for query in batch]]

    async def run_scenario():
        batcher = Batcher(8, ServiceMetrics())
        return await asyncio.gather(
            *(
                batcher.submit(predictors[i % 2], make_queries(*texts))
                for i, texts in enumerate(requests)
            )
        )

    expected = [[t if i % 2 else t.upper() for t in texts] for i, texts in enumerate(requests)]
    assert asyncio.run(run_scenario()) == expected


def test_submit_isolates_failing_request_in_shared_batch():
    model = UppercasePredictor()

    async def run_scenario():
        batcher = Batcher(8, ServiceMetrics())
        results = [batcher.submit(model, make_queries(text)) for text in ("a", "bad", "c")]
        return await asyncio.gather(*results, return_exceptions=True)

    first, bad, last = asyncio.run(run_scenario())
    assert (first, type(bad), last) == (["A"], ValueError, ["C"])
    assert model.batches[0] == ["a", "bad", "c"]


def test_large_request_does_not_block_small_queue():
    async def run_scenario():
        model, batcher = UppercasePredictor(), Batcher(1, ServiceMetrics())
        document = batcher.submit(model, make_queries("slow" + LONG_TEXT))
        await model.wait_until_blocked()
        with pytest.raises(QueueFullError):
            batcher.submit(model, make_queries(LONG_TEXT))
        assert await batcher.submit(model, make_queries("a")) == ["A"]
        assert not document.done()
        model.released.set()
        await document

    asyncio.run(run_scenario())


def test_large_requests_are_scheduled_round_robin():
    model = UppercasePredictor()

    async def run_scenario():
        batcher = Batcher(8, ServiceMetrics())
        huge = batcher.submit(model, make_queries(*["a" + LONG_TEXT] * 10))
        await asyncio.gather(huge, batcher.submit(model, make_queries("b" + LONG_TEXT)))

    asyncio.run(run_scenario())
    assert "".join(text[0] for [text] in model.batches) == "abaaaaaaaaa"


def test_submit_raises_when_queued_characters_exceed_limit(monkeypatch):
    monkeypatch.setattr("spacy_stance.service.batching.MAX_QUEUED_CHARS", BATCH_CHARS)

    async def run_scenario():
        batcher = Batcher(8, ServiceMetrics())
        first = batcher.submit(UppercasePredictor(), make_queries(LONG_TEXT))
        with pytest.raises(QueueFullError):
            batcher.submit(UppercasePredictor(), make_queries(LONG_TEXT))
        await first

    asyncio.run(run_scenario())


def create_app_with_model(model):
    app = create_app(None, queue_size=1)
    app.state.endpoints = Endpoints(None, model)
    return app


def test_full_queue_returns_429_until_model_finishes():
    model = UppercasePredictor()
    transport = httpx2.ASGITransport(create_app_with_model(model))

    async def run_scenario():
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            first = asyncio.create_task(client.post("/humor", json={"texts": ["slow"]}))
            await model.wait_until_blocked()
            rejected = await client.post("/humor", json={"texts": ["a"]})
            assert (rejected.status_code, rejected.headers["Retry-After"]) == (429, "1")
            model.released.set()
            assert (await first).json() == {"results": ["SLOW"]}
            assert (await client.post("/humor", json={"texts": ["a"]})).status_code == 200

    asyncio.run(run_scenario())


def test_client_disconnect_cancels_pending_queries():
    model = UppercasePredictor()
    app = create_app_with_model(model)
    headers = [(b"host", b"localhost"), (b"content-type", b"application/json")]
    scope = {
        "type": "http",
        "http_version": "1.1",
        "method": "POST",
        "path": "/humor",
        "query_string": b"",
    }

    async def run_scenario():
        received, sent = asyncio.Queue(), asyncio.Queue()
        body = json.dumps({"texts": ["slow" + LONG_TEXT] * 5}).encode()
        received.put_nowait({"type": "http.request", "body": body})
        request = asyncio.create_task(app(scope | {"headers": headers}, received.get, sent.put))
        await model.wait_until_blocked()
        received.put_nowait({"type": "http.disconnect"})
        await request
        await asyncio.sleep(0)
        model.released.set()
        await app.state.batcher.submit(model, make_queries(LONG_TEXT))

    asyncio.run(run_scenario())
    assert model.batches == [["slow" + LONG_TEXT], [LONG_TEXT]]
