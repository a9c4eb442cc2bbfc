"""Twitter15 and Twitter16, Weibo, CED and RAGCL's layout, rebuilt here with made-up posts."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError
from fhgraph.datasets import edge_lists, streaming
from fhgraph.datasets.dataset import Report


@pytest.fixture(params=["folder", "zip"])
def read(request, tmp_path):
    def read(files, **options):
        shutil.rmtree(path := tmp_path / "data", ignore_errors=True)
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (path / name).write_bytes(text.encode())
        path = shutil.make_archive(path, "zip", path) if request.param == "zip" else path
        dataset = fhgraph.read(path, **options)
        kept = sum(len(thread.posts) for thread in dataset.threads)
        assert dataset.report.posts_found == kept + dataset.report.skipped_posts.total()
        return dataset

    return read


def tree(*edges):
    return "".join(f"{list(map(str, a))}->{list(map(str, b))}\n" for a, b in edges)


ROOT = ("ROOT", "ROOT", 0.0)
LABELS = ["true", "false", "unverified", "non-rumor"]
ID = 1000 << 22  # a second after tweets' ids begin
SOURCE, RETWEET, REPLY = (1, ID, 0.0), (2, ID, 1.5), (3, 77, 2.0)


def twitter(name="twitter15"):
    return {
        f"all/{name}/label.txt": "".join(f"{label}:{ID + n}\n" for n, label in enumerate(LABELS)),
        f"all/{name}/source_tweets.txt": "".join(f"{ID + n}\t{name} \u2028{n}\n" for n in range(4)),
        **{f"all/{name}/tree/{ID + n}.txt": tree((ROOT, (1, ID + n, 0.0))) for n in range(4)},
    }


FIRST = f"all/twitter15/tree/{ID}.txt"


def test_a_tree_is_made_of_twitters_edges(read):
    late = (4, ID, 9.0)
    edges = [(SOURCE, RETWEET), (ROOT, SOURCE), (SOURCE, SOURCE), (late, REPLY), (RETWEET, REPLY)]
    dataset = read(twitter() | {FIRST: tree(*edges, (REPLY, SOURCE), (SOURCE, late))})
    posts = dataset.threads[0].posts
    assert [(post.id, post.parent, post.text) for post in posts] == [
        (f"{ID}", None, "twitter15 \u20280"),
        (f"{ID}:2", f"{ID}", ""),
        ("77", f"{ID}:2", ""),
        (f"{ID}:4", f"{ID}", ""),
    ]
    assert posts[0].time == datetime(2010, 11, 4, 1, 42, 55, 657_000, UTC)
    assert posts[1].time - posts[0].time == timedelta(seconds=90)
    assert list(dataset.report.repairs.values()) == [3]


def test_the_source_heads_a_tree_that_starts_before_it(read):
    earlier = (1, 5, -30.0)
    dataset = read(twitter() | {FIRST: tree((earlier, (6, 5, -2.0)), (ROOT, earlier))})
    assert [post.id for post in dataset.threads[0].posts] == [f"{ID}", "5:6"]
    assert dataset.report.repairs.total() == 2


nodes = st.integers(0, 7).map(lambda n: (n, ID if n % 2 == 0 else n, float(n * 5 % 7)))


@given(st.lists(st.tuples(nodes, nodes), max_size=20), st.integers(0, 20))
def test_any_edges_give_a_tree_of_all_their_nodes(edges, place):
    root = (0, ID, 0.0)
    text = tree(*edges[:place], (ROOT, root), *edges[place:])
    thread = fhgraph.Thread("t", edge_lists.posts(text, str(ID), "Dam", "t", report := Report()))
    assert len(thread.posts) == report.posts_found == len({root, *(n for e in edges for n in e)})


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        (None, ["true", "false", "unverified", "non-rumour"]),
        ("detection", ["rumour", "rumour", "rumour", "non-rumour"]),
        ("veracity", ["true", "false", "unverified"]),
        ("true-false", ["true", "false"]),
    ],
)
def test_twitters_tasks(read, task, labels):
    dataset = read(twitter(), task=task)
    assert (dataset.task, [t.label for t in dataset.threads]) == (task or "four-way", labels)


def test_one_of_the_two_sets_is_chosen_with_its_events(read):
    added = {
        "wu/Twitter16_label_All.txt": f"true\tflood\t{ID}\t3\nfalse\tfire\t{ID + 1}\t3\n",
        "wu/Twitter16_eventsep.dev": f"1\t{ID}\tDam\ttrue\n",
        "wu/Twitter15_eventsep.test": f"1\t{ID + 1}\tDam\tfalse\n",
    }
    both = twitter() | twitter("twitter16") | added
    with pytest.raises(InputError, match=r"both twitter15 and twitter16.*--format"):
        read(both)
    first, second, *_ = read(both, format="twitter16").threads
    assert (first.source.text[:9], first.event, first.split) == ("twitter16", "flood", "validation")
    assert (second.event, second.split) == ("fire", None)
    assert read(twitter("twitter16")).format == "twitter16"


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_twitters_files_may_disagree_and_come_from_other_systems(read, end):
    files = twitter() | {"all/twitter15/label.txt": f"true:{ID}\nTRUE:{ID + 1}\n\n"}
    files |= {"all/twitter15/tree/9.txt": files.pop(FIRST), "all/notes.txt": "x"}
    dataset = read({name: "\ufeff" + text.replace("\n", end) for name, text in files.items()})
    assert [t.label for t in dataset.threads] == ["true", None, None]
    assert dataset.report.skipped_threads.total() == 2
    assert "passed over: all/notes.txt" in dataset.report.summary()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (FIRST, tree((ROOT, SOURCE)) + "['1', '2", r"\.txt, line 2: expected"),
        (FIRST, tree((SOURCE, REPLY)), "0 ROOT lines"),
        ("all/twitter15/label.txt", "maybe:1", "line 1: 'maybe' is none of"),
        ("all/twitter15/label.txt", "true:1\nfalse:1", "line 2: an earlier line differs"),
        ("all/twitter15/source_tweets.txt", "1,Dam", "expected an id, a tab"),
        ("all/twitter15/source_tweets.txt", "", "without source_tweets.txt"),
    ],
)
def test_damage_to_twitters_files_is_named(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(twitter() | {name: content})


def repost(name, parent, text="", **more):
    return {"mid": name, "parent": parent, "text": text, **more}


WEIBO = {
    "Weibo.txt": "eid:1\tlabel:1\t1 2 3\neid:8\tlabel:0\t8\n",
    "Weibo/1.json": [
        repost("1", None, "Dam", t=1_356_336_027),
        repost("3", "2", "no", t=1_356_336_029, original_text="no //@a: Dam"),
        repost("2", "1", t=1_356_336_028),
    ],
    "Weibo/5.json": [repost("5", None, "Calm", t=1_356_336_027)],
}


def test_weibo(read):
    dataset = read(WEIBO)
    first, second = dataset.threads
    assert (dataset.format, first.label, second.label) == ("weibo", "rumour", None)
    assert ([post.text for post in first.posts], first.parents()) == (["Dam", "", "no"], [-1, 0, 1])
    assert dataset.report.skipped_threads.total() == 1
    with pytest.raises(InputError, match=r"5\.json is damaged"):
        read(WEIBO | {"Weibo/5.json": "[{"})


def test_a_large_dataset_is_not_taken_for_a_dump(read, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "LARGE", 0)
    assert [read(WEIBO).threads] == list(streaming.stream(tmp_path / "data"))


def test_users_files_that_only_share_the_names_are_read_as_before(read):
    posts = [{"id": 1, "parent": None, "text": "Dam"}]
    assert read({"Weibo/2026.json": posts, "label.txt": "x", "tree/1.txt": "oak"}).format == "table"


def test_ced(read):
    reposts = [
        repost("b", "", "no", date="2013-12-23 08:02:00"),
        repost("a", "", date="2013/12/23 08:01"),
        repost("b", "a", "no", date="2013-12-23 08:02:00"),
        repost("c", "", "?", date="12月23日 08:00"),
    ]
    files = {
        "original-microblog/1_s_9.json": {"text": "Dam", "time": "Mon Dec 23 08:00:00 +0800 2013"},
        "original-microblog/2_t_9.json": {"text": "Calm", "time": 1_387_716_822},
        "rumor-repost/1_s_9.json": reposts,
        "non-rumor-repost/2_t_9.json": [],
        "non-rumor-repost/3_u_9.json": reposts,
    }
    first, second = read(files).threads
    assert (first.id, first.label, second.label) == ("1_s_9", "rumour", "non-rumour")
    assert ([post.id for post in first.posts], first.parents()) == ([*"sabc"], [-1, 0, 1, 0])
    assert first.posts[1].time - first.source.time == timedelta(minutes=1)
    assert first.posts[3].time is None


def ragcl(name, label):
    comments = [
        {"comment id": 0, "parent": 1, "content": "no", "time": "14-4-1 09:00", "stance_label": 1},
        {"comment id": 1, "parent": -1, "content": "?", "time": "14-4-1 08:30"},
    ]
    source = {"tweet id": name, "content": name, "label": label, "time": "14-4-1 08:00"}
    return {f"source/{name}.json": {"source": source, "comment": comments}}


def test_ragcl(read):
    dataset = read(ragcl("0", 1) | ragcl("1", 0))
    first, second = dataset.threads
    assert (dataset.format, first.label, second.label) == ("ragcl", "rumour", "non-rumour")
    assert ([post.text for post in first.posts], first.parents()) == (["0", "?", "no"], [-1, 0, 1])
    assert first.source.time == datetime(2014, 4, 1, tzinfo=UTC)
    assert [t.label for t in read(ragcl("a", 1) | ragcl("b", 3)).threads] == ["1", "3"]
