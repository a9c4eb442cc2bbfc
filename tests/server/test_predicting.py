import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fakes import ENCODER, thread
from hypothesis import given
from hypothesis import strategies as st
from serving import JSON, as_json, ask, give, held, queued, records, until

import fhgraph
from fhgraph import Detector, InputError, Post
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.server import schemas
from fhgraph.server.scorer import BATCH
from fhgraph.thread import as_threads


def rounded(value):
    """Sums in another order, as in another batch, differ in their last digits."""
    return json.loads(json.dumps(value), parse_float=lambda x: pytest.approx(float(x), abs=1e-3))


@pytest.fixture
def batches(monkeypatch):
    """The ids in each batch that is scored. A thread named `poison` fails its batch."""
    seen, predictions = [], Detector.predictions

    def watched(self, threads, **options):
        seen.append([thread.id for thread in as_threads(threads, texts=True)])
        if "poison" in seen[-1]:
            raise InputError("this thread cannot be scored")
        if "bug" in seen[-1]:
            raise KeyError("a secret")
        return predictions(self, threads, **options)

    monkeypatch.setattr(Detector, "predictions", watched)
    return seen


@pytest.fixture
def checks(sample, tmp_path):
    claims = [{"id": t.id, "claim": t.source.text, "verdict": "False"} for t in sample.test]
    (path := tmp_path / "checks.jsonl").write_text("\n".join(map(json.dumps, claims)))
    return path


def test_each_option_gives_the_records_of_fhgraph_predict(
    serve, run, model, detector, sample, checks
):
    client = serve([], fact_checks=detector.load_fact_checks(checks))
    fhgraph.save(threads := sample.test[:6], "threads.jsonl")
    for options, flags in [
        ({"fact_checks": False, "recall": 1, "base_rate": 0.02}, "--recall 1 --base-rate 0.02"),
        ({"fact_checks": False, "precision": 0.2}, "--precision 0.2"),
        ({"fact_checks": False}, ""),  # and no earlier goal has stuck
        ({"ranked": True, "stories": True}, "--ranked --stories --fact-checks checks.jsonl"),
        ({"explain": True}, "--explain --fact-checks checks.jsonl"),
    ]:
        lines = run("predict", model, "threads.jsonl", *flags.split()).splitlines()
        found = records(client, threads, **options)
        assert found == rounded(list(map(json.loads, lines)))
        schemas.Predictions(predictions=found)  # which has no field that is not described
    assert found[0]["fact_checks"][0]["id"] == threads[0].id
    assert records(client, []) == records(client, [], stories=True) == []


def test_concurrent_requests_share_a_batch_but_no_story(serve, batches):
    client, threads = serve([]), [thread(f"t{n}", text="the dam has burst") for n in range(8)]
    batches.clear()
    with ThreadPoolExecutor(8) as pool, held(client.service.scorer):
        answers = pool.map(lambda one: records(client, [one], stories=True), threads)
        queued(client.service.scorer, 8)
    assert [(one["id"], one["story"]) for [one] in answers] == [(t.id, t.id) for t in threads]
    assert list(map(len, batches)) == [8]


def test_a_request_that_fails_in_a_batch_harms_no_other(serve, batches):
    client, names = serve([]), ["a", "poison", "b", "bug", "c"]
    with ThreadPoolExecutor(5) as pool, held(client.service.scorer):
        answers = pool.map(lambda name: ask(client, [thread(name)]), names)
        queued(client.service.scorer, 5)
    answers = list(answers)
    assert [answer.status_code for answer in answers] == [200, 422, 200, 500, 200]
    assert [answer.json()["predictions"][0]["id"] for answer in answers[::2]] == names[::2]
    assert answers[1].json() == {"detail": "this thread cannot be scored"}
    assert "secret" not in answers[3].json()["detail"]


def test_a_small_request_does_not_wait_for_all_of_a_large_one(serve, batches):
    client = serve([])
    scorer = client.service.scorer
    batches.clear()
    with ThreadPoolExecutor(2) as pool, held(scorer):
        large = pool.submit(records, client, [thread(str(n)) for n in range(3 * BATCH)])
        queued(scorer, 1)
        pool.submit(records, client, [thread("small")])
        queued(scorer, 2)
    assert [record["id"] for record in large.result()] == [str(n) for n in range(3 * BATCH)]
    assert "small" in batches[1]


def test_scoring_stops_when_its_client_has_gone(serve, batches):
    client = serve([])
    scorer = client.service.scorer
    body = json.dumps({"threads": [as_json(thread(str(n))) for n in range(3 * BATCH)]})
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    batches.clear()
    with held(scorer):
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as gone:
            gone.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            queued(scorer, 1)
        client.get("/health")
    until(lambda: batches)
    for name in "ab":
        records(client, [thread(name)])
    assert batches[1:] == [["a"], ["b"]]


