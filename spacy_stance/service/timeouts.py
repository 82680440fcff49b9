"""Timeouts for the upload of a request body."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

IDLE_TIMEOUT_SECONDS = 10.0
"""The maximum interval between two chunks of a body."""
BODY_TIMEOUT_SECONDS = 300.0
"""The maximum duration of an upload. A body of the maximum size requires 54 KB/s."""


class BodyTimeoutMiddleware:
    """ASGI middleware that responds with 408 and closes the connection if an upload times out."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Forward the request, with a timeout on each `receive` until the body is complete."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + BODY_TIMEOUT_SECONDS
        is_body_complete = False

        async def receive_message_with_timeout() -> Message:
            nonlocal is_body_complete
            if is_body_complete:  # the application is listening for a disconnect
                return await receive()
            try:
                async with asyncio.timeout_at(min(deadline, loop.time() + IDLE_TIMEOUT_SECONDS)):
                    message = await receive()
            except TimeoutError:
                detail = (
                    f"The upload of the body paused for {IDLE_TIMEOUT_SECONDS:g} seconds, or took "
                    f"over {BODY_TIMEOUT_SECONDS:g} seconds in total."
                )
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            is_body_complete = not message.get("more_body", False)
            return message

        await self.app(scope, receive_message_with_timeout, send)
