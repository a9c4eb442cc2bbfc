from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from fakes import ENCODER
from hypothesis import given
from hypothesis import strategies as st

from fhgraph import InputError, TextEncoder
from fhgraph.encoding import encoder
from fhgraph.encoding.pooling import encode_tokens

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


@pytest.fixture(scope="module")
def tiny():
    return TextEncoder(ENCODER, precision="float32", device="cpu").model


def test_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    ours = TextEncoder(name, max_tokens=256, precision="float32", device="cpu").encode(TEXTS)
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    np.testing.assert_allclose(
        ours, SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5
    )


@given(st.lists(st.integers(0, 60), min_size=1, max_size=30), st.sampled_from([1, 2, 3]))
def test_packing_and_cores_do_not_change_a_vector(tiny, lengths, cores):
    rng, usual = np.random.default_rng(0), torch.get_num_threads()
    tokens = [rng.integers(5, 70, 1 + length).tolist() for length in lengths]
    torch.set_num_threads(cores)
    try:
        found = encode_tokens(tiny, tokens, inner=True)
        assert torch.get_num_threads() == cores
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == cores
    finally:
        torch.set_num_threads(usual)
    for i, post in enumerate(tokens):
        alone = tiny(input_ids=torch.tensor([post]), output_hidden_states=True).hidden_states
        for means, layer in zip(found, (alone[1], alone[0]), strict=True):
            np.testing.assert_allclose(means[i], layer[0].mean(0).detach(), atol=1e-5)


def test_a_source_and_its_inner_mean_take_one_pass(batches):
    found = TextEncoder(ENCODER).encode_distinct(TEXTS, TEXTS[:2])
    assert sum(map(len, batches)) == len(TEXTS)
    assert found.inner.shape == (2, 16) and (found.inner != found.vectors[:2]).any()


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


def test_a_missing_model(tmp_path):
    with pytest.raises(InputError, match="cannot load the model"):
        TextEncoder(str(tmp_path / "nothing"))
