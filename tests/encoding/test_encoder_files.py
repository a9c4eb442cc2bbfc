"""What an encoder's files say, whether they are whole, and whether they are the same."""

import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from fakes import ENCODER
from huggingface_hub import constants, snapshot_download
from safetensors.torch import load_file, save_file

from fhgraph import InputError, TextEncoder
from fhgraph.errors import OutageError
from fhgraph.runtime.files import digest, file_digest
from fhgraph.runtime.hub import find_revision

pytestmark = pytest.mark.usefixtures("empty_cache")
E5 = "intfloat/e5-small-v2"
TEXTS = ["the dam", "a", "the dam has burst", "no way", "x " * 500, "is it true", "no", "yes it is"]
EXACT = {"precision": "float32", "device": "cpu"}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ENCODER, tmp_path / "copy")


def encode(name, **options):
    return TextEncoder(str(name), **EXACT | options).encode(TEXTS)


def update(path, **values):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))


def rewrite(folder, change):
    path = folder / "model.safetensors"
    save_file(change({key: tensor.clone() for key, tensor in load_file(path).items()}), path)


def describe(folder, *head, **pooling):
    """Make the folder a sentence-transformers model."""
    kinds = ["Transformer", "Pooling", *head]
    modules = [
        {"name": str(i), "path": f"{i}_{k}" * (i > 0), "type": f"sentence_transformers.models.{k}"}
        for i, k in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    update(folder / "1_Pooling/config.json", word_embedding_dimension=16, **pooling)
    if "Dense" in head:
        activation = "torch.nn.modules.activation.Tanh"
        sizes = {"in_features": 16, "out_features": 8, "bias": True}
        update(folder / "2_Dense/config.json", **sizes, activation_function=activation)
        weight = torch.randn(8, 16, generator=torch.Generator().manual_seed(0)) / 4
        tensors = {"linear.weight": weight, "linear.bias": torch.ones(8)}
        save_file(tensors, folder / "2_Dense/model.safetensors")


def reference(folder, **options):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, **options)


def old_pin(folder):
    """What a model without a fingerprint holds of a folder."""
    files = sorted(file for file in folder.iterdir() if file.is_file())
    revision = digest([(file.name, file_digest(file)) for file in files])
    return {"revision": revision, "prefix": "", "pooling": "mean"}


def without(part):
    return lambda folder: rewrite(folder, lambda w: {k: t for k, t in w.items() if part not in k})


def add_words(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["hoax", "fake"])
    tokenizer.save_pretrained(folder)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "lacks its tokenizer"),
        (lambda f: (f / "tokenizer.json").unlink(), "lacks its tokenizer"),
        (lambda f: (f / "model.safetensors").unlink(), "lacks the weights"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "cannot load"),
        (without("query.weight"), "1 missing, such as .*query.weight"),
        (lambda f: rewrite(f, lambda w: {f"my.{k}": t for k, t in w.items()}), "missing"),
        (lambda f: update(f / "config.json", num_hidden_layers=2), "missing"),
        (lambda f: update(f / "config.json", intermediate_size=64), "of another size"),
        (add_words, "79 tokens, but its weights embed 77"),
        (lambda f: describe(f, "LSTM"), "LSTM"),
        (lambda f: describe(f, pooling_mode="median"), "median"),
        (lambda f: (describe(f), shutil.rmtree(f / "1_Pooling")), "lacks 1_Pooling"),
    ],
)
def test_a_folder_that_would_give_nonsense_is_refused(folder, damage, cause):
    damage(folder)
    with pytest.raises(InputError, match=cause):
        encode(folder)


def test_the_tokenizers_settings_go_before_its_file(folder):
    update(folder / "tokenizer_config.json", do_lower_case=False)
    upper, lower = TextEncoder(str(folder)).encode(["THE DAM", "the dam"])
    assert (upper != lower).any()


def test_weights_under_older_names_are_read(folder):
    rewrite(folder, lambda w: {k.replace("Norm.weight", "Norm.gamma"): t for k, t in w.items()})
    np.testing.assert_allclose(encode(folder), encode(ENCODER), atol=1e-5)


