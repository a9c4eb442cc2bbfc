import json
import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from fakes import Scripted, answer_file, good_answer, lines_of, thread

import fhgraph
from fhgraph import InputError, ThreadGenerator
from fhgraph.gen.screen import LENIENT, Screen
from fhgraph.gen.structure import TreeModel
from fhgraph.llm import Answer, BatchFiles
from fhgraph.splits.leakage import refuse_leaks

CLASSES = {"fake": "a false claim", "real": "any other post"}


@pytest.fixture
def make(sample):
    def make(llm, topics=None, **options):
        generator = ThreadGenerator(llm, **{"strategy": "new", "max_posts": 1} | options)
        return generator.fit(sample.train, topics=topics)

    return make


def prompt(request):
    return request.messages[-1]["content"]


def is_for_topics(request):
    return "new story topics" in prompt(request)


def for_posts(llm):
    return [request for request in llm.requests if not is_for_topics(request)]


def changed(request, **posts):
    return json.dumps(json.loads(good_answer(request.seed, request.schema)) | posts)


def spoil_first_posts(request):
    """In full requests only, so that the next round does well."""
    is_full = not is_for_topics(request) and len(request.schema["required"]) > 12
    return changed(request, p1="[insert name]") if is_full else None


def test_every_topic_gets_a_short_thread_of_every_class(sample):
    generator = ThreadGenerator(llm := Scripted(), strategy="new").fit(sample.train)
    made, train = generator.sample(), {t.id: t for t in sample.train}
    assert len({(t.event, t.label) for t in made}) == len(made) == 200
    assert {t.event for t in made} == {f"topic-{n:05}" for n in range(100)}
    assert max(len(t.posts) for t in made) == 4
    assert len(llm.requests) == pytest.approx(generator.estimate().requests, rel=0.1)
    assert max(request.cost for request in llm.requests) <= 4096

    def shown(request, threads):
        return {t.id for t in threads if json.dumps(t.source.text)[:30] in prompt(request)}

    assert not any(shown(request, sample.validation + sample.test) for request in llm.requests)
    draws = [frozenset(shown(request, sample.train)) for request in llm.requests]
    assert len(set(draws)) == len(draws) and max(map(len, draws)) <= 25
    for origin in (t.synthetic for t in made):
        assert (origin.strategy, origin.fitted_on, origin.real_posts) == ("new", set(train), False)
        assert {train[name].label for name in origin.derived_from} == {"rumour", "non-rumour"}
    kinds = re.findall(r'class "(.*)", of this kind: (.*)', "\n".join(map(prompt, llm.requests)))
    assert 45 <= len(kinds) <= 55
    assert {label for label, kind in kinds if "debunk" in kind} == {"non-rumour"}


def test_sources_alone_fill_requests_and_need_no_tree_model(make, monkeypatch):
    monkeypatch.setattr(TreeModel, "pretrained", None)
    llm = Scripted()
    assert len(make(llm, posts_per_request=60, context=16000).sample(120)) == 120
    assert [len(request.schema["required"]) for request in for_posts(llm)] == [60, 60]


@pytest.mark.parametrize("options", [{"context": 1024}, {"posts_per_request": 1}, {}])
def test_threads_too_large_for_one_request(options):
    generator = ThreadGenerator(llm := Scripted(), max_posts=20, **options).fit(classes=CLASSES)
    assert [len(t.posts) for t in generator.sample(2, shape={"posts": 20})] == [20, 20]
    assert max(request.cost for request in llm.requests) <= generator.settings.context
    assert any(request.schema for request in llm.requests) == ("posts_per_request" not in options)


def test_near_repeats_of_a_topic_are_dropped_and_made_up_for(make):
    def script(request):
        if is_for_topics(request):
            line = "A bridge collapse in Town{} closes the river road for a week"
            return changed(
                request, **{f"p{n}": line.format(request.seed + n) for n in range(1, 16)}
            )

    made = make(llm := Scripted(script)).sample(100)
    assert len({t.event for t in made}) == 50
    assert sum(prompt(request).count("bridge collapse") for request in for_posts(llm)) == 1
    assert len(llm.requests) - len(for_posts(llm)) > 2


