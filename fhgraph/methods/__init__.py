"""The methods by name. docs/baselines.md says which settings were tuned, and how."""

from typing import Any

from fhgraph.errors import InputError
from fhgraph.runtime.registry import Registry

_BUILT_IN = {
    "fhgraph": "default:Default",
    "fhgraph-paper": "paper:Paper",
    "fhgraph-two-stage": "paper:TwoStage",
    "stance": "stance:Stance",  # for labelled posts
    # The paper's baselines.
    "svm": "baselines.svm:WordSVM",
    "cnn": "baselines.cnn:TextCNN",
    "rvnn": "baselines.rvnn:RvNN",
    "bigcn": "baselines.bigcn:BiGCN",
    "ebgcn": "baselines.ebgcn:EBGCN",
    "g-mixup": "baselines.g_mixup:GMixup",
    "g2gnn": "baselines.g2gnn:G2GNN",
    "gacl": "baselines.gacl:GACL",
    "igcl": "baselines.igcl:IGCL",
    # Controls.
    "gcn": "baselines.gcn:PlainGCN",
    "gcn-weights": "baselines.gcn:WeightedGCN",
    "gcn-oversample": "baselines.gcn:OversampledGCN",
    "logistic": "baselines.frozen:Logistic",
    "rbf": "baselines.frozen:RBF",
    "fine-tuned": "baselines.fine_tuned:FineTuned",
}


def _as_method(entry: Any) -> Any:
    from fhgraph.methods.base import Method  # needs torch, and listing the names must not

    if isinstance(entry, type) and issubclass(entry, Method):
        if lacking := sorted(entry.__abstractmethods__):
            raise InputError(f"{entry.__name__} must define {', '.join(lacking)}")
        return entry
    if isinstance(entry, type) or not hasattr(entry, "get_params"):
        raise InputError(
            f"{entry!r:.60} is no method; give a subclass of fhgraph.Method, "
            "or an instance of a scikit-learn classifier"
        )
    from fhgraph.methods.classifier import method_for

    return method_for(entry)


METHODS = Registry(
    "method", {name: f"{__name__}.{path}" for name, path in _BUILT_IN.items()}, _as_method
)
