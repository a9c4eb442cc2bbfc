"""The library leaves its host process as it found it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fakes import ENCODER

from fhgraph import Detector

PROGRAM = """
import csv, gc, logging, sys
from concurrent.futures import ThreadPoolExecutor
import numpy, torch, transformers
import fhgraph
from fhgraph.cli.main import main

def state():
    return [
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), csv.field_size_limit(),
        torch.get_num_threads(), ThreadPoolExecutor(1).submit(torch.get_num_threads).result(),
        torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(),
        logging.getLogger("fhgraph").level, transformers.logging.get_verbosity(),
        transformers.logging.is_progress_bar_enabled(),
    ]

torch.set_num_threads(2)
before = state()
open("t.csv", "w").write("id,parent,text\\n1,,The dam has burst")
assert main(["train", "sample", "--out", "m", "--encoder", sys.argv[1], "--epochs", "1"]) == 0
fhgraph.Detector.load("m").predict(fhgraph.load("t.csv"))
print([i for i, (a, b) in enumerate(zip(before, state())) if a != b])
"""


def test_nothing_lasts(tmp_path, empty_cache):
    out = subprocess.check_output([sys.executable, "-c", PROGRAM, ENCODER], cwd=tmp_path, text=True)
    assert out.splitlines()[-1] == "[]"


@pytest.mark.parametrize("method", ["fhgraph", "gcn"])
def test_fits_in_parallel_threads_give_what_one_gives_alone(method, sample, empty_cache):
    def scores(_):
        detector = Detector(method, encoder=ENCODER, epochs=4, device="cpu").fit(*sample[:2])
        return detector.predict_proba(sample.test)

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(scores, range(3)))
    np.testing.assert_array_equal(together, [scores(0)] * 3)
