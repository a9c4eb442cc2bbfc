"""Every server here listens on loopback. Other hosts and sites are only named, in headers."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes import thread
from serving import JSON, as_json, ask, give, held, queued, records, until

from fhgraph import InputError
from fhgraph.server.access import Access
from fhgraph.server.guard import Limits

TOKEN = "a-token-for:these-tests"
ROUTES = [("GET", path) for path in ("/", "/health", "/verdicts", "/openapi.json", "/absent")]
ROUTES += [("POST", path) for path in ("/predict", "/verdicts", "/save")]


def statuses(client, headers=None, **options):
    return {client.request(*route, headers=headers, **options).status_code for route in ROUTES}


def begin(client, headers, body=b""):
    """A connection on which a request has been started."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}{headers}\r\n\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(InputError, match="needs a token in FHGRAPH_SERVE_TOKEN"):
        Access().check_address(host)
    Access(TOKEN).check_address(host)
    for own in ("127.0.0.1", "::1", "localhost"):
        Access().check_address(own)


@pytest.mark.parametrize("token", ["", "secret", "long enough, but with spaces", "é" * 20])
def test_a_weak_or_unsendable_token_is_refused(token):
    with pytest.raises(InputError, match="16 or more"):
        Access(token)


def test_a_token_guards_every_route_for_programs_and_browsers(serve):
    client = serve(access=Access(TOKEN))
    assert statuses(client) == statuses(client, params={"token": TOKEN}) == {401}
    assert statuses(client, auth=(TOKEN, "wrong")) == {401}
    for wrong in (f"Bearer {TOKEN}x", "Bearer", TOKEN, "Basic !", b"Basic \xe9", b"Bearer \xe9"):
        assert statuses(client, {"Authorization": wrong}) == {401}
    assert client.get("/").headers["www-authenticate"].startswith("Basic ")  # a browser then asks
    assert client.get("/health", auth=("anyone", TOKEN)).status_code == 200
    client.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "review.example"})
    assert records(client, [thread("t")])
    described = client.get("/openapi.json")
    assert described.json()["security"] and TOKEN not in described.text + repr(Access(TOKEN))
    assert statuses(client, {"Origin": "http://other.example"}) == {403}


def test_a_name_that_was_pointed_at_this_machine_is_refused(serve):
    client = serve()
    for host in ("other.example:8000", "localhost.example", "127.0.0.1.example", "0.0.0.0:8000"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert statuses(client, own) == {403}
    for host in ("localhost", "LocalHost:9000", "127.0.0.1:1", "[::1]", "[::1]:8000"):
        assert client.get("/health", headers={"Host": host}).status_code == 200


def test_another_site_can_neither_read_nor_post(serve, sample):
    client = serve()
    body = {"verdicts": [{"id": sample.test[0].id, "label": "rumour"}]}
    for foreign in [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},  # another port is another origin
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]:
        assert statuses(client, foreign, json=body) == {403}
        asked = client.options("/verdicts", headers=foreign)
        assert not any(name.startswith("access-control") for name in asked.headers)
    form = client.post(
        "/verdicts", content=json.dumps(body), headers={"Content-Type": "text/plain"}
    )
    assert form.status_code == 415 and not client.service.verdicts()

    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).status_code != 403
    assert client.get("/verdicts", headers=link).status_code == 403
    for own in ({"Origin": str(client.base_url).rstrip("/")}, {"Sec-Fetch-Site": "same-origin"}):
        answer = client.post("/verdicts", json=body, headers=own)
        assert answer.status_code == 200 and answer.headers["x-frame-options"] == "DENY"


def test_a_large_body_is_refused_before_it_has_all_come(serve):
    client = serve([], limits=Limits(body=1000))
    full = json.dumps({"threads": [as_json(thread("t"))]}).ljust(1000).encode()
    for body, status in ((full, 200), (full + b" ", 413)):
        for content in (body, iter([body[:600], body[600:]])):  # the second is sent in chunks
            answer = client.post("/predict", content=content, headers=JSON)
            assert answer.status_code == status
    assert "1,000 bytes" in answer.json()["detail"]
    chunk = b"7d0\r\n" + b" " * 2000 + b"\r\n"
    for start in (["Content-Length: 99999999999"], ["Transfer-Encoding: chunked", chunk]):
        with begin(client, *start) as unfinished:
            assert unfinished.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("limits", [Limits(requests=3), Limits(queued=3500)])
def test_a_full_queue_refuses_at_once_and_shuts_out_no_reviewer(serve, sample, limits):
    client, one = serve(limits=limits), [thread("t", text="x" * 900)]
    for _ in range(2):  # the places are given back
        with ThreadPoolExecutor(3) as pool, held(client.service.scorer):
            waiting = [pool.submit(records, client, one) for _ in range(3)]
            queued(client.service.scorer, 3)
            refused = ask(client, one)
            assert refused.status_code == 503 and refused.headers["retry-after"] == "1"
            assert "queue is at its limit" in refused.json()["detail"]
            assert client.get("/health").status_code == 200
            give(client, {"id": sample.test[0].id, "label": "rumour"})
        assert all(future.result() for future in waiting)


def test_a_body_that_stalls_or_breaks_off_gives_its_place_back(serve):
    client = serve([], limits=Limits(requests=1, body_seconds=0.2))
    with begin(client, "Content-Length: 100", b"{") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 408"
    begin(client, "Content-Length: 100", b"{").close()
    until(lambda: ask(client, [thread("t")]).status_code == 200)
