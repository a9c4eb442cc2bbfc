"""What the benchmarks share."""

import platform
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

import torch

from fhgraph.hardware import fast_precision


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
    rows = [[n, f"{s:.2f}", f"{seconds[0] / s:.1f}x"] for n, s in zip(names, seconds, strict=True)]
    print_table(["", "Seconds an epoch", "Speed-up"], rows)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
