"""Verdicts in the single file: giving, undoing, keeping and downloading them."""

import json

from browsing import downloaded, listed, open_id, press, rows_of
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import fhgraph
from fhgraph.runtime import tabular


def verdicts(page):
    return {name: label for name, label, _ in rows_of(downloaded(page))[1:]}


def test_marking_by_mouse_and_keyboard_and_undoing(report, opened):
    page = opened(report([{"story": "t2"} if i in (2, 4, 5) else {} for i in range(7)]))
    page.dblclick("#labels >> text=non-rumour")  # marks one thread, not two
    press(page, "1", "j", "j")
    assert open_id(page) == "t4"
    press(page, "2", "k", "k", "k")
    alone = {"t0": "non-rumour", "t1": "rumour", "t4": "non-rumour"}
    assert (verdicts(page), open_id(page)) == (alone, "t2")

    press(page, "s", "1")
    assert verdicts(page) == alone | dict.fromkeys(["t2", "t4", "t5"], "rumour")
    assert "3 threads of the story" in page.inner_text("#last") and open_id(page) == "t3"
    page.click("#undo")
    assert (verdicts(page), open_id(page)) == (alone, "t2")
    assert not page.is_checked("#whole-story")

    press(page, "k")
    expect(page.locator("#labels [aria-pressed=true] bdi")).to_have_text("rumour")
    press(page, "0")
    assert "t1" not in verdicts(page)
    press(page, "u", "u", "Control+z")
    assert (verdicts(page), open_id(page)) == ({"t0": "non-rumour"}, "t1")


def test_a_queue_empties_and_a_held_key_marks_once(report, opened):
    page = opened(report([{}] * 3), "#show=unmarked")
    for _ in range(3):
        page.keyboard.down("1")
    page.keyboard.up("1")
    assert (listed(page), open_id(page)) == (["t1", "t2"], "t1")
    press(page, "2", "2")
    assert listed(page) == [] and "No later thread" in page.inner_text("#last")
    press(page, "u")
    assert listed(page) == ["t2"]


def test_verdicts_stay_with_their_threads(report, opened):
    page = opened(path := report(["one", "two", "three"]))
    other_tab = opened(path, "#thread=t2")
    press(page, "1")
    press(other_tab, "2")
    expect(page.locator("#tally")).to_have_text("2 verdicts, only in this browser")
    page.reload()
    assert verdicts(page) == {"t0": "rumour", "t2": "non-rumour"}
    assert page.inner_text("#tally") == "2 verdicts, downloaded"

    rescored = report(["one", {"text": "two", "score": 0.99}, "three"], "again.html", 0.7)
    assert verdicts(opened(rescored)) == {"t0": "rumour", "t2": "non-rumour"}
    # The same ids under the same file name, but other posts.
    assert opened(report(["four", "five", "six"])).inner_text("#tally") == "No verdicts yet"


def test_a_browser_that_keeps_nothing_says_so(report, opened):
    refuse = "Object.defineProperty(window, 'localStorage', {get() { throw Error('denied') }})"
    page = opened(report(["one", "two"]), before=refuse)
    assert "does not let the page keep verdicts" in page.inner_text("#problems")
    press(page, "1")
    assert "1 verdict is not saved" in page.inner_text("#problems")
    assert verdicts(page) == {"t0": "rumour"}
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    asked.value.accept()
    assert asked.value.type == "beforeunload"


def test_downloads_work_as_labels(report, opened, tmp_path):
    ids = ["=1+1", 'a,"b"', "-5", "naïve", "007", "unmarked"]
    threads = [{"id": name, "text": f"@cmd {i}", "event": "e"} for i, name in enumerate(ids)]
    threads[1]["text"] += ' a "long",\nsource' * 200
    page = opened(report([*threads, "filtered out"]), "#event=e")
    press(page, *"12121")
    wanted = dict(zip(ids, ["rumour", "non-rumour"] * 2 + ["rumour", None], strict=True))
    files = downloaded(page), downloaded(page, "#download-list")
    assert files[0].startswith(tabular.START + b"id,label,text\r\n'=1+1,rumour,'@cmd 0\r\n")
    header, first, *others = rows_of(files[1])
    assert header == ["id", "label", "score", "predicted", "event", "story", "text"]
    assert (first, len(others)) == (["'=1+1", "rumour", "0.9", "rumour", "e", "", "'@cmd 0"], 5)

    posts = [fhgraph.Thread(t["id"], [fhgraph.Post("0", None, t["text"])]) for t in threads]
    fhgraph.save(posts, tmp_path / "threads.jsonl")
    for content in files:
        (tmp_path / "labels.csv").write_bytes(content)
        found = fhgraph.load(tmp_path / "threads.jsonl", labels=tmp_path / "labels.csv")
        assert {thread.id: thread.label for thread in found} == wanted


def test_csv_is_written_as_python_writes_it(report, opened):
    page = opened(report([]))
    letters = st.sampled_from(list(" \t\r\n\x1c\x85\xa0=+-@\uff1d\uff20\",;'aé🔥\ud83d"))

    @given(st.lists(st.lists(letters, max_size=5).map("".join), min_size=2, max_size=9))
    def check(cells):
        written = page.evaluate("text => csv([JSON.parse(text)])", json.dumps(cells))
        assert written.encode() == tabular.START + tabular.csv_line(cells)

    check()
