"""Bearer token authentication. Without a token, only loopback clients are accepted."""

import json
import os
import re
from ipaddress import ip_address
from pathlib import Path
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spacy_stance.errors import InputError
from spacy_stance.service.schemas import MAX_BODY_BYTES

TOKEN_VARIABLE = "SPACY_STANCE_TOKEN"
DOCS_STATIC_PATH = "/docs-files"
TOKEN_HINT = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'

_TOKEN_PATTERN = re.compile(r"[!-~]{16,1000}")
_MAX_TOKEN_FILE_BYTES = 8_000
_PORT_SUFFIX = re.compile(r":\d+$")
_PUBLIC_PATHS = ("/health", "/ready", "/docs", "/openapi.json")
_PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.+|x-real-ip|(cf-connecting|true-client)-ip")
_CONTENT_SECURITY_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
"""The Content-Security-Policy. It blocks third-party resources in `/docs`, and framing."""


def read_token(path: Path | None) -> str | None:
    """Return the token in the file `path`, or else in `SPACY_STANCE_TOKEN`, or else None."""
    if path is not None:
        with path.open("rb") as file:
            content = file.read(_MAX_TOKEN_FILE_BYTES)
        # Windows may have saved it with a byte order mark, or in UTF-16.
        token = content.decode(json.detect_encoding(content), errors="replace")
    elif TOKEN_VARIABLE in os.environ:
        token = os.environ[TOKEN_VARIABLE]
    else:
        return None
    if not _TOKEN_PATTERN.fullmatch(token.strip()):
        raise InputError(
            f"The token in {path or TOKEN_VARIABLE} must be 16 to 1,000 ASCII characters, with "
            f"no spaces. {TOKEN_HINT}"
        )
    return token.strip()


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback address. It makes no DNS query."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class AuthMiddleware:
    """ASGI middleware that validates a request's headers before its body is read.

    Args:
        app: The wrapped application.
        token: The required bearer token, or None to accept only loopback clients.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Reject or forward the request, and add the Content-Security-Policy header."""
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_message_with_csp_header(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
            await send(message)

        headers = Headers(scope=scope)
        error_response = self._authorize_request(scope, headers)
        if error_response is None and scope["method"] == "POST":
            error_response = _validate_body_headers(headers)
        return await (error_response or self.app)(scope, receive, send_message_with_csp_header)

    def _authorize_request(self, scope: Scope, headers: Headers) -> JSONResponse | None:
        """Return a 401 or 403 response, or None if the request is authorized."""
        if self.token is None:
            return _reject_remote_client(scope, headers)
        path = scope["path"]
        if path in _PUBLIC_PATHS or path.startswith(f"{DOCS_STATIC_PATH}/"):
            return None
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and compare_digest(credentials.encode(), self.token.encode()):
            return None
        detail = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _reject_remote_client(scope: Scope, headers: Headers) -> JSONResponse | None:
    """Return 403 for a request that reached loopback from a web page or through a proxy."""
    # DNS rebinding resolves a page's own domain to 127.0.0.1, but the Host header still has it.
    if not is_loopback(_PORT_SUFFIX.sub("", headers.get("host", "")).strip("[]")):
        detail = "Call this service as localhost or 127.0.0.1, or start it with a token."
    elif any(map(_PROXY_HEADER.fullmatch, headers)):
        detail = "This request has a proxy's header. Behind a proxy, the service needs a token."
    elif scope["http_version"] == "1.0":  # nginx's `proxy_pass` adds no header by default
        detail = "This request uses HTTP/1.0, as proxies do. Use HTTP/1.1, or set a token."
    else:
        return None
    return JSONResponse({"detail": detail}, 403)


def _validate_body_headers(headers: Headers) -> JSONResponse | None:
    """Return an error response if `headers` describe an invalid body, or else None.

    The status is 415 for a non-JSON body, and 413 for a body over the size limit.
    """
    # A page can post a form or plain text cross-origin, whereas JSON needs a CORS preflight.
    media_type, _, _ = headers.get("content-type", "").partition(";")
    if media_type.strip().lower() != "application/json":
        return JSONResponse({"detail": "Send the header Content-Type: application/json."}, 415)
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        detail = f"The body is over {MAX_BODY_BYTES:,} bytes. Split it into several requests."
        return JSONResponse({"detail": detail}, 413)
    return None
