"""The detector over HTTP: scoring, verdicts and learning from them. It needs the `serve` extra."""
