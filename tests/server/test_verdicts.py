import json
import sqlite3
import stat
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from fakes import ENCODER, thread
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import as_json, ask, exported, give, learnt, records, scores, until

import fhgraph
from fhgraph import Detector, InputError, Post, Provenance, Thread
from fhgraph.labels.posts import subgraphs
from fhgraph.server.learner import Learner
from fhgraph.server.service import Service
from fhgraph.server.verdicts import VerdictFile, default_file


def whole(one, label):
    return {"thread": as_json(one), "label": label}


def test_verdicts_are_learnt_replayed_and_withdrawn(serve, detector, sample):
    client, threads = serve(), sample.test
    before = scores(client, threads)
    low = threads[place := before.index(min(before))]
    assert give(client, {"id": low.id, "label": "Rumor"}) == {"stored": 1, "learning": True}
    health, after = learnt(client), scores(client, threads)
    assert (health["version"], health["verdicts"], health["error"]) == (1, 1, None)
    assert after[place] > before[place] + 0.02 and client.service.verdicts() == {low.id: "rumour"}
    rumour = detector.labels.index("rumour")
    assert client.service.state.probabilities[:, rumour] == pytest.approx(after, abs=1e-4)
    assert detector.predict_proba(threads)[:, rumour] == pytest.approx(before, abs=1e-4)
    twin = replace(low, id="twin", posts=[replace(low.source, text=f"So {low.source.text}")])
    [record] = records(client, [replace(twin, posts=[*twin.posts, *low.posts[1:]])], explain=True)
    assert (low.id, "rumour") in [(near["id"], near["label"]) for near in record["nearest"]]
    picks = client.service.select(len(threads))
    assert sorted([*picks, place]) == list(range(len(threads)))

    client = serve()
    assert scores(client, threads) == pytest.approx(after, abs=1e-4)  # from its first answer
    give(client, {"id": low.id, "label": None})
    health = learnt(client)
    assert (health["verdicts"], health["threshold"]) == (0, detector.threshold)
    assert scores(client, threads) == pytest.approx(before, abs=1e-4)
    assert exported(serve()) == {}


def test_a_verdict_follows_its_thread_and_not_its_id(serve):
    first = thread("7", text="the dam has burst above the town")
    grown = replace(first, posts=[*first.posts, Post("r", "0", "Source?")])
    other = thread("7", text="the library opens at nine on weekdays")
    give(serve([first]), {"id": "7", "label": "rumour"})
    assert serve([grown]).service.verdicts() == {"7": "rumour"}

    client = serve([other])
    [name] = exported(client)
    assert client.service.verdicts() == {} and name.startswith("7~")
    high = scores(client, [first])
    give(client, {"id": 7, "label": "non-rumour"})
    assert exported(client) == {name: "rumour", "7": "non-rumour"}
    give(client, {"id": 7, "label": None})
    learnt(client)
    assert exported(client) == {name: "rumour"}
    assert scores(client, [first]) == pytest.approx(high, abs=1e-4)


def test_withdrawing_one_copy_keeps_the_verdict_on_another(serve):
    copies = [thread(name, text="the dam has burst above the town") for name in "ab"]
    give(client := serve(copies), {"id": "a", "label": "rumour"})
    version, alone = learnt(client)["version"], scores(client, copies)
    give(client, {"id": "a", "label": "rumour"})  # as a client that retries does
    assert learnt(client)["version"] == version
    for label in ("non-rumour", None):
        give(client, {"id": "b", "label": label})
        learnt(client)
    assert scores(client, copies) == pytest.approx(alone, abs=1e-4)


def test_threads_that_cannot_be_learnt_keep_no_other_from_it(serve):
    made = thread("made", synthetic=Provenance("new", "a model", 0, (), "fit"))
    threads = [made, Thread("empty", [Post("0", None, "")]), thread("real", text="the dam burst")]
    give(client := serve(threads), *({"id": t.id, "label": "rumour"} for t in threads))
    assert learnt(client)["error"] is None and len(exported(client)) == 3
    assert [label.id for label in client.service.state.detector.model.taught] == ["real"]


def test_without_data_a_verdict_brings_its_thread(serve, tmp_path):
    client, one, twin = serve([]), thread("a", text="first claim"), thread("a", text="second claim")
    give(client, whole(one, "rumour"), whole(thread("b"), "non-rumour"))
    assert exported(client) == {"a": "rumour", "b": "non-rumour"}
    refusal = give(client, {"id": "a", "label": "non-rumour"}, status=422)
    assert 'the whole "thread"' in refusal["detail"]
    give(client, whole(twin, "non-rumour"), {"id": "b", "label": None})
    (file := tmp_path / "threads.jsonl").write_bytes(client.get("/verdicts?format=jsonl").content)
    threads = fhgraph.load(file)
    assert [(t.posts, t.label) for t in threads] == [
        (one.posts, "rumour"),
        (twin.posts, "non-rumour"),
    ]
    assert {t.id: t.label for t in threads} == exported(client) and "a" not in exported(client)
    give(client, whole(twin, None))
    assert exported(client) == {"a": "rumour"} and learnt(client)["error"] is None


