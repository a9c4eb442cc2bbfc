"""Stand-ins: a tiny encoder, small threads, a scripted chat model and a loopback server."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from fhgraph import Post, Thread
from fhgraph.methods import METHODS

STORED = Path(__file__).parents[1] / "stored"
ENCODER = str(STORED / "encoder")  # one BERT layer of random weights, reading letter by letter
_WORDS = "amber birch cloud delta ember fjord grove heron inlet juniper kelp lark moss otter"

trees = st.lists(st.integers(0, 10**6), max_size=30).map(
    lambda draws: [-1] + [draw % (i + 1) for i, draw in enumerate(draws)]
)


def thread(name, label=None, parents=(-1,), text="a post", **fields):
    posts = [Post(str(i), str(p) if i else None, f"{text} {i}") for i, p in enumerate(parents)]
    return Thread(name, posts, label, **fields)


def event(count, seed=0, labels=("rumour", "non-rumour"), **fields):
    """The test encoder reads letters, so each class has its own."""
    rng, threads = np.random.default_rng(seed), []
    for i in range(count):
        letters = list(("aeioubcd", "aeiouxyz")[i % 2])
        text = " ".join("".join(rng.choice(letters, 5)) for _ in range(8))
        threads.append(Thread(f"{seed}-{i}", [Post("p", None, text)], labels[i % 2], **fields))
    return threads


def settings_for(method, **wanted):
    """The tiny encoder, and those of the wanted settings that the method has."""
    own = METHODS[method].settings
    return {"encoder": ENCODER} | {k: value for k, value in wanted.items() if hasattr(own, k)}


def good_answer(seed, schema=None):
    rng = random.Random(seed)

    def post():
        return " ".join(rng.choices(_WORDS.split(), k=9))

    if schema and "confidence" in schema["required"]:
        return json.dumps(
            {"label": rng.choice(schema["properties"]["label"]["enum"]), "confidence": 1}
        )
    return json.dumps({name: post() for name in schema["required"]}) if schema else post()


class Scripted:
    """Answers well, unless `script(request)` returns something else."""

    name = "scripted"

    def __init__(self, script=lambda request: None):
        self.script, self.requests = script, []

    def chat(self, request):
        self.requests.append(request)
        answer = self.script(request)
        return good_answer(request.seed, request.schema) if answer is None else answer


def completion(content, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"total_tokens": 100}}


def good_completion(body):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return 200, completion(good_answer(body.get("seed", 0), schema))


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def answer_line(request, respond=good_completion):
    """What OpenAI's Batch API writes for a line of a request file."""
    status, body = respond(request["body"])
    response = {"status_code": status, "request_id": "req", "body": body}
    return {"custom_id": request["custom_id"], "response": response, "error": None}


def answer_file(path, answer=answer_line):
    """Answers a request file beside it, last line first."""
    lines = [json.dumps(answer(request)) + "\n" for request in reversed(lines_of(path))]
    Path(path).with_name(f"answers-to-{Path(path).name}").write_text("".join(lines))


class Server(ThreadingHTTPServer):
    """`respond(body)` gives (status, payload[, headers]), or None to drop the connection."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond, self.bodies, self.seen = good_completion, [], []
        self.listing = 200, {"data": [{"id": "only"}]}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients that time out or are killed are part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(self.server.listing)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self._send(self.server.respond(body))

    def _send(self, response):
        self.server.seen.append((self.path, dict(self.headers), self.client_address))
        if response is None:
            self.close_connection = True
            return
        status, payload, headers = (*response, {})[:3]
        content = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
