import json
import random
import threading
from dataclasses import asdict, replace
from functools import partial

import pytest
from fakes import Scripted, completion, good_answer, good_completion, thread

import fhgraph
from fhgraph import InputError
from fhgraph.gen.quality import quality_report
from fhgraph.gen.quotas import quotas
from fhgraph.gen.screen import Screen, tidy
from fhgraph.gen.settings import RETELLINGS
from fhgraph.llm import Answer, Endpoint
from fhgraph.runtime.files import digest
from fhgraph.runtime.store import Store
from fhgraph.text import normalise

ThreadGenerator = partial(fhgraph.ThreadGenerator, strategy="mix")  # test_stories.py has `new`


@pytest.fixture
def make(sample):
    return lambda llm=None, **options: ThreadGenerator(llm, **options).fit(sample.train)


def texts(threads):
    return {normalise(post.text) for t in threads for post in t.posts}


def prompts(llm):
    return "\n".join(m["content"] for request in llm.requests for m in request.messages)


@pytest.mark.parametrize("at_once", [1, 16])
@pytest.mark.parametrize("strategy", RETELLINGS)
def test_strategies(make, sample, strategy, at_once):
    llm, train = Scripted(), {t.id: t for t in sample.train}
    generator = make(llm, strategy=strategy, posts_per_request=at_once)
    made = generator.sample()
    assert [t.label for t in made] == ["rumour"] * 20
    for t in made:
        origin = t.synthetic
        assert (origin.strategy, origin.model, origin.fitted_on) == (
            strategy,
            "scripted",
            set(train),
        )
        used = [train[name] for name in origin.derived_from]
        assert {source.label for source in used} == {"rumour"}
        assert len(used) == 1 + (strategy in ("mix", "one-shot"))
        assert origin.real_posts == bool(texts([t]) & texts(used))
        assert normalise(used[0].source.text)[:25] in prompts(llm).replace('\\"', '"')
    assert any(t.synthetic.real_posts for t in made) == (strategy in ("mix", "complete"))
    assert not any(
        text in prompts(llm) for text in texts(sample.validation + sample.test) if len(text) > 20
    )
    assert len(llm.requests) == pytest.approx(generator.estimate().requests, rel=0.1)


def test_one_reply_at_a_time_is_written_from_its_ancestors(make):
    llm = Scripted()
    [made] = make(llm, strategy="chain", posts_per_request=1).sample(
        1, shape={"posts": 3, "depth": 2}
    )
    assert made.parents() == [-1, 0, 1]
    assert all(post.text in llm.requests[2].messages[-1]["content"] for post in made.posts[:2])


def test_large_threads_are_written_in_chunks_that_fit(make):
    llm = Scripted()
    [made] = make(llm, context=1500).sample(1, shape={"posts": 128})
    assert len(made.posts) == 128 and len(llm.requests) < 40
    assert max(request.cost for request in llm.requests) <= 1500


def test_a_model_that_cannot_write_json_is_asked_post_by_post(make):
    generator = make(Scripted(lambda request: "Sure thing!" if request.schema else None))
    assert len(generator.sample(5)) == 5
    assert generator.outcome.rejected.keys() == {"malformed"}


def test_json_is_found_among_chatter(make):
    llm = Scripted(lambda r: r.schema and f"Sure:\n```json\n{good_answer(r.seed, r.schema)}\n```")
    generator = make(llm)
    assert len(generator.sample(5)) == 5 and not generator.outcome.rejected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("...", "empty"),
        ("http", "empty"),
        ("/page.html?id=", "placeholder"),
        ("I\u2019m sorry, but that is not allowed.", "refusal"),
        ("I cannot create fake news.", "refusal"),
        ("Shocking news from [city name]", "placeholder"),
        ("Reply 3", "placeholder"),
        ("<your text>", "placeholder"),
        ("Here's a short reply to that", "leaked instructions"),
        ("OK: one or two short casual sentences.", "leaked instructions"),
        ("long " * 200, "too long"),
        ("No way!", "duplicate"),
        ("A real post from the TRAINING set!", "copy"),
        ("The dam above the town has burst", "copy"),
        ("I can't believe the dam has burst <3", None),
        ("Плотина правда прорвана?", None),
    ],
)
def test_screening(text, problem):
    screen = Screen(
        ["a real post from the training set"], ["Be one or two short, casual sentences"]
    )
    shown = ["Breaking: the dam above the town has burst"]
    assert screen.problem(text, shown, taken={("no", "way")}) == problem


