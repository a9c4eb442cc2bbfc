"""Score threads: one JSON line each, with its id, label and probabilities."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import fhgraph
from fhgraph.cli.common import Parser, check_output
from fhgraph.files import json_line, replacing


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("predict", __doc__, "model", "data", "--format", "--device", "--encoder")
    parser.add_argument("--out", metavar="FILE", help="instead of standard output")
    parser.add_argument("--json", action="store_true", help="the output is always JSON Lines")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> None:
    model = Path(args.model)
    check_output(args.out, args.data, model / "model.json", *model.glob("*.safetensors"))
    detector = fhgraph.Detector.load(args.model, device=args.device, encoder=args.encoder)
    threads = fhgraph.load(args.data, format=args.format)
    probabilities, task = detector.predict_proba(threads), detector.task
    rows = zip(threads, detector.decide(probabilities), probabilities.tolist(), strict=True)
    with replacing(args.out) if args.out else nullcontext(sys.stdout.buffer) as file:
        for thread, label, row in rows:
            shares = dict(zip(detector.labels, row, strict=True))
            file.write(
                json_line({"id": thread.id, "label": label, "probabilities": shares, "task": task})
            )
        file.flush()
