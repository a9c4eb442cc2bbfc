"""The served review page with many threads, in headless Chromium, with a thin untrained encoder.

    python benchmarks/review_page.py [--threads 100000]

Each thread has a source of its own and 10 replies on average, made of the sample's posts. A time
runs from the reviewer's action until its result is painted, and is a median where it repeats.
"""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from common import hardware, print_table
from dump import ENCODER
from playwright.sync_api import Page, sync_playwright

import fhgraph
from fhgraph.server import listening
from fhgraph.server.app import create_app
from fhgraph.server.service import Service

EXPLAINED = "opened.details"
SEARCHED = "source.shareRead() === 1 && address().q === byId('q').value"


def made_up(count: int) -> Iterator[fhgraph.Thread]:
    rng, sample = random.Random(0), fhgraph.load("sample")
    replies = [post.text for thread in sample for post in thread.posts[1:]]
    for n in range(count):
        like = rng.choice(sample)
        posts = [fhgraph.Post("0", None, f"{n} {like.source.text}")]
        for i, text in enumerate(rng.choices(replies, k=int(rng.expovariate(1 / 10.5))), 1):
            posts.append(fhgraph.Post(str(i), str(rng.randrange(i)), text))
        yield fhgraph.Thread(f"thread-{n}", posts, event=like.event)


def measure(page: Page, url: str) -> Iterator[tuple[str, float]]:
    def timed(condition: str, action: object = None, *arguments: str) -> float:
        start = time.perf_counter()
        if callable(action):
            action(*arguments)
        page.wait_for_function(f"() => {condition}", polling=5, timeout=120_000)
        page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start

    def median(condition: str, action: object, *calls: list[str]) -> float:
        return statistics.median(timed(condition, action, *arguments) for arguments in calls)

    press = page.keyboard.press
    yield "Open the page", timed("document.querySelector('.row')", page.goto, url)
    timed(EXPLAINED)
    yield "Open the next thread, explained", median(EXPLAINED, press, *[["j"]] * 9)
    kinds = [["#show", kind] for kind in ("flagged", "clear", "")]
    yield "Change the filter", median("true", page.select_option, *kinds)
    yield "First search, which fetches the replies", timed(SEARCHED, page.fill, "#q", "council")
    queries = [["#q", query] for query in ("ferry", "a", '"the council"', "evac*", "café hoax")]
    yield (
        "Later searches, with 0.2 s of waiting for more letters",
        median(SEARCHED, page.fill, *queries),
    )
    page.click("#clear")
    yield "List those worth labelling", timed("report.picks", page.click, "text=Worth labelling")
    saved, ranked = [], []
    for version, key in enumerate("12121"):
        saved.append(timed("!unsaved.size", press, key))
        ranked.append(saved[-1] + timed(f"report.version > {version}"))
    yield "Save a verdict", statistics.median(saved)
    yield "From a verdict to the new ranking", statistics.median(ranked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=100_000)
    threads = list(made_up(parser.parse_args().threads))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.environ["FHGRAPH_CACHE"] = folder
        detector = fhgraph.Detector(encoder=str(ENCODER)).fit(fhgraph.load("sample"))
        with (
            Service(detector, threads, Path(folder, "verdicts")) as service,
            listening.bound("127.0.0.1", 0) as listener,
        ):
            start = time.perf_counter()
            server = uvicorn.Server(listening.config(create_app(service)))
            times = [("Start-up, beyond scoring", time.perf_counter() - start)]
            listener.listen()
            threading.Thread(target=server.run, args=([listener],), daemon=True).start()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            times += measure(page := browser.new_page(), listening.address(listener))
            session = page.context.new_cdp_session(page)
            session.send("HeapProfiler.collectGarbage")
            heap = session.send("Runtime.getHeapUsage")["usedSize"]
            browser.close()
    posts = sum(len(thread.posts) for thread in threads)
    print(f"{hardware()}, Chromium {browser.version}; {len(threads):,} threads, {posts:,} posts")
    print_table(["", "Seconds"], [[name, f"{seconds:.2f}"] for name, seconds in times])
    print(f"The page's heap, with the replies: {heap / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
