"""What a sentence-transformers model's files say of its pooling and its prompt."""

import re
from dataclasses import replace
from typing import Any

from torch import nn

from fhgraph.encoding import BERT, E5, MINILM
from fhgraph.encoding.identity import tensors_digest, weights_digest
from fhgraph.encoding.pooling import MEAN, Pooling
from fhgraph.errors import InputError, OutageError
from fhgraph.runtime.files import digest
from fhgraph.runtime.hub import ModelFiles, loading

# The older layout has a flag for each mode. Several are joined in this order.
_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = {kind.__name__: kind for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU)}
# The E5 models were trained to expect a prefix, but only their model cards say so.
E5_PREFIX, E5_PASSAGE_PREFIX = "query: ", "passage: "
_E5_CARD = b'Each input text should start with "query: "'
_E5_WEIGHTS = {  # for copies without the card
    "a2ade532cf9691244fefb4678e5b32ec",  # e5-small-v2
    "77dc97cdb148f43048d234ab84f046b7",  # e5-base-v2
}


class _Normalize(nn.Module):
    def forward(self, vectors: Any) -> Any:
        return nn.functional.normalize(vectors, dim=1)


def own_pooling(files: ModelFiles) -> Pooling:
    """The mean, for a model that says nothing."""
    with loading(files.name):
        modules = list(_described(files, "modules.json"))
        kinds = [re.sub(r"^sentence_transformers\..*\b(?=\w+$)", "", m["type"]) for m in modules]
        if not re.fullmatch("(Transformer( Pooling( Dense| Normalize)*)?)?", " ".join(kinds)):
            raise _unsupported(files, f"the modules {', '.join(kinds)}")
        if len(modules) < 2:
            return MEAN
        config = _module_config(files, modules[1])
        flagged = [mode for flag, mode in _MODES.items() if config.get(flag)]
        modes = config.get("pooling_mode") or flagged or "mean"
        modes = (modes,) if isinstance(modes, str) else tuple(modes)
        if not set(modes) <= set(_MODES.values()):
            raise _unsupported(files, f"the pooling {', '.join(modes)}")
        pooling = Pooling(modes, include_prompt=config.get("include_prompt", True))
        # A mean alone keeps its length, so that it is the same with and without these files.
        if pooling == MEAN and "Dense" not in kinds:
            return MEAN
        layers: list[nn.Module] = []
        for kind, module in zip(kinds[2:], modules[2:], strict=True):
            layers += _dense(files, module) if kind == "Dense" else [_Normalize()]
        head = nn.Sequential(*layers).requires_grad_(False)
        names = [type(layer).__name__ for layer in layers]
        head_digest = digest([names, tensors_digest(head.state_dict().items())]) if layers else ""
        return replace(pooling, head=head, head_digest=head_digest)


def own_prompt(files: ModelFiles) -> str:
    """The default prompt, or else that for queries."""
    with loading(files.name):
        is_described = _described(files, "modules.json") or files.commit is None
        config = _described(files, "config_sentence_transformers.json") if is_described else {}
        prompt = (config.get("prompts") or {}).get(config.get("default_prompt_name") or "query")
        return prompt or (E5_PREFIX if _is_e5(files) else "")


def _is_e5(files: ModelFiles) -> bool:
    if re.match(r"intfloat/.*\be5-", files.json("config.json").get("_name_or_path") or ""):
        return True  # fine-tuned from one
    if files.commit:
        return bool(re.search(r"\be5-", files.name.rpartition("/")[2]))
    card = files.path("README.md")
    return bool(card and _E5_CARD in card.read_bytes()) or weights_digest(files) in _E5_WEIGHTS


def _described(files: ModelFiles, file: str) -> Any:
    """The methods' own encoders take the mean and ship no prompt, so cached weights will do."""
    try:
        return files.json(file)
    except OutageError:
        if files.name not in (E5, BERT, MINILM):
            raise
        return {}


def _module_config(files: ModelFiles, module: dict[str, Any]) -> dict[str, Any]:
    file = f"{module['path']}/config.json"
    if not files.path(file):
        raise InputError(f"{files.name} lacks {file}, which modules.json names; copy all of it")
    return files.json(file)


def _dense(files: ModelFiles, module: dict[str, Any]) -> list[nn.Module]:
    config = _module_config(files, module)
    activation = config.get("activation_function", "torch.nn.Tanh")
    kind = _ACTIVATIONS.get(activation.rpartition(".")[2])
    if kind is None or not activation.startswith("torch."):
        raise _unsupported(files, f"the activation {activation}")
    ends = {config.get("module_input_name"), config.get("module_output_name")}
    if config.get("use_residual") or not ends <= {None, "sentence_embedding"}:
        raise _unsupported(files, "a Dense module that is more than a layer on the pooled vector")
    # On no device, so that it draws no random numbers.
    shape = config["in_features"], config["out_features"]
    linear = nn.Linear(*shape, bias=config.get("bias", True), device="meta")
    weights = {key.removeprefix("linear."): t.float() for key, t in files.tensors(module["path"])}
    linear.load_state_dict(weights, assign=True)
    return [linear, kind()]


def _unsupported(files: ModelFiles, what: str) -> InputError:
    return InputError(f"{files.name} needs {what}, which fhgraph cannot run; use another encoder")
