"""The served page, in headless Chromium. What it shares with the file is tested in tests/report."""

from dataclasses import replace
from functools import partialmethod

import pytest
from browsing import MARKUP, chromium, downloaded, listed, open_id, press, profile, rows_of
from fakes import thread
from playwright.sync_api import expect
from serving import give, held, learnt

import fhgraph
from fhgraph.server import listening, review
from fhgraph.server.access import Access
from fhgraph.server.service import Service

TOKEN = "a-token-that-is-long-enough"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, serve):
    """Opens a server's page. The browser closes before the server does."""
    origins = set()

    def visit(client, address="", login=""):
        page = context.new_page()
        origins.add(origin := f"127.0.0.1:{client.base_url.port}/")
        page.goto(f"http://{login}{origin}{address}")
        page.wait_for_selector("#review")
        return page

    with profile(browser, lambda url: any(origin in url for origin in origins)) as context:
        yield visit


def ranking(client):
    service = client.service
    scores = service.state.probabilities[:, service.state.detector.model.decision.positive]
    return [service.threads[i].id for i in (-scores).argsort(kind="stable")]


def shows(page, ids):
    page.wait_for_function(
        "ids => `${list.threads.map(thread => thread.id)}` === `${ids}`", arg=ids, polling=20
    )
    assert listed(page) == ids


def test_only_the_open_thread_is_explained(serve, visit, detector, monkeypatch, tmp_path):
    explain, explained = fhgraph.Detector.explain, []

    def noted(self, threads, **options):
        explained.extend(thread.id for thread in threads)
        return explain(self, threads, **options)

    monkeypatch.setattr(fhgraph.Detector, "explain", noted)
    page = visit(client := serve())
    ids = ranking(client)
    assert listed(page) == ids
    expect(page.locator("#reasons")).to_be_visible()
    with held(client.service.scorer):
        press(page, *"jjjj")  # those passed meanwhile are never asked for
        assert open_id(page) == ids[4] and "Explaining" in page.inner_text("#detail")
    expect(page.locator("#reasons")).to_be_visible()
    assert explained == [ids[0], ids[1], ids[4]]

    detector.report(client.service.threads, tmp_path / "r.html")
    from_file = page.context.browser.new_page()
    from_file.goto(f"{(tmp_path / 'r.html').as_uri()}#thread={ids[4]}")
    for part in (".post.source", "#reasons"):
        assert page.inner_text(part) == from_file.inner_text(part)
    from_file.close()


def test_verdicts_are_kept_learnt_and_undone(serve, visit):
    page = visit(client := serve())
    before = ranking(client)
    press(page, "2", "2", "1", "u")
    expect(page.locator("#tally")).to_have_text("2 verdicts, saved on the server")
    assert client.service.verdicts() == dict.fromkeys(before[:2], "non-rumour")
    assert downloaded(page) == client.get("/verdicts").content
    assert learnt(client)["version"] and ranking(client) != before
    shows(page, ranking(client))
    assert open_id(page) == before[2]  # it stays open, wherever it now ranks
    expect(page.locator("#reasons")).to_be_visible()

    give(client, {"id": before[5], "label": "rumour"})  # as another reviewer would
    page.reload()
    expect(page.locator(".row .verdict")).to_have_count(3)
    assert open_id(page) == before[2]


def test_a_thread_that_rises_past_the_reviewer_comes_next(serve, visit):
    page = visit(client := serve())
    service, before = client.service, ranking(client)
    press(page, "j", "j")
    probabilities = service.state.probabilities.copy()
    probabilities[service.positions[before[-1]]] = 0, 1
    service.state = service.state._replace(version=1, probabilities=probabilities)
    page.evaluate("watch(0)")
    shows(page, [before[-1], *before[:-1]])
    press(page, "1")
    assert open_id(page) == before[-1]


def test_the_threads_most_worth_labelling(serve, visit, monkeypatch):
    monkeypatch.setattr(review, "PICKS", 3)
    page = visit(client := serve())
    service = client.service
    page.click("text=Worth labelling")
    shows(page, first := [service.threads[i].id for i in service.select(3)])
    press(page, "1")
    expect(page.locator("#tally")).to_have_text("1 verdict, saved on the server")
    learnt(client)
    shows(page, [service.threads[i].id for i in service.select(3)])
    assert service.verdicts() == {first[0]: "rumour"} and open_id(page) == first[1]


def test_search_fetches_the_replies_within_a_budget(serve, visit, monkeypatch):
    def ending(name, replies):
        made = thread(name, parents=[-1, *[0] * replies])
        return replace(made, posts=[*made.posts, fhgraph.Post("last", "0", "un canular éhonté")])

    monkeypatch.setattr(review, "SEARCHED", 3 * 100)
    monkeypatch.setattr(review, "_PART", 10)
    page = visit(serve([thread("none"), ending("short", 2), ending("long", 30)]), "#q=ehonte")
    shows(page, ["short"])
    expect(page.locator("#replies mark")).to_have_text("éhonté")
    assert "only part of 1 long thread" in page.inner_text("#list-note")


def test_a_story_and_a_fact_check_behind_a_token(serve, visit, detector, tmp_path, monkeypatch):
    monkeypatch.setattr(Service, "__init__", partialmethod(Service.__init__, stories=True))
    text = f"the dam above the town has a crack {MARKUP}"
    claim = text[:-2].replace('"', '""')
    (tmp_path / "checks.csv").write_text(f'id,claim,url\nc,"{claim}",javascript:window.hit=1\n')
    threads = [thread(name, text=text) for name in (MARKUP, "a/b?c")]
    index = detector.load_fact_checks(tmp_path / "checks.csv")
    client = serve(threads, fact_checks=index, access=Access(TOKEN))
    assert client.get("/page/threads").status_code == client.get("/").status_code == 401

    page = visit(client, login=f"me:{TOKEN}@")
    expect(page.locator("#fact-checks")).to_contain_text(MARKUP[:-2])
    assert page.locator("img, b, #fact-checks a").count() == 0
    press(page, "s", "1")
    expect(page.locator("#tally")).to_have_text("2 verdicts, saved on the server")
    assert client.service.verdicts() == {MARKUP: "rumour", "a/b?c": "rumour"}


def test_verdicts_wait_for_a_server_with_the_same_threads(serve, visit, monkeypatch):
    threads = [thread(name, text=name) for name in "ab"]
    page = visit(client := serve(threads), "#thread=a")
    page.clock.install()
    bound, port = listening.bound, client.base_url.port
    monkeypatch.setattr(listening, "bound", lambda host, _: bound(host, port))
    page.route("**/page/state*", lambda route: route.abort())  # so it does not notice and reload
    other = serve([thread(name, text="another post") for name in "ab"])
    press(page, "1")
    expect(page.locator("#problems")).to_contain_text("not saved: the server has other threads")
    assert other.service.verdicts() == {} and rows_of(downloaded(page))[1:] == [
        ["a", "rumour", "a 0"]
    ]

    client = serve(threads)
    page.clock.fast_forward(3000)
    expect(page.locator("#tally")).to_have_text("1 verdict, saved on the server")
    assert client.service.verdicts() == {"a": "rumour"}


def test_without_data_the_page_says_what_to_do(serve, visit):
    page = visit(client := serve([]), "#view=picks&q=a")
    assert "fhgraph-serve MODEL DATA" in page.inner_text("#list")
    name = client.get("/page/name").json()
    assert client.get(f"/page/thread/0?of={name}").status_code == 404
    assert client.get("/page/texts?start=-1").status_code == 422
