"""The HTML report, in headless Chromium."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from fakes import thread
from playwright.sync_api import sync_playwright

import fhgraph
from fhgraph.report.page import entry as entry_for
from fhgraph.report.page import write

MARKUP = '</script><img src=x onerror="window.hit=1"><b>bold</b> $data <!-- \ud83d'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def opened(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield opened
    page.close()
    assert len(requests) == 1 and not errors


def test_ranking_filtering_and_marked_replies(run, model, opened):
    printed = run("predict", model, "sample", "--explain", "--ranked", "--report", "r.html")
    records, page = list(map(json.loads, printed.splitlines())), opened("r.html")
    assert "a prompt for review, not a fact check" in page.inner_text("header")
    scores = [f"{record['probabilities']['rumour']:.2f}" for record in records]
    page.click("#more")
    assert page.locator(".score").all_inner_texts() == scores
    page.select_option("#kind", "flagged")
    assert page.locator(".row").count() == sum(record["label"] == "rumour" for record in records)

    page.select_option("#kind", "all")
    record = next(record for record in records if record["replies"])
    page.fill("#search", record["id"].upper())
    [shown] = [t for t in fhgraph.load("sample") if t.id == record["id"]]
    assert page.locator(".tree circle").count() == len(shown.posts)
    assert page.locator("circle.up, circle.down").count() == len(record["replies"])
    named = {p.text for p in shown.posts if p.id in {reply["id"] for reply in record["replies"]}}
    assert set(page.locator(".post.up p, .post.down p").all_inner_texts()) == named
    page.fill("#search", "no such words")
    assert page.inner_text("#count") == "0 of 120"


def test_markup_is_shown_as_text(detector, opened, tmp_path):
    made = thread(MARKUP, "rumour", [-1, 0], MARKUP, event=MARKUP)
    detector.report([made], tmp_path / "r.html", detector.evaluate([made]))
    page = opened(tmp_path / "r.html")
    for place in (".excerpt", ".post.source", "#detail h2", "#evaluation"):
        assert MARKUP[:-2] in page.inner_text(place)
    assert page.locator("img, b").count() == 0 and page.evaluate("window.hit") is None


def test_an_evaluation(run, model, opened):
    scores = json.loads(run("evaluate", model, "sample", "--report", "r.html", "--json"))
    page = opened("r.html")
    cells = page.locator(".card", has_text="Confusion").locator("td").all_inner_texts()
    assert list(map(int, cells)) == [n for row in scores["confusion"] for n in row]
    assert page.locator(".chart").count() == 2
    assert "108 seen in training" in page.inner_text("#evaluation")
    assert sum(row["threads"] for row in scores["events"]) == scores["top"][-1]["threads"] == 12
    page.select_option("#kind", "wrong")
    assert page.locator(".row").count() == round(12 * (1 - scores["micro_f1"]))


def test_many_and_huge_threads_build_only_a_page(detector, opened, tmp_path):
    huge = replace(thread("huge", parents=range(-1, 4999)), source_missing=True)
    entry = entry_for(detector.model, huge, detector.explain([huge])[0])
    others = [entry | {"id": f"t{i}", "posts": entry["posts"][:9]} for i in range(4999)]
    write(tmp_path / "r.html", detector.model, [entry, *others])
    page = opened(tmp_path / "r.html")
    assert (page.inner_text("#count"), page.locator(".row").count()) == ("5,000 of 5,000", 100)
    assert "4,900 later replies" in page.inner_text("#detail")
    assert "source is not in the data" in page.inner_text("#detail")
