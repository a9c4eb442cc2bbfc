"""What the server's benchmarks share: a running fhgraph-serve, and wrk to load it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from common import BIN

from fhgraph import Thread
from fhgraph.datasets.jsonl import to_line

# Each request takes the next line of a file, so no thread comes twice and the cache never helps.
_SCRIPT = """
function init(args) file = io.open(args[1]) end
function request()
  local body = '{"threads": [' .. (file:read() or "none left") .. "]}"
  return wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body)
end
function done(run, latency)
  local e = run.errors
  print(string.format("[%d, %f, %d, %f, %f]", run.requests, run.duration / 1e6,
    e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
"""


class Server(NamedTuple):
    url: str
    pid: int

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Load(NamedTuple):
    requests: int
    seconds: float
    failed: int
    median: float  # milliseconds
    slowest: float  # the 99th percentile


@contextmanager
def serving(model: object) -> Iterator[Server]:
    """With an empty cache, and no verdicts."""
    with tempfile.TemporaryDirectory() as folder:
        options = [str(model), "--port", "0", "--verdicts", f"{folder}/verdicts"]
        with subprocess.Popen(
            [sys.executable, BIN / "fhgraph-serve", *options],
            env=os.environ | {"FHGRAPH_CACHE": folder, "FHGRAPH_SERVE_TOKEN": ""},
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            said = ""
            while not (found := re.search(r"Serving on (\S+)", said)):
                said += process.stderr.readline() or sys.exit(said)
            try:
                yield Server(found[1], process.pid)
            finally:
                process.terminate()
                print(process.stderr.read(), end="", file=sys.stderr)


def wrk(server: Server, threads: Iterable[Thread], clients: int, seconds: int) -> Load:
    """One thread to a request. Requests past the last thread count as failed."""
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "script.lua"), Path(folder, "threads.jsonl")
        script.write_text(_SCRIPT)
        lines.write_bytes(b"".join(to_line(thread, set()) for thread in threads))
        options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=30s", "-s", script]
        output = subprocess.check_output(["wrk", *options, server.url, "--", lines], text=True)
    return Load(*json.loads(output.splitlines()[-1]))
