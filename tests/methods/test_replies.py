"""How the default reads replies: all of them, by projection."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fakes import ENCODER, thread, trees
from hypothesis import given
from hypothesis import strategies as st

from fhgraph import Detector, Post, Thread
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.methods.projection import Projection
from fhgraph.nn.backends import BACKENDS, pick_backend
from fhgraph.report import page, predictions
from fhgraph.thread import in_batches, parents_of, pruned


def with_replies(name, replies, label=None):
    posts = [Post(str(i), "0", text) for i, text in enumerate(replies, 1)]
    return Thread(name, [Post("0", None, f"this is story {name} and more"), *posts], label)


def test_late_replies_alone_can_tell_the_classes():
    def threads(numbers):
        late = {"rumour": "fake fake", "non-rumour": "good job"}
        labels = ((n, ("rumour", "non-rumour")[n % 2]) for n in numbers)
        return [with_replies(str(n), ["oh"] * 15 + [late[c]] * 30, c) for n, c in labels]

    rng = np.random.default_rng(0)
    train, test = threads(range(200)), threads(range(200, 240))
    for part in (train, test):  # so that a source's number does not give its class away
        texts = (" ".join(rng.choice(["fake", "good", "job", "oh", "dam"], 9)) for _ in part)
        part[:] = [replace(t, posts=[Post("0", None, next(texts)), *t.posts[1:]]) for t in part]
    whole, first = (Detector(encoder=ENCODER, max_replies=n).fit(train) for n in (None, 12))
    assert whole.evaluate(test)["micro_f1"] > 0.9 > 0.75 > first.evaluate(test)["micro_f1"]


def test_only_sources_are_encoded_to_score(detector, sample, monkeypatch):
    asked, encode = set(), TextEncoder.encode_distinct
    monkeypatch.setattr(
        TextEncoder, "encode_distinct", lambda e, *t: asked.update(*t) or encode(e, *t)
    )
    records = detector.predictions(sample.test)
    assert asked == {t.source.text for t in sample.test}
    assert [r["replies_read"] for r in records] == [len(t.posts) - 1 for t in sample.test]


def test_a_huge_thread_is_sampled_to_its_end(detector):
    calm, late = (with_replies("t", ["ok"] * 4000 + [text] * 1000) for text in ("ok", "a hoax!"))
    first, second = detector.explain([calm, late])
    assert first["replies_read"] == 1000
    assert first["probabilities"] != pytest.approx(second["probabilities"], abs=1e-4)
    assert detector.model.method.posts_read(late)[-1] == late.posts[-1]
    shown = page.entry(detector.model, late, second | {"replies": [{"id": "5000", "effect": 0.5}]})
    assert shown["posts"][-1] == [0, "a hoax!", 0.5] and len(shown["unread"]) == 80


@given(trees, st.sets(st.integers(1, 30)))
def test_pruning_keeps_each_reply_under_its_nearest_ancestor(tree, kept):
    posts = pruned(thread("t", parents=tree).posts, kept)
    assert [int(post.id) for post in posts] == [0, *sorted(n for n in kept if n < len(tree))]
    for post, parent in list(zip(posts, parents_of(posts), strict=True))[1:]:
        above = tree[int(post.id)]
        while above and above not in kept:
            above = tree[above]
        assert posts[parent].id == str(above)


def test_the_projection_recovers_a_linear_encoder():
    rng, embeddings, out = np.random.default_rng(0), torch.eye(20), torch.ones(41, 6)
    matrix, projection = torch.from_numpy(rng.normal(size=(20, 6))).float(), Projection()
    posts = [np.array([n % 20]) for n in range(2000)]
    projection.fit(embeddings, posts, posts, (matrix - matrix.mean(0)).repeat(100, 1))
    projection(embeddings, [*posts[:40], np.array([], int)], out)
    np.testing.assert_allclose(out[:20], matrix - matrix.mean(0), atol=0.02)
    assert not out[-1].any()


def test_a_model_trained_on_sources_alone_scores_whole_threads(sample):
    bare = [[replace(t, posts=t.posts[:1]) for t in part] for part in sample[:2]]
    assert np.isfinite(Detector(encoder=ENCODER).fit(*bare).predict_proba(sample.test)).all()


def test_large_threads_make_small_batches():
    large = with_replies("t", [""] * 20_000)
    assert [len(batch) for batch in in_batches([large] * 5)] == [2, 2, 1]


def test_an_evaluation_with_a_report_scores_once(run, model, monkeypatch):
    scored, records = [], predictions._records
    monkeypatch.setattr(predictions, "_records", lambda *a: scored.extend(a[1]) or records(*a))
    run("evaluate", model, "sample", "--report", "report.html")
    assert len(scored) == len({t.id for t in scored}) == 12


def test_the_captured_step_is_the_default_on_cuda():
    assert pick_backend("auto", "cuda", BACKENDS) == "captured"
    assert pick_backend("torch", "cuda", BACKENDS) == "torch"
    assert (
        pick_backend("auto", "cpu", BACKENDS) == pick_backend("auto", "cuda", ["torch"]) == "torch"
    )
