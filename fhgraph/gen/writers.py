"""Filling a tree with text: by an LLM, or, as the control for what it adds, with real posts."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

from fhgraph.gen.plans import Plan, Written
from fhgraph.gen.prompts import Draft, Prompts, clip, parse, request_seed, schema
from fhgraph.gen.screen import Screen, tidy
from fhgraph.gen.settings import RETELLINGS, Settings
from fhgraph.gen.strategies import start_draft
from fhgraph.gen.trees import children
from fhgraph.llm.chat import Request
from fhgraph.llm.dispatch import Job
from fhgraph.text import normalise, words

TOKENS_A_POST = 100


def recombine(plan: Plan) -> Written:
    """The real source, with its own replies and then its classmates' dealt out at random."""
    rng = random.Random(plan.seed)
    posts = [(plan.real.id, normalise(plan.real.source.text))]
    donor, tried = plan.real, 0
    while len(posts) < len(plan.tree):
        # Where a class has hardly any replies, sources stand in for them.
        offered = donor.posts[1:] if tried < 20 else donor.posts
        texts = (normalise(post.text) for post in rng.sample(offered, len(offered)))
        posts += islice(((donor.id, t) for t in texts if words(t)), len(plan.tree) - len(posts))
        donor, tried = rng.choice(plan.classmates), tried + 1
    donors = list(dict.fromkeys(name for name, _ in posts))
    return plan.written([text for _, text in posts], donors, real_posts=True)


class Editor:
    """Lets good posts into their threads, and counts the others."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.sources: set[tuple[str, ...]] = set()  # no two threads may share one
        self.rejected: Counter[str] = Counter()

    def accept(
        self,
        draft: Draft,
        posts: dict[int, str | None],
        problem: str | None,
        examples: Sequence[str],
    ) -> list[int]:
        """Settle an answer's good posts, and return the nodes whose posts were rejected.

        `posts` has None for one that the answer lacks. `problem` is the whole answer's.
        """
        taken, failed = {tuple(words(text)) for text in draft.texts.values()}, []
        for node, text in posts.items():
            if not draft.is_ready(node):
                continue  # it answers a post that was rejected
            post = tidy(text or "")
            shown = [*(draft.texts[other] for other in draft.context([node])), *examples]
            shown += [draft.originals[n][1] for n in {0, node} if n in draft.originals]
            fault = problem or ("malformed" if text is None else None)
            fault = fault or self.screen.problem(
                post, map(clip, shown), taken if node else self.sources
            )
            if fault:
                self.rejected[fault] += 1
                failed.append(node)
                if node and fault in ("copy", "duplicate"):  # "lol" has no paraphrase
                    draft.originals.pop(node, None)
            else:
                draft.texts[node] = post
                taken.add(tuple(words(post)))
                if not node:
                    self.sources.add(tuple(words(post)))
        return failed


class LLMWriter:
    """Retells a real thread, by one of the paper's strategies."""

    def __init__(self, settings: Settings, at_once: int, prompts: Prompts, editor: Editor) -> None:
        self.settings, self.at_once, self.prompts, self.editor = settings, at_once, prompts, editor
        self.strategy = RETELLINGS[settings.strategy]

    def write(self, plan: Plan, advance: Callable[[int], object]) -> Job[Written]:
        """`advance` hears of the posts that are dealt with: in the end, of all the tree's."""
        draft, used = start_draft(plan, self.strategy)
        advance(len(draft.texts))
        real_posts, size, failures = bool(draft.texts), self.at_once, Counter[int]()
        while chunks := self._chunks(draft, size, failures):
            answers = yield [self._request(plan.seed, draft, chunk, failures) for chunk in chunks]
            before = len(draft.texts)
            for chunk, answer in zip(chunks, answers, strict=True):
                found = parse(answer.text, chunk) if len(chunk) > 1 else {chunk[0]: answer.text}
                posts = {node: found.get(node) for node in chunk}
                example = [text for _, text in draft.example]
                failures.update(self.editor.accept(draft, posts, answer.problem, example))
            if max(failures.values(), default=0) >= self.settings.attempts:
                advance(len(plan.tree) - before)
                return plan.written()
            advance(len(draft.texts) - before)
            if 2 * (len(draft.texts) - before) < sum(map(len, chunks)):
                size = max(1, size // 4)  # too much at once for this model, or for its context
        texts = [draft.texts[node] for node in range(len(plan.tree))]
        return plan.written(texts, used, real_posts)

    def rehearse(self, plan: Plan) -> list[Request]:
        """The requests that `write` would make if every answer were good and of usual length."""
        (draft, _), requests = start_draft(plan, self.strategy), []
        while chunks := self._chunks(draft, self.at_once, Counter()):
            requests += [self._request(plan.seed, draft, chunk, Counter()) for chunk in chunks]
            draft.texts |= {node: "word " * 20 for chunk in chunks for node in chunk}
        return requests

    def _chunks(self, draft: Draft, size: int, failures: Counter[int]) -> list[list[int]]:
        """Groups of posts that can be written now, depth first so that exchanges stay together."""
        chunks: list[list[int]] = []
        chunk: list[int] = []
        below, stack, context = children(draft.tree), [0], self.settings.context
        while stack:
            node = stack.pop()
            stack += reversed(below[node])
            if node in draft.texts:
                continue
            needs = {0, draft.tree[node]} - draft.texts.keys() if node else set()
            alone = failures[node] > 1
            may_join = not alone and 0 < len(chunk) < size and needs <= set(chunk)
            if may_join and self._request("", draft, [*chunk, node], failures).cost <= context:
                chunk.append(node)
            elif not needs:
                chunks.append([node])
                chunk = chunk if alone else chunks[-1]
        return chunks

    def _request(
        self, seeds: str, draft: Draft, chunk: list[int], failures: Counter[int]
    ) -> Request:
        seed = request_seed(seeds, [(node, failures[node]) for node in chunk])
        messages, wanted = self.prompts.messages(draft, chunk), schema(chunk) if chunk[1:] else None
        return Request(
            messages, TOKENS_A_POST * len(chunk), self.settings.temperature, seed, wanted
        )
