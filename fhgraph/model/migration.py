"""Models and settings of formats 1 to 6 in today's form. Nothing else knows of older formats."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np

from fhgraph.methods import METHODS

# One class of settings served every method, and named its network. Format 1 had only the paper's.
_NETWORKS = {"blend": "fhgraph", "contrast": "fhgraph-paper", "two-stage": "fhgraph-two-stage"}
_RENAMED = {  # the starts of weights' names
    "fhgraph": {"near": "kernel", "far": "linear", "handover": "gate"},
    "svm": {"head.": "", "rarity": "idf"},
    "logistic": {"head.": ""},
    "rbf": {"machine.": ""},
    "igcl": {"machine.": "head."},
}
FORMER_DEFAULT = {"project_replies": False, "max_replies": 12, "epochs": 8}  # up to format 5
_ONE_PARTITION = np.empty(0, np.float32)
_ADDED: dict[str, dict[str, np.ndarray]] = {  # in formats 3 and 4
    "rbf": {"planes": _ONE_PARTITION},
    "igcl": {"head.planes": _ONE_PARTITION},
    "g2gnn": {"planes": _ONE_PARTITION, "breaks_ties": np.array(False)},
}


def migrated(
    saved: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    saved = {"trained_classes": None, "taught": []} | saved  # from format 7
    if saved["fhgraph_format"] == 5 and saved["method"] == "fhgraph":
        return saved | {"settings": own_settings("fhgraph", saved["settings"])}, arrays
    if saved["fhgraph_format"] >= 5:
        return saved, arrays
    network = saved["settings"].get("network", "contrast")
    method = _NETWORKS.get(network, network)
    if method == "gcn" and saved["method"] in ("gcn-weights", "gcn-oversample"):
        method = saved["method"]
    held = {  # format 1 has none, so its threshold cannot be chosen again
        "held_probabilities": arrays.pop("held_probabilities", np.empty((0, len(saved["labels"])))),
        "held_truth": arrays.pop("held_truth", np.empty(0, np.int64)),
    }
    state = {f"state.{name}": arrays.pop(name) for name in ("centre", "scale")}
    for old, new in _RENAMED.get(method, {}).items():
        arrays = {re.sub(f"^{re.escape(old)}", new, name): a for name, a in arrays.items()}
    prefix = "state." if method == "svm" else "state.network."
    state |= {prefix + name: a for name, a in (_ADDED.get(method, {}) | arrays).items()}
    # Before format 4, the threads seen were known by id alone, and every encoder took the mean.
    absent: dict[str, Any] = {"goal": None, "base_rate": None, "trained_on": [], "seen_content": []}
    changed = {
        "method": method,
        "state": {},
        "settings": own_settings(method, saved["settings"]),
        "encoder": {"pooling": "mean"} | saved["encoder"],
        "history": None if method in ("svm", "logistic", "rbf", "igcl") else saved["history"],
    }
    return absent | saved | changed, state | held


def own_settings(method: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Those that the method reads, with its defaults for any that were added since."""
    stored = {"project_replies": False} | stored  # before format 6, replies were always encoded
    own = {
        name: stored.get(name, now) for name, now in asdict(METHODS.find(method).settings).items()
    }
    return own | ({"contrast": bool(own["contrast"])} if method == "fhgraph" else {})
