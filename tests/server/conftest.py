import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from fhgraph.server import listening
from fhgraph.server.app import create_app
from fhgraph.server.service import Service


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.delenv("FHGRAPH_SERVE_TOKEN", raising=False)


@pytest.fixture
def serve(detector, sample, tmp_path):
    """Gives a client of a real server on loopback. A second call is a restart."""

    def start(threads=sample.test, *, detector=detector, fact_checks=None, out=None, **options):
        stack.close()
        service = Service(detector, threads, tmp_path / "v.db", fact_checks=fact_checks, out=out)
        stack.enter_context(service)
        listener = stack.enter_context(listening.bound("127.0.0.1", 0))
        listener.listen()
        url = listening.address(listener)
        server = uvicorn.Server(listening.config(create_app(service, **options)))
        (running := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(running.join)
        stack.callback(setattr, server, "should_exit", True)
        client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
        client.service = service
        return client

    with ExitStack() as stack:
        yield start