def test_a_task_head_and_no_pooler_are_fine(folder):
    transformers.BertForMaskedLM.from_pretrained(ENCODER).save_pretrained(folder)
    assert not any("pooler" in key for key in load_file(folder / "model.safetensors"))
    np.testing.assert_array_equal(encode(folder), encode(ENCODER))


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    ("head", "config"),
    [
        *[((), {"pooling_mode": m}) for m in ("cls", "mean", "max", "lasttoken", "weightedmean")],
        ((), {"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}),
        ((), {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}),
        (["Normalize"], {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}),
        (["Dense", "Normalize"], {"pooling_mode": "mean"}),
    ],
)
def test_a_models_own_pooling_and_prompt(folder, head, config, include_prompt):
    describe(folder, *head, **config, include_prompt=include_prompt)
    update(folder / "config_sentence_transformers.json", prompts={"query": "find "})
    np.testing.assert_allclose(encode(folder), reference(folder, prompt="find "), atol=1e-5)
    found = TextEncoder(str(folder)).encode_distinct(TEXTS, TEXTS)
    assert found.inner.shape == found.vectors.shape


def test_the_default_prompt_goes_first(folder):
    prompts = {"query": "find ", "sort": "sort "}
    update(
        folder / "config_sentence_transformers.json", prompts=prompts, default_prompt_name="sort"
    )
    assert TextEncoder(str(folder)).prefix == "sort "


def test_a_mean_is_not_normalised(folder):
    describe(folder, "Normalize", pooling_mode="mean")
    np.testing.assert_array_equal(encode(folder), encode(ENCODER))


def test_an_encoder_only_t5(folder):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(vocab_size=77, **sizes)
    transformers.T5EncoderModel(config).save_pretrained(folder)
    describe(folder, "Dense", "Normalize", pooling_mode="mean")
    np.testing.assert_allclose(encode(folder), reference(folder), atol=1e-5)


def test_e5_is_known_by_its_files_and_not_by_its_folders_name(folder, tmp_path):
    named = folder.rename(tmp_path / "e5-small-v2")
    assert TextEncoder(str(named)).prefix == ""
    (named / "README.md").write_text('# Each input text should start with "query: " or so.')
    assert TextEncoder(str(named)).prefix == "query: "


@pytest.mark.parametrize("how", ["copied", "saved"])
def test_a_local_e5_is_the_hubs(tmp_path, how):
    local, hub = tmp_path / "mine", TextEncoder(E5)
    if how == "copied":
        wanted = ["*.json", "vocab.txt", "model.safetensors"]
        shutil.copytree(snapshot_download(E5, allow_patterns=wanted), local)
    else:
        for kind in (transformers.AutoModel, transformers.AutoTokenizer):
            kind.from_pretrained(E5).save_pretrained(local)
    copy = TextEncoder(str(local))
    assert (copy.prefix, copy.fingerprint) == ("query: ", hub.fingerprint)
    assert TextEncoder(E5, **copy.pinned).revision == hub.revision
    for pinned in (hub.pinned, {"revision": hub.revision, "prefix": "query: ", "pooling": "mean"}):
        assert TextEncoder(str(local), **pinned).pinned == pinned
        with pytest.raises(InputError, match="not the encoder"):
            TextEncoder(ENCODER, **pinned)


def test_the_fingerprint_that_saved_models_hold_stays():
    assert TextEncoder(ENCODER).fingerprint == "39e0263b546305d5b7c6904b1b594a3c"


def test_stray_files_change_nothing(folder):
    (folder / "earlier.json").write_text("{}")
    old, new, expected = old_pin(folder), TextEncoder(str(folder)).pinned, encode(folder)
    for name in ("notes.txt", "results.json", "training_args.bin"):
        (folder / name).write_text("later")
    assert TextEncoder(str(folder)).pinned == new == json.loads(json.dumps(new))
    for pinned in (old, new):
        np.testing.assert_array_equal(encode(folder, **pinned), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: rewrite(f, lambda w: {key: tensor * 2 for key, tensor in w.items()}),
        lambda f: update(f / "config.json", hidden_act="relu"),
        lambda f: update(f / "tokenizer_config.json", do_lower_case=False),
        lambda f: update(f / "tokenizer.json", normalizer=None),
    ],
)
def test_a_changed_folder_is_another_encoder(folder, change):
    pins = old_pin(folder), TextEncoder(str(folder)).pinned
    change(folder)
    for pinned in pins:
        with pytest.raises(InputError, match="not the encoder"):
            TextEncoder(str(folder), **pinned)


