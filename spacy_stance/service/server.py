"""The `serve` function: bind the socket, load the models and run uvicorn until shutdown."""

import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

import uvicorn

from spacy_stance.arguments import check_arguments
from spacy_stance.errors import InputError
from spacy_stance.jobs.model import DEFAULT_DEVICE, check_device_name
from spacy_stance.service.app import create_app
from spacy_stance.service.auth import TOKEN_HINT, TOKEN_VARIABLE, is_loopback, read_token
from spacy_stance.service.endpoints import check_model_names, load_endpoints


@check_arguments
def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    model: str | Path | None = None,
    rater: str | Path | None = None,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
    token_file: str | Path | None = None,
    queue_size: int = 256,
    shutdown_timeout: int = 25,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve HTTP requests until Ctrl-C or SIGTERM, and then drain the in-flight requests.

    Call it from the main thread.

    Args:
        host: The address to listen on. A non-loopback address requires a token.
        port: The port to listen on, or 0 for any free port.
        model: A pretrained stance model, a pipeline's directory, an installed pipeline's name,
            or "none". By default it is the pipe's default.
        rater: A pretrained rater, a pipeline's directory or name, or "none". By default it is the
            rater in `model`'s pipeline if present, and otherwise the default rater.
        language: The code of every text's language. By default it is detected for each text.
        device: The models' device: `auto`, `cpu`, `cuda` or `mps`.
        token_file: A file with the token that clients must send. If None, the token is read from
            the environment variable `SPACY_STANCE_TOKEN`, if set.
        queue_size: The maximum number of pending requests in each of the two queues (for small and
            for large requests).
        shutdown_timeout: The timeout in seconds for in-flight requests after Ctrl-C or SIGTERM.
            Requests that exceed it receive status 503.
        announce: A callback that receives the address message, and later the ready message.
    """
    token = read_token(None if token_file is None else Path(token_file))
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines could reach `host` {host}, so it needs a token. Set {TOKEN_VARIABLE} "
            f"or give `token_file`. {TOKEN_HINT}"
        )
    if queue_size < 1:
        raise InputError(f"`queue_size` must be at least 1, got {queue_size}.")
    if shutdown_timeout < 0:
        raise InputError(f"`shutdown_timeout` must be at least 0, got {shutdown_timeout}.")
    check_model_names(model, rater)
    check_device_name(device)
    app = create_app(token, queue_size)
    config = uvicorn.Config(
        app,
        access_log=False,  # a client may put a text in a URL
        log_level="warning",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=shutdown_timeout,
    )
    server = uvicorn.Server(config)
    with ExitStack() as stack:
        listener = stack.enter_context(_create_listener(host, port))
        url = _get_url(listener)
        # The models load on this thread, where Ctrl-C can stop a download.
        thread = Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        announce(f"Listening on {url}, and loading the models.")
        endpoints = load_endpoints(model, rater, device, language)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(
                signal.signal, signal_number, signal.signal(signal_number, server.handle_exit)
            )
        app.state.endpoints = endpoints
        announce(f"Ready. The paths are described at {url}/docs")
        while thread.is_alive():
            thread.join(0.5)  # On Windows, a join without a timeout blocks Ctrl-C.


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another `port` or `host`."
        ) from error
    # Connections inherit this. Otherwise a response body is sent 40 ms after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _get_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
