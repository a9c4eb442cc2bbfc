"""The named methods. docs/baselines.md says which settings were tuned, and how."""

from dataclasses import replace

from fhgraph.contrast.settings import Settings

# What every method reads in a comparison, and all but the paper's two read elsewhere.
FEATURES = Settings(encoder="intfloat/e5-small-v2", max_replies=12, standardise=True)

METHODS = {
    "fhgraph": replace(
        FEATURES,
        text_hidden=1024,
        feature_dropout=0.3,
        contrast=0.2,
        learning_rate=0.001,
        averaging=0.85,
        balance=True,
    ),
    "fhgraph-paper": Settings(),
}
