"""Talking to a server under test."""

import csv
import io
import json
import threading
import time
from contextlib import contextmanager

from fhgraph.datasets.jsonl import to_line

JSON = {"Content-Type": "application/json"}


def as_json(thread):
    return json.loads(to_line(thread, set()))


def ask(client, threads, **options):
    body = json.dumps({"threads": [as_json(thread) for thread in threads], **options})
    return client.post("/predict", content=body, headers=JSON)


def records(client, threads, **options):
    answer = ask(client, threads, **options)
    assert answer.status_code == 200, answer.text
    return answer.json()["predictions"]


def scores(client, threads):
    return [record["probabilities"]["rumour"] for record in records(client, threads)]


def give(client, *verdicts, status=200):
    answer = client.post("/verdicts", content=json.dumps({"verdicts": verdicts}), headers=JSON)
    assert answer.status_code == status, answer.text
    return answer.json()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def learnt(client):
    """The server's health, once it has nothing left to learn."""
    until(lambda: not client.get("/health").json()["learning"])
    return client.get("/health").json()


@contextmanager
def held(scorer):
    """The scorer is busy for as long as the block lasts."""
    busy, release = threading.Event(), threading.Event()
    scorer.submit(lambda _: [busy.set(), release.wait()], [None])
    busy.wait()
    try:
        yield
    finally:
        release.set()


def queued(scorer, count):
    until(lambda: scorer._jobs.qsize() >= count)


def exported(client):
    rows = csv.DictReader(io.StringIO(client.get("/verdicts").content.decode("utf-8-sig")))
    return {row["id"]: row["label"] for row in rows}
