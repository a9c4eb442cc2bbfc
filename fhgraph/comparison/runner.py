"""Running a comparison: every method on every split, skipping the runs that are stored."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from fhgraph.adaptation.labeller import Labeller
from fhgraph.comparison import protocols, report
from fhgraph.comparison.folder import Folder, Record, holds_retellings, predates_projection
from fhgraph.comparison.replies import early
from fhgraph.comparison.runs import Case, Cut, Runner
from fhgraph.comparison.summary import summarise
from fhgraph.comparison.variants import ZERO_SHOT, Variant, parse_all, with_encoders
from fhgraph.encoding.readability import choose_encoder
from fhgraph.errors import InputError
from fhgraph.gen.settings import settings_from
from fhgraph.labels import class_numbers, task_of, training_labels
from fhgraph.labels.matching import matched_labels
from fhgraph.labels.positive import positive_label
from fhgraph.llm import ChatModel, choose_model
from fhgraph.methods import METHODS
from fhgraph.runtime import parallel
from fhgraph.runtime.files import StrPath, digest
from fhgraph.runtime.settings import Count, checked
from fhgraph.splits import in_order, without_llm_labels
from fhgraph.thread import Thread, fingerprint

log = logging.getLogger(__name__)

_Pending = tuple[Variant, Case, list[Cut]]


def compare(
    threads: Iterable[Thread],
    out: StrPath,
    methods: Sequence[str] | None = None,
    *,
    protocol: str | None = None,
    splits: StrPath | None = None,
    test: Iterable[Thread] | None = None,
    seeds: int | None = None,
    imbalance: Sequence[float | None] = (None,),
    inner: bool = False,
    replies: Sequence[int] = (),
    minutes: Sequence[float] = (),
    learning_curve: Sequence[int] = (),
    against: str | None = None,
    positive: str | None = None,
    llm: ChatModel | None = None,
    classes: StrPath | Mapping[Any, Any] | None = None,
    token_budget: int | None = None,
    strategy: str | None = None,
    max_posts: int | None = None,
    device: str = "auto",
    **settings: Any,
) -> Record:
    """Do the runs that `out` lacks, write its reports, and return the summary of all it holds.

    Args:
        threads: Labelled threads. The others are left out.
        out: The folder for the runs, tables and plots.
        methods: Names such as `bigcn` or `fhgraph+no-replies`; by default every registered method.
            `llm`, which sends the test threads to an LLM, runs only when it is named.
        protocol: `random`, `kfold`, `events`, `time` or `official`.
        splits: In its place, a JSON file of id lists.
        test: Or another dataset to test on, less its overlap with `threads`.
        seeds: The runs of each method.
        imbalance: The ratios to thin the positive class to, with None for the data as it is.
        inner: Leave the test parts unread, for choosing settings.
        replies: Also test on so many first replies; `minutes` likewise.
        learning_curve: Numbers of labels from the test part to update `fhgraph` with.
        against: The method from which paired differences are taken.
        positive: The label to flag, where the labels' names do not show it.
        llm: The writer for `+llm`, with the generator's `strategy` and `max_posts`.
            Also the method `llm`'s model, with the `classes` and `token_budget` of a `Labeller`.
        **settings: Overrides for the methods that have them.
    """
    methods = list(METHODS) if methods is None else methods
    checked("seeds", seeds, int | None)
    if seeds is not None and seeds < 1:
        raise InputError("the number of seeds must be 1 or more")
    if test is not None and (protocol or splits):
        raise InputError("give a protocol, a file of splits or a test dataset, not two of them")
    listed = {"methods": methods, "imbalance": imbalance, "replies": replies, "minutes": minutes}
    listed |= {"learning_curve": learning_curve}
    for name, kind in zip(listed, (str, float | None, int, float, Count), strict=True):
        if isinstance(listed[name], str) or not isinstance(listed[name], Iterable):
            raise InputError(f"{name} must be a list")
        for item in listed[name]:
            checked(f"an item of {name}", item, kind)
    if is_earlier := predates_projection(out):
        log.warning("As in its stored runs, fhgraph encodes its first replies in %s", out)
    variants = parse_all(methods, settings, is_earlier)
    if any(k is not None and not 0 < k <= 1 for k in imbalance):
        raise InputError("an imbalance must be above 0 and at most 1, such as 0.05 or 5%")
    cuts = [("replies", n) for n in replies] + [("minutes", n) for n in minutes]
    if not all(0 <= amount < 10**9 for _, amount in cuts):
        raise InputError("replies and minutes must be 0 or more")
    real = _real(threads)
    counts = training_labels(real)
    positive = positive_label(real, positive)
    if learning_curve and not any(variant.method == "fhgraph" for variant in variants):
        raise InputError("a learning curve needs fhgraph among the methods")
    labeller = None
    if any(variant.method == ZERO_SHOT for variant in variants):
        model = llm or choose_model(in_process=False)
        labeller = Labeller(model, classes or [*counts], token_budget=token_budget)
    if test is None:
        divided, other = protocols.divide(real, protocol, splits, seeds), []
    else:
        other = _under_labels(_real(test), [*counts], positive)
        divided = protocols.across(real, other, seeds)
    real += other
    for (unit, amount), thread in product(cuts[-1:], other or real):
        early(thread, unit, amount)  # missing times should fail before any training
    if "encoder" not in settings:
        sources = [thread.source.text for thread in divided.splits[0].train]
        variants = with_encoders(variants, cache(lambda name: choose_encoder(name, sources)))
    design = {
        "data": fingerprint(real),
        "times": digest([[str(post.time) for post in thread.posts] for thread in real]),
        "task": task_of(counts),
        "positive": positive,
        "protocol": divided.name + (", inner" if inner else ""),
        "splits": digest([[thread.id for thread in part] for part in divided.splits[0]]),
        "settings": settings,
    }
    given = {
        "strategy": strategy or ("mix" if holds_retellings(out) else None),
        "max_posts": max_posts,
    }
    settings_from(generating := {name: value for name, value in given.items() if value is not None})
    folder, most_read, runs = Folder(out, design), _most_read(variants), []
    runner = Runner(folder, llm, generating, most_read, device, list(learning_curve), labeller)
    for (seed, whole), k in product(enumerate(divided.splits), dict.fromkeys(imbalance)):
        k = k if k is None else float(k)
        parts = protocols.thin(whole, positive, k, seed)
        parts = protocols.inner(parts, seed) if inner else parts
        new = protocols.without_copies(parts)
        case = Case(new, runner.folder.add_split(new, len(parts.test) - len(new.test)), k, seed)
        runs += [(variant, case) for variant in variants]
    parallel.check_same(
        "comparison", lambda: [design, generating, [(v.name, c.split) for v, c in runs]]
    )
    # Every stored run is checked before the first new one starts.
    parallel.broadcast(lambda: runner.check_encoders(variants))
    lacking = parallel.broadcast(lambda: [runner.lacking(*run, cuts) for run in runs])
    pending = [(*run, found) for run, found in zip(runs, lacking, strict=True) if found is not None]
    log.info("Protocol: %s. Runs to do: %d", design["protocol"], len(pending))
    _complete(runner, pending)

    def summarised() -> Record:
        summary = summarise(runner.folder, [variant.name for variant in variants], against)
        report.write(summary, runner.folder.path)
        return summary

    return parallel.broadcast(summarised)


def _complete(runner: Runner, pending: list[_Pending]) -> None:
    threads = {(t.id, t.source): t for _, case, _ in pending for part in case.parts for t in part}
    runner.encode([variant for variant, _, _ in pending], list(threads.values()))
    jobs: dict[tuple[str, int, str], list[_Pending]] = {}
    for variant, case, cuts in pending:  # runs that share a file of synthetic threads stay together
        key = variant.writer or variant.name, case.seed, str(case.k)
        jobs.setdefault(key, []).append((variant, case, cuts))
    # Processes wait for each other after every turn, so a turn should hold one method.
    done = parallel.map_jobs(lambda key: [runner.run(*run) for run in jobs[key]], sorted(jobs))
    for number, run in enumerate((run for _, runs in done for run in runs), 1):
        runner.folder.add_run(run)  # the process that ran it may be on another machine
        progress = f"{number}/{len(pending)} {run['method']}, split {run['seed']}"
        log.info("%s: %.0f s", progress, run["seconds"])


def _most_read(variants: list[Variant]) -> int | None:
    """No post is paid for that no method would read."""
    methods = (METHODS[v.method](v.settings, device="cpu") for v in variants if v.writer == "llm")
    limits = [method.max_replies for method in methods]
    return None if None in limits else 1 + max(filter(None, limits), default=0)


def _under_labels(test: list[Thread], labels: list[str], positive: str) -> list[Thread]:
    """Two classes with other names are matched through the positive one."""
    training_labels(test)
    names = matched_labels(test, labels, labels.index(positive), (), None)
    if names != labels:
        log.warning("Testing %s as %s", " and ".join(names), " and ".join(labels))
    pairs = zip(test, class_numbers(test, names), strict=True)
    return [replace(thread, label=labels[number]) for thread, number in pairs]


def _real(threads: Iterable[Thread]) -> list[Thread]:
    given = without_llm_labels(in_order(threads))
    real = [thread for thread in given if thread.label is not None and not thread.synthetic]
    if len({thread.id for thread in real}) < len(real):
        raise InputError("two threads share an id; give each its own")
    if left_out := len(given) - len(real):
        log.warning("Left out %d threads that are unlabelled or synthetic", left_out)
    return real