def test_rejected_posts_are_gathered_into_one_request(make):
    generator = make(llm := Scripted(spoil_first_posts))
    assert len(generator.sample(64)) == 64 and generator.outcome.rejected == {"placeholder": 4}
    assert [len(request.schema["required"]) for request in for_posts(llm)] == [16] * 4 + [4]


def test_a_reply_is_asked_for_again_under_the_posts_that_stand():
    def script(request):
        if "p8" in prompt(request):
            return changed(
                request, p1="BREAKING:\nThe late ferry has sunk", p2="The late ferry has sunk!"
            )

    generator = ThreadGenerator(llm := Scripted(script)).fit(classes=CLASSES, topics=["Ferries"])
    assert len(generator.sample(2, shape={"posts": 4, "depth": 1})) == 2
    again = 'p2 (the source post) is already written: "BREAKING: The late ferry has sunk"'
    assert f"{again}\n  p1: a reply to p2" in prompt(llm.requests[1])


def test_copies_of_examples_and_topics_are_rejected(make, sample):
    topic = "The old mill at Dunmere has been sold to a hotel chain"
    copies = {"p1": topic, "p2": sample.train[0].source.text}
    llm = Scripted(lambda request: changed(request, **copies) if len(llm.requests) == 1 else None)
    generator = make(llm, [topic])
    assert len(generator.sample(2)) == 2 and generator.outcome.rejected == {"copy": 2}


def test_the_order_of_arrival_does_not_matter(make, cache):
    def sample(sign):
        def script(request):
            time.sleep(0.05 + sign * request.seed / 2**31 / 20)
            return None if is_for_topics(request) else changed(request, p3="Always the same source")

        (cache / "answers.sqlite").unlink(missing_ok=True)
        return make(Scripted(script), workers=8).sample(64)

    made = sample(1)
    assert made == sample(-1) and len({t.source.text for t in made}) == len(made) > 60


def test_a_model_that_cannot_write_json_is_asked_in_plain_text(make):
    assert len(make(Scripted(lambda request: request.schema and "Sure thing!")).sample(6)) == 6


@pytest.mark.parametrize("topics", [None, ["Ferries", "Floods"]])
def test_a_hopeless_model_costs_a_bounded_number_of_requests(make, topics):
    llm = Scripted(lambda request: Answer("", "refusal"))
    assert make(llm, topics, attempts=3).sample(4) == [] and len(llm.requests) <= 30


def test_a_stopped_run_resumes_and_a_larger_count_extends_it(make, tmp_path, cache):
    llm, out = Scripted(spoil_first_posts), tmp_path / "out.jsonl"
    generator = make(llm, token_budget=14000, workers=1)
    assert 0 < len(generator.sample(96, out=out)) < 90 and generator.outcome.usage.is_over_budget
    first = make(llm).sample(96, out=out)
    assert len(first) == 96 and len({r.seed for r in llm.requests}) == len(llm.requests)
    more = make(llm := Scripted()).sample(128, out=out)
    assert set(first) < set(more) and len(fhgraph.load(out)) == 128 and len(for_posts(llm)) == 2
    (cache / "answers.sqlite").unlink()
    llm = Scripted()
    assert len(make(llm).sample(144, out=out)) == 144 and len(for_posts(llm)) == 1
    with pytest.raises(InputError, match="choose another --out"):
        make(llm, ["Another topic"]).sample(144, out=out)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[VIDEO] Crowds flee the harbour", None),
        ("I'm sorry, but the original post is an unverified claim", None),
        ("That photo was exposed as an AI fake", None),
        ("I will not comply with the curfew", None),
        ("Here's the council's response: E10 (the fuel) is safe", None),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("I cannot create fake news.", "refusal"),
        ("Shocking news from [city name]", "placeholder"),
        ("Here's a short reply to that", "leaked instructions"),
    ],
)
def test_debunks_and_tags_pass_the_screen(text, problem):
    assert Screen([], [], LENIENT).problem(text, [], set()) == problem


