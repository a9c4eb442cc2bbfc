"""Joining the processes that torchrun starts, on one machine or several."""

import atexit
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

from fhgraph.errors import OutageError
from fhgraph.runtime import parallel, progress

_TIMEOUT = timedelta(days=30)  # one job may be a whole training run; a dead process is noticed
_ARRAY = "\0array"  # stands for an array in a message's JSON


def rank_and_size() -> tuple[int, int]:
    """Other launchers set these two names too, so torchrun's own must be there."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@contextmanager
def distributed() -> Iterator[bool]:
    """Under torchrun, share encoding, scoring and comparisons. Gives whether this process is first.

    Inside, every process must make the same calls with the same threads.
    """
    (rank, size), group = rank_and_size(), None
    if size > 1:
        _gloo_group()
        group = parallel.Group(rank, size, _all_gather)
    with parallel.shared_by(group), progress.hidden(rank > 0):
        yield rank == 0


def _all_gather(value: Any) -> list[Any]:
    import torch
    import torch.distributed as dist

    own = torch.frombuffer(bytearray(_packed(value)), dtype=torch.uint8)
    rank, size = rank_and_size()
    lengths, values = torch.eye(size, dtype=torch.int64)[rank] * len(own), []
    try:
        dist.all_reduce(lengths, group=_gloo_group())
        for sender, length in enumerate(lengths.tolist()):
            message = own if sender == rank else own.new_empty(length)
            dist.broadcast(message, sender, group=_gloo_group())
            values.append(_unpacked(message.numpy().tobytes()))
    except RuntimeError as error:
        raise OutageError("another process stopped, or cannot be reached; see its log") from error
    return values


@cache
def _gloo_group() -> Any:
    """A gloo group of our own, since only bytes on the host are sent. Each process takes a GPU."""
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        dist.init_process_group("gloo")
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return dist.new_group(backend="gloo", timeout=_TIMEOUT)


def _packed(value: Any) -> bytes:
    """JSON and safetensors, where torch's own object messages would unpickle what a peer sent."""
    import numpy as np
    import safetensors.numpy

    arrays: dict[str, np.ndarray] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = np.asarray(array, order="C")
        return {_ARRAY: name}

    text = np.frombuffer(json.dumps(value, default=set_aside).encode(), np.uint8)
    return safetensors.numpy.save(arrays | {"json": text})


def _unpacked(message: bytes) -> Any:
    import safetensors.numpy

    arrays = safetensors.numpy.load(message)
    return json.loads(
        arrays["json"].tobytes(),
        object_hook=lambda found: arrays[found[_ARRAY]] if _ARRAY in found else found,
    )
