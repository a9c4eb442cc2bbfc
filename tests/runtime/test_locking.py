import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fhgraph import InputError, ThreadGenerator
from fhgraph.model import folder as model_folder
from fhgraph.runtime.files import locked

HOLD = """
import sys
from fhgraph.runtime.files import locked
with locked(sys.argv[1], wait=False):
    print(flush=True)
    input()
"""


def save(folder, number):
    model_folder.write(folder, {"number": number}, {"weight": np.full((1000,), number)})


def load(folder):
    description, tensors = model_folder.read(folder)
    assert tensors["weight"][0] == description["number"]
    return description["number"]


def test_saves_at_once_leave_one_whole_model(tmp_path):
    save(tmp_path, 0)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(20):
            saves = [pool.submit(save, tmp_path, number) for number in (1, 2, 3)]
            while not all(job.done() for job in saves):
                load(tmp_path)
            assert not any(job.exception() for job in saves) and load(tmp_path) in (1, 2, 3)
            assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]


@pytest.mark.parametrize("returns", [False, True])
def test_a_load_that_a_save_overtakes_gets_the_new_model(tmp_path, monkeypatch, returns):
    save(tmp_path, 1)
    read_bytes = Path.read_bytes

    def overtaken(path):
        monkeypatch.undo()
        save(tmp_path, 2)
        try:
            return read_bytes(path)
        finally:
            if returns:  # model.json then reads as it did before
                save(tmp_path, 1)

    monkeypatch.setattr(Path, "read_bytes", overtaken)
    assert load(tmp_path) == (1 if returns else 2)


def test_loading_writes_nothing_and_still_finds_damage(tmp_path):
    save(tmp_path, 1)
    os.utime(tmp_path, (0, 0))
    assert load(tmp_path) == 1 and tmp_path.stat().st_mtime == 0
    next(tmp_path.glob("weights*")).unlink()
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_a_second_run_is_refused_unpaid_until_the_first_is_killed(run, server, sample, tmp_path):
    out = tmp_path / "out.jsonl"
    command = ("generate", "sample", "--out", out.name, "--count", 1, "--llm-base-url", server.url)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", HOLD, out], cwd=root, **pipes) as first:
        assert first.stdout.readline()
        assert "another run is writing" in run(*command, status=2)
        with pytest.raises(InputError, match="another run is writing"):
            ThreadGenerator(writer="recombine").fit(sample.train).sample(1, out=out)
        assert not server.seen and not out.exists()
        first.kill()
    assert "holds 1 of 1" in run(*command)
    assert list(tmp_path.iterdir()) == [out]


def test_a_lock_outlasts_an_inner_block_and_covers_links(tmp_path):
    def take(path):
        with locked(path, wait=False):
            return True

    (tmp_path / "link").symlink_to(tmp_path / "file")
    with ThreadPoolExecutor(1) as other, locked(tmp_path / "file", wait=False):
        assert take(tmp_path / "file")
        assert isinstance(other.submit(take, tmp_path / "link").exception(), InputError)
        assert other.submit(take, os.devnull).result()
