"""Prometheus metrics, and error logging that never includes user text."""

import asyncio
import logging
import time
import traceback

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger("spacy_stance.service")

_PREFIX = "spacy_stance"
_KNOWN_PATHS = ("/stance", "/humor", "/health", "/ready", "/metrics")
"""The paths that are used as metric labels.

All other paths get the label "other", because a path may contain user text.
"""
_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class ServiceMetrics:
    """The service's Prometheus metrics, in a private registry."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "requests", "Completed requests.", ["path", "status"], _PREFIX, registry=registry
        )
        self.seconds = Histogram(
            "request_seconds",
            "Request latency, including time in the queue.",
            ["path"],
            _PREFIX,
            registry=registry,
            buckets=_LATENCY_BUCKETS,
        )
        self.texts = Counter(
            "texts",
            "Texts with a prediction or a null result.",
            ["path", "result"],
            _PREFIX,
            registry=registry,
        )
        self.batch_texts = Histogram(
            "batch_texts",
            "Texts in a batch.",
            [],
            _PREFIX,
            registry=registry,
            buckets=_BATCH_SIZE_BUCKETS,
        )
        self.queued = Gauge(
            "queued_requests", "Unfinished requests.", ["lane"], _PREFIX, registry=registry
        )


class MetricsMiddleware:
    """ASGI middleware that counts and times requests, and converts exceptions to 500 or 503.

    Args:
        app: The wrapped application.
        metrics: The metrics to update.
    """

    def __init__(self, app: ASGIApp, metrics: ServiceMetrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Forward the request, and record its status and latency."""
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"] if scope["path"] in _KNOWN_PATHS else "other"
        start = time.perf_counter()
        has_response_started = False

        async def send_message_and_record_metrics(message: Message) -> None:
            nonlocal has_response_started
            if message["type"] == "http.response.start":
                has_response_started = True
                self.metrics.requests.labels(path, message["status"]).inc()
                self.metrics.seconds.labels(path).observe(time.perf_counter() - start)
            await send(message)

        try:
            return await self.app(scope, receive, send_message_and_record_metrics)
        except asyncio.CancelledError:  # uvicorn cancels requests at the shutdown timeout
            if has_response_started:
                raise
            detail = "The service is shutting down. Send the request again after its restart."
            return await JSONResponse({"detail": detail}, 503)(
                scope, receive, send_message_and_record_metrics
            )
        except Exception as error:
            # An error's message may quote a text, so only its type and traceback are logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request to %s raised %s at:\n%s", path, type(error).__name__, frames)
            detail = "The service failed on this request. Its log has the traceback."
            return await JSONResponse({"detail": detail}, 500)(
                scope, receive, send_message_and_record_metrics
            )