def test_the_export_is_a_labels_file_in_which_no_id_is_a_formula(serve, tmp_path):
    labels = {"=1+1": "rumour", 'é, "quoted"': "non-rumour", "007": "rumour", "left": None}
    threads = [thread(name, text=f"claim {n}") for n, name in enumerate(labels)]
    fhgraph.save(threads, data := tmp_path / "data.jsonl")
    client = serve(threads)
    give(client, *({"id": name, "label": label} for name, label in labels.items()))
    (file := tmp_path / "labels.csv").write_bytes(client.get("/verdicts").content)
    assert "'=1+1" in exported(client)
    assert {t.id: t.label for t in fhgraph.load(data, labels=file)} == labels


def test_one_bad_verdict_stores_none_of_its_request(serve, sample):
    client, good = serve(), {"id": sample.test[0].id, "label": "rumour"}
    for bad, cause in [
        (good | {"label": "spam"}, "'spam' is not among the model's: non-rumour, rumour"),
        (good | {"label": ""}, "not among the model's"),  # which must not withdraw
        ({"id": good["id"]}, "label: field required"),
        (good | {"id": "absent"}, "DATA has no thread 'absent'"),
        ({"label": "rumour"}, 'give the "id"'),
        (good | {"thread": as_json(thread("other"))}, "is not its thread's"),
        ({"thread": {"id": "t"}, "label": None}, '"posts"'),
    ]:
        detail = give(client, good, bad, status=422)["detail"]
        assert detail.startswith("verdicts[1]") and cause in detail
    assert exported(client) == {}


def test_a_full_disk_acknowledges_nothing_and_loses_nothing(serve):
    client, long = serve([]), thread("long", text="word " * 10_000)
    give(client, whole(thread("kept"), "rumour"))
    client.service.file._db.execute("PRAGMA max_page_count = 1")  # as low as it can now go
    refusal = give(client, whole(thread("kept"), None), whole(long, "rumour"), status=503)
    assert "no verdict was stored" in refusal["detail"] and "full" in refusal["detail"]
    assert exported(client) == exported(serve([])) == {"kept": "rumour"}


def test_it_answers_while_it_learns_and_after_an_update_fails(serve, sample, monkeypatch):
    client, release, update, sizes = serve(), threading.Event(), Detector.update, []
    before, verdicts = scores(client, sample.test), [whole(t, "rumour") for t in sample.test]

    def slow(self, threads, **options):
        sizes.append(sum(bool(thread.label) for thread in threads))  # DATA's own are not learnt
        release.wait()
        if len(sizes) < 3:
            raise InputError("no luck")
        return update(self, threads, **options)

    monkeypatch.setattr(Detector, "update", slow)
    try:
        give(client, verdicts[0])
        until(lambda: sizes)
        give(client, verdicts[1])
        give(client, verdicts[2])
        assert scores(client, sample.test) == before and client.get("/health").json()["learning"]
    finally:
        release.set()
    assert learnt(client)["error"] == "no luck" and scores(client, sample.test) == before
    give(client, verdicts[3])
    health = learnt(client)
    assert (health["error"], health["version"], sizes) == (None, 1, [1, 3, 4])


def test_learning_gives_way_to_a_busy_scorer_unless_it_is_awaited(monkeypatch):
    monkeypatch.setattr("fhgraph.server.learner._SHARE", 1e-12)
    calls, idle, glanced = [], [0], threading.Event()
    with closing(Learner(lambda: calls.append(1), lambda: glanced.set() or idle[0])) as learner:
        learner.wake()
        until(lambda: not learner.is_busy)
        learner.wake()
        assert glanced.wait(60) and learner.is_busy and len(calls) == 1
        learner.catch_up()
        assert len(calls) == 2
        learner.wake()
        idle[0] = 1
        until(lambda: len(calls) == 3)


def test_a_method_that_cannot_learn_still_scores_and_keeps_verdicts(serve, sample, tmp_path):
    fixed = Detector("rbf", encoder=ENCODER).fit(sample.train, sample.validation)
    client, one = serve(detector=fixed), sample.test[0]
    before = scores(client, sample.test)
    assert give(client, {"id": one.id, "label": "rumour"}) == {"stored": 1, "learning": False}
    assert not learnt(client)["can_learn"] and scores(client, sample.test) == before
    assert client.service.state.probabilities[:, 1] == pytest.approx(before, abs=1e-4)
    assert len(picks := client.service.select(3)) == 3 and 0 not in picks
    assert exported(serve(detector=fixed)) == {one.id: "rumour"}
    with pytest.raises(InputError, match="leave out --out"):
        serve(detector=fixed, out=tmp_path / "out")


