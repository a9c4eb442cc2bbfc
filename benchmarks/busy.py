"""The default's epoch on a quiet machine, and with one core kept busy by another program.

python benchmarks/busy.py DATA
"""

import argparse
import statistics
import subprocess
import sys

from common import hardware, print_table

import fhgraph

ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    split = fhgraph.split(fhgraph.load(parser.parse_args().data))

    def epoch() -> float:
        return fhgraph.Detector().fit(split.train, split.validation).history.seconds_per_epoch

    rounds = []
    for _ in range(ROUNDS):
        quiet = epoch()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                rounds.append((quiet, epoch()))
            finally:
                other.kill()
    quiet, busy = map(statistics.median, zip(*rounds, strict=True))
    print(hardware())
    print_table(
        ["Quiet", "One core busy", "Ratio"],
        [[f"{quiet:.2f} s", f"{busy:.2f} s", f"{busy / quiet:.2f}x"]],
    )


if __name__ == "__main__":
    main()