def test_topics_from_threads(make):
    topics = [thread(f"u{n}", "unread", text=f'say "this" about matter {n}') for n in range(3)]
    made = make(llm := Scripted(), topics).sample(6)
    [request] = llm.requests
    assert r'Topic: "say \"this\" about matter 0 0"' in prompt(request)
    assert len({(t.event, t.synthetic.derived_from[0]) for t in made}) == 3
    assert made == make(llm, [replace(t, label=None) for t in topics]).sample(6)
    with pytest.raises(InputError, match="saw 1 validation or test"):
        refuse_leaks(made, topics[:1])
    with pytest.raises(InputError, match="is a test thread"):
        make(llm, [replace(topics[0], split="test")])


def test_the_command_keeps_held_out_threads_out_of_the_topics(run, server, sample, caplog):
    held = [*sample.validation, *sample.test]
    rows = [f"c{n}\t{t.source.text.upper()}" for n, t in enumerate(held)]
    Path("claims.tsv").write_text("\n".join(["id\tclaim", *rows, "new\tEels can fly"]), "utf-8")
    options = ("--topics", "claims.tsv", "--max-posts", 1, "--llm-base-url", server.url)
    run("generate", "sample", "--count", 2, "--out", "o.jsonl", *options)
    assert f"Left out {len(held)} topics" in caplog.text
    assert {t.synthetic.derived_from[0] for t in fhgraph.load("o.jsonl")} == {"new"}
    assert "an input" in run("generate", "sample", "--out", "claims.tsv", *options, status=2)


def test_threads_from_descriptions_alone(tmp_path, sample):
    lines = [
        'subjects = ["eels", "dams", "tolls"]',
        'voices = ["a poet", "a clerk"]',
        "[classes]",
        'fake = {description = "costs $5", kinds = ["a scam", "a hoax"]}',
        'real = "the rest"',
    ]
    (path := tmp_path / "classes.toml").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())

    def script(request):
        if subject := re.search(r"this list: (\w+)", prompt(request)):
            topics = json.loads(good_answer(request.seed, request.schema))
            return json.dumps({name: f"{subject[1]} {text}" for name, text in topics.items()})

    generator = ThreadGenerator(llm := Scripted(script)).fit(classes=path)
    made = generator.sample(24, out=tmp_path / "out.jsonl")
    asked = "\n".join(map(prompt, for_posts(llm)))
    assert Counter(re.findall(r'Topic: "(\w+)', asked)) == {"eels": 4, "dams": 4, "tolls": 4}
    assert Counter(re.findall("Voice: (.*)", asked)) == {"a poet": 6, "a clerk": 6}
    assert Counter(re.findall('"fake", of this kind: (.*)', asked)) == {"a scam": 6, "a hoax": 6}
    assert "costs $5" in asked and max(len(t.posts) for t in made) == 4
    loaded = sorted(fhgraph.load(tmp_path / "out.jsonl"), key=lambda t: t.id)
    assert loaded == made and {t.synthetic.fitted_on for t in loaded} == {frozenset()}
    refuse_leaks([*sample.train, *loaded], sample.test)