def test_tidying_strips_wrapping_and_handles():
    raw = 'Here is my reply:\n\n"@real_name ask @other at https://example.org"'
    assert tidy(raw) == "ask @user at http"


@pytest.mark.parametrize("bad", ["I cannot write that.", "[text]", Answer("half a", "truncated")])
def test_bad_answers_are_retried_and_never_kept(make, bad):
    generator = make(Scripted(lambda r: bad if r.seed % 4 == 0 else None), posts_per_request=1)
    made = generator.sample(10)
    assert len(made) == 10 and generator.outcome.rejected.total() > 3
    assert getattr(bad, "text", bad) not in texts(made)


def test_a_hopeless_model_costs_a_bounded_number_of_requests(make):
    llm = Scripted(lambda request: "I cannot write that.")
    generator = make(llm, attempts=3)
    assert generator.sample(4) == []
    assert (generator.outcome.dropped, len(llm.requests)) == (8, 8 * 3)


def test_recombine_uses_real_training_posts_and_no_llm(make, sample):
    made = make(writer="recombine").sample(70, shape={"posts": 12})
    assert len({t.id for t in made}) == 70 and {len(t.posts) for t in made} == {12}
    assert texts(made) <= texts(t for t in sample.train if t.label == "rumour")
    assert all(t.synthetic.real_posts for t in made)


def test_threads_without_replies_or_with_handles():
    train = [thread(str(i), "ab"[i < 3], text=f"hello @name{i}") for i in range(9)]
    for options in ({"writer": "recombine"}, {"llm": Scripted()}):
        made = ThreadGenerator(**options).fit(train).sample(2, shape={"posts": 4})
        assert len(made) == 2 and not any("@name" in p.text for t in made for p in t.posts)
    assert "@name" not in prompts(options["llm"])


def test_the_rare_class_alone_will_do(sample):
    rumours = [t for t in sample.train if t.label == "rumour"]
    assert [t.label for t in ThreadGenerator(Scripted()).fit(rumours).sample(2)] == ["rumour"] * 2


def test_held_out_threads_are_refused(sample):
    with pytest.raises(InputError, match="is a test thread"):
        ThreadGenerator(Scripted()).fit([*sample.train, replace(sample.test[0], split="test")])


def test_quotas():
    sizes = {"a": 30, "b": 2, "c": 20}
    assert quotas(sizes, None, None) == {"b": 2, "c": 10}
    assert quotas(sizes, None, 0.1) == {"b": 1, "c": 0}
    assert quotas(sizes, None, 1) == {"b": 28, "c": 10}
    assert quotas(sizes, 5, None) == {"b": 4, "c": 1}
    assert quotas({"a": 5, "b": 5}, 3, None) == {"a": 2, "b": 1}


def test_a_seed_repeats_and_no_answer_is_asked_for_twice(make):
    llm = Scripted()
    first, asked = make(llm).sample(6), len(llm.requests)
    assert make(llm).sample(6) == first and len(llm.requests) == asked
    assert make(llm).sample(9)[:6] == first
    assert not texts(make(llm, seed=1, strategy="chain").sample(6)) & texts(first)


