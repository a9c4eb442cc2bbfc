"""The forward pass of any encoder that transformers can load, on any device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fhgraph.encoding.bert import is_rounded
from fhgraph.encoding.pooling import States, inner_mean
from fhgraph.runtime.hardware import store_by_columns, to_device
from fhgraph.runtime.hub import ModelFiles, load_pretrained

_T5 = ("t5", "mt5", "umt5")  # often saved without their decoder


class Transformer:
    def __init__(
        self, files: ModelFiles, precision: str, device: torch.device, rounded: bool = False
    ) -> None:
        self.device = device
        config = files.json("config.json")
        is_t5 = config.get("model_type") in _T5
        kind = "AutoModelForTextEncoding" if is_t5 else "AutoModel"
        _, model = load_pretrained(kind, files.name, files.commit, precision, device)
        self.model = model.get_encoder() if is_t5 or model.config.is_encoder_decoder else model
        for name, weight in self.model.named_parameters() if rounded else ():
            if is_rounded(name, config):
                weight.data = weight.data.bfloat16().to(weight.dtype)
        if (device.type, precision) == ("cpu", "float32"):
            for layer in self.model.modules():
                if type(layer) is torch.nn.Linear:
                    store_by_columns(layer)

    @property
    def embeddings(self) -> Tensor:
        return self.model.get_input_embeddings().weight.detach().float()

    def __call__(self, tokens: list[list[int]], inner: bool) -> States:
        ids = to_device(padded(tokens, max(map(len, tokens))), self.device)
        return forward(self.model, ids, inner)


def padded(tokens: list[list[int]], length: int) -> np.ndarray:
    """[posts, length], with -1 after each post's end."""
    ids = np.full((len(tokens), length), -1)
    for row, post in enumerate(tokens):
        ids[row, : len(post)] = post
    return ids


def forward(model: Any, ids: Tensor, inner: bool = False) -> States:
    """`ids` are as `padded` gives them."""
    mask = ids >= 0
    output = model(
        input_ids=ids.clamp(min=0), attention_mask=mask.long(), output_hidden_states=inner
    )
    layers = [output.last_hidden_state.float()]
    layers += [inner_mean(output.hidden_states)] if inner else []
    owners = torch.arange(len(ids), device=ids.device)[:, None].where(mask, len(ids))
    positions = torch.arange(ids.shape[1], device=ids.device).repeat(len(ids))
    return States([layer.flatten(0, 1) for layer in layers], owners.flatten(), positions, len(ids))