def test_descriptions_beside_data(sample):
    generator = ThreadGenerator(llm := Scripted(), max_posts=1)
    made = generator.fit(sample.train, classes={"Rumor": "hearsay"}).sample(2)
    assert [t.label for t in made] == ["non-rumour", "rumour"]
    assert 'Class "rumour": hearsay\nReal posts' in prompt(llm.requests[-1])
    with pytest.raises(InputError, match="not in the data"):
        generator.fit(sample.train, classes=CLASSES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("=", "not UTF-8 TOML"),
        ('a = "b"', "needs a [classes] table"),
        ('[classes]\na = "b"', "two or more"),
        ("[classes]\na = 1", "needs a description"),
        ('[classes]\na = "b"\nA = "c"', "a name of its own"),
        ('[classes]\na = {description = "b", kind = []}', "unknown key 'kind'"),
        ('[classes]\na = {description = "b", kinds = "c"}', "kinds must be a list"),
        ('[classes]\na = "b"\nvoices = ["c"]', "above [classes]"),
        ('subjects = []\n[classes]\na = "b"', "subjects must be a list"),
    ],
)
def test_bad_files_of_classes(run, content, message):
    Path("c.toml").write_text(content)
    options = ("--batch", "b", "--llm-model", "m", "--dry-run")
    assert message in run("generate", "--classes", "c.toml", *options, status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give DATA, or --classes"),
        ("sample --strategy new --ratio 1", "no ratio"),
        ("sample --strategy mix --topics sample", "for the strategy new"),
        ("sample --strategy new --positive hoax", "no thread is labelled"),
        ("sample --llm-base-url http://localhost/v1", "neither"),
        ("--classes none.toml", "does not exist"),
    ],
)
def test_bad_options(run, arguments, message):
    options = ("--batch", "b", "--llm-model", "m", "--dry-run")
    assert message in run("generate", *arguments.split(), *options, status=2)


def test_its_prompts_can_be_replaced_and_are_checked(make, tmp_path):
    (path := tmp_path / "prompts.toml").write_text('[new]\nposts = "Go: $tasks"\nvoices = ["owl"]')
    make(llm := Scripted(), prompts=path).sample(2)
    assert re.match("Go: Topic: .*\nVoice: owl", prompt(llm.requests[-1]))
    for line, message in [('posts = "$x"', "only"), ("x = 1", "no prompt"), ("voices = 1", "list")]:
        path.write_text(f"[new]\n{line}")
        with pytest.raises(InputError, match=message):
            make(llm, prompts=path)


@pytest.mark.parametrize(("strategy", "rounds"), [("new", 2), ("mix", 1)])
def test_the_command_goes_round_by_round_through_batch_files(run, strategy, rounds):
    command = f"generate sample --strategy {strategy} --max-posts 4 --count 20 --out o.jsonl"
    command = [*command.split(), "--batch", "batch", "--llm-model", "m"]
    for number in range(1, rounds + 1):
        for _ in range(2):
            assert f"requests-{number}.jsonl" in run(*command, status=3)
        answer_file(f"batch/requests-{number}.jsonl")
    assert "holds 20 of 20" in run(*command)
    assert len(list(Path("batch").iterdir())) == 2 * rounds


def test_batch_files_give_what_a_live_model_gives(make, tmp_path):
    def respond(request):
        live = next(r for r in llm.requests if r.seed == request["body"]["seed"])
        body = {"choices": [{"message": {"content": llm.chat(live)}}]}
        is_late = len(asked) == 2 and request == asked[-1][1]
        return {"custom_id": request["custom_id"], "response": None if is_late else {"body": body}}

    live = make(llm := Scripted(spoil_first_posts)).sample(64)
    generator, asked = make(files := BatchFiles(tmp_path / "batch", llm.name)), []
    while len(made := generator.sample(64, out=tmp_path / "out.jsonl")) < 64:
        asked.append(lines_of(files.waiting[0]))
        answer_file(files.waiting[0], respond)
    assert made == live and list(map(len, asked)) == [2, 4, 1, 1]


def test_the_quality_report_takes_new_stories(run, make):
    make(Scripted()).sample(20, out="shown.jsonl")
    ThreadGenerator(Scripted()).fit(classes=CLASSES).sample(20, out="described.jsonl")
    for name in ("shown.jsonl", "described.jsonl"):
        report = json.loads(run("quality", "sample", name, "--json"))
        assert report["shape"]["nodes"]["real"] <= 4 and report["told_apart_auc"]["sources"] > 0.9
