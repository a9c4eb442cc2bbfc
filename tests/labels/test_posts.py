"""Labelled posts: their subgraphs, how they are read and split, and the commands on them."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

import networkx
import pytest
from fakes import ENCODER, thread, trees
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import Detector, InputError, Post, Thread
from fhgraph.comparison import protocols
from fhgraph.datasets.streaming import stream
from fhgraph.labels import count_labels
from fhgraph.labels.posts import MOST_NEIGHBOURS, subgraphs
from fhgraph.splits import hold_out
from fhgraph.splits.leakage import Seen, refuse_leaks
from fhgraph.splits.training_set import TrainingSet

START = datetime(2026, 3, 1, tzinfo=UTC)
REPLIES = {"deny": "no, fake", "query": "source?", "comment": "thanks", "support": "yes, I saw it"}


def talk(number):
    """The same four short replies under each story, and one without a label."""
    time = START + timedelta(days=number)
    posts = [Post("s", None, f"the dam number {number} has burst", time, "support")]
    for i, (label, text) in enumerate([*REPLIES.items(), (None, "hm")], 1):
        parent = "s" if i < 4 else str(i - 1)
        posts.append(Post(str(i), parent, text, time + timedelta(days=9 * i), label))
    return Thread(f"t{number:02}", posts, event=f"e{number % 3}")


TALKS = [talk(number) for number in range(30)]
POSTS = [post for post in subgraphs(TALKS) if post.label]


def homes(posts):
    return {post.within.thread for post in posts}


def assert_apart(*parts):
    assert all(parts) and sum(len(homes(part)) for part in parts) == len(homes(chain(*parts)))


@given(trees, st.integers(1, 3), st.randoms())
def test_a_subgraph_is_the_h_hop_neighbourhood_and_the_source(tree, hops, rng):
    def time():
        return rng.choice([None, START + timedelta(minutes=rng.randrange(9))])

    whole = Thread("t", [replace(p, time=time(), label="a") for p in thread("t", None, tree).posts])
    graph = networkx.Graph([(post.id, post.parent) for post in whole.posts[1:]])
    graph.add_node("0")
    for post, found in zip(whole.posts, subgraphs([whole], hops), strict=True):
        near = set(networkx.ego_graph(graph, post.id, hops)) | {"0"}
        up = networkx.shortest_path(graph, post.id, "0")
        path, ids = [name for name in up if name in near], [p.id for p in found.posts]
        assert ids[: len(path)] == path and set(ids) <= near
        assert len(ids) == min(len(near), len(path) + MOST_NEIGHBOURS)
        assert all(graph.has_edge(p.id, p.parent) for p in found.posts[1:] if p.id != "0")
        assert (found.within.depth, ids[found.within.source]) == (len(up) - 1, "0")
        assert (found.id, found.label) == (f"t/{post.id}", "a")
        assert not any(p.label for p in found.posts)


def test_labels_survive_saving_as_threads_and_as_subgraphs(tmp_path):
    for threads in (TALKS, POSTS):
        fhgraph.save(threads, tmp_path / "t.jsonl")
        assert fhgraph.load(tmp_path / "t.jsonl") == threads
        dataset = fhgraph.read(tmp_path / "t.jsonl", task="stance")
        assert (dataset.threads, dataset.task) == (POSTS, "stance")
        assert dataset.report.posts_found == len(POSTS) + dataset.report.skipped_posts.total()
    posts = [Post("1", None, "a", label=1.0), Post("2", "1", "b", label=" ")]
    assert [post.label for post in Thread("t", posts).posts] == ["1", None]


def test_tables(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(f"id,parent,text,{text}")
        return [(t.id, t.label) for t in fhgraph.load(tmp_path / "t.csv", **options)]

    both = "label,Stance\n1,,a,rumour,agree\n2,1,b,rumour,\n3,1,c,rumour,mock\n3,1,c,,\n"
    assert read(both) == [("1", "rumour")]
    assert read(both, task="stance") == [("1/1", "agree"), ("1/3", "mock")]
    assert read(both, task="stance", label_names={"mock": "deny"})[1] == ("1/3", "deny")
    with pytest.raises(InputError, match="row 5: the label differs"):
        read(both.replace("3,1,c,,", "3,1,c,,agree"))
    one = "label\n1,,a,ok\n2,1,b,spam\n3,2,c,\n"
    assert read(one, task="stance") == [("1/1", "ok"), ("1/2", "spam")]
    with pytest.raises(InputError, match=r"one label.*--task stance"):
        read(one)
    assert [t.id for b in stream(tmp_path / "t.csv", posts=True) for t in b] == [
        "1/1",
        "1/2",
        "1/3",
    ]
    with pytest.raises(InputError, match="no post has a label"):
        fhgraph.load("sample", task="stance")
    with pytest.raises(InputError, match="only posts have labels"):
        fhgraph.split(TALKS)


def test_a_label_file_names_posts_and_datasets_combine(tmp_path):
    fhgraph.save(TALKS[:2], first := tmp_path / "a.jsonl")
    fhgraph.save(TALKS[1:3], second := tmp_path / "b.jsonl")
    assert fhgraph.load([first, second], task="stance") == POSTS[:15]
    (tmp_path / "l.csv").write_text("id,label\nt01/5,query\n")
    posts = fhgraph.load(first, task="stance", labels=tmp_path / "l.csv")
    assert [p.label for p in posts if p.source.id == "5"] == [None, "query"]


def test_a_platforms_records_and_tables(tmp_path, monkeypatch):
    records = [
        {"id": "s", "title": "Dam burst", "selftext": "", "label": "rumour"},
        {"id": "c", "link_id": "t3_s", "parent_id": "t3_s", "body": "No", "stance": "deny"},
    ]
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "r.csv").write_text(
        "id,parent_id,link_id,body,title,stance\ns,,,,Dam burst,\nc,t3_s,t3_s,No,,deny\n"
    )
    monkeypatch.setattr("fhgraph.datasets.streaming.HELD", 1)  # by way of the disk
    for path in (tmp_path / "r.jsonl", tmp_path / "r.csv"):
        assert [(t.source.text, t.label) for t in fhgraph.load(path, task="stance")] == [
            ("No", "deny")
        ]
        assert [t.label for batch in stream(path, posts=True) for t in batch] == [None, "deny"]


@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=2), st.integers(0, 9))
def test_holding_out_keeps_threads_whole_and_every_class_on_both_sides(labels, seed):
    threads = [
        Thread(str(n), [Post(str(i), "0" if i else None, "", label=c) for i, c in enumerate(own)])
        for n, own in enumerate([*labels, *"aabbcc"])
    ]
    kept, held = hold_out(posts := subgraphs(threads), 1 / 9, seed)
    assert_apart(kept, held)
    assert len(kept) + len(held) == len(posts)
    assert set(count_labels(kept)) == set(count_labels(held)) == set("abc")
    assert homes(hold_out(posts[::-1], 1 / 9, seed)[1]) == homes(held)


def test_splits_and_protocols_keep_threads_whole(tmp_path):
    assert [len(homes(part)) for part in fhgraph.split(POSTS)] == [24, 3, 3]
    for name in ("random", "events", "time"):
        for seed, parts in enumerate(protocols.divide(POSTS, name, None, 2).splits):
            assert_apart(*parts)
            assert_apart(*protocols.inner(parts, seed))
    assert homes(parts.test) == {"t27", "t28", "t29"}

    def from_file(*parts):
        file = tmp_path / "splits.json"
        file.write_text(json.dumps([dict(zip(fhgraph.Split._fields, parts, strict=True))]))
        return protocols.divide(POSTS, None, file, None).splits[0]

    assert list(map(len, from_file(["t00", "t01"], ["t02"], ["t03/1"]))) == [10, 5, 1]
    with pytest.raises(InputError, match="training part too"):
        from_file(["t00/1"], ["t02"], ["t00/2"])
    with pytest.raises(InputError, match="share threads"):
        from_file(["t00"], ["t02/1"], ["t02/2"])
    with pytest.raises(InputError, match="too few threads"):
        fhgraph.split(POSTS[:5])


def test_a_short_reply_is_no_copy_but_a_threads_other_posts_are_seen():
    seen = Seen.by(POSTS[:1])
    assert seen.has_posts and not Seen.by(TALKS).has_posts
    assert homes(post for post in POSTS if post in seen) == {"t00"}
    assert all(post in seen for post in subgraphs([replace(TALKS[0], id="a copy")]))
    assert TALKS[0] in seen and POSTS[1] in Seen.by(TALKS[:1])
    with pytest.raises(InputError, match="training part too"):
        refuse_leaks(TALKS[:1], POSTS[1:2])
    data = TrainingSet(POSTS, None, (), None, 0)
    assert_apart(data.threads, data.validation)
    assert len(set(data.first_copies())) == len(homes(data.threads))
    assert data.labels[data.positive] == "deny"


@pytest.mark.parametrize("method", ["stance", "fhgraph"])
def test_the_commands(run, method):
    fhgraph.save(TALKS, "talks.jsonl")
    data = ("talks.jsonl", "--task", "stance")
    assert json.loads(run("data", *data, "--json"))["posts"] == 150
    assert json.loads(run("data", "talks.jsonl", "--json"))["post_labels"]["deny"] == 30
    run("generate", *data, "--writer", "recombine", "--count", 3, "--max-posts", 1, "--out", "m")
    training = ("--method", method, "--encoder", ENCODER, "--synthetic", "m", "--out", "model")
    trained = json.loads(run("train", *data, *training, "--json"))
    assert (trained["task"], trained["test"]["threads"]) == ("stance", 15)
    assert trained["test"]["micro_f1"] > 0.9
    for arguments in (data, data[:1]):
        scores = json.loads(run("evaluate", "model", *arguments, "--json"))
        assert (scores["threads"], scores["left_out"]["seen_in_training"]) == (15, 135)
    assert "saw" in run("train", *data, *training, "--split-seed", 1, status=2)
    options = ("--methods", f"{method},logistic", "--seeds", 1, "--replies", 0, "--minutes", 5)
    run("compare", *data, *options, "--encoder", ENCODER, "--out", "runs")
    assert "stance" in Path("runs/results.json").read_text()


@pytest.mark.parametrize("strategy", ["new", "mix"])
def test_an_llm_writes_labelled_posts(run, server, strategy):
    fhgraph.save(TALKS, "talks.jsonl")
    writing = ("--strategy", strategy, "--count", 4, "--max-posts", 1, "--llm-base-url", server.url)
    run("generate", "talks.jsonl", "--task", "stance", *writing, "--out", "made.jsonl")
    made = fhgraph.load("made.jsonl", task="stance")
    assert len(made) == 4 and set(count_labels(made)) <= set(REPLIES)
    train, _, test = fhgraph.split(POSTS)
    seen = Seen.by(made)
    assert all(post in seen for post in train) and not any(post in seen for post in test)


def test_a_model_of_a_users_own_labels_knows_that_they_are_posts(tmp_path):
    own = [replace(post, label="spam" if post.label == "deny" else "ok") for post in POSTS]
    Detector("stance", encoder=ENCODER).fit(own).save(tmp_path)
    detector = Detector.load(tmp_path)
    assert (detector.task, detector.model.seen.has_posts) == ("custom", True)
    assert detector.predict(subgraphs([talk(99)]))[:5] == ["ok", "spam", "ok", "ok", "ok"]