def test_only_the_new_posts_of_a_returning_thread_are_encoded(serve, sample, monkeypatch):
    every_post = Detector(encoder=ENCODER, epochs=1, project_replies=False)
    client = serve([], detector=every_post.fit(sample.train[:40], sample.validation))
    encoded, tokenize = [], TextEncoder._tokenize
    monkeypatch.setattr(
        TextEncoder, "_tokenize", lambda self, texts: encoded.extend(texts) or tokenize(self, texts)
    )
    early = thread("grows", parents=(-1, 0, 0), text="a thread that grows")
    late = replace(early, posts=[*early.posts, Post("new", "1", "one more reply")])
    assert records(client, [early])[0]["replies_read"] == 2 and len(encoded) == 3
    assert records(client, [late])[0]["replies_read"] == 3 and encoded[3:] == ["one more reply"]
    client = serve([])  # the default projects replies, and so has nothing left to encode
    records(client, [early])
    encoded.clear()
    assert records(client, [late])[0]["replies_read"] == 3 and not encoded


def test_a_bad_request_gets_one_line_that_names_the_cause(serve):
    client, good = serve([]), as_json(thread("good"))
    cycle = [good["posts"][0], *({"id": a, "parent": b, "text": "x"} for a, b in ("ab", "ba"))]
    for body, status, cause in [
        (b'{"threads": [', 400, "not JSON (Expecting value, character 13)"),
        ('{"threads": ["é"]}'.encode("cp1252"), 400, "not JSON in UTF-8"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"", 422, "one JSON object"),
        ([good], 422, "one JSON object"),
        ({}, 422, "threads: field required"),
        ({"threads": [good], "explian": True}, 422, "explian: no such field"),
        ({"threads": [good], "explain": "yes"}, 422, "explain: input should be a valid boolean"),
        ({"threads": [good, "a post"]}, 422, 'must be one object with an "id"'),
        ({"threads": [good, {"id": 1, "posts": [{}]}]}, 422, "threads[1]: every post needs"),
        ({"threads": [{"id": "c", "posts": cycle}]}, 422, "cycle"),
        ({"threads": [0] * (schemas.MOST + 1)}, 422, "at most 10000"),
        ({"threads": [good], "recall": 2}, 422, "at most 1"),
        ({"threads": [good], "recall": 0}, 422, "above 0"),
        ({"threads": [good], "base_rate": float("nan")}, 422, "base"),
        ({"threads": [good], "recall": 0.5, "precision": 0.5}, 422, "not both"),
        ({"threads": [good], "fact_checks": True}, 422, "--fact-checks FILE"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body)
        answer = client.post("/predict", content=content, headers=JSON)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    answer = client.post("/predict", content=json.dumps({"threads": [good]}))
    assert answer.status_code == 415 and "application/json" in answer.json()["detail"]


def test_text_as_platforms_deliver_it_is_scored(serve):
    client, odd = serve([]), thread("half \ud83d", text="cut in an emoji \ud83d\x00")
    [record] = records(client, [odd], explain=True, stories=True)
    assert record["id"] == odd.id
    marked = b"\xef\xbb\xbf" + json.dumps({"threads": [as_json(odd)]}).encode()
    assert client.post("/predict", content=marked, headers=JSON).status_code == 200
    give(client, {"thread": as_json(odd), "label": "rumour"})
    assert [t.posts for t in serve([]).service.named_verdicts().values()] == [odd.posts]


def test_no_value_in_any_field_fails_the_server(serve):
    client = serve([])
    atoms = st.sampled_from([None, True, "", "0", "\ud83d", 10**400, -1]) | st.floats() | st.text()
    keys = st.sampled_from(["id", "strategy", "model", "seed", "derived_from"])
    values = st.recursive(atoms, lambda some: st.lists(some) | st.dictionaries(keys, some))
    fields = "id posts label event split synthetic confidence parent text time recall thread"

    @given(st.sampled_from(fields.split()), values)
    def check(field, value):
        good, change = as_json(thread("t")), {field: value}
        threads = [good | change, good | {"posts": [good["posts"][0] | change]}]
        verdicts = [{"thread": one, "label": "rumour"} for one in threads]
        for path, body in [
            *(("/predict", {"threads": [one]}) for one in threads),
            ("/predict", {"threads": []} | change),
            ("/verdicts", {"verdicts": [*verdicts, {"thread": good, "label": None} | change]}),
        ]:
            answer = client.post(path, content=json.dumps(body), headers=JSON)
            assert answer.status_code in (200, 422), answer.text

    check()


def test_the_description_is_true_and_loads_nothing(serve, tmp_path):
    client = serve(out=tmp_path / "out")
    text = client.get("/openapi.json").text
    paths = json.loads(text)["paths"]
    assert {path: set(methods) for path, methods in paths.items()} == {
        "/predict": {"post"},
        "/verdicts": {"get", "post"},
        "/save": {"post"},
        "/health": {"get"},
    }
    assert "://" not in text and "HTTPValidationError" not in text
    assert {client.get(path).status_code for path in ("/docs", "/redoc")} == {404}
    for path, status, answer in [
        ("/predict", "200", ask(client, [thread("t")])),
        ("/predict", "4XX", client.post("/predict", json={})),
        ("/verdicts", "200", client.post("/verdicts", json={"verdicts": []})),
        ("/save", "200", client.post("/save")),
        ("/health", "200", client.get("/health")),
    ]:
        described = paths[path][answer.request.method.lower()]["responses"][status]["content"]
        name = described[answer.headers["content-type"]]["schema"]["$ref"].rpartition("/")[2]
        getattr(schemas, name).model_validate(answer.json())
