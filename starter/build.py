"""Train the starter detector on the corpus beside this file, and put it in the package.

    python starter/build.py

docs/starter.md says how the corpus was written and how these settings were chosen.
"""

from dataclasses import replace
from pathlib import Path

import fhgraph
from fhgraph.model.folder import STARTER

SETTINGS = {"heads": "far", "shrinkage": 30, "contrast": False, "max_replies": 0}
BASE_RATE = 0.15


def corpus() -> list[fhgraph.Thread]:
    """Each file numbers its topics from 0."""
    files = sorted(Path(__file__).parent.glob("*.jsonl"))
    return [replace(t, event=f"{f.stem} {t.event}") for f in files for t in fhgraph.load(f)]


def build() -> fhgraph.Detector:
    detector = fhgraph.Detector(positive="misinformation", device="cpu", **SETTINGS)
    detector.encoder.precision = "float32"  # the same on every machine
    return detector.fit(corpus()).adjust(base_rate=BASE_RATE)


if __name__ == "__main__":
    build().save(STARTER)
