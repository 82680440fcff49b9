"""The FastAPI application: routes, middleware order and error responses."""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from spacy_stance.errors import InputError
from spacy_stance.service import schemas
from spacy_stance.service.auth import DOCS_STATIC_PATH, AuthMiddleware
from spacy_stance.service.batching import Batcher, PredictFunction, QueueFullError
from spacy_stance.service.endpoints import Endpoints, Result, SkippedText
from spacy_stance.service.monitoring import MetricsMiddleware, ServiceMetrics
from spacy_stance.service.timeouts import BodyTimeoutMiddleware
from spacy_stance.text.queries import Query

_RETRY_HEADERS = {"Retry-After": "1"}
_CLIENT_CLOSED_REQUEST = 499
_ERROR_DESCRIPTIONS = {
    401: "The token is missing or wrong.",
    408: "The upload of the body timed out.",
    413: "The body is too large.",
    415: "The body is not sent as JSON.",
    422: "A field is missing, unknown, of the wrong type or over a limit.",
    429: "The queue is full.",
    503: "The models are still loading, or the service is shutting down.",
}

prediction_router = APIRouter(
    responses={
        status: {"model": schemas.ErrorResponse, "description": reason}
        for status, reason in _ERROR_DESCRIPTIONS.items()
    }
)
health_router = APIRouter()


def create_app(token: str | None, queue_size: int) -> FastAPI:
    """Return the application. It responds with 503 until `app.state.endpoints` is set.

    Args:
        token: The required bearer token, or None to accept only loopback clients.
        queue_size: The capacity of each request queue.
    """
    app = FastAPIOffline(
        title="spacy-stance",
        version=version("spacy-stance"),
        static_url=DOCS_STATIC_PATH,
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI would send error messages to an OpenTelemetry exporter, if one is configured.
        telemetry={"auto_configure": False, "exclude": lambda scope: True},
        exception_handlers={RequestValidationError: _handle_validation_error},
    )
    metrics = ServiceMetrics()
    app.state.endpoints = None
    app.state.metrics = metrics
    app.state.batcher = Batcher(queue_size, metrics)
    # `AuthMiddleware` checks the token. This dependency only adds it to the OpenAPI schema.
    security = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(prediction_router, dependencies=security)
    app.include_router(health_router)
    app.add_api_route("/metrics", get_metrics, name="metrics", dependencies=security)
    # The last middleware is outermost. The first limits a body without a Content-Length.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=schemas.MAX_BODY_BYTES)
    app.add_middleware(BodyTimeoutMiddleware)
    app.add_middleware(AuthMiddleware, token=token)
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    return app


@prediction_router.post("/stance", name="stance", response_model=schemas.StanceResults)
async def predict_stance(body: schemas.StanceRequest, request: Request) -> Response:
    """Predict the stance of each text on each target."""
    endpoint = _get_endpoints(request).stance
    if endpoint is None:
        raise HTTPException(404, "This service has no stance model. Start it with one.")
    try:
        endpoint.check_request(body.targets, body.about)
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    return _create_response(await _submit_queries(request, endpoint, body.to_queries()))


@prediction_router.post("/humor", name="humor", response_model=schemas.HumorResults)
async def rate_humor(body: schemas.HumorRequest, request: Request) -> Response:
    """Rate the humor and offense of each text."""
    endpoint = _get_endpoints(request).humor
    if endpoint is None:
        raise HTTPException(404, "This service has no rater. Start it with one.")
    predict = endpoint.rate_queries_with_evidence if body.evidence else endpoint
    results = await _submit_queries(request, predict, body.to_queries())
    if body.threshold is not None:
        # Equal texts in a batch share one dict, even across requests, so each is copied.
        results = [
            rating | {"flagged": rating["offense"] >= body.threshold}
            if isinstance(rating, dict)
            else rating
            for rating in results
        ]
    return _create_response(results)


@health_router.get("/health", name="health")
async def get_health() -> dict[str, str]:
    """Return 200 while the process is running."""
    return {"status": "alive"}


@health_router.get("/ready", name="ready")
async def get_readiness(request: Request) -> dict[str, str]:
    """Return 200 once the models are loaded, and 503 until then."""
    _get_endpoints(request)
    return {"status": "ready"}


async def get_metrics(request: Request) -> Response:
    """Return the metrics in the Prometheus text format."""
    registry = request.app.state.metrics.registry
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _get_endpoints(request: Request) -> Endpoints:
    if request.app.state.endpoints is None:
        raise HTTPException(503, "The models are still loading. Wait for /ready.", _RETRY_HEADERS)
    return request.app.state.endpoints


async def _submit_queries(
    request: Request, predict: PredictFunction, queries: Sequence[Query]
) -> list[Result]:
    state = request.app.state
    try:
        results = await _await_result_or_disconnect(request, state.batcher.submit(predict, queries))
    except QueueFullError:
        raise HTTPException(429, "The queue is full. Try again shortly.", _RETRY_HEADERS) from None
    except InputError:
        # The multilingual model has another tokenizer. Its error message would quote the target.
        detail = "A target or `about` is too long for the model of a text's language. Shorten it."
        raise HTTPException(422, detail) from None
    skipped_count = sum(isinstance(result, SkippedText) for result in results)
    state.metrics.texts.labels(request.scope["path"], "null").inc(skipped_count)
    state.metrics.texts.labels(request.scope["path"], "answer").inc(len(results) - skipped_count)
    return results


def _create_response(results: Sequence[Result]) -> Response:
    """Serialize `results`. A skipped text is null, with its reason in `skip_reasons`."""
    reasons = [result.reason if isinstance(result, SkippedText) else None for result in results]
    values = [None if reason else result for result, reason in zip(results, reasons, strict=True)]
    return JSONResponse({"results": values} | ({"skip_reasons": reasons} if any(reasons) else {}))


async def _await_result_or_disconnect(
    request: Request, future: asyncio.Future[list[Result]]
) -> list[Result]:
    """Await `future`, and cancel it if the client of `request` disconnects.

    Cancellation prevents the client's retries from filling the queue.
    """
    # After the body, the only possible ASGI message is a disconnect.
    disconnect: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([future, disconnect], return_when=asyncio.FIRST_COMPLETED)
    finally:
        disconnect.cancel()
        future.cancel()
    if future.cancelled():
        raise HTTPException(_CLIENT_CLOSED_REQUEST, "The client closed the connection.")
    return future.result()


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    """Report the first error and its location. FastAPI's default response would echo the input."""
    first_error = error.errors()[0]
    if first_error["type"] == "json_invalid":
        detail = f"The body is not valid JSON, at character {first_error['loc'][-1]}."
    else:
        path = "".join(
            f"[{part}]" if isinstance(part, int) else part for part in first_error["loc"][1:]
        )
        detail = f"{path or 'The body'}: {first_error['msg']}."
    return JSONResponse({"detail": detail}, 422)
