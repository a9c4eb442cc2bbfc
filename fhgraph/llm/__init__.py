"""Chat models: an OpenAI-compatible endpoint, batch files, a small local model, or your own."""

import os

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
) -> ChatModel:
    """Batch files in that folder, or else the endpoint given here or in the environment.

    Without an endpoint, no text leaves the machine.
    """
    name = name or os.environ.get("FHGRAPH_LLM_MODEL")
    if batch is not None:
        return BatchFiles(batch, name or "")
    base_url = base_url or os.environ.get("FHGRAPH_LLM_BASE_URL")
    if base_url:
        return Endpoint(base_url, name)
    from fhgraph.llm.local import DEFAULT_MODEL, LocalModel  # needs torch

    return LocalModel(name or DEFAULT_MODEL, device)
