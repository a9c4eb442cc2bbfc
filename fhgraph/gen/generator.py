"""ThreadGenerator: new threads for the rare classes of a training set."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self

from fhgraph.errors import InputError
from fhgraph.gen import shapes
from fhgraph.gen.output import Output
from fhgraph.gen.plans import Plan, Planner
from fhgraph.gen.prompts import Prompts
from fhgraph.gen.quotas import quotas
from fhgraph.gen.screen import Screen
from fhgraph.gen.settings import Settings
from fhgraph.gen.writers import TOKENS_A_POST, LLMWriter, Written, recombine
from fhgraph.llm import ChatModel, Endpoint, choose_model
from fhgraph.llm.chat import BatchModel
from fhgraph.llm.dispatch import Dispatcher, Usage
from fhgraph.runtime.files import StrPath, digest, locked
from fhgraph.runtime.hardware import pick_device
from fhgraph.runtime.progress import progress
from fhgraph.runtime.settings import Seed, checked, overridden
from fhgraph.splits import in_order
from fhgraph.splits.leakage import fit_digest
from fhgraph.text import words
from fhgraph.thread import Post, Provenance, Thread, as_threads, content_key, fingerprint

log = logging.getLogger(__name__)


class Estimate(NamedTuple):
    """For a whole run with no answer cached and none rejected."""

    threads: dict[str, int]
    posts: int
    requests: int
    prompt_tokens: int
    answer_tokens: int


@dataclass
class Outcome:
    wanted: int
    made: int = 0  # with those resumed
    resumed: int = 0
    dropped: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # posts, by reason
    usage: Usage = field(default_factory=Usage)


class ThreadGenerator:
    """Writes synthetic threads: a diffusion model draws their trees, and an LLM their posts.

    Args:
        llm: An `Endpoint` or any `ChatModel`. By default the environment's endpoint, or without
            one a small model in this process.
        prompts: A TOML file of templates to use in place of ours.
        seed: Of the trees and of each request.
        device: `auto`, `cpu` or `cuda`.
        **settings: Any field of the generator's `Settings`.
    """

    def __init__(
        self,
        llm: ChatModel | None = None,
        *,
        prompts: StrPath | None = None,
        seed: int = 0,
        device: str = "auto",
        **settings: object,
    ) -> None:
        self.settings = overridden(Settings(), settings, "the generator")
        if llm is not None and not hasattr(llm, "chat"):
            raise InputError(f"llm is {llm!r:.40}; give a model, such as fhgraph.llm.Endpoint(URL)")
        self.prompts, self.seed, self.device = (
            Prompts(prompts),
            checked("the seed", seed, Seed),
            pick_device(device),
        )
        self.llm = (llm or choose_model(device=device)) if self.settings.writer == "llm" else None
        self.outcome = Outcome(0)  # of the latest `sample`
        self._fitted: Planner | None = None

    def __repr__(self) -> str:
        writer = f"{self.settings.strategy} by {self.llm.name}" if self.llm else "recombine"
        state = self._fitted and f"fitted on {len(self._fitted.train):,} threads"
        return f"<ThreadGenerator: {writer}, {state or 'not fitted'}>"

    def fit(self, threads: Iterable[Thread]) -> Self:
        """Take the training threads, and only those. Fine-tuning waits until trees are needed."""
        train = in_order(t for t in as_threads(threads) if not t.synthetic)
        for thread in train:
            if thread.split not in (None, "train"):
                raise InputError(
                    f"thread {thread.id!r} is a {thread.split} thread; fit on split(...).train"
                )
        self._fitted = Planner(train, self.settings.max_posts, self.seed, self.device)
        return self

    def estimate(
        self,
        count: int | None = None,
        *,
        ratio: float | None = None,
        shape: shapes.Shape | None = None,
    ) -> Estimate:
        """What `sample` would ask of the LLM. Nothing is sent, and real trees stand in for new."""
        wanted, posts, requests = self._quotas(count, ratio, shape), 0, []
        writer = self._writer(Screen([], []))
        for label, quota in wanted.items():
            for plan in islice(self._planner.plans(label, shape or {}, rehearsal=True), quota):
                posts += len(plan.tree)
                requests += writer.rehearse(plan) if self.llm else []
        prompt_tokens = sum(request.prompt_tokens for request in requests)
        written = sum(request.max_tokens for request in requests) // TOKENS_A_POST
        return Estimate(wanted, posts, len(requests), prompt_tokens, 30 * written)

    def sample(
        self,
        count: int | None = None,
        *,
        ratio: float | None = None,
        shape: shapes.Shape | None = None,
        out: StrPath | None = None,
    ) -> list[Thread]:
        """`count` threads in all, or enough to bring each class to `ratio` of the largest.

        With `out`, each is appended to that file as it is made, and those already there are
        kept. If the model's answers or the token budget leave it short, `outcome` says why.
        """
        wanted, shape = self._quotas(count, ratio, shape), shape or {}
        with nullcontext() if out is None else locked(out, wait=False):
            return self._sample(wanted, shape, out)

    def _sample(
        self, wanted: dict[str, int], shape: shapes.Shape, out: StrPath | None
    ) -> list[Thread]:
        prefix = f"synthetic-{self._run_digest(shape)[:10]}-"
        seeds = f"synthetic-{self._seed_digest(shape)[:10]}-"
        output = Output(out, prefix) if out is not None else None
        threads = list(output.threads) if output else []
        have = Counter(thread.label for thread in threads)
        lacking = {label: max(0, quota - have[label]) for label, quota in wanted.items()}
        self.outcome = Outcome(len(threads) + sum(lacking.values()), len(threads), len(threads))
        if isinstance(self.llm, Endpoint) and any(lacking.values()) and not threads:
            self.llm.check()

        done, first = {thread.id for thread in threads}, list[Plan]()
        spares: dict[str, Iterator[Plan]] = {}
        for label, lack in lacking.items():
            # Spare plans replace dropped threads, but a hopeless model must not run up a bill.
            plans = self._planner.plans(label, shape, prefix, seeds)
            allowed = islice(plans, wanted[label] * 5 // 4 + 3)
            spares[label] = (plan for plan in allowed if plan.id not in done)
            first += islice(spares[label], lack)
        fitted_on = frozenset(thread.id for thread in self._planner.train)
        content = frozenset(map(content_key, self._planner.train))
        fit = fit_digest(fitted_on, content)
        for written in self._write(first, spares, threads):
            threads.append(self._thread(written, fit, fitted_on, content))
            if output:
                output.add(threads[-1])
            self.outcome.made += 1
        if self.outcome.made < self.outcome.wanted:
            log.warning("Made only %d of %d threads", self.outcome.made, self.outcome.wanted)
        return sorted(threads, key=lambda thread: thread.id)

    def _write(
        self, plans: list[Plan], spares: dict[str, Iterator[Plan]], earlier: list[Thread]
    ) -> Iterator[Written]:
        if not self.llm:
            yield from map(recombine, plans)
            return
        real_posts = (post.text for thread in self._planner.train for post in thread.posts)
        writer = self._writer(Screen(real_posts, self.prompts.templates.values()))
        writer.sources = {tuple(words(thread.source.text)) for thread in earlier}
        dispatcher = Dispatcher(self.llm, self.settings.workers, self.settings.token_budget)
        outcome, usage = self.outcome, dispatcher.usage
        outcome.usage, outcome.rejected = usage, writer.rejected

        def advance(posts: int) -> None:
            status = f"{outcome.made} threads, {usage.requests} requests, {usage.tokens} tokens"
            bar.set_postfix_str(status, refresh=False)
            bar.update(posts)

        jobs = deque(writer.write(plan, advance) for plan in plans)
        total = sum(len(plan.tree) for plan in plans)
        with progress("Writing", total=total, unit=" posts", smoothing=0, miniters=0) as bar:
            for written in dispatcher.run(jobs):
                if written.texts:
                    yield written
                    continue
                outcome.dropped += 1
                if spare := next(spares[str(written.plan.real.label)], None):
                    jobs.append(writer.write(spare, advance))
                    bar.total = total = total + len(spare.tree)

    def _writer(self, screen: Screen) -> LLMWriter:
        at_once = self.settings.posts_per_request or (1 if isinstance(self.llm, BatchModel) else 16)
        return LLMWriter(self.settings, at_once, self.prompts, screen)

    @property
    def _planner(self) -> Planner:
        if self._fitted is None:
            raise InputError("this generator is not fitted; call fit first")
        return self._fitted

    def _quotas(
        self, count: int | None, ratio: float | None, shape: shapes.Shape | None
    ) -> dict[str, int]:
        checked("count", count, int | None)
        checked("ratio", ratio, float | None)
        shapes.possible_sizes(shape or {}, self.settings.max_posts)
        return quotas(self._planner.sizes, count, ratio)

    def _run_digest(self, shape: shapes.Shape) -> str:
        """Stands for what the threads are made from and by, but not for how many or how fast."""
        train, revision = self._planner.train, getattr(self.llm, "revision", None)
        events = [thread.event for thread in train]
        return digest([self._seed_digest(shape), fingerprint(train), events, revision])

    def _seed_digest(self, shape: shapes.Shape) -> str:
        """Every request's seed comes from this, so a change here loses all cached answers.

        It leaves the replies' text out: after an edit, only the prompts that changed are paid for.
        """
        data = [(t.id, t.label, t.source.text, len(t.posts)) for t in self._planner.train]
        s, prompts = self.settings, self.prompts
        text = self.llm and [
            self.llm.name,
            s.strategy,
            s.temperature,
            prompts.templates,
            prompts.kinds,
        ]
        return digest([data, self.seed, s.max_posts, dict(shape), text])

    def _thread(
        self, written: Written, fit: str, fitted_on: frozenset[str], content: frozenset[str]
    ) -> Thread:
        plan = written.plan
        posts = [
            Post(str(node), str(parent) if node else None, text)
            for node, (parent, text) in enumerate(zip(plan.tree, written.texts, strict=True))
        ]
        strategy, model = (
            (self.settings.strategy, self.llm.name) if self.llm else ("recombine", "none")
        )
        origin = Provenance(
            strategy,
            model,
            self.seed,
            tuple(written.derived_from),
            fit,
            fitted_on,
            written.real_posts,
            content,
        )
        return Thread(plan.id, posts, plan.real.label, plan.real.event, synthetic=origin)
