"""ThreadGenerator: synthetic threads, retold from a training set or about new stories."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Self

from fhgraph.errors import InputError
from fhgraph.gen import shapes
from fhgraph.gen.briefs import Brief
from fhgraph.gen.classes import Classes, read_classes
from fhgraph.gen.output import Output
from fhgraph.gen.plans import Plan, Planner, Written
from fhgraph.gen.prompts import Prompts
from fhgraph.gen.quotas import even_quotas, quotas
from fhgraph.gen.screen import LENIENT, Screen
from fhgraph.gen.settings import STRATEGIES, settings_from
from fhgraph.gen.stories import StoryWriter
from fhgraph.gen.topics import Topic, real_topics, topic_threads
from fhgraph.gen.writers import TOKENS_A_POST, Editor, LLMWriter, recombine
from fhgraph.llm import ChatModel, Endpoint, choose_model
from fhgraph.llm.chat import BatchModel, Request
from fhgraph.llm.dispatch import Dispatcher, Usage
from fhgraph.runtime.files import StrPath, digest, locked
from fhgraph.runtime.hardware import pick_device
from fhgraph.runtime.progress import progress
from fhgraph.runtime.settings import Seed, checked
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
        llm: An `Endpoint`, `BatchFiles` or any `ChatModel`. By default the environment's
            endpoint, or without one a small model in this process.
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
        self.settings, self._given = settings_from(settings), settings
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
        self._seen: list[Thread] = []  # the training threads, and those that are topics
        self._brief: Brief | None = None  # for new stories, like the topics
        self._topics: list[Topic] = []
        self._needs_new = False

    def __repr__(self) -> str:
        writer = f"{self.settings.strategy} by {self.llm.name}" if self.llm else "recombine"
        state = self._fitted and f"fitted on {len(self._fitted.train):,} threads"
        return f"<ThreadGenerator: {writer}, {state or 'not fitted'}>"

    def fit(
        self,
        threads: Iterable[Thread] = (),
        *,
        classes: StrPath | Mapping[Any, Any] | None = None,
        topics: StrPath | Iterable[Any] | None = None,
        positive: object = None,
    ) -> Self:
        """Take the training threads, and only those. Fine-tuning waits until trees are needed.

        Args:
            threads: Labelled threads. With `classes`, none are needed.
            classes: A TOML file that describes the classes, or a mapping of the same form.
            topics: Threads, fact checks or strings to write about, or a file of either of the
                first two. Like `classes`, it is for the strategy `new`.
            positive: The class to flag, where its name does not show it. It decides the hard cases.
        """
        settings, self._needs_new = (
            settings_from(self._given),
            classes is not None or topics is not None,
        )
        if self._needs_new and not settings.writes_new_stories:
            raise InputError("classes and topics are for the strategy new, written by an LLM")
        train = in_order(t for t in as_threads(threads) if not t.synthetic)
        others = [] if topics is None else topic_threads(topics)
        for thread in [*train, *others]:
            if thread.split not in (None, "train"):
                raise InputError(
                    f"thread {thread.id!r} is a {thread.split} thread; "
                    + ("fit on split(...).train" if thread in train else "it cannot be a topic")
                )
        if not train and classes is None:
            raise InputError("give labelled threads, or descriptions of the classes")
        is_new, brief = settings.writes_new_stories, None
        planner = Planner(train, settings.max_posts, self.seed, self.device, every_class=is_new)
        if is_new:
            described = Classes() if classes is None else read_classes(classes, [*planner.sizes])
            # No more than this, so that after any other change an unchanged prompt is not paid for.
            seeds = digest([[thread.id for thread in train], self.seed])
            brief = Brief(
                self.prompts, described, planner.members, positive, seeds, settings.context
            )
        self._topics = [] if topics is None else real_topics(others, self.seed)
        self.settings, self._fitted, self._brief = settings, planner, brief
        self._seen = [*train, *others]
        return self

    def estimate(
        self,
        count: int | None = None,
        *,
        ratio: float | None = None,
        shape: shapes.Shape | None = None,
    ) -> Estimate:
        """What `sample` would ask of the LLM. Nothing is sent, and real trees stand in for new."""
        wanted, shape, editor = (
            self._quotas(count, ratio, shape),
            shape or {},
            Editor(Screen([], [])),
        )
        posts, requests = 0, list[Request]()
        if self._brief and self.settings.writes_new_stories:
            trees = {label: self._planner.trees(label, shape, rehearsal=True) for label in wanted}
            posts, requests = self._story_writer(self._brief, editor).rehearse(wanted, trees)
        else:
            for label, quota in wanted.items():
                for plan in islice(self._planner.plans(label, shape, rehearsal=True), quota):
                    posts += len(plan.tree)
                    requests += self._writer(editor).rehearse(plan) if self.llm else []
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
        kept. If the model's answers, the token budget or requests that wait in batch files leave
        it short, `outcome` says why.
        """
        wanted, shape = self._quotas(count, ratio, shape), shape or {}
        with nullcontext() if out is None else locked(out, wait=False):
            return self._sample(wanted, shape, out)

    def _sample(
        self, wanted: dict[str, int], shape: shapes.Shape, out: StrPath | None
    ) -> list[Thread]:
        prefix = f"synthetic-{self._run_digest(shape)[:10]}-"
        output = Output(out, prefix) if out is not None else None
        threads = list(output.threads) if output else []
        have = Counter(thread.label for thread in threads)
        lacking = {label: max(0, quota - have[label]) for label, quota in wanted.items()}
        self.outcome = Outcome(len(threads) + sum(lacking.values()), len(threads), len(threads))
        if isinstance(self.llm, Endpoint) and any(lacking.values()) and not threads:
            self.llm.check()

        fitted_on = frozenset(thread.id for thread in self._seen)
        content = frozenset(map(content_key, self._seen))
        fit, outcome = fit_digest(fitted_on, content), self.outcome
        if self._brief and self.settings.writes_new_stories:
            made = self._invent(self._brief, wanted, shape, prefix, list(threads))
        else:
            made = self._retell(wanted, lacking, shape, prefix, list(threads))
        for written in made if any(lacking.values()) else ():
            if not written.texts:
                outcome.dropped += 1
            elif lacking[written.label]:  # else a spare from an earlier run has taken its place
                threads.append(self._thread(written, fit, fitted_on, content))
                if output:
                    output.add(threads[-1])
                lacking[written.label] -= 1
                outcome.made += 1
        if outcome.usage.pending:
            log.warning("%d requests wait for answers in batch files", outcome.usage.pending)
        elif outcome.made < outcome.wanted:
            log.warning("Made only %d of %d threads", outcome.made, outcome.wanted)
        return sorted(threads, key=lambda thread: thread.id)

    def _invent(
        self,
        brief: Brief,
        wanted: dict[str, int],
        shape: shapes.Shape,
        prefix: str,
        earlier: list[Thread],
    ) -> Iterator[Written]:
        instructions = (text for text in self.prompts.new.values() if isinstance(text, str))
        dispatcher, editor = self._start(Screen(self._real_posts(), instructions, LENIENT))
        trees = {label: self._planner.trees(label, shape) for label in wanted}
        yield from self._story_writer(brief, editor).write(
            wanted, trees, dispatcher, prefix, earlier
        )

    def _retell(
        self,
        wanted: dict[str, int],
        lacking: dict[str, int],
        shape: shapes.Shape,
        prefix: str,
        earlier: list[Thread],
    ) -> Iterator[Written]:
        seeds = f"synthetic-{self._seed_digest(shape)[:10]}-"
        done, plans = {thread.id for thread in earlier}, list[Plan]()
        spares: dict[str, Iterator[Plan]] = {}
        for label, lack in lacking.items():
            # Spare plans replace dropped threads, but a hopeless model must not run up a bill.
            series = self._planner.plans(label, shape, prefix, seeds)
            allowed = islice(series, wanted[label] * 5 // 4 + 3)
            spares[label] = (plan for plan in allowed if plan.id not in done)
            plans += islice(spares[label], lack)
        if not self.llm:
            yield from map(recombine, plans)
            return
        dispatcher, editor = self._start(
            Screen(self._real_posts(), self.prompts.templates.values())
        )
        editor.sources = {tuple(words(thread.source.text)) for thread in earlier}
        writer, outcome, usage = self._writer(editor), self.outcome, dispatcher.usage

        def advance(posts: int) -> None:
            status = f"{outcome.made} threads, {usage.requests} requests, {usage.tokens} tokens"
            bar.set_postfix_str(status, refresh=False)
            bar.update(posts)

        jobs = deque(writer.write(plan, advance) for plan in plans)
        total = sum(len(plan.tree) for plan in plans)
        with progress("Writing", total=total, unit=" posts", smoothing=0, miniters=0) as bar:
            for written in dispatcher.run(jobs):
                yield written
                if not written.texts and (spare := next(spares[written.label], None)):
                    jobs.append(writer.write(spare, advance))
                    bar.total = total = total + len(spare.tree)

    def _start(self, screen: Screen) -> tuple[Dispatcher, Editor]:
        """For one run, whose outcome shares their counts."""
        assert self.llm
        dispatcher = Dispatcher(self.llm, self.settings.workers, self.settings.token_budget)
        editor = Editor(screen)
        self.outcome.usage, self.outcome.rejected = dispatcher.usage, editor.rejected
        return dispatcher, editor

    def _real_posts(self) -> Iterator[str]:
        return (post.text for thread in self._seen for post in thread.posts)

    def _writer(self, editor: Editor) -> LLMWriter:
        return LLMWriter(self.settings, self._at_once, self.prompts, editor)

    def _story_writer(self, brief: Brief, editor: Editor) -> StoryWriter:
        return StoryWriter(self.settings, self._at_once, brief, self._topics, editor)

    @property
    def _at_once(self) -> int:
        return self.settings.posts_per_request or (1 if isinstance(self.llm, BatchModel) else 16)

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
        self._imply(ratio, shape)
        shapes.possible_sizes(shape or {}, self.settings.max_posts)
        if self._brief and self.settings.writes_new_stories:
            return even_quotas(self._brief.labels, count, ratio)
        return quotas(self._planner.sizes, count, ratio)

    def _imply(self, ratio: float | None, shape: shapes.Shape | None) -> None:
        """Unless the user has said otherwise, a ratio means retelling, and a shape larger trees."""
        implied: dict[str, object] = {"max_posts": STRATEGIES["mix"]} if shape else {}
        implied |= {"strategy": "mix"} if ratio is not None and not self._needs_new else {}
        if (settings := settings_from(implied | self._given)) != self.settings:
            train, is_new = self._planner.train, settings.writes_new_stories
            self._fitted = Planner(
                train, settings.max_posts, self.seed, self.device, every_class=is_new
            )
            self.settings = settings

    def _run_digest(self, shape: shapes.Shape) -> str:
        """Stands for what the threads are made from and by, but not for how many or how fast."""
        train, revision = self._planner.train, getattr(self.llm, "revision", None)
        events = [thread.event for thread in train]
        made_from = [self._seed_digest(shape), fingerprint(train), events, revision]
        if (brief := self._brief) and self.settings.writes_new_stories:
            made_from += [self.prompts.new, asdict(brief.classes), brief.flagged, self._topics]
            # These decide which topics are invented, and the threads of a topic must agree on it.
            made_from += [fingerprint(self._seen), self.settings.context, self._at_once == 1]
        return digest(made_from)

    def _seed_digest(self, shape: shapes.Shape) -> str:
        """Every retelling's seed comes from this, so a change here loses all cached answers.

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
        posts = [
            Post(str(node), str(parent) if node else None, text)
            for node, (parent, text) in enumerate(zip(written.tree, written.texts, strict=True))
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
        return Thread(written.id, posts, written.label, written.event, synthetic=origin)
