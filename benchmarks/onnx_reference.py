"""A BERT-like encoder on ONNX Runtime, set up for speed: its fused transformer operators, dynamic
quantisation for int8, and posts of like length together.

The graph is written out, since ONNX Runtime's optimiser does not fuse an export's attention.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoModel, AutoTokenizer

BATCH = 16  # posts; the quickest of 4, 16 and 64


def export(name: str, folder: Path) -> dict[str, Path]:
    """The model's file in each precision."""
    model, nodes, weights = AutoModel.from_pretrained(name), [], []

    def named(value: str | torch.Tensor) -> str:
        if isinstance(value, str):
            return value
        weights.append(numpy_helper.from_array(value.detach().numpy(), f"w{len(weights)}"))
        return weights[-1].name

    def add(operator: str, *inputs: str | torch.Tensor, **attributes: float) -> str:
        domain = None if onnx.defs.has(operator) and operator != "Attention" else "com.microsoft"
        outputs = [f"x{len(nodes)}", *["lengths"] * (operator == "EmbedLayerNormalization")]
        nodes.append(
            helper.make_node(
                operator, list(map(named, inputs)), outputs, None, None, domain, **attributes
            )
        )
        return outputs[0]

    def closed(block: torch.nn.Module, inside: str, x: str) -> str:
        product, norm = add("MatMul", inside, block.dense.weight.T), block.LayerNorm
        return add(
            "SkipLayerNormalization",
            product,
            x,
            norm.weight,
            norm.bias,
            block.dense.bias,
            epsilon=norm.eps,
        )

    e, heads = model.embeddings, model.config.num_attention_heads
    tables = (
        e.word_embeddings.weight,
        e.position_embeddings.weight + e.token_type_embeddings.weight[0],
    )
    x = add(
        "EmbedLayerNormalization",
        "ids",
        "",
        *tables,
        "",
        e.LayerNorm.weight,
        e.LayerNorm.bias,
        "mask",
        epsilon=e.LayerNorm.eps,
    )
    for layer in model.encoder.layer:
        own, up = layer.attention.self, layer.intermediate.dense
        weight, bias = map(
            torch.cat,
            zip(*((p.weight, p.bias) for p in (own.query, own.key, own.value)), strict=True),
        )
        x = closed(
            layer.attention.output,
            add("Attention", x, weight.T, bias, "lengths", num_heads=heads),
            x,
        )
        x = closed(layer.output, add("BiasGelu", add("MatMul", x, up.weight.T), up.bias), x)

    inputs = [
        helper.make_tensor_value_info(n, TensorProto.INT32, ["posts", "tokens"])
        for n in ("ids", "mask")
    ]
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["posts", "tokens", None])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "encoder", inputs, [output], weights)
    paths = {precision: folder / f"{precision}.onnx" for precision in ("float32", "int8")}
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), paths["float32"])
    quantize_dynamic(
        paths["float32"],
        paths["int8"],
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )
    return paths


class OnnxEncoder:
    def __init__(self, name: str, path: Path, prefix: str, max_tokens: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session = onnxruntime.InferenceSession(path, options)
        self.tokenizer, self.prefix = AutoTokenizer.from_pretrained(name).backend_tokenizer, prefix
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_tokens)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        found = self.tokenizer.encode_batch_fast([self.prefix + text for text in texts])
        order, means = np.argsort([len(post) for post in found]), []
        for start in range(0, len(order), BATCH):
            posts = [found[i].ids for i in order[start : start + BATCH]]
            ids = np.array([post + [-1] * (len(posts[-1]) - len(post)) for post in posts], np.int32)
            mask = (ids >= 0).astype(np.int32)
            [hidden] = self.session.run(None, {"ids": ids * mask, "mask": mask})
            weights = (mask / mask.sum(1, keepdims=True)).astype(np.float32)
            means.append((weights[:, None] @ hidden)[:, 0])
        return np.concatenate(means)[order.argsort()]