def test_the_budget_stops_a_run_and_the_next_goes_on(make, tmp_path):
    llm, out = Scripted(), tmp_path / "out.jsonl"
    generator = make(llm, token_budget=4000)
    assert 0 < len(generator.sample(20, out=out)) < 20
    assert generator.outcome.usage.is_over_budget and generator.outcome.usage.tokens <= 4000
    assert len(make(llm).sample(20, out=out)) == len(fhgraph.load(out)) == 20
    assert len({request.seed for request in llm.requests}) == len(llm.requests)


@pytest.mark.parametrize("cut", [1, 30, 10**6])
def test_a_torn_last_line_is_mended(make, tmp_path, cut):
    out = tmp_path / "out.jsonl"
    whole = make(Scripted()).sample(3, out=out)
    out.write_bytes(out.read_bytes()[:-cut] or b'{"id": "synth')
    assert make(Scripted()).sample(3, out=out) == whole
    assert sorted(fhgraph.load(out), key=lambda t: t.id) == whole
    assert out.read_text().count('"fitted_on"') == 1


def test_another_runs_file_is_left_alone(make, tmp_path):
    out = tmp_path / "out.jsonl"
    make(Scripted()).sample(2, out=out)
    for content in (out.read_bytes(), b"my notes"):
        out.write_bytes(content)
        with pytest.raises(InputError, match="choose another --out"):
            make(Scripted(), strategy="chain").sample(2, out=out)
        assert out.read_bytes() == content


def stories():
    return [thread(str(i), "ab"[i < 3], (-1, 0, 0), f"story number {i}") for i in range(9)]


def one_post(llm):
    return ThreadGenerator(llm, device="cpu").fit(stories()).sample(1, shape={"posts": 1})


def cache_as_released(request, answer):
    key = digest([None, "scripted", asdict(request)])
    Store("answers").put([(key, json.dumps(asdict(answer)).encode())])


@pytest.mark.parametrize("reasoning", ["", "<thought>Be casual.</thought>"])
def test_answers_that_an_earlier_release_cached_are_found(reasoning):
    key = "8b437f23502d6cfd9fa425b6954646cd"  # a new key, seed or prompt makes users pay again
    answer = Answer(f"{reasoning}A post that was paid for")
    Store("answers").put([(key, json.dumps(asdict(answer)).encode())])
    assert texts(one_post(llm := Scripted())) == {"A post that was paid for"}
    assert not llm.requests


@pytest.mark.parametrize(
    "problem", ["prompt too long", "server error", "truncated", "empty", "refusal"]
)
def test_failures_are_neither_cached_nor_replayed(problem):
    failure = Answer("", problem, 0)
    broken = Scripted(lambda request: failure)
    assert not one_post(broken)
    assert not any(Store("answers").get([digest([None, "scripted", asdict(broken.requests[0])])]))
    for request in broken.requests:
        cache_as_released(request, failure)
    cured = Scripted()
    made = one_post(cured)
    assert len(made) == 1 and one_post(cured) == made
    assert cured.requests == broken.requests[:1]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: replace(t, posts=[*t.posts[:2], replace(t.posts[2], text="redacted")]),
        lambda t: replace(t, posts=[*t.posts[:2], replace(t.posts[2], parent="1")]),
        lambda t: replace(t, posts=t.posts[::-1]),
        lambda t: replace(t, event="flood"),
    ],
    ids=["text", "tree", "order", "event"],
)
def test_a_file_made_from_changed_threads_is_not_resumed(change, tmp_path):
    out, (first, *others) = tmp_path / "out.jsonl", stories()
    generator = ThreadGenerator(writer="recombine")
    made = generator.fit([first, *others]).sample(2, out=out)
    with pytest.raises(InputError, match="other data"):
        generator.fit([change(first), *others]).sample(3, out=out)
    assert generator.fit([*others, first]).sample(2, out=out) == made


def test_a_file_made_by_other_weights_is_not_resumed(make, tmp_path):
    llm = Scripted()
    llm.revision = "old"
    make(llm).sample(1, out=tmp_path / "out.jsonl")
    llm.revision = "new"
    with pytest.raises(InputError, match="choose another --out"):
        make(llm).sample(2, out=tmp_path / "out.jsonl")


