"""The method `llm`: an LLM labels the test threads, and nothing is trained."""

from dataclasses import replace

import numpy as np

from fhgraph.adaptation.labeller import Labeller
from fhgraph.comparison.folder import Record
from fhgraph.comparison.scores import run_scores
from fhgraph.errors import InputError
from fhgraph.labels import class_numbers, count_labels, plain
from fhgraph.thread import Thread


class ZeroShot:
    def __init__(self, labeller: Labeller, train: list[Thread], positive: str) -> None:
        self.labeller, self.positive, counts = labeller, positive, count_labels(train)
        self.labels, self.usual = list(counts), max(counts, key=counts.__getitem__)
        if {*map(plain, labeller.descriptions)} != {*map(plain, counts)}:
            raise InputError(f"describe just the data's classes: {', '.join(counts)}")

    def test(self, threads: list[Thread]) -> Record:
        """A thread that gets no usable answer is given the commonest training label."""
        answered, classes = self.labeller.label(threads), len(self.labels)
        if self.labeller.usage.pending:
            raise InputError("its requests wait in batch files; have them answered, and run again")
        if self.labeller.usage.is_over_budget:
            raise InputError("stopped at the token budget; run again to go on")
        said = [t if t.label else replace(t, label=self.usual) for t in answered]
        # Over a half, so that the label that it gave is the one decided on.
        own = np.array([max(thread.confidence or 0, 0.51) for thread in said])[:, None]
        is_said = np.eye(classes, dtype=bool)[class_numbers(said, self.labels)]
        found = np.where(is_said, own, (1 - own) / (classes - 1))
        truth = np.array(class_numbers(threads, self.labels))
        return {
            "scores": run_scores(found, truth, self.labels, self.positive, 0.5),
            "probabilities": found.tolist(),
            "tokens": self.labeller.tokens,
            "unanswered": sum(thread.label is None for thread in answered),
        }
