"""What the benchmarks share."""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch

from fhgraph.runtime.hardware import fast_precision

BIN = Path(__file__).resolve().parents[1] / "bin"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the process's peak resident memory, mapped pages included

    def __str__(self) -> str:
        digits = (
            3 if self.seconds < 0.2 else 2 if self.seconds < 1 else 1 if self.seconds < 10 else 0
        )
        return f"{self.seconds:.{digits}f} s, {self.gigabytes:.{1 + (self.gigabytes < 0.1)}f} GB"


def command_cost(name: str, *arguments: object) -> Cost:
    return _run(BIN / f"fhgraph-{name}", *arguments)[0]


def call_cost(setup: str, call: str) -> Cost:
    """The time of `call` alone, in a new interpreter that has run `setup`."""
    timed = f"import time\n{setup}\nstart = time.perf_counter()\n{call}\n"
    cost, output = _run("-c", timed + "print(time.perf_counter() - start)")
    return cost._replace(seconds=float(output.split()[-1]))


def _run(*arguments: object) -> tuple[Cost, str]:
    """Under GNU time: a child of this process would inherit this one's peak memory."""
    command = ["time", "--format", "%e %M", sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kibibytes = map(float, done.stderr.split()[-2:])
    return Cost(seconds, kibibytes * 1024 / 1e9), done.stdout


def hardware(device: str = "cpu") -> str:
    if device == "cuda":
        name = torch.cuda.get_device_name()
    else:
        cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        name = f"{cpu}, {torch.get_num_threads()} threads"
    return f"{name}, fastest in {fast_precision(torch.device(device))}, torch {torch.__version__}"


def seconds_taken(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_speed_ups(names: Iterable[str], rounds: Sequence[Sequence[float]]) -> None:
    """From each round's seconds for every name. The first name is the peer."""
    seconds = [statistics.median(taken) for taken in zip(*rounds, strict=True)]
    rows = [[n, f"{s:.3g}", f"{seconds[0] / s:.1f}x"] for n, s in zip(names, seconds, strict=True)]
    print_table(["", "Seconds an epoch", "Speed-up"], rows)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
