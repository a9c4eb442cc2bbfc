"""Chat models: an OpenAI-compatible endpoint, batch files, a small local model, or your own."""

import os

from fhgraph.errors import InputError
from fhgraph.llm.batch import BatchFiles
from fhgraph.llm.chat import Answer, ChatModel, Request
from fhgraph.llm.endpoint import Endpoint
from fhgraph.runtime.files import StrPath

__all__ = ["Answer", "BatchFiles", "ChatModel", "Endpoint", "Request", "choose_model"]


def choose_model(
    base_url: str | None = None,
    name: str | None = None,
    device: str = "auto",
    batch: StrPath | None = None,
    *,
    in_process: bool = True,
) -> ChatModel:
    """Batch files in that folder, or else the endpoint given here or in the environment.

    Without either, a small model runs `in_process`, and no text leaves the machine.
    """
    name = name or os.environ.get("FHGRAPH_LLM_MODEL")
    if batch is not None:
        return BatchFiles(batch, name or "")
    base_url = base_url or os.environ.get("FHGRAPH_LLM_BASE_URL")
    if base_url:
        return Endpoint(base_url, name)
    if not in_process:
        raise InputError(
            "labelling needs a capable LLM; give --llm-base-url URL (or FHGRAPH_LLM_BASE_URL), "
            "or --batch FOLDER"
        )
    from fhgraph.llm.local import DEFAULT_MODEL, LocalModel  # needs torch

    return LocalModel(name or DEFAULT_MODEL, device)
