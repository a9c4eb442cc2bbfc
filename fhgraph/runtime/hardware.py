"""Choosing the device and the precision, and seeding without touching the caller's generators."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from fhgraph.errors import InputError

_GENERATORS = threading.RLock()


def pick_device(name: str = "auto") -> torch.device:
    name = str(name)  # a torch.device will do too
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"(cpu|cuda)(:\d+)?", name):
        raise InputError(f"unknown device {name!r}; use auto, cpu or cuda")
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("this PyTorch sees no CUDA device; use --device cpu")
    return torch.device(name)


def fast_precision(device: torch.device) -> str:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"


def has_room(device: torch.device, features: torch.Tensor) -> bool:
    """On a GPU, half of what is free is left for the networks and the kernel matrices."""
    return device.type != "cuda" or 2 * features.nbytes < torch.cuda.mem_get_info(device)[0]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """torch's generators belong to the whole process, so Python threads take turns in here."""
    with _GENERATORS, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Move an array without waiting for the work that the device has queued."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def store_by_columns(layer: torch.nn.Linear) -> None:
    """The same weights, laid out so that a CPU's products are up to a tenth quicker."""
    layer.weight.data = layer.weight.data.T.contiguous().T
