"""Chat models: an OpenAI-compatible endpoint, a small in-process model, or your own."""

import os

from fhgraph.llm.chat import Answer, ChatModel, Request
from fhgraph.llm.endpoint import Endpoint

__all__ = ["Answer", "ChatModel", "Endpoint", "Request", "choose_model"]


def choose_model(
    base_url: str | None = None, name: str | None = None, device: str = "auto"
) -> ChatModel:
    """The endpoint given here or in the environment. With none, no text leaves the machine."""
    base_url = base_url or os.environ.get("FHGRAPH_LLM_BASE_URL")
    name = name or os.environ.get("FHGRAPH_LLM_MODEL")
    if base_url:
        return Endpoint(base_url, name)
    from fhgraph.llm.local import DEFAULT_MODEL, LocalModel  # needs torch

    return LocalModel(name or DEFAULT_MODEL, device)
