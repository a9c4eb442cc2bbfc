"""The methods that FHGraph is compared with. Each file names its source and our deviations.

All of them choose their epoch and threshold on validation threads, which several of the official
scripts do on the test set. Those that read posts' vectors get the same frozen encoder's.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fhgraph.contrast.model import Model

NETWORKS = {
    "blend": "contrast.blend.Blend",
    "contrast": "contrast.network.Network",
    "two-stage": "baselines.two_stage.TwoStage",
    "svm": "baselines.svm.WordSVM",
    "cnn": "baselines.cnn.TextCNN",
    "rvnn": "baselines.rvnn.RvNN",
    "bigcn": "baselines.bigcn.BiGCN",
    "ebgcn": "baselines.ebgcn.EBGCN",
    "g-mixup": "baselines.g_mixup.GMixup",
    "g2gnn": "baselines.g2gnn.G2GNN",
    "gacl": "baselines.gacl.GACL",
    "igcl": "baselines.igcl.IGCL",
    "gcn": "baselines.gcn.PlainGCN",
    "logistic": "baselines.frozen.Logistic",
    "rbf": "baselines.frozen.RBF",
    "fine-tuned": "baselines.fine_tuned.FineTuned",
}


def network_class(name: str) -> type["Model"]:
    module, _, kind = NETWORKS[name].rpartition(".")
    return getattr(import_module(f"fhgraph.{module}"), kind)
