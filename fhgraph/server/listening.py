"""Running the application under uvicorn, until Ctrl-C or SIGTERM."""

import gc
import signal
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from fhgraph.errors import InputError

_GRACE = 20  # seconds for the requests in hand
_COLLECTED = 2000  # new objects between collections, as Python has by default


def bound(host: str, port: int) -> socket.socket:
    """It refuses connections until its `listen`, so a client never waits for a model to load."""
    # asyncio turns off Nagle's delay of 40 ms only where the protocol is named.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise InputError(
            f"cannot listen on {host}, port {port} ({error}); give another --host or --port"
        ) from None
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE,
    )


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Returns once it has been told to stop, and has answered the requests in hand."""
    # The commands collect garbage rarely, which a server cannot afford. What is loaded by now will
    # last, so the collector need not stall requests to look through it.
    gc.freeze()
    gc.set_threshold(_COLLECTED)
    # Once it has stopped, uvicorn raises the signal again, and SIGTERM would then skip the save.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config(app)).run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)
