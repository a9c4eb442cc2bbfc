"""The topics of new stories: invented by the LLM, or taken from unlabelled threads or claims."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from os import PathLike
from typing import Any, NamedTuple

from fhgraph.datasets import fact_checks, load
from fhgraph.errors import InputError
from fhgraph.evaluation.duplicates import word_pairs
from fhgraph.gen.briefs import Brief, Examples
from fhgraph.gen.prompts import clip, conversation, parse, request_seed, schema
from fhgraph.gen.screen import tidy
from fhgraph.gen.writers import Editor
from fhgraph.llm.chat import Request
from fhgraph.llm.dispatch import Dispatcher
from fhgraph.runtime.files import StrPath, digest
from fhgraph.runtime.progress import progress
from fhgraph.splits import in_order
from fhgraph.text import content_words, normalise, words
from fhgraph.thread import Post, Thread, as_threads, content_key

_LIST = 30  # topics in one request
_TOKENS_A_TOPIC = 60
_SPARE = 1.15  # so that repeats seldom cost another round
_NEAR = 0.6  # cosine of two topics' word pairs: the same line with other names reaches it


class Topic(NamedTuple):
    text: str
    derived_from: tuple[str, ...] = ()  # the real thread that it is, or those shown to invent it
    is_real: bool = False


def topic_threads(given: StrPath | Iterable[Any]) -> list[Thread]:
    """Real threads without their labels. A fact check or a string is a thread of one post."""
    if isinstance(given, str | PathLike):
        given = fact_checks.find(given) or load(given)
    if isinstance(given, list | tuple):
        given = [
            Thread(one.id, [Post(one.id, None, one.claim)])
            if isinstance(one, fact_checks.FactCheck)
            else one
            for one in given
        ]
    return in_order(
        replace(t, label=None) for t in as_threads(given, texts=True) if not t.synthetic
    )


def real_topics(threads: list[Thread], seed: int) -> list[Topic]:
    """Each distinct source post, in a seeded order."""
    distinct = {content_key(t): t for t in threads if content_words(t.source.text)}
    if not distinct:
        raise InputError("the topics hold no real thread or claim with text")
    ordered = sorted(distinct.values(), key=lambda thread: digest([seed, thread.id]))
    return [Topic(clip(normalise(thread.source.text)), (thread.id,), True) for thread in ordered]


class TopicWriter:
    """Asks for lists, each under its own brief. A longer series begins as a shorter one does."""

    def __init__(self, brief: Brief, temperature: float, is_plain: bool) -> None:
        self.brief, self.temperature = brief, temperature
        # The examples take up to a third of the context, and the instructions their share.
        self.size = 1 if is_plain else min(_LIST, brief.context // 2 // _TOKENS_A_TOPIC - 3)
        # A user's subjects are asked for a whole set at a time, and their topics taken in turn.
        self._set = len(brief.classes.subjects) or 1

    def requests(self, count: int, first: int = 0) -> list[tuple[Request, Examples]]:
        sets = math.ceil(count * _SPARE / self.size / self._set)
        numbers = range(first, first + min(sets * self._set, math.ceil(count * _SPARE)))
        return [self._request(number) for number in numbers]

    def invent(
        self, count: int, rounds: int, dispatcher: Dispatcher, editor: Editor
    ) -> list[Topic] | None:
        """`count` topics or more, if the model has so many. None while answers are missing."""
        kept, first = _Distinct(), 0
        for _ in range(rounds):
            if len(kept.topics) >= count:
                break
            asked = self.requests(count - len(kept.topics), first)
            answers = dispatcher.answers([request for request, _ in asked])
            got = list(progress("Inventing topics", answers, total=len(asked), unit=" requests"))
            if len(got) < len(asked):
                return None
            lists, names = [], range(1, self.size + 1)
            for (request, examples), answer in zip(asked, got, strict=True):
                lines = [*parse(answer.text, names).values()] if request.schema else [answer.text]
                if answer.problem or not lines:
                    editor.rejected[answer.problem or "malformed"] += 1
                lists.append([] if answer.problem else _screened(lines, examples, editor))
            for start in range(0, len(lists), self._set):
                for turn in zip_longest(*lists[start : start + self._set]):
                    kept.add(filter(None, turn))
            if 2 * sum(map(bool, lists)) < len(lists):
                self.size = max(1, self.size // 6)  # too much at once for this model
            first += len(asked)
        return kept.topics

    def _request(self, number: int) -> tuple[Request, Examples]:
        brief, subjects = self.brief, self.brief.classes.subjects
        subject = brief.dealt(subjects, "subjects", number) if subjects else None
        examples: Examples = {}
        if self.size == 1:
            subject, region = (
                subject or brief.hints("subjects", number),
                brief.hints("regions", number),
            )
            system = brief.fill("one_system")
            prompt = brief.fill("one_topic", subject=subject, region=region)
        else:
            examples, system = brief.examples(f"topics {number}"), brief.fill("system")
            if subject or not brief.members:
                own = brief.fill(
                    "brief_subject", subject=subject or brief.hints("subjects", number, 4)
                )
            else:
                own = brief.fill("brief_examples")
            prompt = brief.fill(
                "topics",
                classes=brief.introduction(examples),
                count=self.size,
                brief=own,
                regions=brief.hints("regions", number, 3),
                settings=brief.hints("settings", number, 4),
                scale=brief.hints("scales", number),
            )
        request = Request(
            conversation(system, [prompt]),
            _TOKENS_A_TOPIC * self.size,
            self.temperature,
            request_seed(brief.seed, "topics", number),
            schema(range(1, self.size + 1)) if self.size > 1 else None,
        )
        return request, examples


def _screened(lines: list[str], examples: Examples, editor: Editor) -> list[Topic]:
    shown = [pair for pairs in examples.values() for pair in pairs]
    ids, posts = tuple(name for name, _ in shown), [post for _, post in shown]
    problems = {line: editor.screen.problem(line, posts, set()) for line in map(tidy, lines)}
    editor.rejected.update(filter(None, problems.values()))
    return [Topic(line, ids) for line, problem in problems.items() if not problem]


class _Distinct:
    """Keeps the first of any topics that nearly repeat each other."""

    def __init__(self) -> None:
        self.topics: list[Topic] = []
        self._sizes: list[int] = []
        self._holders: dict[object, list[int]] = defaultdict(list)  # the topics with a word pair

    def add(self, topics: Iterable[Topic]) -> None:
        for topic in topics:
            pairs = set(word_pairs(own := words(topic.text)) or own)
            shared = Counter(other for pair in pairs for other in self._holders[pair])
            if all(n < _NEAR * math.sqrt(len(pairs) * self._sizes[i]) for i, n in shared.items()):
                for pair in pairs:
                    self._holders[pair].append(len(self.topics))
                self.topics.append(topic)
                self._sizes.append(len(pairs))
