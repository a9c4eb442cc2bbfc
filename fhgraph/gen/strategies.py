"""What a new thread takes from real ones under each prompt strategy."""

import random

from fhgraph.gen.plans import Plan
from fhgraph.gen.prompts import Draft
from fhgraph.gen.settings import Strategy
from fhgraph.gen.trees import Tree, children
from fhgraph.text import normalise, words
from fhgraph.thread import Thread


def start_draft(plan: Plan, strategy: Strategy) -> tuple[Draft, list[str]]:
    """A draft with what the strategy takes from real threads, and those threads' ids."""
    rng, real = random.Random(plan.seed), plan.real
    draft, used = Draft(plan.tree, str(real.label)), [real.id]
    draft.originals[0] = (strategy.source, normalise(real.source.text))
    matches = _counterparts(plan.tree, real, rng)
    if strategy.rewrite_replies:
        draft.originals |= {node: ("rewrite", text) for node, text in matches.items()}
    # Parents come first, so each kept reply sits under the very post that it answered.
    draft.texts = dict(list(matches.items())[: round(strategy.kept * (len(plan.tree) - 1))])
    if strategy.example:
        others = rng.sample(plan.classmates, min(20, len(plan.classmates)))
        examples = ((other.id, _example(other)) for other in others if other is not real)
        name, posts = max(examples, key=lambda pair: len(pair[1]), default=("", []))
        if len(posts) > 1:
            draft.example, used = posts, [*used, name]
    return draft, used


def _counterparts(tree: Tree, real: Thread, rng: random.Random) -> dict[int, str]:
    """For as many replies as possible, a real reply in the same place under the same ancestors."""
    texts, unused = [normalise(post.text) for post in real.posts], children(real.parents())
    for replies in unused:
        replies[:] = [reply for reply in replies if words(texts[reply])]
        rng.shuffle(replies)
        replies.sort(
            key=lambda reply: bool(unused[reply])
        )  # new trees list their inner nodes first
    match = {0: 0}
    for node in range(1, len(tree)):
        if tree[node] in match and unused[match[tree[node]]]:
            match[node] = unused[match[tree[node]]].pop()
    return {node: texts[post] for node, post in match.items() if node}


def _example(thread: Thread) -> list[tuple[int, str]]:
    """Up to four posts from the start of a thread, each with its parent."""
    posts = [normalise(post.text) for post in thread.posts[:4]]
    end = next((i for i, post in enumerate(posts) if not words(post)), 4)
    return list(zip(thread.parents(), posts[:end], strict=False))
