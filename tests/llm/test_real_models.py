"""With a real language model: in-process, and behind a server where one is running."""

import os

import pytest
import torch
from fakes import ENCODER

import fhgraph
from fhgraph.cli import generate, train
from fhgraph.llm import Request
from fhgraph.llm.local import LocalModel

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_batched_decoding_matches_transformers(monkeypatch):
    monkeypatch.setattr("fhgraph.llm.local.fast_precision", lambda device: "float32")
    llm = LocalModel(SMALL, "cpu")
    tokenizer, model = llm._model
    questions = ["Name a colour.", "In a few words, why is the sea salty?", "Name a colour."]
    requests = [
        Request([{"role": "user", "content": question}], limit, 0, 0, schema={"any": "length"})
        for question, limit in zip(questions, (3, 12, 7), strict=True)
    ]
    for request, answer in zip(requests, llm.chat_many(requests), strict=True):
        inputs = tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, return_tensors="pt"
        )
        with torch.no_grad():
            [tokens] = model.generate(**inputs, max_new_tokens=request.max_tokens, do_sample=False)
        expected = tokenizer.decode(tokens[inputs.input_ids.shape[1] :], skip_special_tokens=True)
        assert (answer.text, answer.tokens) == (expected.strip(), len(tokens))


@pytest.mark.parametrize("where", ["in-process", "server"])
def test_generate_and_train(where, tmp_path, monkeypatch):
    if where == "in-process":
        monkeypatch.setenv("FHGRAPH_LLM_MODEL", SMALL)
    elif url := os.environ.get("FHGRAPH_TEST_LLM_URL"):
        monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", url)
    else:
        pytest.skip("FHGRAPH_TEST_LLM_URL does not name a running server")
    monkeypatch.chdir(tmp_path)
    assert generate.main(["sample", "--out", "made.jsonl", "--count", "3", "--posts", "4"]) == 0
    made = fhgraph.load("made.jsonl")
    assert [len(thread.posts) for thread in made] == [4] * 3
    assert all("smol" in thread.synthetic.model.lower() for thread in made)
    options = ["--synthetic", "made.jsonl", "--encoder", ENCODER, "--epochs", "2"]
    assert train.main(["sample", "--out", "model", *options]) == 0
