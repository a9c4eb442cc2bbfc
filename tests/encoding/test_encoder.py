import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from fakes import ENCODER
from hypothesis import given
from hypothesis import strategies as st

from fhgraph import InputError, TextEncoder
from fhgraph.encoding import E5, encoder
from fhgraph.encoding.batches import encode_tokens
from fhgraph.encoding.bert import Bert
from fhgraph.encoding.pooling import MEAN
from fhgraph.encoding.tokenizer import AnyTokenizer, BertTokenizer, open_tokenizer
from fhgraph.encoding.transformer import Transformer
from fhgraph.runtime.hub import ModelFiles

pytestmark = pytest.mark.usefixtures("empty_cache")
TEXTS = ["the dam", "a", "", "the dam has burst", "no way", "x " * 500]


@pytest.fixture
def batches(monkeypatch):
    """The token batches that reach a model."""
    seen = []
    monkeypatch.setattr(
        encoder, "encode_tokens", lambda m, t, *a: seen.append(t) or encode_tokens(m, t, *a)
    )
    return seen


@pytest.fixture(scope="module")
def tiny():
    files = ModelFiles(ENCODER)
    return Bert(files, "float32"), Transformer(files, "float32", torch.device("cpu"))


def test_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    ours = TextEncoder(name, max_tokens=256, precision="float32", device="cpu").encode(TEXTS)
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    np.testing.assert_allclose(
        ours, SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5
    )


@given(st.lists(st.integers(0, 60), min_size=1, max_size=30), st.sampled_from([1, 2, 3]))
def test_batches_and_cores_do_not_change_a_vector(tiny, lengths, cores):
    rng, usual = np.random.default_rng(0), torch.get_num_threads()
    tokens = [rng.integers(5, 70, 1 + length).tolist() for length in lengths]
    torch.set_num_threads(cores)
    try:
        found = [encode_tokens(network, tokens, True, MEAN) for network in tiny]
        assert torch.get_num_threads() == cores
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == cores
    finally:
        torch.set_num_threads(usual)
    for i, post in enumerate(tokens):
        alone = (
            tiny[1].model(input_ids=torch.tensor([post]), output_hidden_states=True).hidden_states
        )
        for means, layer in zip([*found[0], *found[1]], (alone[1], alone[0]) * 2, strict=True):
            np.testing.assert_allclose(means[i], layer[0].mean(0).detach(), atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_default_encoder_in_any_batch_and_precision(sample, precision):
    files, texts = ModelFiles.find(E5), [f"query: {t.source.text}" for t in sample.test]
    tokens = open_tokenizer(files)(texts, 128)
    exact = encode_tokens(Transformer(files, "float32", torch.device("cpu")), tokens, True, MEAN)
    together = encode_tokens(ours := Bert(files, precision), tokens, True, MEAN)
    alone = np.concatenate([encode_tokens(ours, [post], False, MEAN)[0] for post in tokens])
    np.testing.assert_allclose(alone, together[0], atol=1e-6)
    for found, expected in zip(together, exact, strict=True):
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(0))
        assert error < {"float32": 1e-4, "bfloat16": 0.008}[precision]


@given(
    st.lists(st.text() | st.just("[SEP] Café 大坝"), min_size=1), st.integers(3, 9), st.booleans()
)
def test_berts_tokenizer_is_transformers(tokenizers, texts, limit, special):
    ours, theirs = tokenizers
    assert ours(texts, limit, special) == theirs(texts, limit, special)


@pytest.fixture(scope="module")
def tokenizers():
    files = ModelFiles.find(E5)
    ours = open_tokenizer(files)
    assert type(ours) is BertTokenizer
    return ours, AnyTokenizer(files)


def test_a_bert_is_run_without_importing_transformers():
    program = f"import fhgraph, sys; fhgraph.TextEncoder({ENCODER!r}, device='cpu').encode(['a'])"
    subprocess.run(
        [sys.executable, "-c", f"{program}; assert 'transformers' not in sys.modules"], check=True
    )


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
    monkeypatch.setattr(encoder.parallel, "jobs_of", lambda texts, size: ([t] for t in texts))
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


def test_rounded_weights_bring_the_precisions_closer(sample):
    files, texts = ModelFiles.find(E5), [f"query: {t.source.text}" for t in sample.test]
    tokens = open_tokenizer(files)(texts, 128)
    networks = [Bert(files, "bfloat16"), Bert(files, "float32"), Bert(files, "float32", True)]
    networks.append(Transformer(files, "float32", torch.device("cpu"), True))
    low, exact, rounded, theirs = (encode_tokens(n, tokens, False, MEAN)[0] for n in networks)
    np.testing.assert_allclose(rounded, theirs, atol=1e-5)
    assert np.linalg.norm(low - rounded) < 0.85 * np.linalg.norm(low - exact)
