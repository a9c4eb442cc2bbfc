import json
from datetime import UTC, datetime

import pytest
from fakes import thread, trees
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError, Post, Thread
from fhgraph.datasets import records
from fhgraph.text import normalise


def post(name, parent, text="x", **more):
    return {"id": name, "parent": parent, "text": text, **more}


def line(*posts, **fields):
    return json.dumps({"id": "t", "posts": posts or [post("1", None)], **fields})


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "threads.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fhgraph.read(path, **options)

    return read


@given(trees, st.randoms(), st.text(st.characters(exclude_categories=())))
def test_any_order_and_any_text_survive_saving(tmp_path, tree, rng, text):
    text = json.loads(json.dumps(text))  # JSON joins the two halves of a pair
    posts = list(thread("t", parents=tree, text=text).posts)
    rng.shuffle(posts)
    original = Thread("t", posts, "rumour", "flood", "train")
    assert set(original.posts) == set(posts)
    assert all(parent < node for node, parent in enumerate(original.parents()))
    fhgraph.save([original], tmp_path / "t.jsonl")
    assert fhgraph.load(tmp_path / "t.jsonl") == [original]


@given(trees, st.randoms())
def test_repair_accounts_for_every_post(read, tree, rng):
    posts = [post(i, p if i else None) for i, p in enumerate(tree) if not i or rng.random() < 0.7]
    copies = rng.choices(posts, k=3)
    dataset = read(line(*rng.sample(posts + copies, len(posts) + 3)))
    present = {p["id"] for p in posts}
    assert {int(p.id): p.parent for p in dataset.threads[0].posts} == {
        i: (str(tree[i]) if tree[i] in present else "0") if i else None for i in present
    }
    assert dataset.report.posts_found == len(posts) + dataset.report.skipped_posts.total()
    assert dataset.report.repairs.total() == sum(tree[i] not in present for i in present - {0})


def test_a_file_saved_on_windows_reads_the_same(read):
    lines = [line(id="a"), line(id="b")]
    assert read("\ufeff" + "\r\n\r\n".join(lines)).threads == read("\n".join(lines)).threads


def test_an_indented_array_reads_the_same(read):
    lines = [line(id="a"), line(id="b")]
    indented = json.dumps(list(map(json.loads, lines)), indent=2)
    assert read(indented).threads == read("\n".join(lines)).threads


def test_limits(read, monkeypatch):
    monkeypatch.setattr(fhgraph.thread, "MAX_POSTS", 2)
    with pytest.raises(InputError, match=r"line 1: .*3 posts are over the limit"):
        read(line(post(0, None), post(1, 0), post(2, 0)))
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read(line(post(0, None, "x" * 100)))


@pytest.mark.parametrize(
    "time", ["2026-03-01T10:00:00Z", "2026-03-01 11:00:00+01:00", "2026-03-01T10:00", 1772359200]
)
def test_times(read, time):
    [found] = read(line(post("1", None, time=time))).threads
    assert found.source.time == datetime(2026, 3, 1, 10, tzinfo=UTC)


def test_newest_first_reads_the_same_as_oldest_first(read):
    posts = [post("s", None, time=1), *(post(i, "s", time=10 + i) for i in range(5))]
    assert read(line(*reversed(posts))).threads == read(line(*posts)).threads


def test_labels_that_differ_in_case_or_spaces_are_one_class(read):
    labels = ["fake", "fake ", "FAKE", "real"]
    dataset = read("\n".join(line(id=i, label=label) for i, label in enumerate(labels)))
    assert dataset.annotations == {"fake": 3, "real": 1}
    assert dataset.task == "custom"


@pytest.mark.parametrize(
    ("given", "label"), [(True, "true"), (False, "false"), (0, "0"), (1.0, "1"), (0.5, "0.5")]
)
def test_a_boolean_or_a_number_as_a_label_reads_as_in_a_table(read, given, label):
    assert read(line(label=given)).threads[0].label == label
    assert read(json.dumps(post("1", None, label=given))).threads[0].label == label


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no threads"),
        (line() + '\n{"id": "t",\n"posts": []}', "line 2: not JSON"),
        (line()[:-9], "line 1: not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "one object"),
        (line().encode("utf-16"), "UTF-8"),
        (line() + "\n" + line(label="other"), "two different threads"),
        (line(post("1", None), post("2", "3"), post("3", "2")), "cycle"),
        (line(post("1", None), post("2", "2")), "cycle"),
        (line(post("1", None), post("2", None)), "2 posts have a null parent"),
        (line(post("2", "1")), "0 posts have a null parent"),
        (line(post("1", None), post("2", "1"), post("2", "1", "y")), "two different posts"),
        (line(post(5.5e17, None)), "write it as a string"),
        (line({"id": "1", "parent": None}), '"text"'),
        (line(post("1", None, time="01/02/2024")), "time"),
        (line(label=["a"]), "write it as a string"),
        (line(split="holdout"), "train, validation, test"),
        (line(synthetic=True), '"synthetic" must be'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    def failing():
        yield thread("new")
        raise KeyboardInterrupt

    fhgraph.save([thread("old")], tmp_path / "t.jsonl")
    with pytest.raises(KeyboardInterrupt):
        fhgraph.save(failing(), tmp_path / "t.jsonl")
    assert [[t.id for t in fhgraph.load(path)] for path in tmp_path.iterdir()] == [["old"]]


def test_a_thread_made_in_python_is_checked():
    with pytest.raises(InputError, match="parent '9' is not among"):
        Thread("t", [Post("1", None, "x"), Post("2", "9", "y")])


@pytest.mark.parametrize(
    ("raw", "normal"),
    [
        (".@a_1 @b: no,  ask @c.\nSee https://example.org/x?a=1", "no, ask @user. See http"),
        ("ask u/some-one, @a.bsky.social or @b@example.org", "ask @user, @user or @user"),
        ("mail me@example.org about menu/lunch @ 5", "mail @user about menu/lunch @ 5"),
        ("half \ud83d an emoji", "half an emoji"),
        ("@only", ""),
    ],
    ids=range(5),
)
def test_normal_form(raw, normal):
    assert normalise(raw) == normal


@given(st.lists(st.sampled_from(["@a", "@b.org", " ", "\n", ":", "u/x", "http://a.b", "word"])))
def test_normalising_twice_changes_nothing(pieces):
    """Synthetic text is stored in normal form, and must encode as its real twin would."""
    once = normalise(" ".join(pieces))
    assert normalise(once) == once
