import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from fakes import completion

from fhgraph import InputError
from fhgraph.errors import OutageError
from fhgraph.llm import Answer, Endpoint, Request, choose_model, endpoint

REQUEST = Request([{"role": "user", "content": "Hi"}], 50, 0.9, 7, {"type": "object"})
OK = 200, completion("fine")
HARMONY = (
    "<|channel|>analysis<|message|>hm<|end|><|start|>assistant"
    "<|channel|>final<|message|>fine<|return|>"
)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=asked.append))
    return asked


def script(server, *responses):
    remaining = iter(responses)
    server.respond = lambda body: next(remaining)
    return Endpoint(server.url, "m", "secret-key")


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def test_requests_are_standard_and_share_a_connection(server):
    model = script(server, OK, OK)
    assert model.chat(REQUEST) == model.chat(REQUEST) == Answer("fine", None, 100)
    schema = {"name": "posts", "strict": True, "schema": {"type": "object"}}
    assert server.bodies[0] == {
        "model": "m",
        "messages": REQUEST.messages,
        "max_tokens": 50,
        "temperature": 0.9,
        "seed": 7,
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    (path, headers, first), (_, _, second) = server.seen
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret-key")
    assert first == second


def test_refused_fields_are_learnt(server):
    model = script(
        server,
        (400, error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
        (400, error("Unsupported value", param="temperature")),
        (422, {"detail": "json_schema is not supported"}),
        OK,
        OK,
    )
    assert model.chat(REQUEST).text == model.chat(REQUEST).text == "fine"
    assert server.bodies[-1].keys() == {"model", "messages", "max_completion_tokens", "seed"}


@pytest.mark.parametrize(
    ("response", "text", "problem"),
    [
        ((200, completion("<think>hm</think> fine")), "fine", None),
        ((200, completion("hm</think>fine", reasoning="hm")), "fine", None),
        ((200, completion([{"type": "text", "text": "fine"}])), "fine", None),
        ((200, completion("<thought>hm</thought>fine")), "fine", None),
        ((200, completion("[THINK]hm[/THINK]fine")), "fine", None),
        ((200, completion("<|channel>thought\nhm<channel|>fine")), "fine", None),
        ((200, completion(HARMONY)), "fine", None),
        ((200, completion("<|channel>thought\nhm", "length")), "", "truncated"),
        ((200, completion("fi", "content_filter: PROHIBITED_CONTENT")), "fi", "refusal"),
        ((200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}), "", "refusal"),
        ((200, {"choices": [{"finish_reason": "length"}]}), "", "truncated"),
        ((200, completion("<think>hm", "length")), "", "truncated"),
        ((200, completion("fi", "length")), "fi", "truncated"),
        ((200, completion(None)), "", "empty"),
        ((200, completion(None, refusal="No")), "", "refusal"),
        ((200, completion(None, "content_filter")), "", "refusal"),
        ((400, error("Blocked", code="content_filter")), "", "refusal"),
        ((403, error("Your input was flagged")), "", "refusal"),
        ((400, error("max_tokens", code="context_length_exceeded")), "", "prompt too long"),
        ((400, error("Too big", type="exceed_context_size_error")), "", "prompt too long"),
    ],
)
def test_answers(server, response, text, problem):
    answer = script(server, response).chat(REQUEST)
    assert (answer.text, answer.problem) == (text, problem)


@pytest.mark.parametrize(
    "response",
    [
        (200, completion("", "length")),
        (200, completion("Just the", "length")),
        (400, error("Could not finish because max_tokens or model output limit was reached.")),
        (400, error("Failed to generate JSON.", code="json_validate_failed")),
    ],
)
def test_reasoning_that_uses_up_the_limit_raises_it(server, response):
    model = script(server, response, OK)
    first, second = model.chat(REQUEST), model.chat(REQUEST)
    assert (first.problem, second.problem) == ("truncated", None) and first.tokens >= 50
    assert [body["max_tokens"] for body in server.bodies] == [50, 2098]


def test_an_answer_that_rambles_on_gets_no_more_room(server):
    model = script(server, (200, completion("and so on " * 20, "length")), OK)
    assert [model.chat(REQUEST).problem for _ in range(2)] == ["truncated", None]
    assert [body["max_tokens"] for body in server.bodies] == [50, 50]


@pytest.mark.parametrize(
    "message", ["The maximum context length is 8192 tokens.", "max_tokens is too large: 8242."]
)
def test_room_for_reasoning_steps_back_to_what_the_server_allows(server, message):
    def respond(body):
        if body["max_tokens"] > 8192:
            return 400, error(message)
        return OK if body["max_tokens"] > 3000 else (200, completion(None, "length"))

    server.respond, model = respond, Endpoint(server.url, "m", tries=1)
    assert [model.chat(REQUEST).problem for _ in range(4)] == [*["truncated"] * 2, None, None]
    assert [body["max_tokens"] for body in server.bodies] == [50, 2098, 8242, 4146, 4146]


def test_one_long_prompt_does_not_take_the_room_from_others(server):
    too_long = 400, error("Too big", code="context_length_exceeded")
    model = script(server, (200, completion("", "length")), *[too_long] * 5, OK)
    assert [model.chat(REQUEST).problem for _ in range(3)] == ["truncated", "prompt too long", None]
    assert [body["max_tokens"] for body in server.bodies[-2:]] == [50, 2098]


@pytest.mark.parametrize(
    ("payload", "field"),
    [
        ([error('Unknown name "seed"')], "seed"),
        (error("Provider returned error", metadata={"raw": "no json_schema"}), "response_format"),
    ],
)
def test_a_wrapped_cause_is_read(server, payload, field):
    assert script(server, (400, payload), OK).chat(REQUEST).text == "fine"
    assert server.bodies[0].keys() - server.bodies[1].keys() == {field}


@pytest.mark.parametrize(
    "response",
    [
        (400, error("System role not supported")),
        (400, error("'messages[0].role' does not support 'system' with this model.")),
        (400, [error("Developer instruction is not enabled for this model")]),
        (500, error("Conversation roles must alternate user/assistant")),
    ],
)
def test_a_refused_system_turn_goes_into_the_users(server, response):
    request = Request([{"role": "system", "content": "Be brief."}, *REQUEST.messages], 50, 1, 0)
    model = script(server, response, OK, OK)
    assert model.chat(request).text == model.chat(request).text == "fine"
    merged = [{"role": "user", "content": "Be brief.\n\nHi"}]
    assert [body["messages"] for body in server.bodies] == [request.messages, merged, merged]


def test_credit_that_runs_out_stops_the_run_at_once(server):
    model = script(server, OK, (400, error("Your credit balance is too low.")))
    model.check()
    with pytest.raises(InputError, match="out of credit"):
        model.chat(REQUEST)


@pytest.mark.parametrize(
    "response",
    [
        (429, {}),
        (429, {}, {"Retry-After": 86400}),
        (502, b"Bad gateway"),
        (529, error("Overloaded")),
        (200, error("Overloaded")),
        (200, error("Upstream failed", code=503)),
    ],
)
def test_a_busy_server_is_an_outage(server, response):
    server.respond = lambda body: response
    with pytest.raises(OutageError, match="run again later"):
        Endpoint(server.url, "m").check()


@pytest.mark.parametrize(
    "failure",
    [
        None,
        (500, error("Context size has been exceeded.")),
        (503, b"Loading"),
        (429, {"message": "Slow down"}),
        (200, error("Upstream failed", code=502)),
        (200, {"choices": [{"error": {"message": "Failed"}, "finish_reason": "error"}]}),
        (200, {"choices": []}),
        (200, b'{"choi'),
    ],
)
def test_passing_failures_are_retried_with_growing_pauses(server, pauses, failure):
    assert script(server, failure, failure, failure, OK).chat(REQUEST).text == "fine"
    assert len(pauses) == 3 and pauses == sorted(pauses)


def test_retry_after_is_obeyed(server, pauses):
    later = formatdate(time.time() + 100, usegmt=True)
    headers = [{"Retry-After": 7}, {"retry-after-ms": 4500}, {"Retry-After": later}]
    script(server, *((429, {}, header) for header in headers), OK).chat(REQUEST)
    assert pauses == [7, 4.5, pytest.approx(100, abs=10)]


def test_a_slow_answer_times_out_and_is_retried(server):
    server.respond = lambda body: time.sleep(3 if len(server.bodies) == 1 else 0) or OK
    assert Endpoint(server.url, "m", timeout=0.5).chat(REQUEST).text == "fine"
    assert len(server.bodies) >= 2


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, error("Incorrect key:\nsecret-key")), "FHGRAPH_LLM_API_KEY"),
        ((404, error("model 'm' not found")), "FHGRAPH_LLM_MODEL"),
        ((429, error("Quota", type="insufficient_quota", code="other")), "out of credit"),
        ((200, error("No credit", code=402)), "out of credit"),
        ((307, b"", {"Location": "/elsewhere"}), "FHGRAPH_LLM_BASE_URL"),
    ],
)
def test_final_failures_stop_at_once_in_one_line_without_the_key(server, response, message):
    with pytest.raises(InputError, match=message) as caught:
        script(server, response).chat(REQUEST)
    assert len(server.seen) == 1
    assert "secret-key" not in str(caught.value) and "\n" not in str(caught.value)


