"""One process against several under torchrun, on loopback and with one thread each.

python benchmarks/processes.py DATA [--processes 2]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import BIN, hardware, print_table, seconds_taken

STEPS = {  # each with the cache that it uses
    "`fhgraph-train`, no post cached": ("first", "train DATA --out model"),
    "`fhgraph-predict`, no post cached": ("second", "predict model DATA"),
    "`fhgraph-compare`, 8 runs": (
        "first",
        "compare DATA --out c --methods fhgraph,bigcn --seeds 4",
    ),
}


def seconds(data: Path, processes: int) -> list[float]:
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    launcher, taken = [*torchrun, "--master-addr=127.0.0.1"] * (processes > 1), []
    with tempfile.TemporaryDirectory() as folder:
        for cache, line in STEPS.values():
            name, *arguments = (data if word == "DATA" else word for word in line.split())
            command = [sys.executable, *launcher, BIN / f"fhgraph-{name}", *arguments]
            env = os.environ | {"OMP_NUM_THREADS": "1", "FHGRAPH_CACHE": cache}
            options = {"cwd": folder, "env": env, "check": True, "stdout": subprocess.DEVNULL}
            taken.append(seconds_taken(partial(subprocess.run, command, **options)))
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    found = zip(STEPS, seconds(args.data, 1), seconds(args.data, args.processes), strict=True)
    rows = [[name, f"{one:.0f} s", f"{all:.0f} s", f"{one / all:.1f}x"] for name, one, all in found]
    print(hardware())
    print_table(["Step", "1 process", f"{args.processes} processes", "Speed-up"], rows)


if __name__ == "__main__":
    main()