@pytest.mark.parametrize(("before", "after"), [("mean", "cls"), ("cls", "mean"), ("cls", "max")])
def test_another_pooling_is_another_encoder(folder, before, after):
    describe(folder, pooling_mode=before)
    pinned = TextEncoder(str(folder)).pinned
    describe(folder, pooling_mode=after)
    with pytest.raises(InputError, match="not the encoder"):
        TextEncoder(str(folder), **pinned)


@pytest.mark.parametrize("head", [(), ["LSTM"]])
def test_a_model_trained_on_the_mean_keeps_it_when_saved_again(folder, head):
    describe(folder, *head, pooling_mode="cls")
    again = TextEncoder(str(folder), **old_pin(folder)).pinned
    np.testing.assert_array_equal(encode(folder, **again), encode(ENCODER))


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        folder = self.server.models.get(name)
        path = Path(folder or "", file)
        is_there = folder and revision in ("main", commit(name)) and path.is_file()
        body = path.read_bytes() if is_there else b""
        self.send_response(self.server.failing.get(file) or (200 if is_there else 404))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", commit(name))
        self.send_header("ETag", digest(body.hex()))
        if not folder:
            self.send_header("X-Error-Code", "RepoNotFound" if rest else "EntryNotFound")
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def commit(name):
    return digest(name) + "0" * 8


def point_at(monkeypatch, port):
    from huggingface_hub import hf_api

    url = f"http://127.0.0.1:{port}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(hf_api.api, "endpoint", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.failing = {"our/tiny": folder}, {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        point_at(monkeypatch, server.server_port)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's attempts
        yield server
        server.shutdown()


def test_a_hub_models_poolings_do_not_share_vectors(hub, folder, empty_cache):
    describe(folder, pooling_mode="cls")
    mean = encode("our/tiny", revision=commit("our/tiny"), prefix="", pooling="mean")
    key = digest([commit("our/tiny"), 128, "float32"])
    assert (empty_cache / f"embeddings-{key}.sqlite").exists()
    np.testing.assert_array_equal(mean, encode(ENCODER))
    np.testing.assert_array_equal(encode("our/tiny"), encode(folder))
    assert not np.allclose(encode("our/tiny"), mean)


def test_another_hub_model_is_refused(hub, tmp_path):
    hub.models["our/other"] = shutil.copytree(ENCODER, tmp_path / "other")
    update(tmp_path / "other/config.json", hidden_act="relu")
    for pinned in (TextEncoder("our/tiny").pinned, {"revision": commit("our/tiny")}):
        with pytest.raises(InputError, match="not the encoder"):
            TextEncoder("our/other", **pinned)


def test_a_copy_is_checked_against_its_origin(hub):
    revision = commit("our/tiny")
    assert TextEncoder(ENCODER, revision=revision, origin="our/tiny").revision == revision
    assert TextEncoder(ENCODER, revision=revision).revision == revision  # now in the hub's cache


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    "file", ["config.json", "modules.json", "tokenizer.json", "model.safetensors"]
)
def test_a_failing_hub_is_an_outage(hub, file, status):
    hub.failing[file] = status
    with pytest.raises(OutageError, match="try again later"):
        encode("our/tiny")
    hub.failing.clear()
    np.testing.assert_array_equal(encode("our/tiny"), encode(ENCODER))


def test_an_unreachable_hub_leaves_what_is_cached(hub, monkeypatch):
    expected, pinned = encode("our/tiny"), TextEncoder("our/tiny").pinned
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(monkeypatch, deaf.getsockname()[1])
        assert TextEncoder("our/tiny").pinned == pinned
        np.testing.assert_array_equal(encode("our/tiny", **pinned), expected)
        with pytest.raises(OutageError):
            find_revision("our/other")


@pytest.mark.parametrize("name", ["our/misspelt", "no/such/folder"])
def test_a_wrong_name_is_a_mistake(hub, name):
    with pytest.raises(InputError, match="cannot load the model"):
        TextEncoder(name)


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_running_out_of_memory_passes_through(monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", fail)
    with pytest.raises(type(error)) as raised:
        _ = TextEncoder(ENCODER).model
    assert raised.value is error
