"""Finding a thread in the page: search, filters, the address, the keyboard and a phone."""

from browsing import PHONE, listed, open_id, press
from playwright.sync_api import expect

TEXTS = [
    "A crisis in the warehouse",
    "#ISIS claims it",
    "Évacuation du café, Straße",
    "Cafe\u0301 closed; don\u2019t go",
    "大坝出现裂缝了",
    "a 🔥 at the dam (really)",
    "Οδός ﬂooded",
    "댐에 균열이 있다",
]
# A query, the threads that it finds, and what it marks in the first of them.
SEARCHES = {
    "isis": ([1], ["ISIS"]),
    "war": ([], []),
    "war*": ([0], ["warehouse"]),
    "cafe": ([2, 3], ["café"]),
    "CAFÉ closed": ([3], ["Cafe\u0301", "closed"]),
    "strasse evacuation": ([2], ["Évacuation", "Straße"]),
    "don't": ([3], ["don\u2019t"]),
    '"the dam"': ([5], ["the dam"]),
    '"dam the"': ([], []),
    "裂缝": ([4], ["裂缝"]),
    "균열": ([7], ["균열"]),
    "🔥 (": ([5], ["🔥", "("]),
    "ΟΔΟΣ flooded": ([6], ["Οδός", "ﬂooded"]),
    "\\ [": ([], []),
    "t4": ([4], []),
}


def test_search_matches_words_and_marks_them(report, opened):
    page = opened(report(TEXTS))
    for query, (numbers, marks) in SEARCHES.items():
        page.fill("#q", query)
        assert listed(page) == [f"t{number}" for number in numbers], query
        assert page.locator(".post mark").all_inner_texts() == marks
        assert page.locator(".row[aria-current] .excerpt mark").all_inner_texts() == marks


def test_search_reads_replies_and_says_what_it_could_not(report, opened):
    late = {"below": ["hm"] * 120 + ["a hoax"]}
    page = opened(report([{"below": ["hm", "a hoax"]}, late, "so " * 1000 + "hoax", "short"]))
    page.fill("#q", "hoax")
    assert listed(page) == ["t0"] and "matches further on" in page.inner_text(".row")
    assert page.locator("#replies mark").all_inner_texts() == ["hoax"]
    assert "only part of 2 long threads" in page.inner_text("#list-note")
    page.fill("#q", '"hm a hoax"')  # a phrase does not run from one post into the next
    assert listed(page) == []


def test_reload_back_and_links_keep_controls_and_list_together(report, opened):
    threads = [{"event": f"e&{i % 2}", "story": f"t{i % 3}", "id": f"#{i} %"} for i in range(90)]
    page = opened(path := report(threads))

    def state(page):
        controls = [page.input_value(f"#{name}") for name in ("q", "show", "event", "story")]
        return controls, listed(page), open_id(page)

    states = [state(page)]
    for act in [
        lambda: page.select_option("#show", "flagged"),
        lambda: page.select_option("#event", "e&1"),
        lambda: page.locator("#q").press_sequentially("post"),  # one step for Back
        lambda: page.select_option("#story", "t0"),
        lambda: page.locator(".row").nth(2).click(),
    ]:
        act()
        states.append(state(page))
    ids = [f"#{i} %" for i in range(3, 59, 6)]
    assert states[-1] == (["post", "flagged", "e&1", "t0"], ids, ids[2])
    assert state(opened(path, page.url[page.url.index("#") :])) == states[-1]
    page.reload()
    for expected in reversed(states[1:]):
        assert state(page) == expected
        page.go_back()
    assert state(page) == states[0]
    page.go_forward()
    assert state(page) == states[1]


def test_an_address_that_does_not_fit_the_report(report, opened):
    path = report(["one", "two"])
    page = opened(path, "#show=constructor&view=picks&page=99&thread=gone&%")
    assert listed(page) == ["t0", "t1"] and "No thread here has the id gone" in page.inner_text(
        "#detail"
    )
    page = opened(path, "#event=elsewhere")
    assert (listed(page), page.input_value("#event")) == ([], "elsewhere")


def test_threads_that_share_an_id_can_each_be_opened(report, opened):
    page = opened(report([{"id": "a", "text": "early"}, {"id": "a", "text": "late"}]))
    press(page, "j")
    page.reload()
    assert page.inner_text(".post.source") == "late"


def test_a_new_filter_starts_at_the_top(report, opened):
    page = opened(report([{}] * 300), "#thread=t190")
    expect(page.locator(".row[aria-current]")).to_be_in_viewport()
    page.dispatch_event("#show", "pointerdown")
    page.select_option("#show", "clear")
    assert open_id(page) == listed(page)[0] == "t59"
    assert page.evaluate("document.getElementById('rows').scrollTop") == 0
    expect(page.locator(".row").first).to_be_focused()  # so that the keys work at once


def test_the_keyboard(report, opened):
    page = opened(report([{}] * 150))
    press(page, "Tab", "Enter")
    expect(page.locator("#detail")).to_be_focused()
    press(page, "Escape", "ArrowDown", "ArrowDown", "k")
    assert open_id(page) == "t1"
    expect(page.locator(".row[aria-current]")).to_be_focused()
    press(page, "Tab")
    expect(page.locator("#detail")).to_be_focused()
    press(page, "/", "9", "9")  # in the search box, a key is only a letter
    assert (listed(page), page.inner_text("#tally")) == (["t99"], "No verdicts yet")
    page.click("#clear")
    page.locator(".row").last.click()
    press(page, "j", "Enter")  # on to the next page
    assert open_id(page) == listed(page)[0] == "t100"
    expect(page.locator("#detail")).to_be_focused()
    press(page, "?")
    expect(page.locator("#keys")).to_be_visible()


def test_on_a_phone_a_thread_fills_the_screen_and_back_keeps_the_place(report, opened):
    wide = {"text": "x" * 300, "event": "y" * 200, "id": "z" * 100, "below": ["a", "b"]}
    page = opened(report([wide, *[{}] * 149]), viewport=PHONE)
    press(page, "1")  # no thread is in sight
    assert page.inner_text("#tally") == "No verdicts yet"
    for place in (0, 60):
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.locator(".row").nth(place).click()
        for part in ("#detail h2", "#labels"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator("#detail").evaluate("e => e.scrollWidth === e.clientWidth")
        page.go_back()
        expect(page.locator(".row").nth(place)).to_be_in_viewport()
    page.click("#later")
    page.locator(".row").nth(40).click()
    page.click("#labels >> text=non-rumour")
    page.click("#next")
    assert open_id(page) == "t142"
    page.click("#close")
    expect(page.locator(".row", has_text="post 142")).to_be_in_viewport()
    assert "✓ non-rumour" in page.locator(".row").nth(40).inner_text()
