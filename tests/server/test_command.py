import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
from fakes import thread
from serving import as_json, exported, give, scores, until

from fhgraph import Detector
from fhgraph.model.folder import STARTER
from fhgraph.server import listening

COMMAND = Path(__file__).parents[2] / "bin/fhgraph-serve"


@pytest.fixture
def start():
    """Gives a process of the real command, and a client of it."""

    def start(*arguments):
        command = [sys.executable, COMMAND, *arguments, "--port", "0"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        for line in process.stderr:
            if found := re.match(r"Serving on (http://127\.0\.0\.1:\d+)$", line):
                client = httpx.Client(base_url=found[1], trust_env=False, timeout=60)
                return process, stack.enter_context(client)
        pytest.fail(line)

    with ExitStack() as stack:
        yield start


def test_every_acknowledged_verdict_survives_a_kill_and_a_stop_is_clean(
    start, run, model, detector, tmp_path, monkeypatch
):
    files = {path: path.read_bytes() for path in model.iterdir()}
    process, client = start(model, "sample")
    assert "another run is writing" in run("serve", model, "sample", "--port", 0, status=2)
    acknowledged, numbers = [], count()

    def judge():
        with suppress(httpx.TransportError):
            for number in numbers:
                one = thread(f"t{number}", text=f"claim {number} about the dam")
                give(client, {"thread": as_json(one), "label": "rumour"})
                acknowledged.append(one)

    for writer in (writers := [threading.Thread(target=judge) for _ in range(3)]):
        writer.start()
    until(lambda: len(acknowledged) >= 20)
    process.send_signal(signal.SIGKILL)  # in the middle of writing and of learning
    for writer in writers:
        writer.join()
    process.wait()

    monkeypatch.setenv("FHGRAPH_SERVE_TOKEN", token := "0123456789abcdef")
    process, client = start(model, "--out", tmp_path / "out", "sample")
    assert client.get("/verdicts").status_code == 401
    client.auth = ("", token)
    assert {(t.id, "rumour") for t in acknowledged} <= exported(client).items()
    learnt = scores(client, acknowledged)
    assert sum(learnt) > detector.predict_proba(acknowledged)[:, 1].sum()

    begun, stopping = threading.Event(), threading.Event()

    def slow_body():
        yield b'{"threads":'
        begun.set()
        stopping.wait()
        yield b"[]}"

    def is_refused():
        try:
            return not client.get("/health")
        except httpx.TransportError:
            return True

    with ThreadPoolExecutor(1) as pool:
        headers = {"Content-Type": "application/json"}
        in_hand = pool.submit(client.post, "/predict", content=slow_body(), headers=headers)
        begun.wait()
        client.get("/health")
        process.terminate()
        until(is_refused)
        stopping.set()
    assert in_hand.result().status_code == 200
    assert process.wait(60) == 0 and process.stderr.read().startswith("Saved the adapted model")
    saved = Detector.load(tmp_path / "out").predict_proba(acknowledged)[:, 1]
    assert saved == pytest.approx(learnt, abs=1e-4)
    assert {path: path.read_bytes() for path in model.iterdir()} == files


def test_a_mistake_gets_one_line_before_anything_listens(run, model, tmp_path, monkeypatch):
    (link := tmp_path / "link").symlink_to(model)
    with listening.bound("127.0.0.1", 0) as taken:
        taken.listen()
        for port in (taken.getsockname()[1], 70_000):
            assert "another --host or --port" in run("serve", model, "--port", port, status=2)
    monkeypatch.setattr(listening, "bound", lambda *_: pytest.fail("it went on to bind"))
    for arguments, cause in [
        ((model, "--host", "0.0.0.0"), "needs a token in FHGRAPH_SERVE_TOKEN"),
        ((model, "--out", link), "give --out another place"),
        ((model, "--verdicts", model / "v.db"), "give --verdicts another place"),
        (("starter", "--out", STARTER), "never changed"),
        (("starter", "--out", "starter"), "never changed"),  # which would then be loaded instead
    ]:
        [line] = run("serve", *arguments, status=2).splitlines()
        assert cause in line


def test_a_missing_extra_gives_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install fastapi uvicorn" in run("serve", "starter", status=2)
    assert "--verdicts" in run("serve", "--help")