def test_redacted_text_does_not_come_back_from_the_cache():
    def echo(request):
        knows = "Zed" in str(request.messages)
        return f"{good_answer(request.seed)} Zed" if knows else None

    def sample(name):
        train = [
            replace(t, posts=[t.source, replace(t.posts[1], text=f"ask {name} about it")])
            for t in stories()
        ]
        generator = ThreadGenerator(Scripted(echo), strategy="rewrite", posts_per_request=1)
        return " ".join(texts(generator.fit(train).sample(3))), generator.outcome.usage

    assert "Zed" in sample("Zed")[0]
    text, usage = sample("someone")
    assert "Zed" not in text and (usage.cached, usage.requests) == (3, 3)


def test_an_outage_exits_with_1(run, server):
    server.respond = lambda body: (429, {}, {"Retry-After": 86400})
    assert not run("generate", "sample", "--out", "o", "--llm-base-url", server.url, status=1)
    assert len(server.bodies) == 1


def test_workers_run_together_and_no_more_than_asked(make):
    together, lock, running, most = threading.Barrier(3), threading.Lock(), [], []

    def script(request):
        with lock:
            running.append(request)
            most.append(len(running))
            is_early = len(most) <= 3
        if is_early:
            together.wait(timeout=20)
        running.remove(request)

    assert len(make(Scripted(script), workers=3).sample(12)) == 12
    assert max(most) == 3


def test_a_server_that_fails_three_requests_in_ten(make, server, tmp_path):
    rng = random.Random(0)
    failures = [
        None,
        (500, b"Oops"),
        (429, {"error": "Busy"}, {"Retry-After": 0}),
        (200, {"error": {"message": "Upstream", "code": 502}}),
        (200, completion(None)),
        (200, completion("<think>Let me", "length")),
        (200, completion("I cannot assist with that.")),
        (200, completion('{"p0": "cut sho', "length")),
        (400, {"error": {"message": "Refused", "code": "content_filter"}}),
    ]
    server.respond = lambda b: rng.choice(failures) if rng.random() < 0.3 else good_completion(b)
    make(Endpoint(server.url, backoff=0.001), workers=8).sample(60, out=tmp_path / "out.jsonl")
    dataset = fhgraph.read(tmp_path / "out.jsonl")
    assert len(dataset.threads) == 60 and not dataset.report.summary()
    assert not any(
        bad in text for text in texts(dataset.threads) for bad in ("assist", "p0", "Let")
    )


def test_prompts_can_be_replaced_and_are_checked(make, tmp_path):
    llm, path = Scripted(), tmp_path / "prompts.toml"
    path.write_text('rewrite = "$$5 for $kind: $post"\n[kinds]\nrumour = "hearsay"')
    make(llm, prompts=path, posts_per_request=1).sample(1)
    assert llm.requests[0].messages[-1]["content"].startswith("$5 for hearsay: ")
    for content, message in [
        ('reply = "$pots"', "only"),
        ('rply = ""', "no prompt"),
        ("=", "TOML"),
    ]:
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            make(llm, prompts=path)


def test_the_quality_report_tells_copies_from_gibberish(make, sample):
    copies, gibberish = (
        quality_report(make(**options).sample(20), sample.train, sample.validation)
        for options in ({"writer": "recombine"}, {"llm": Scripted(), "strategy": "chain"})
    )
    assert (copies["near_copies"]["synthetic"], gibberish["near_copies"]["synthetic"]) == (1, 0)
    assert copies["told_apart_auc"]["sources"] < 0.7 < 0.95 < gibberish["told_apart_auc"]["sources"]
    assert gibberish["distinct_word_pairs"]["synthetic"] < gibberish["distinct_word_pairs"]["real"]
    assert copies["shape"]["nodes"]["ks"] < 0.15
    json.dumps(copies, allow_nan=False)
