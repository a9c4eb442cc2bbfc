"""A propagation tree of Twitter15 or Twitter16: a line for each edge, which need not form a tree.

A node is a user, a tweet's id and a delay in minutes. A retweet carries its original's id.
"""

import re
from datetime import UTC, datetime, timedelta

from fhgraph.datasets import folders
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.thread import MAX_POSTS, Post

_NODE = r"\['(\w+', '\w+)', '(-?\d{1,9}(?:\.\d+)?)'\]"
_EDGE = re.compile(rf"^[ \t]*{_NODE}->{_NODE}[ \t]*$", re.MULTILINE | re.ASCII)
_ROOT = "ROOT', 'ROOT"
_EPOCH = datetime.fromtimestamp(1_288_834_974.657, UTC)  # a tweet's id counts milliseconds from it

Edge = tuple[str, str, str, str]  # the parent and its delay, and the child and its delay


def posts(tree: str, source: str, text: str, name: str, report: Report) -> list[Post]:
    """The source with its `text`, and a post without text for each other node."""
    edges = _edges(tree, name)
    roots = {child for parent, _, child, _ in edges if parent == _ROOT}
    if len(roots) != 1:
        raise InputError(f"{name} has {len(roots)} ROOT lines, and needs one; restore or remove it")
    [root] = roots
    delays = {node: delay for node, delay, _, _ in edges if node != _ROOT}
    delays |= {node: delay for _, _, node, delay in edges}
    if len(delays) > MAX_POSTS:
        raise InputError(f"{name} is over the limit of {MAX_POSTS:,} posts; keep the first")
    report.posts_found += len(delays)
    if not root.endswith(f"'{source}"):
        report.repairs["trees that start at an earlier tweet, headed by their source"] += 1
    ids, parents = _ids(root, list(delays), source), _parents(root, edges, report)
    start = _EPOCH + timedelta(milliseconds=(int(source) >> 22) % 2**41)
    times = {delay: start + timedelta(minutes=float(delay)) for delay in set(delays.values())}
    del delays[root]
    if early := sum(delay[0] == "-" for delay in delays.values()):
        report.repairs["posts dated before their source, kept"] += early
    if loose := len(delays) - len(parents):
        report.repairs["replies with no parent, attached to the source"] += loose
    replies = (Post(ids[n], ids[parents.get(n, root)], "", times[d]) for n, d in delays.items())
    return [Post(source, None, text, start), *replies]


def _edges(tree: str, name: str) -> list[Edge]:
    edges = _EDGE.findall(tree)
    if len(edges) != tree.strip().count("\n") + 1:  # only then is each line worth a look
        for where, line in folders.lines(tree, name):
            if not _EDGE.fullmatch(line):
                raise InputError(
                    f"{where}: expected ['USER', 'TWEET', 'DELAY']->['USER', 'TWEET', 'DELAY']; "
                    "restore the file"
                )
    return edges


def _ids(root: str, nodes: list[str], source: str) -> dict[str, str]:
    """A reply goes by its tweet's id, and a retweet by `TWEET:USER`."""
    ids, taken = {}, {source, root.partition("', '")[2]}
    for node in nodes:
        user, _, tweet = node.partition("', '")
        ids[node] = f"{tweet}:{user}" if tweet in taken else tweet
        taken.add(tweet)
    return ids | {root: source}


def _parents(root: str, edges: list[Edge], report: Report) -> dict[str, str]:
    """Each node's first parent that closes no cycle, and if possible that is not the newer."""
    parents: dict[str, str] = {}
    above: dict[str, str] = {}  # some ancestor, as in union-find
    edges = [edge for edge in edges if edge[0] != _ROOT]
    is_backward = [e[0] != root and float(e[1]) > float(e[3]) for e in edges]
    for position in sorted(range(len(edges)), key=is_backward.__getitem__):
        parent, _, child, _ = edges[position]
        if child == root or child in parents:
            continue
        top = parent
        while top in above:
            above[top] = above.get(above[top], above[top])
            top = above[top]
        if top != child:
            parents[child], above[child] = parent, top
    if dropped := len(edges) - len(parents):
        report.repairs["edges that give a second parent or close a cycle, dropped"] += dropped
    return parents
