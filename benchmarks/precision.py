"""How far the default's probabilities move with the encoder's precision, and with the batch.

    python benchmarks/precision.py DATA [DATA ...]

A model is trained on each dataset, and scores the threads of all of them. It needs a CPU with fast
bfloat16. In int8, only the last layer is ONNX Runtime's, so that change is a lower bound.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import onnx_reference
from common import hardware, print_table

import fhgraph
from fhgraph.encoding import E5
from fhgraph.encoding.encoder import Encoded
from fhgraph.text import normalise

ALONE = 300  # threads


def changes(model: str, threads: list[fhgraph.Thread], int8: np.ndarray) -> list[np.ndarray]:
    def loaded(precision: str) -> fhgraph.Detector:
        detector = fhgraph.Detector.load(model)
        detector.encoder.precision = precision
        return detector

    exact, low = (loaded(p).predict_proba(threads) for p in ("float32", "bfloat16"))
    quantised, row = loaded("float32"), {t.source.text: i for i, t in enumerate(threads)}
    encode = quantised.encoder.encode_distinct
    quantised.encoder.encode_distinct = lambda texts, inner: Encoded(
        int8[[row[text] for text in texts]], np.arange(len(texts)), encode(texts, inner).inner
    )
    found = [low - exact, quantised.predict_proba(threads) - exact]
    usual, detector = os.environ["FHGRAPH_CACHE"], loaded("bfloat16")
    os.environ["FHGRAPH_CACHE"] = tempfile.mkdtemp(dir=usual)
    alone = np.concatenate([detector.predict_proba([thread]) for thread in threads[:ALONE]])
    os.environ["FHGRAPH_CACHE"] = usual
    return [abs(change).max(1) for change in (*found, alone - low[:ALONE])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+", type=Path)
    datasets = {path.name: fhgraph.load(path) for path in parser.parse_args().data}
    threads, rows = [thread for data in datasets.values() for thread in data], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"] = folder
        peer = onnx_reference.OnnxEncoder(
            E5, onnx_reference.export(E5, Path(folder))["int8"], "query: ", 128
        )
        int8 = peer.encode([normalise(thread.source.text) for thread in threads])
        for name, data in datasets.items():
            fhgraph.Detector().fit(*fhgraph.split(data)[:2]).save(model := f"{folder}/model")
            found = changes(model, threads, int8)
            rows.append([name, *(f"{change.mean():.2g}, {change.max():.2g}" for change in found)])
    print(f"{hardware()}; {len(threads)} threads")
    print_table(["Trained on", "bfloat16", "int8", "Alone or in a batch"], rows)


if __name__ == "__main__":
    main()