def test_a_model_of_posts_scores_and_takes_verdicts_on_each(serve, sample, monkeypatch):
    def talk(one):
        return replace(one, posts=[replace(post, label=one.label) for post in one.posts[:2]])

    of_posts = Detector(encoder=ENCODER, epochs=1).fit(subgraphs(map(talk, sample.train[:40])))
    own, other = (thread(name, parents=(-1, 0), text=f"{name} said") for name in "ab")
    client = serve([own], detector=of_posts)
    assert [record["id"] for record in records(client, [other])] == ["b/0", "b/1"]
    assert "THREAD/POST" in give(client, whole(other, "rumour"), status=422)["detail"]
    give(client, {"id": "a/1", "label": "rumour"}, whole(other, "non-rumour") | {"id": "b/0"})
    assert exported(client) == {"a/1": "rumour", "b/0": "non-rumour"}
    assert learnt(client)["version"] == 1
    monkeypatch.setattr("fhgraph.server.schemas.MOST", 3)
    assert "every post" in ask(client, [own, other]).json()["detail"]


def test_the_saved_model_has_every_verdict_and_no_request_chooses_its_place(
    serve, sample, tmp_path
):
    assert "--out FOLDER" in serve().post("/save").json()["detail"]
    client, elsewhere = serve(out=tmp_path / "out"), {"folder": str(tmp_path / "elsewhere")}
    before = scores(client, sample.test)
    give(client, *({"id": t.id, "label": "rumour"} for t in sample.test[:3]))
    saved = client.post("/save", json=elsewhere, params=elsewhere).json()
    assert saved == {"folder": str(tmp_path / "out"), "version": 1}
    adapted = Detector.load(tmp_path / "out")
    expected = pytest.approx(adapted.predict_proba(sample.test)[:, 1], abs=1e-4)
    assert scores(client, sample.test) == expected and not (tmp_path / "elsewhere").exists()
    client = serve(detector=adapted)
    assert scores(client, sample.test) == expected  # none counts twice

    give(client, *({"id": t.id, "label": None} for t in sample.test[:3]))
    client = serve(detector=adapted)  # it must forget what it was saved with, at every start
    assert scores(client, sample.test) == pytest.approx(before, abs=1e-4)
    assert exported(client) == {} and learnt(client)["verdicts"] == 0


@settings(max_examples=20)
@given(st.lists(st.lists(st.tuples(*map(st.sampled_from, ["ab", "xy", ["p", "q", None]])))))
def test_the_file_holds_the_last_verdict_on_each_thread(tmp_path_factory, requests):
    path, last = tmp_path_factory.mktemp("verdicts") / "v.db", {}
    with closing(VerdictFile(path)) as file:
        for request in requests[:3]:
            file.write([thread(name, label, text=text) for name, text, label in request])
            last |= {(name, f"{text} 0"): label for name, text, label in request}
    with closing(VerdictFile(path)) as again:
        assert list(again.threads.items()) == list(file.threads.items())
    found = {(t.id, t.source.text): t.label for t in file.threads.values()}
    assert found == {key: label for key, label in last.items() if label}


def test_the_file_is_private_and_a_withdrawn_post_is_gone_from_it(tmp_path):
    with closing(VerdictFile(path := tmp_path / "new/v.db")) as file:
        file.write([thread("t", "rumour", text="a telling phrase")])
        assert b"a telling phrase" in path.read_bytes()
        file.write([thread("t", None, text="a telling phrase")])
    assert b"telling" not in path.read_bytes() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_file_that_is_not_for_this_server_is_refused_and_left_alone(detector, tmp_path):
    (tmp_path / "text").write_text(json.dumps(as_json(thread("t"))) * 9)
    for name in ("newer", "labels"):
        with closing(VerdictFile(tmp_path / name)) as file:
            file.write([thread("t", "spam")])
    for name, command in (("other", "CREATE TABLE t (x)"), ("newer", "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute(command)
    causes = {"text": "not a database", "other": "another program", "newer": "a newer fhgraph"}
    for name, cause in (causes | {"labels": "'spam'"}).items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=f"{cause}.*--verdicts"):
            Service(detector, [], tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_each_data_has_its_own_file_wherever_it_is_named_from(tmp_path, monkeypatch):
    (data := tmp_path / "posts.csv").touch()
    monkeypatch.chdir(tmp_path)
    file = default_file("posts.csv", ["rumour", "non-rumour"])
    assert file.is_relative_to(tmp_path / "share") and file.name.startswith("posts-")
    assert file == default_file(str(data), ["Non_Rumor", "rumour"])
    assert file != default_file("posts.csv", ["true", "false"])
    assert file != default_file("elsewhere/posts.csv", ["rumour", "non-rumour"])
