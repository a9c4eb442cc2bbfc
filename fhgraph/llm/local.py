"""A small instruct model run in-process, for trying things out with no key and no server."""

from collections.abc import Sequence
from functools import cached_property
from inspect import signature
from typing import Any

import torch

from fhgraph.errors import InputError
from fhgraph.hardware import fast_precision, pick_device
from fhgraph.hub import find_revision, load_pretrained
from fhgraph.llm.chat import Answer, Request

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
        prompts = [
            tokenizer.apply_chat_template(r.messages, add_generation_prompt=True, tokenize=False)
            for r in requests
        ]
        distinct = list(dict.fromkeys(prompts))
        inputs = tokenizer(
            distinct,
            padding=True,
            padding_side="left",
            add_special_tokens=False,
            return_tensors="pt",
        ).to(self.device)
        tokens, mask, cache = inputs.input_ids, inputs.attention_mask, None
        ends = {
            tokenizer.eos_token_id,
            *torch.tensor(model.generation_config.eos_token_id or []).view(-1).tolist(),
        }

        rows = [distinct.index(prompt) for prompt in prompts]  # where each active request is
        read = mask.sum(1)[rows].tolist()
        generators = [torch.Generator().manual_seed(request.seed) for request in requests]
        written: list[list[int]] = [[] for _ in requests]
        answers: dict[int, Answer] = {}
        active = list(range(len(requests)))
        # Its name changed within the versions of transformers that we support.
        cache_name = (
            "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        )
        while active:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            output = model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                logits_to_keep=1,
                **{cache_name: cache},
            )
            logits, choices = (t.cpu() for t in output.logits[:, -1].float().topk(_TOP_K))
            for i, row in zip(active, rows, strict=True):
                weights = (logits[row] / max(requests[i].temperature, 1e-3)).softmax(0)
                written[i].append(
                    int(choices[row, weights.multinomial(1, generator=generators[i])])
                )
                text = tokenizer.decode(written[i], skip_special_tokens=True).lstrip()
                # A post is one paragraph, and small models ramble on after it.
                is_over = written[i][-1] in ends or ("\n" in text and not requests[i].schema)
                if is_over or len(written[i]) >= requests[i].max_tokens:
                    problem = None if is_over else "truncated"
                    answers[i] = Answer(text.strip(), problem, read[i] + len(written[i]))

            going = [row for i, row in zip(active, rows, strict=True) if i not in answers]
            active, cache = [i for i in active if i not in answers], output[cache_name]
            if going and going != list(range(len(mask))):
                cache.reorder_cache(torch.tensor(going, device=self.device))
            rows = list(range(len(active)))
            tokens = torch.tensor([written[i][-1:] for i in active], device=self.device)
            mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)
        return [answers[i] for i in range(len(requests))]

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        precision = fast_precision(self.device)
        tokenizer, model = load_pretrained(
            "AutoModelForCausalLM", self.name, self.revision, precision, self.device
        )
        if not tokenizer.chat_template:
            raise InputError(f"{self.name} is no chat model; name an instruct model")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, model
