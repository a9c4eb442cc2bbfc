"""Running a comparison: every method on every split, skipping the runs that are stored."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from fhgraph.baselines import network_class
from fhgraph.comparison import protocols, report
from fhgraph.comparison.folder import Folder, Record
from fhgraph.comparison.replies import early, rewired
from fhgraph.comparison.scores import run_scores
from fhgraph.comparison.summary import summarise
from fhgraph.comparison.variants import Variant, parse
from fhgraph.contrast.settings import Settings
from fhgraph.detector import Detector
from fhgraph.encoder import RememberingEncoder, TextEncoder
from fhgraph.errors import InputError
from fhgraph.files import StrPath, digest
from fhgraph.gen.generator import ThreadGenerator
from fhgraph.gen.settings import Settings as GeneratorSettings
from fhgraph.labels import positive_label, task_of, training_labels
from fhgraph.llm import ChatModel, choose_model
from fhgraph.methods import METHODS
from fhgraph.splits import Split
from fhgraph.thread import Thread

log = logging.getLogger(__name__)


def compare(
    threads: Iterable[Thread],
    out: StrPath,
    methods: Sequence[str] = tuple(METHODS),
    *,
    protocol: str | None = None,
    splits: StrPath | None = None,
    seeds: int | None = None,
    imbalance: Sequence[float | None] = (None,),
    inner: bool = False,
    replies: Sequence[int] = (),
    minutes: Sequence[float] = (),
    against: str | None = None,
    positive: str | None = None,
    llm: ChatModel | None = None,
    max_posts: int = GeneratorSettings.max_posts,
    device: str = "auto",
    **settings: Any,
) -> Record:
    """Do the runs that `out` lacks, write its reports, and return the summary of all it holds.

    The arguments are `fhgraph-compare`'s options. Further ones override every method's settings.
    """
    variants = [parse(name, settings) for name in dict.fromkeys(methods)]
    if any(k is not None and not 0 < k <= 1 for k in imbalance):
        raise InputError("an imbalance must be above 0 and at most 1, such as 0.05 or 5%")
    cuts = [("replies", n) for n in replies] + [("minutes", n) for n in minutes]
    if not all(0 <= amount < 10**9 for _, amount in cuts):
        raise InputError("replies and minutes must be 0 or more")
    real = _real(threads)
    counts = training_labels(real)
    positive = positive_label(counts, positive)
    divided = protocols.divide(real, protocol, splits, seeds)
    for (unit, amount), thread in product(cuts[-1:], real):
        early(thread, unit, amount)  # missing times should fail before any training
    design = {
        "data": digest([(t.id, t.label, t.parents(), [p.text for p in t.posts]) for t in real]),
        "task": task_of(counts),
        "positive": positive,
        "protocol": divided.name + (", inner" if inner else ""),
        "splits": digest([[thread.id for thread in part] for part in divided.splits[0]]),
        "settings": settings,
    }
    runner = _Runner(Folder(out, design), cuts, llm, max_posts, device)

    # Every stored run is checked before the first new one starts.
    pending = []
    for (seed, whole), k in product(enumerate(divided.splits), dict.fromkeys(imbalance)):
        k = k if k is None else float(k)
        parts = protocols.thin(whole, positive, k, seed)
        parts = protocols.inner(parts, seed) if inner else parts
        case = _Case(parts, runner.folder.add_split(parts), k, seed)
        pending += [(variant, case) for variant in variants if runner.lacks(variant, case)]
    log.info("Protocol: %s. Runs to do: %d", design["protocol"], len(pending))
    for number, (variant, case) in enumerate(pending, 1):
        try:
            run = runner.run(variant, case)
        except InputError as error:
            raise InputError(f"{variant.name}, split {case.seed}: {error}") from error
        score, seconds = run["tests"]["whole"]["scores"]["macro_f1"][0], run["seconds"]
        progress = f"{number}/{len(pending)} {variant.name}, split {case.seed}"
        log.info("%s: macro-F1 %.3f in %.0f s", progress, score, seconds)

    summary = summarise(runner.folder, [variant.name for variant in variants], against)
    report.write(summary, runner.folder.path)
    return summary


def _real(threads: Iterable[Thread]) -> list[Thread]:
    given = sorted(threads, key=lambda thread: thread.id)
    real = [thread for thread in given if thread.label is not None and not thread.synthetic]
    if len({thread.id for thread in real}) < len(real):
        raise InputError("two threads share an id; give each its own")
    if left_out := len(given) - len(real):
        log.warning("Left out %d threads that are unlabelled or synthetic", left_out)
    return real


@dataclass
class _Case:
    parts: Split
    split: str
    k: float | None
    seed: int


@dataclass
class _Runner:
    folder: Folder
    cuts: list[tuple[str, float]]
    given_llm: ChatModel | None
    max_posts: int
    device: str
    encoders: dict[tuple[str, int], TextEncoder] = field(default_factory=dict)

    def lacks(self, variant: Variant, case: _Case) -> bool:
        stored = self.folder.run(variant.name, case.k, case.seed)
        if stored is None:
            return True
        settings = asdict(Settings()) | stored["settings"]  # later releases may add some
        then = (settings, stored["split"], stored["generator"])
        if then != (asdict(variant.settings), case.split, self._generator(variant)):
            raise InputError(
                f"{self.folder.run_path(variant.name, case.k, case.seed)} was run with other "
                "settings or another split; choose another --out, or delete that method's runs"
            )
        return any(f"{unit}={amount:g}" not in stored["tests"] for unit, amount in self.cuts)

    def run(self, variant: Variant, case: _Case) -> Record:
        def seen(threads: Sequence[Thread]) -> list[Thread]:
            return rewired(threads, variant.rewiring, case.seed)

        synthetic = self._synthetic(variant, case)
        train, validation = seen([*case.parts.train, *synthetic]), seen(case.parts.validation)
        detector = self._detector(variant, case.seed, [*train, *validation, *case.parts.test])
        start = time.perf_counter()
        detector.fit(train, validation)
        seconds = time.perf_counter() - start

        stored = self.folder.run(variant.name, case.k, case.seed) or {"tests": {}}
        earlier = [name.split("=") for name in stored["tests"] if name != "whole"]
        tests = {"whole": _test(detector, seen(case.parts.test))}
        for unit, amount in {*self.cuts, *((unit, float(amount)) for unit, amount in earlier)}:
            cut = [early(thread, unit, amount) for thread in case.parts.test]
            tests[f"{unit}={amount:g}"] = _test(detector, seen(cut))
        run = {
            "method": variant.name,
            "imbalance": case.k,
            "seed": case.seed,
            "split": case.split,
            "settings": asdict(variant.settings),
            "encoder_revision": detector.encoder.revision,
            "generator": self._generator(variant),
            "synthetic": len(synthetic),
            "labels": detector.labels,
            "threshold": detector.threshold,
            "history": detector.history._asdict(),
            "seconds": seconds,
            "tests": tests,
        }
        self.folder.add_run(run)
        return run

    def _detector(self, variant: Variant, seed: int, threads: list[Thread]) -> Detector:
        """With its posts already encoded, so that no method's time includes the others' share."""
        s, positive = variant.settings, self.folder.design["positive"]
        detector = Detector(
            variant.method, positive=positive, seed=seed, device=self.device, **asdict(s)
        )
        if (s.encoder, s.max_tokens) not in self.encoders:
            self.encoders[s.encoder, s.max_tokens] = RememberingEncoder(
                s.encoder, max_tokens=s.max_tokens, device=self.device
            )
        detector.encoder = self.encoders[s.encoder, s.max_tokens]
        network_class(s.network).read(threads, s, detector.encoder)
        return detector

    def _synthetic(self, variant: Variant, case: _Case) -> list[Thread]:
        if not variant.writer:
            return []
        generator = ThreadGenerator(
            self.llm if variant.writer == "llm" else None,
            seed=case.seed,
            device=self.device,
            writer=variant.writer,
            max_posts=self.max_posts,
        )
        out = self.folder.synthetic_path(variant.writer, case.k, case.seed)
        return generator.fit(case.parts.train).sample(out=out)

    def _generator(self, variant: Variant) -> Record | None:
        if not variant.writer:
            return None
        writer = self.llm.name if variant.writer == "llm" else variant.writer
        return {"writer": writer, "max_posts": self.max_posts}

    @cached_property
    def llm(self) -> ChatModel:
        return self.given_llm or choose_model(device=self.device)


def _test(detector: Detector, threads: list[Thread]) -> Record:
    probabilities, labels = detector.predict_proba(threads), detector.labels
    if unknown := {str(thread.label) for thread in threads} - set(labels):
        raise InputError(f"no training thread is labelled {min(unknown)!r}")
    truth = np.array([labels.index(str(thread.label)) for thread in threads])
    scores = run_scores(probabilities, truth, labels, detector.positive, detector.threshold)
    return {"scores": scores, "probabilities": probabilities.tolist()}
