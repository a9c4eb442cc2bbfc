"""A small instruct model run in-process, for trying things out with no key and no server."""

from collections.abc import Sequence
from functools import cached_property, partial
from inspect import signature
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.errors import InputError
from fhgraph.llm.chat import Answer, Request
from fhgraph.runtime.hardware import fast_precision, pick_device
from fhgraph.runtime.hub import find_revision, load_pretrained

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_TOP_K = 40


class LocalModel:
    """Any Hugging Face chat model, by name or folder. It is loaded at the first request."""

    batch_size = 32

    def __init__(self, name: str = DEFAULT_MODEL, device: str = "auto") -> None:
        self.name, self.device = name, pick_device(device)
        self.revision = find_revision(name)
        self.place = f"this process (revision {self.revision[:12]})"

    def chat(self, request: Request) -> Answer:
        return self.chat_many([request])[0]

    @torch.inference_mode()
    def chat_many(self, requests: Sequence[Request]) -> list[Answer]:
        """Unlike `generate`, this reads equal prompts once, drops finished rows, and seeds each."""
        tokenizer, model = self._model
        template = partial(
            tokenizer.apply_chat_template, add_generation_prompt=True, tokenize=False
        )
        prompts = [template(request.messages) for request in requests]
        distinct = list(dict.fromkeys(prompts))
        inputs = tokenizer(distinct, padding=True, add_special_tokens=False, return_tensors="pt")
        tokens, mask = inputs.input_ids.to(self.device), inputs.attention_mask.to(self.device)
        rows = [distinct.index(prompt) for prompt in prompts]  # of each active answer
        answers = [_Writing(r, int(mask[row].sum())) for r, row in zip(requests, rows, strict=True)]
        ends = {tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id)}
        # The argument was renamed within the versions of transformers that we support.
        name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"

        active, past = answers, {name: None}
        while True:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            output = model(
                tokens, attention_mask=mask, position_ids=positions, logits_to_keep=1, **past
            )
            logits, choices = (top.cpu() for top in output.logits[:, -1].float().topk(_TOP_K))
            for answer, row in zip(active, rows, strict=True):
                answer.extend(logits[row], choices[row], tokenizer, ends)
            going = [row for answer, row in zip(active, rows, strict=True) if not answer.result]
            if not going:
                return [answer.result for answer in answers if answer.result]
            if going != list(range(len(mask))):
                output[name].reorder_cache(torch.tensor(going, device=self.device))
            active, past = [answer for answer in active if not answer.result], {name: output[name]}
            rows = list(range(len(active)))
            tokens = torch.tensor([answer.tokens[-1:] for answer in active], device=self.device)
            mask = F.pad(mask[going], (0, 1), value=1)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        precision = fast_precision(self.device)
        tokenizer, model = load_pretrained(
            "AutoModelForCausalLM", self.name, self.revision, precision, self.device
        )
        if not tokenizer.chat_template:
            raise InputError(f"{self.name} is no chat model; name an instruct model")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.padding_side = "left"
        if (self.device.type, precision) == ("cpu", "float32"):
            for layer in model.modules():
                if type(layer) is torch.nn.Linear and layer.bias is None:
                    layer.forward = partial(_weight_first, layer.weight)
        return tokenizer, model


def _weight_first(weight: Tensor, x: Tensor) -> Tensor:
    """A linear layer. For the few rows of a decoding step, this order is about twice as fast."""
    if x.ndim != 3 or x.shape[1] > 1:
        return F.linear(x, weight)
    return (weight @ x[:, 0].T).T.contiguous()[:, None]


class _Writing:
    """An answer while its tokens are being drawn."""

    def __init__(self, request: Request, prompt_tokens: int) -> None:
        self.request, self.prompt_tokens = request, prompt_tokens
        self.generator = torch.Generator().manual_seed(request.seed)
        self.tokens: list[int] = []
        self.result: Answer | None = None

    def extend(self, logits: Tensor, choices: Tensor, tokenizer: Any, ends: set[int]) -> None:
        weights = (logits / max(self.request.temperature, 1e-3)).softmax(0)
        self.tokens.append(int(choices[weights.multinomial(1, generator=self.generator)]))
        text = tokenizer.decode(self.tokens, skip_special_tokens=True).lstrip()
        # A post is one paragraph, and small models ramble on after it.
        is_over = self.tokens[-1] in ends or ("\n" in text and not self.request.schema)
        if is_over or len(self.tokens) >= self.request.max_tokens:
            problem = None if is_over else "truncated"
            self.result = Answer(text.strip(), problem, self.prompt_tokens + len(self.tokens))
