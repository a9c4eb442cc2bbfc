"""The strategy `new`: for each topic, a thread of every class, many of them to a request.

The work goes in rounds, and answers are read in the order of their requests. A resumed run goes
through the same rounds again, from the cache, and so comes to the same requests.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from string import Template

from fhgraph.gen.briefs import Brief, Examples
from fhgraph.gen.plans import Written
from fhgraph.gen.prompts import Draft, clip, conversation, parse, quoted, request_seed, role, schema
from fhgraph.gen.screen import tidy
from fhgraph.gen.settings import Settings
from fhgraph.gen.topics import Topic, TopicWriter
from fhgraph.gen.trees import Tree
from fhgraph.gen.writers import TOKENS_A_POST, Editor
from fhgraph.llm.chat import Answer, Request
from fhgraph.llm.dispatch import Dispatcher
from fhgraph.runtime.files import digest
from fhgraph.runtime.progress import progress
from fhgraph.text import words
from fhgraph.thread import Thread

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Story:
    """A new thread while it is being written."""

    number: int  # within its class. Threads of one number share a topic and a voice
    topic: Topic
    event: str
    draft: Draft
    failures: Counter[int] = field(default_factory=Counter)  # by node
    shown: dict[str, None] = field(default_factory=dict)  # ids of the examples, in order

    @property
    def name(self) -> str:
        return f"{self.draft.label}-{self.number:05}"

    @property
    def lacking(self) -> list[int]:
        return [node for node in range(len(self.draft.tree)) if node not in self.draft.texts]


Chunk = dict[Story, list[int]]  # the posts that one request asks for


class StoryWriter:
    def __init__(
        self,
        settings: Settings,
        at_once: int,
        brief: Brief,
        topics: Sequence[Topic],
        editor: Editor,
    ) -> None:
        """Without `topics`, they are invented."""
        self.settings, self.at_once, self.brief, self.editor = settings, at_once, brief, editor
        self.topics = topics
        self._inventor = TopicWriter(brief, settings.temperature, is_plain=at_once == 1)

    def rehearse(
        self, wanted: Mapping[str, int], trees: Mapping[str, Iterator[Tree]]
    ) -> tuple[int, list[Request]]:
        """The posts, and the requests that `write` would make if every answer were good."""
        asked = [] if self.topics else self._inventor.requests(max(wanted.values()))
        requests, topics = [request for request, _ in asked], self.topics or [Topic("word " * 16)]
        series = {label: self._stories(label, trees[label], topics) for label in wanted}
        stories = [story for label in wanted for story in islice(series[label], wanted[label])]
        while chunks := self._chunks(stories, self.at_once):
            requests += [self._request(chunk, self.at_once)[0] for chunk in chunks]
            for story, nodes in (part for chunk in chunks for part in chunk.items()):
                story.draft.texts |= dict.fromkeys(nodes, "word " * 20)
        return sum(len(story.draft.tree) for story in stories), requests

    def write(
        self,
        wanted: Mapping[str, int],
        trees: Mapping[str, Iterator[Tree]],
        dispatcher: Dispatcher,
        prefix: str,
        earlier: Sequence[Thread],
    ) -> Iterator[Written]:
        """Each thread that is not among the `earlier` ones, as it is finished or given up."""
        count, attempts, size = max(wanted.values()), self.settings.attempts, self.at_once
        topics = self.topics or self._inventor.invent(count, attempts, dispatcher, self.editor)
        if not topics:
            return
        if len(topics) < count:
            log.warning("Only %d topics for %d threads a class: reusing them", len(topics), count)
        done = {thread.id.removeprefix(prefix): thread for thread in earlier}
        # Spare stories replace dropped ones, but a hopeless model must not run up a bill.
        series = {
            label: islice(self._stories(label, trees[label], topics), quota * 5 // 4 + 3)
            for label, quota in wanted.items()
        }
        active = [story for label in wanted for story in islice(series[label], wanted[label])]
        owners = {tuple(words(thread.source.text)): name for name, thread in done.items()}

        while chunks := self._chunks(active, size):
            asked, over = [], set[Story]()
            for chunk in chunks:
                request, examples = self._request(chunk, size)
                if all(s.name in done for s in chunk) and not dispatcher.has_answer(request):
                    over.update(chunk)  # the file has them, from other requests or another cache
                else:
                    asked.append((chunk, request, examples))
            answers = dispatcher.answers([request for _, request, _ in asked])
            unreadable, answered = 0, 0
            for answer in progress("Writing", answers, total=len(asked), unit=" requests"):
                chunk, request, examples = asked[answered]
                answered += 1
                unreadable += not self._accept(chunk, request, examples, answer, owners)
                for story in (story for story in chunk if story not in over):
                    if story.lacking and max(story.failures.values(), default=0) < attempts:
                        continue
                    over.add(story)
                    if story.name not in done:
                        yield _written(story, prefix)
                        if story.lacking:
                            active += islice(series[story.draft.label], 1)
            if answered < len(asked):
                return
            if 2 * unreadable > len(asked):
                size = max(1, size // 4)  # too much at once for this model, or for its context
            active = [story for story in active if story not in over]

    def _stories(
        self, label: str, trees: Iterator[Tree], topics: Sequence[Topic]
    ) -> Iterator[Story]:
        for number, tree in enumerate(trees):
            place = number % len(topics)
            yield Story(number, topics[place], f"topic-{place:05}", Draft(tree, label))

    def _chunks(self, stories: list[Story], size: int) -> list[Chunk]:
        """Full requests. A topic or a thread is divided only if it would fit in none."""
        chunks: list[Chunk] = [{}]

        def fits(chunk: Chunk) -> bool:
            is_few = sum(map(len, chunk.values())) <= size
            return is_few and self._request(chunk, size)[0].cost <= self.settings.context

        def place(whole: Chunk) -> bool:
            if fits(chunks[-1] | whole):
                chunks[-1] |= whole
            elif chunks[-1] and fits(whole):
                chunks.append(whole)
            else:
                return False
            return True

        # No class always comes first, where it would get the most obvious angle.
        ordered = sorted(stories, key=lambda story: (story.number, digest(story.name)))
        for _, group in groupby((s for s in ordered if s.lacking), lambda story: story.number):
            if place(topic := {story: story.lacking for story in group}):
                continue
            for story, nodes in topic.items():
                for node in [] if place({story: nodes}) else nodes:
                    beside = chunks[-1].get(story, [])
                    more = chunks[-1] | {story: [*beside, node]}
                    if story.draft.is_ready(node, beside) and fits(more):
                        chunks[-1] = more
                    elif story.draft.is_ready(node):
                        chunks.append({story: [node]})
        return [chunk for chunk in chunks if chunk]

    def _request(self, chunk: Chunk, size: int) -> tuple[Request, Examples]:
        brief, count = self.brief, sum(map(len, chunk.values()))
        attempt = [(s.name, n, s.failures[n]) for s, nodes in chunk.items() for n in nodes]
        if size == 1:
            system, (prompt, examples) = "one_system", self._plain_prompt(chunk, attempt[0])
        else:
            system, examples = "system", brief.examples(attempt[0])
            prompt = brief.fill(
                "posts",
                classes=brief.introduction(examples),
                manner=brief.fill("manner_examples" if brief.members else "manner_descriptions"),
                tasks=self._tasks(chunk),
                names=f"p1 to p{count}" if count > 1 else "p1",
            )
        request = Request(
            conversation(brief.fill(system), [prompt]),
            TOKENS_A_POST * count,
            self.settings.temperature,
            request_seed(brief.seed, attempt),
            schema(range(1, count + 1)) if size > 1 else None,
        )
        return request, examples

    def _tasks(self, chunk: Chunk) -> str:
        brief = self.brief
        # The posts to write are numbered from 1, and those that they answer after them.
        posts = [(story, node) for story, nodes in chunk.items() for node in nodes]
        posts += [(s, node) for s, nodes in chunk.items() for node in s.draft.context(nodes)]
        numbers = {post: number for number, post in enumerate(posts, 1)}

        def post(story: Story, node: int) -> str:
            name, text = f"p{numbers[story, node]}", story.draft.texts.get(node)
            place = role(numbers.get((story, story.draft.tree[node]), -1))
            if node and (story, story.draft.tree[node]) not in numbers:
                place = "a reply"
            template = "to_write" if text is None else "written"
            return brief.fill(template, name=name, role=place, post=quoted(text or ""))

        def thread(story: Story) -> str:
            label, nodes = story.draft.label, [*story.draft.context(chunk[story]), *chunk[story]]
            kind = brief.kind(label, story.number)
            kind = kind and brief.fill("kind", kind=kind)
            lines = "\n".join(post(story, node) for node in nodes)
            return brief.fill("thread", label=quoted(label), kind=kind, posts=lines)

        def topic(stories: list[Story]) -> str:
            text, voice = quoted(stories[0].topic.text), brief.voice(stories[0].number)
            threads = "\n".join(map(thread, stories))
            return brief.fill("topic", topic=text, voice=voice, threads=threads)

        return "\n\n".join(topic([*same]) for _, same in groupby(chunk, lambda s: s.number))

    def _plain_prompt(self, chunk: Chunk, draw: object) -> tuple[str, Examples]:
        """For one post. A small model loses its way in a long prompt."""
        brief, [(story, nodes)] = self.brief, chunk.items()
        draft, label = story.draft, story.draft.label
        if nodes != [0]:
            above = "\n\n".join(clip(draft.texts[node]) for node in draft.context(nodes))
            reply = Template(brief.prompts.templates["reply"])
            return reply.substitute(thread=above, kind=brief.description(label)), {}
        shown = brief.examples(draw, 1)[label]
        like = brief.fill("one_description", description=brief.description(label))
        like = brief.fill("one_example", post=quoted(shown[0][1])) if shown else like
        topic, voice = quoted(story.topic.text), brief.voice(story.number)
        prompt = brief.fill("one_source", like=like, topic=topic, voice=voice)
        return prompt, {label: shown}

    def _accept(
        self,
        chunk: Chunk,
        request: Request,
        examples: Examples,
        answer: Answer,
        owners: Mapping[tuple[str, ...], str],
    ) -> bool:
        """Whether the answer could be read. `owners` has the earlier threads, by their sources."""
        numbers = range(1, 1 + sum(map(len, chunk.values())))
        found = {1: answer.text}
        if request.schema:  # JSON has no preamble, so a first line such as "BREAKING:" must stay
            found = {n: " ".join(text.split()) for n, text in parse(answer.text, numbers).items()}
        shown, texts = (
            [pair for pairs in examples.values() for pair in pairs],
            map(found.get, numbers),
        )
        for story, nodes in chunk.items():
            posts = dict(zip(nodes, texts, strict=False))
            owner = owners.get(tuple(words(tidy(posts.get(0) or ""))), story.name)
            problem = answer.problem or ("duplicate" if owner != story.name else None)
            real = [post for _, post in shown] + [story.topic.text] * story.topic.is_real
            story.failures.update(self.editor.accept(story.draft, posts, problem, real))
            story.shown |= dict.fromkeys(name for name, _ in shown)
        return not answer.problem and 2 * len(found) >= len(numbers)


def _written(story: Story, prefix: str) -> Written:
    draft = story.draft
    texts = [] if story.lacking else [draft.texts[node] for node in range(len(draft.tree))]
    used = list(dict.fromkeys([*story.topic.derived_from, *story.shown]))
    return Written(prefix + story.name, draft.label, story.event, draft.tree, texts, used)
