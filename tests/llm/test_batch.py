import json

import pytest
from fakes import answer_file, answer_line, completion, good_answer, lines_of

from fhgraph import InputError
from fhgraph.llm import BatchFiles, Endpoint, Request, batch
from fhgraph.llm.dispatch import Dispatcher

SCHEMA = {"required": ["p1"]}
REQUESTS = [Request([{"role": "user", "content": "Hi"}], 50, 0.5, n, SCHEMA) for n in range(4)]
GOOD = [good_answer(request.seed, SCHEMA) for request in REQUESTS]


@pytest.fixture
def ask(tmp_path):
    """One run: its answers, and the names of the files that wait."""

    def ask(budget=None):
        files = BatchFiles(tmp_path, "model")
        answers = list(Dispatcher(files, 1, budget).answers(REQUESTS))
        return [a.problem or a.text for a in answers], [path.name for path in files.waiting]

    return ask


def test_a_request_file_holds_what_a_server_would_be_sent(ask, tmp_path, server, monkeypatch):
    monkeypatch.setenv("FHGRAPH_LLM_API_KEY", "secret")
    assert ask() == ask() == ([], ["requests-1.jsonl"])
    [path] = tmp_path.iterdir()
    Endpoint(server.url, "model").chat(REQUESTS[0])
    line = lines_of(path)[0]
    assert len(line.pop("custom_id")) == 12 and "secret" not in path.read_text()
    assert line == {"method": "POST", "url": "/v1/chat/completions", "body": server.bodies[0]}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda body: {"status_code": 200, "body": body},
        lambda body: {"body": {"choices": [{"message": body["choices"][0]["message"]}]}},
        lambda body: body,
    ],
    ids=["whole", "least", "early vLLM"],
)
def test_answers_come_in_any_order_and_are_cached(ask, tmp_path, wrap):
    def answer(request):
        body = answer_line(request)["response"]["body"]
        return {"custom_id": request["custom_id"], "response": wrap(body)}

    ask()
    answer_file(tmp_path / "requests-1.jsonl", answer)
    assert ask() == (GOOD, [])
    (tmp_path / "answers-to-requests-1.jsonl").unlink()
    assert ask() == (GOOD, [])


def test_damaged_lines_are_reported_and_lose_nothing(ask, tmp_path, caplog):
    ask()
    a, b, c, d = map(answer_line, lines_of(tmp_path / "requests-1.jsonl"))
    expired = b | {"response": None, "error": {"code": "batch_expired", "message": "Too late"}}
    again = a | {"response": {"body": completion("another")}}
    lines = map(json.dumps, [a, again, expired, c, a | {"custom_id": "odd"}, {}, d])
    (tmp_path / "out.jsonl").write_text("\ufeff" + "\r\n".join(lines)[:-20], "utf-8")
    assert ask() == ask() == (GOOD[:1], ["requests-2.jsonl"])
    for note in ("1 already", "1 with an id", "1 without a custom_id", "1 cut off", "Too late"):
        assert note in caplog.text
    asked = [line["custom_id"] for line in lines_of(tmp_path / "requests-2.jsonl")]
    assert asked == [b["custom_id"], d["custom_id"]]
    answer_file(tmp_path / "requests-2.jsonl")
    assert ask() == (GOOD, [])


def test_a_failed_batch_is_asked_once_more_without_the_refused_field(ask, tmp_path):
    error = {"error": {"message": "Unsupported parameter", "param": "max_tokens"}}
    ask()
    answer_file(tmp_path / "requests-1.jsonl", lambda r: answer_line(r, lambda _: (400, error)))
    assert ask() == ask() == ([], ["requests-2.jsonl"])
    body = lines_of(tmp_path / "requests-2.jsonl")[0]["body"]
    assert body["max_completion_tokens"] == 50 and "max_tokens" not in body


def test_replies_are_read_as_a_servers_are(ask, tmp_path):
    replies = [
        (200, completion("<think>Hm</think>Yes")),
        (200, completion("Ye", "length")),
        (200, completion(None, refusal="No")),
        (400, {"error": {"message": "Over the maximum context length"}}),
    ]
    ask()
    answer_file(
        tmp_path / "requests-1.jsonl", lambda r: answer_line(r, lambda b: replies[b["seed"]])
    )
    assert ask() == (["Yes", "truncated", "refusal", "prompt too long"], [])


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 800)])
def test_files_keep_to_the_limits(ask, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(batch, limit, value)
    assert ask() == ask() == ([], ["requests-1.jsonl", "requests-2.jsonl"])
    assert [len(lines_of(path)) for path in tmp_path.iterdir()] == [2, 2]


def test_the_budget_bounds_what_is_asked(ask, tmp_path):
    assert ask(budget=120) == ask(budget=120) == ([], ["requests-1.jsonl"])
    answer_file(tmp_path / "requests-1.jsonl")
    assert ask(budget=120) == (GOOD[:2], ["requests-2.jsonl"])


def test_a_name_and_a_folder_are_needed(tmp_path):
    with pytest.raises(InputError, match="--llm-model"):
        BatchFiles(tmp_path, "")
    with pytest.raises(InputError, match="need a folder"):
        BatchFiles(__file__, "model")
