"""The named methods. docs/baselines.md says which settings were tuned, and how."""

from dataclasses import replace

from fhgraph.contrast.settings import Settings

# What every method reads in a comparison, and all but the paper's two read elsewhere.
FEATURES = Settings(encoder="intfloat/e5-small-v2", max_replies=12, standardise=True)

# The regularisation that helped every graph baseline on validation threads.
_GRAPH = replace(
    FEATURES,
    hidden=64,
    feature_dropout=0.3,
    learning_rate=0.001,
    weight_decay=1e-4,
    averaging=0.85,
    epochs=200,
    patience=10,
)
_GCN = replace(_GRAPH, network="gcn", hidden=128)
_SOURCE = replace(FEATURES, max_replies=0, balance=True)
_TOKENS = replace(_SOURCE, standardise=False)

METHODS = {
    "fhgraph": replace(
        FEATURES,
        network="blend",
        text_hidden=256,
        feature_dropout=0.3,
        learning_rate=0.002,
        epochs=8,
    ),
    "fhgraph-paper": Settings(),
    "fhgraph-two-stage": Settings(network="two-stage", pretraining=20),
    # The paper's baselines.
    "svm": replace(_TOKENS, network="svm"),
    "cnn": replace(_TOKENS, network="cnn", hidden=100, learning_rate=1e-3, epochs=50, patience=4),
    "rvnn": replace(_GRAPH, network="rvnn", hidden=100),
    "bigcn": replace(_GRAPH, network="bigcn"),
    "ebgcn": replace(_GRAPH, network="ebgcn"),
    "g-mixup": replace(_GRAPH, network="g-mixup", weight_decay=5e-4),
    "g2gnn": replace(
        _GRAPH,
        network="g2gnn",
        hidden=128,
        edge_drop=0.1,
        oversample=True,
        weight_decay=0.005,
        batch_size=64,
    ),
    "gacl": replace(
        _GRAPH,
        network="gacl",
        dropout=0,
        edge_drop=0.4,
        contrast=0.001,
        temperature=0.6,
        batch_size=120,
    ),
    "igcl": replace(
        FEATURES,
        network="igcl",
        hidden=256,
        temperature=5,
        learning_rate=1e-4,
        weight_decay=0.01,
        balance=True,
        batch_size=64,
        pretraining=20,
    ),
    # Controls.
    "gcn": _GCN,
    "gcn-weights": replace(_GCN, balance=True),
    "gcn-oversample": replace(_GCN, oversample=True),
    "logistic": replace(_SOURCE, network="logistic"),
    "rbf": replace(_SOURCE, network="rbf"),
    "fine-tuned": replace(
        _TOKENS,
        network="fine-tuned",
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        learning_rate=5e-5,
        weight_decay=0.01,
        batch_size=32,
        epochs=3,
    ),
}
