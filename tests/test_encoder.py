import shutil

import numpy as np
import pytest
from fakes import ENCODER

from fhgraph import InputError, TextEncoder, encoder
from fhgraph.pooling import encode_tokens

pytestmark = pytest.mark.usefixtures("empty_cache")
TEXTS = ["the dam", "a", "", "the dam has burst", "no way", "x " * 500]


@pytest.fixture
def batches(monkeypatch):
    """The token batches that reach a model."""
    seen = []
    monkeypatch.setattr(
        encoder, "encode_tokens", lambda m, t, **k: seen.append(t) or encode_tokens(m, t, **k)
    )
    return seen


def test_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    ours = TextEncoder(name, max_tokens=256, precision="float32", device="cpu").encode(TEXTS)
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    np.testing.assert_allclose(
        ours, SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5
    )


def test_no_post_is_encoded_twice(batches):
    first = TextEncoder(ENCODER).encode([*TEXTS, "@someone  the dam"])
    assert sum(map(len, batches)) == len(TEXTS)
    np.testing.assert_array_equal(first[0], first[-1])
    again = TextEncoder(ENCODER).encode([*TEXTS, "new"])
    assert sum(map(len, batches)) == len(TEXTS) + 1
    np.testing.assert_array_equal(first[:-1], again[:-1])


def test_an_interrupted_run_resumes(batches, monkeypatch):
    monkeypatch.setattr(encoder, "_CORE_TOKENS", 0)
    monkeypatch.setattr(encoder, "_GPU_TOKENS", 0)
    forward = encoder.encode_tokens

    def interrupted(*arguments, **options):
        if len(batches) == 2:
            raise KeyboardInterrupt
        return forward(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(encoder, "encode_tokens", interrupted)
        TextEncoder(ENCODER).encode(TEXTS)
    TextEncoder(ENCODER).encode(TEXTS)
    assert sum(map(len, batches)) == len(TEXTS)


@pytest.mark.parametrize("change", [{"max_tokens": 5}, {"prefix": "q"}, {"precision": "bfloat16"}])
def test_other_settings_do_not_share_vectors(change):
    usual = {"precision": "float32"}
    before = TextEncoder(ENCODER, **usual).encode(["the dam has burst"])
    assert (TextEncoder(ENCODER, **usual | change).encode(["the dam has burst"]) != before).any()


def test_bfloat16_is_close():
    low, full = (TextEncoder(ENCODER, precision=p).encode(TEXTS) for p in ("bfloat16", "float32"))
    np.testing.assert_allclose(low, full, atol=0.03)


def test_a_changed_folder_is_another_model(tmp_path):
    folder = shutil.copytree(ENCODER, tmp_path / "copy")
    revision = TextEncoder(str(folder)).revision
    assert revision == TextEncoder(ENCODER).revision
    with (folder / "config.json").open("a") as file:
        file.write(" ")
    with pytest.raises(InputError, match="not the encoder"):
        TextEncoder(str(folder), revision=revision)


def test_a_missing_model(tmp_path):
    with pytest.raises(InputError, match="cannot load the model"):
        TextEncoder(str(tmp_path / "nothing"))
