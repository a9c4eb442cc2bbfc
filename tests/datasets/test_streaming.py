"""Data that is grouped on disk gives the threads that it would give in memory."""

import json
import random

import pytest
from fakes import thread, trees
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph.datasets import disk, streaming
from fhgraph.datasets.jsonl import to_line


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(streaming, "LARGE", 0)
    monkeypatch.setattr(streaming, "HELD", 1)
    monkeypatch.setattr(streaming, "load", None)


def streamed(path):
    return [thread for batch in streaming.stream(path) for thread in batch]


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def reddit(name, parent, root):
    if parent is None:
        return {"id": name, "title": f"{name} \ud83d\0", "selftext": "", "label": "rumour"}
    above = f"{'t3' if parent == root else 't1'}_{parent}"
    return {"id": name, "body": name, "link_id": f"t3_{root}", "parent_id": above, "created_utc": 9}


def mastodon(name, parent, root):
    return {"id": name, "in_reply_to_id": parent, "content": name, "account": {}}


def x(name, parent, root):
    """A reply answers its parent's later version."""
    return {
        "id": name,
        "text": name,
        "in_reply_to_status_id": parent and f"{parent}edited",
        "edit_history_tweet_ids": [name, f"{name}edited"],
    }


def convokit(name, parent, root):
    fields = {"speaker": "someone", "meta": {}, "timestamp": None}
    return {"id": name, "text": name, "reply-to": parent, "conversation_id": root, **fields}


def telegram(name, parent, root):
    """Every chat has the same numbers."""
    own, above = (one and int(one.partition("b")[2]) + 1 for one in (name, parent))
    message = {"id": own, "type": "message", "text": name, "reply_to_message_id": above}
    return {"id": root, "type": "private_group", "messages": [message]}


@pytest.mark.parametrize("platform", [reddit, mastodon, x, convokit, telegram])
@given(st.lists(trees, min_size=1, max_size=5), st.integers(0, 99))
def test_posts_in_any_order_with_gaps_and_copies(tmp_path, platform, forest, seed):
    records = [
        platform(f"a{n}b{i}", f"a{n}b{parent}" if i else None, f"a{n}b0")
        for n, tree in enumerate(forest)
        for i, parent in enumerate(tree)
    ]
    path = write(tmp_path / "dump", random.Random(seed).choices(records, k=2 * len(records)))
    assert streamed(path) == fhgraph.load(path)


def test_a_folder_of_submissions_and_comments_with_bare_parents(tmp_path):
    write(tmp_path / "a.json", [reddit("s", None, "s"), reddit("t", None, "t")])
    comments = [{"id": i, "parent_id": up, "body": i} for i, up in ("cb", "bs", "dt")]
    write(tmp_path / "b.json", [reddit("e", "t", "t"), *comments])
    assert [len(t.posts) for t in streamed(tmp_path)] == [3, 3]
    assert streamed(tmp_path) == fhgraph.load(tmp_path)


def test_a_cycle_and_a_thread_past_the_limit_are_named(tmp_path, monkeypatch):
    path = write(tmp_path / "dump", [mastodon(*pair, None) for pair in ("ab", "bc", "ca")])
    with pytest.raises(fhgraph.InputError, match="cycle"):
        streamed(path)
    monkeypatch.setattr(disk, "_MOST_ROWS", 2)
    with pytest.raises(fhgraph.InputError, match="line 1: its thread is over the limit"):
        streamed(write(path, [reddit(name, "s", "s") for name in "abc"]))


def test_a_full_disk_is_an_os_error():
    with pytest.raises(OSError, match="SQLITE_TMPDIR"), disk.temporary_database() as db:
        db.executescript("PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(99999)")


def test_our_format_is_answered_before_its_end_and_each_thread_once(tmp_path):
    threads, path = [thread(str(i)) for i in range(300)], tmp_path / "threads.jsonl"
    fhgraph.save(threads * 2, path)
    assert streamed(path) == threads
    path.write_bytes(path.read_bytes() + to_line(thread("7", text="another"), set()))
    batches = streaming.stream(path)
    assert next(batches) == threads[:256]
    with pytest.raises(fhgraph.InputError, match="two different threads have the id '7'"):
        list(batches)
