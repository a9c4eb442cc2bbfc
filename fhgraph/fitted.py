"""What training leaves behind, and its form in a model folder."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from fhgraph.contrast.model import Model
from fhgraph.contrast.training import History
from fhgraph.decision import Decision
from fhgraph.leakage import Seen


@dataclass
class Fitted:
    network: Model
    centre: Tensor  # [width]
    scale: Tensor  # [width]
    labels: list[str]
    decision: Decision
    history: History
    seen: Seen
    trained_on: list[str]  # ids, as the network numbers its training threads

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        decision = self.decision
        description = {
            "labels": self.labels,
            "positive": self.labels[decision.positive],
            "threshold": decision.threshold,
            "goal": decision.goal,
            "base_rate": decision.base_rate,
            "history": self.history._asdict(),
            "seen": sorted(self.seen.ids),
            "seen_content": sorted(self.seen.content),
            "trained_on": self.trained_on,
        }
        return description, self.network.state_dict() | {
            "centre": self.centre,
            "scale": self.scale,
            "held_probabilities": torch.from_numpy(decision.probabilities),
            "held_truth": torch.from_numpy(decision.truth),
        }

    @classmethod
    def restored(
        cls, network: Model, saved: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
    ) -> Self:
        """Format 1 has no goal, base rate, held-out scores or list of training threads.

        Before format 4, the threads seen are known by id alone.
        """
        labels = saved["labels"]
        decision = Decision(
            labels.index(saved["positive"]),
            tensors.pop("held_probabilities", torch.empty(0, len(labels))).numpy(),
            tensors.pop("held_truth", torch.empty(0)).numpy(),
            float(saved["threshold"]),
            tuple(saved.get("goal") or ()) or None,
            saved.get("base_rate"),
        )
        centre, scale = tensors.pop("centre").to(device), tensors.pop("scale").to(device)
        network.restore(tensors)
        history, ids = History(**saved["history"]), saved.get("trained_on", [])
        seen = Seen(frozenset(saved.get("seen_content", ())), frozenset(saved["seen"]))
        return cls(network, centre, scale, labels, decision, history, seen, ids)
