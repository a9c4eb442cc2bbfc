import os
from importlib import import_module
from pathlib import Path

import pyg_compat  # noqa: F401
import pytest
import torch
from fakes import ENCODER, Server
from hypothesis import HealthCheck, settings

import fhgraph
from fhgraph.datasets.exports import ADAPTERS
from fhgraph.methods import METHODS

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps the tests away from the developer's own cache, endpoint and keys."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FHGRAPH_CACHE", str(folder))
        for name in ("BASE_URL", "MODEL", "API_KEY"):
            patch.delenv(f"FHGRAPH_LLM_{name}", raising=False)
        patch.delenv("OPENAI_API_KEY", raising=False)
        yield folder


@pytest.fixture(autouse=True)
def no_earlier_answers(cache):
    (cache / "answers.sqlite").unlink(missing_ok=True)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FHGRAPH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("FHGRAPH_TEST_DATA"):
        pytest.skip("FHGRAPH_TEST_DATA does not name a folder with the real archives")
    return Path(os.environ["FHGRAPH_TEST_DATA"])


@pytest.fixture(scope="session")
def sample():
    return fhgraph.split(fhgraph.load("sample"))


@pytest.fixture(scope="session")
def detector(sample):
    model = fhgraph.Detector(encoder=ENCODER, epochs=8, device="cpu")
    return model.fit(sample.train, sample.validation)


@pytest.fixture
def registries(monkeypatch):
    """What a test registers is gone after it."""
    for registry in (METHODS, ADAPTERS):
        monkeypatch.setattr(registry, "added", {})
        monkeypatch.setattr(registry, "_has_searched", False)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments, status=0):
        try:
            code = import_module(f"fhgraph.cli.{command}").main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status == 2 else out

    return run


@pytest.fixture(scope="session")
def model(detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    detector.save(folder)
    return folder
