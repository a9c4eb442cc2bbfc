"""Driving the review page in headless Chromium."""

import csv
import io
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = '</script><img src=x onerror="window.hit=1"><b>bold</b> $data <!-- \ud83d'
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
expect.set_options(timeout=30_000)  # for a busy machine; nothing waits that long to pass


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def profile(browser, allowed, **options):
    """Tabs that share their storage. None may throw, break its policy, or ask for another place."""
    context, requests, errors = browser.new_context(viewport=DESKTOP, **options), [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda found: errors.append(found.error))
    context.on("console", lambda message: errors.append(message.text))
    yield context
    context.close()
    assert not [error for error in errors if "Failed to load resource" not in str(error)]
    assert all(map(allowed, requests))


def listed(page):
    """The ids of the rows, which their links hold."""
    return page.locator(".row").evaluate_all(
        "rows => rows.map(row => new URLSearchParams(row.hash.slice(1)).get('thread'))"
    )


def open_id(page):
    return page.inner_text("#detail h2 bdi")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def downloaded(page, button="#download-verdicts"):
    with page.expect_download() as download:
        page.click(button)
    return Path(download.value.path()).read_bytes()


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
