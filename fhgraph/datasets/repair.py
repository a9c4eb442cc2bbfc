"""Making a tree of posts as platforms deliver them. Every change is counted."""

from collections.abc import Iterable
from dataclasses import replace

from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.thread import Post


def repair(source: Post, replies: Iterable[Post], report: Report) -> list[Post]:
    """The source and its replies, each once, and each with a parent among them."""
    by_id = {source.id: source}
    for reply in replies:
        first = by_id.get(reply.id)
        if first is None:
            by_id[reply.id] = reply
        elif first.text != reply.text or (first is not source and first.parent != reply.parent):
            raise InputError(f"two different posts have the id {reply.id!r}; give each its own")
        elif first is source:
            report.skipped_posts["the source, repeated among its replies"] += 1
        else:
            report.skipped_posts["a second copy of a reply"] += 1

    posts = []
    for post in by_id.values():
        if post is source:
            if post.parent is not None:
                report.repairs["sources that reply to a post outside the thread"] += 1
                post = replace(post, parent=None)
        elif post.parent not in by_id:
            cause = "no parent" if post.parent is None else "an absent parent"
            report.repairs[f"replies with {cause}, attached to the source"] += 1
            post = replace(post, parent=source.id)
        if not post.text.strip():
            report.repairs["posts without text, kept for their place in the tree"] += 1
        posts.append(post)
    return posts
