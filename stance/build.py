"""Train the stance model on RumourEval 2019's training part, and put it in the package.

    python stance/build.py [DATA]

DATA is the official archive, which by default is downloaded. Its development part chooses the
penalty and the threshold, and its test part is not used. docs/stance.md has the figures.
"""

import sys

import fhgraph
from fhgraph.evidence.stance import SHIPPED


def build(data: str = "rumoureval2019") -> fhgraph.Detector:
    train, validation, _ = fhgraph.split(fhgraph.load(data, task="stance"))
    detector = fhgraph.Detector("stance", device="cpu")
    detector.encoder.precision = "float32"  # the same on every machine
    model = detector.fit(train, validation).model
    model.trained_on, model.trained_classes = [], None  # it names no nearest posts
    return detector


if __name__ == "__main__":
    build(*sys.argv[1:]).save(SHIPPED)
