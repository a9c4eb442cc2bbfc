"""What every request passes first: the check of who asks, and the limits that bound memory."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fhgraph.runtime.files import json_line
from fhgraph.server.access import Access

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",  # in a frame, another site could steer a reviewer's clicks
}


@dataclass(frozen=True)
class Limits:
    body: int = 16_000_000  # bytes
    body_seconds: float = 60  # for a body to arrive
    requests: int = 256  # in a queue, with those being answered
    queued: int = 128_000_000  # bytes of their bodies


@dataclass
class _Queue:
    requests: int = 0
    size: int = 0


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Starlette's own JSON cannot hold the half of an emoji that a truncated post may end in."""
    return Response(json_line(value), status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, access: Access, limits: Limits) -> None:
        self.app, self.access, self.limits = app, access, limits
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self.access.check(scope["method"], scope["path"], headers := Headers(scope=scope))
            await self._admit(scope, headers, receive, send_guarded)
        except HTTPException as error:
            refusal = answer({"detail": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, send_guarded)

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """A flood of predictions shuts out neither a reviewer nor a health check."""
        queue = self._queues[scope["path"] if scope["path"] in ("/predict", "/health") else ""]
        declared, size = int(headers.get("content-length", 0)), 0
        self._check(declared, queue.requests + 1, queue.size + declared)
        deadline = asyncio.get_running_loop().time() + self.limits.body_seconds
        has_more = True

        async def receive_counted() -> Message:
            """As it comes, since a chunked body does not declare its length."""
            nonlocal size, has_more
            if not has_more:
                return await receive()
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                detail = f"the body took over {self.limits.body_seconds:g} s; send less at a time"
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            has_more, more = message.get("more_body", False), len(message.get("body", b""))
            size, queue.size = size + more, queue.size + more
            self._check(size, queue.requests, queue.size)
            return message

        queue.requests += 1
        try:
            await self.app(scope, receive_counted, send)
        finally:
            queue.requests, queue.size = queue.requests - 1, queue.size - size

    def _check(self, body: int, requests: int, queued: int) -> None:
        limits = self.limits
        if body > limits.body:
            detail = f"the body is over the limit of {limits.body:,} bytes; send fewer threads"
            raise HTTPException(413, detail)
        if requests > limits.requests or queued > limits.queued:
            most = f"{limits.requests} requests or {limits.queued:,} bytes"
            detail = f"the queue is at its limit of {most}; try again shortly"
            raise HTTPException(503, detail, {"Retry-After": "1"})
