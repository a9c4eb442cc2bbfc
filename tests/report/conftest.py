from dataclasses import replace
from pathlib import Path

import pytest
from browsing import chromium, profile

from fhgraph import Post, Thread
from fhgraph.report import page as pages


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser):
    """Opens a file in a new tab."""
    files = set()

    def opened(path, address="", viewport=None, before=""):
        page = context.new_page()
        files.add(url := Path(path).resolve().as_uri())
        if viewport:
            page.set_viewport_size(viewport)
        page.add_init_script(before)
        page.goto(url + address)
        return page

    with profile(browser, files.__contains__) as context:
        yield opened


@pytest.fixture
def report(detector, tmp_path):
    """Writes a report of invented records. A thread is its text, or a dict of what differs."""

    def entry(model, number, given):
        given = {"text": given} if isinstance(given, str) else dict(given)
        texts = [given.pop("text", f"post {number}"), *given.pop("below", [])]
        posts = [Post(str(i), "0" if i else None, text) for i, text in enumerate(texts)]
        own = (
            given.pop("id", f"t{number}"),
            posts,
            given.pop("truth", None),
            given.pop("event", None),
        )
        score = given.pop("score", 0.9 * 0.99**number)
        record = {
            "label": "rumour" if score >= model.decision.threshold else "non-rumour",
            "probabilities": {"non-rumour": 1 - score, "rumour": score},
            "unfamiliar": False,
            "unreadable": False,
            "replies_read": len(posts) - 1,
            "replies": [],
            "nearest": None,
        }
        return pages.entry(model, Thread(*own), record | given)

    def report(threads, name="r.html", threshold=0.5):
        model = detector.model
        model = replace(model, decision=replace(model.decision, threshold=threshold))
        pages.write(tmp_path / name, model, [entry(model, *pair) for pair in enumerate(threads)])
        return tmp_path / name

    return report
