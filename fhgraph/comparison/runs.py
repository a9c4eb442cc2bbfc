"""One run of a comparison: a method trained and tested on a split."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from fhgraph.adaptation.labeller import Labeller
from fhgraph.comparison.folder import Folder, Record
from fhgraph.comparison.learning import learning_curve
from fhgraph.comparison.replies import early, rewired
from fhgraph.comparison.scores import run_scores
from fhgraph.comparison.variants import ZERO_SHOT, Variant
from fhgraph.comparison.zero_shot import ZeroShot
from fhgraph.detector import Detector
from fhgraph.encoding.encoder import InMemoryEncoder, TextEncoder
from fhgraph.errors import InputError
from fhgraph.gen.generator import ThreadGenerator
from fhgraph.gen.settings import settings_from
from fhgraph.llm import ChatModel, choose_model
from fhgraph.methods import METHODS
from fhgraph.methods.base import Method
from fhgraph.methods.settings import EncoderSettings
from fhgraph.model.migration import own_settings
from fhgraph.runtime.files import digest
from fhgraph.splits import Split
from fhgraph.thread import Thread, as_threads

Cut = tuple[str, float]  # so many replies, or minutes


@dataclass
class Case:
    parts: Split
    split: str
    k: float | None
    seed: int


@dataclass
class Runner:
    folder: Folder
    given_llm: ChatModel | None
    generating: Record  # the generator's settings that the user gave
    most_read: int | None  # posts of a thread, by any method that gets synthetic ones
    device: str
    budgets: Sequence[int] = ()  # of labels, for a learning curve
    labeller: Labeller | None = None
    encoders: dict[tuple[str, int, bool, bool], TextEncoder] = field(default_factory=dict)

    def lacking(self, variant: Variant, case: Case, cuts: list[Cut]) -> list[Cut] | None:
        """None if the run is stored with these cuts. Else these, and the ones that it has."""
        stored = self.folder.run(variant.name, case.k, case.seed)
        if stored is None:
            return cuts
        then = [
            {} if variant.method == ZERO_SHOT else own_settings(variant.method, stored["settings"]),
            stored["split"],
            stored["generator"],
        ]
        now = [asdict(variant.settings), case.split, self._generator(variant)]
        if json.loads(json.dumps(then)) != json.loads(json.dumps(now)):  # as they are stored
            raise InputError(
                f"{self.folder.run_path(variant.name, case.k, case.seed)} was run with other "
                "settings or another split; choose another --out, or delete that method's runs"
            )
        has_curve = {*map(str, self._budgets(variant))} <= stored.get("learning", {}).keys()
        if has_curve and all(f"{unit}={amount:g}" in stored["tests"] for unit, amount in cuts):
            return None
        earlier = (name.split("=") for name in stored["tests"] if name != "whole")
        return list(dict.fromkeys([*((unit, float(n)) for unit, n in earlier), *cuts]))

    def check_encoders(self, variants: list[Variant]) -> None:
        """Runs that name one encoder are averaged and paired, so it must not have changed."""
        names = {getattr(variant.settings, "encoder", None) for variant in variants} - {None}
        for run in self.folder.runs():
            name, method = run["settings"].get("encoder"), run["method"].split("+")[0]
            if name not in names or method not in METHODS:
                continue
            settings = replace(METHODS[method].settings, encoder=name)
            encoder = self._method(Variant(method, method, settings)).encoder
            if not encoder.matches(run.get("encoder") or {"revision": run["encoder_revision"]}):
                raise InputError(
                    f"{self.folder.path} holds runs from before the encoder {name} changed; "
                    "choose another --out"
                )

    def encode(self, variants: list[Variant], threads: list[Thread]) -> None:
        """Before the runs, so that under torchrun no two processes encode the same post."""
        for variant in {v.name: v for v in variants if v.method != ZERO_SHOT}.values():
            self._method(variant).prepare(rewired(threads, variant.rewiring, 0))

    def run(self, variant: Variant, case: Case, cuts: list[Cut]) -> Record:
        try:
            run = self._run(variant, case, cuts)
        except InputError as error:
            raise InputError(f"{variant.name}, split {case.seed}: {error}") from error
        self.folder.add_run(run)
        return run

    def _run(self, variant: Variant, case: Case, cuts: list[Cut]) -> Record:
        def seen(threads: Sequence[Thread]) -> list[Thread]:
            return rewired(threads, variant.rewiring, case.seed)

        run: Record = {
            "method": variant.name,
            "imbalance": case.k,
            "seed": case.seed,
            "split": case.split,
            "settings": asdict(variant.settings),
            "generator": self._generator(variant),
        }
        parts = {"whole": case.parts.test}
        parts |= {f"{unit}={n:g}": [early(t, unit, n) for t in case.parts.test] for unit, n in cuts}
        if variant.method == ZERO_SHOT:
            assert self.labeller
            llm = ZeroShot(self.labeller, case.parts.train, self.folder.design["positive"])
            tests = {name: llm.test(seen(threads)) for name, threads in parts.items()}
            untrained = {"synthetic": 0, "history": {}, "seconds": 0, "encoder_revision": None}
            return run | untrained | {"labels": llm.labels, "threshold": 0.5, "tests": tests}

        synthetic = self._synthetic(variant, case)
        train, validation = seen([*case.parts.train, *synthetic]), seen(case.parts.validation)
        detector = self._detector(variant, case.seed, [*train, *validation, *case.parts.test])
        start = time.perf_counter()
        detector.fit(train, validation)
        seconds = time.perf_counter() - start

        pinned = detector.encoder.pinned if isinstance(variant.settings, EncoderSettings) else {}
        stored = (self.folder.run(variant.name, case.k, case.seed) or {}).get("learning", {})
        if budgets := sorted({*self._budgets(variant), *map(int, stored)} - {0}):
            run["learning"] = learning_curve(detector, seen(case.parts.test), budgets)
        return run | {
            "encoder_revision": pinned.get("revision"),
            "encoder": pinned,
            "synthetic": len(synthetic),
            "labels": detector.labels,
            "threshold": detector.threshold,
            "history": detector.history._asdict() if detector.history else {},
            "seconds": seconds,
            "tests": {name: _test(detector, seen(threads)) for name, threads in parts.items()},
        }

    def _budgets(self, variant: Variant) -> Sequence[int]:
        """Only the default can be updated."""
        return self.budgets if variant.method == "fhgraph" else ()

    def _detector(self, variant: Variant, seed: int, threads: list[Thread]) -> Detector:
        """With its posts already encoded, so that no method's time includes the others' share."""
        options = {"positive": self.folder.design["positive"], "seed": seed, "device": self.device}
        detector = Detector(variant.method, **options, **asdict(variant.settings))
        (method := self._method(variant)).prepare(threads)
        if method.has_encoder:
            detector.encoder = method.encoder
        return detector

    def _method(self, variant: Variant) -> Method:
        """An untrained instance, with the encoder that all runs share."""
        method = METHODS[variant.method](s := variant.settings, device=self.device)
        if method.has_encoder:
            key = s.encoder, s.max_tokens, method.needs_only_tokens, method.projects_replies
            if key not in self.encoders:
                self.encoders[key] = method.open_encoder(InMemoryEncoder)
            method.encoder = self.encoders[key]
        return method

    def _synthetic(self, variant: Variant, case: Case) -> list[Thread]:
        if not variant.writer:
            return []
        given, name = self.generating | {"writer": variant.writer}, variant.writer
        settings, llm = settings_from(given), self.llm if variant.writer == "llm" else None
        if llm and settings.strategy != "mix":
            name = f"{settings.strategy}-{name}"
        is_written = self.folder.synthetic_path(name, case.k, case.seed).exists()
        if llm and self.most_read and self.most_read < settings.max_posts and not is_written:
            given["max_posts"], name = self.most_read, f"{name}-{self.most_read}-posts"
        generator = ThreadGenerator(llm, seed=case.seed, device=self.device, **given)
        generator.fit(case.parts.train, positive=self.folder.design["positive"])
        threads = generator.sample(out=self.folder.synthetic_path(name, case.k, case.seed))
        if generator.outcome.usage.pending:
            raise InputError("its requests wait in batch files; have them answered, and run again")
        return threads

    def _generator(self, variant: Variant) -> Record | None:
        if self.labeller and variant.method == ZERO_SHOT:
            prompt = digest(self.labeller.request(as_threads([""], texts=True)[0]).messages)
            return {"writer": None, "labeller": self.labeller.llm.name, "prompt": prompt}
        if not variant.writer:
            return None
        settings = settings_from(self.generating | {"writer": variant.writer})
        if variant.writer != "llm":
            return {"writer": variant.writer, "max_posts": settings.max_posts}
        strategy = {} if settings.strategy == "mix" else {"strategy": settings.strategy}
        return {"writer": self.llm.name, "max_posts": settings.max_posts} | strategy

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