def test_a_wrong_address_or_path_gives_up_soon(server, pauses):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound but not listening: connections are refused
        with pytest.raises(OutageError, match="server is running"):
            Endpoint(f"http://127.0.0.1:{ours.getsockname()[1]}", "m").check()
    assert sum(pauses) < 4
    server.respond = lambda body: (200, {"error": "Unexpected endpoint"})
    with pytest.raises(InputError, match="ends in /v1"):
        Endpoint(server.url, "m").check()
    assert sum(pauses) < 8


def test_one_lost_request_is_survived_but_a_dead_server_is_not(server):
    model = script(server, OK, *[(500, {})] * 30)
    assert [model.chat(REQUEST).problem for _ in range(3)] == [None, *["server error"] * 2]
    with pytest.raises(OutageError, match="run again later"):
        model.chat(REQUEST)


def test_one_prompt_that_the_server_dislikes_does_not_stop_the_run(server):
    model = script(server, OK, (400, error("Invalid prompt")), OK)
    assert [model.chat(REQUEST).problem for _ in range(3)] == [None, "server error", None]


def test_a_model_list_that_never_comes_is_a_clear_error(server, pauses):
    server.listing = 503, error("Loading model")
    with pytest.raises(OutageError, match="answered 503"):
        Endpoint(server.url)


def test_the_environment_chooses_the_model(server, monkeypatch):
    monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", f"{server.url}/?api-version=1")
    monkeypatch.setenv("OPENAI_API_KEY", "for OpenAI only")
    assert choose_model().name == "only"
    [(path, headers, _)] = server.seen
    assert path == "/v1/models?api-version=1" and "Authorization" not in headers
    server.listing = 200, {"data": [{"id": "a"}, {"id": "b"}]}
    with pytest.raises(InputError, match="name one in FHGRAPH_LLM_MODEL"):
        choose_model()
    monkeypatch.setenv("FHGRAPH_LLM_MODEL", "b")
    assert choose_model().name == "b"
