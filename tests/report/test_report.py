"""What the HTML report shows, in headless Chromium."""

import json
from dataclasses import replace
from itertools import combinations

from browsing import MARKUP, listed, open_id, press
from fakes import ENCODER, thread
from playwright.sync_api import expect

import fhgraph
from fhgraph.labels.posts import subgraphs
from fhgraph.report.page import entry, write


def test_the_ranking_and_a_thread_are_those_of_the_records(run, model, opened):
    printed = run("predict", model, "sample", "--explain", "--ranked", "--report", "r.html")
    records, page = list(map(json.loads, printed.splitlines())), opened("r.html")
    assert "a prompt for review, not a fact check" in page.inner_text("header")
    first = listed(page)
    page.click("#later")
    assert first + listed(page) == [record["id"] for record in records]
    page.select_option("#show", "flagged")
    assert listed(page) == [record["id"] for record in records if record["label"] == "rumour"]

    page.click("#clear")
    record = next(record for record in records if record["replies"] and record["phrases"])
    page.fill("#q", record["id"].upper())
    [shown] = [t for t in fhgraph.load("sample") if t.id == record["id"]]
    assert page.locator(".post").count() == len(shown.posts)
    named = {p.text for p in shown.posts if p.id in {reply["id"] for reply in record["replies"]}}
    assert set(page.locator(".post.up p, .post.down p").all_inner_texts()) == named
    assert set(page.locator(".phrase").all_inner_texts()) == {p["text"] for p in record["phrases"]}
    assert all(near["id"] in page.inner_text("#nearest") for near in record["nearest"])


def test_every_kind_of_evidence(report, opened):
    text = "🌊🌊 the dam has a crack, they say"
    evidence = {
        "text": text,
        "below": ["so it is", *["hm"] * 120, "not true", "says who?"],
        "source_score": 0.62,
        "phrases": [{"text": "a crack", "start": text.index("a crack"), "end": 22, "effect": 1.5}],
        "replies": [{"id": "1", "effect": -0.25}],
        "stance": {
            "counts": {"support": 1, "deny": 1, "query": 1, "comment": 120},
            "denials": [{"id": "122", "probability": 0.9}],
            "questions": [{"id": "123", "probability": 0.8}],
        },
        "fact_checks": [{"id": "c", "claim": "A dam cracked", "score": 0.7, "verdict": "False"}],
        "nearest": [{"id": "t1", "label": "rumour", "similarity": 0.91}],
        "story": "t0",
    }
    page = opened(report([evidence, {"story": "t0", "nearest": [], "fact_checks": []}, "other"]))
    assert page.locator(".phrase.up").all_inner_texts() == ["a crack"]
    for place, parts in {
        "#reasons": ["alone scores 0.62", "+1.50", "\u22120.25", "other words and replies count"],
        "#stance": ["1 denial · 1 question · 1 in support · 120 comments", "not true", "says who?"],
        "#fact-checks": ["A dam cracked", "Rated: False", "debunks a claim matches it too"],
        "#nearest": ["0.91", "rumour", "t1"],
        "#replies": ["123 replies", "22 later replies are not shown"],
    }.items():
        assert [part for part in parts if part not in page.inner_text(place)] == []
    assert page.locator("#nearest a").count() == 0  # this t1 only shares the training thread's id
    page.click("#stance >> text=not true")
    expect(page.locator(".post:focus", has_text="not true")).to_be_in_viewport()
    page.click("#same-story >> text=post 1")
    assert (listed(page), open_id(page)) == (["t0", "t1"], "t1")
    assert "None is near" in page.inner_text("#nearest")
    assert "None matches" in page.inner_text("#fact-checks")
    page.click("#clear")
    for kind, ids in {"checked": ["t0"], "denied": ["t0"], "stories": ["t0", "t2"]}.items():
        page.select_option("#show", kind)
        assert listed(page) == ids


def test_markup_stays_text_and_only_web_links_are_links(report, opened):
    urls = [
        "javascript:window.hit=1",
        " javascript:1//https://a",
        "data:text/html,x",
        "//a.example",
    ]
    urls += ["file:///x", "http://", MARKUP, 'HTTPS://example.org/"><b>']
    check = dict.fromkeys(["id", "claim", "title", "verdict"], MARKUP) | {"score": 0.9}
    marked = dict.fromkeys(["id", "text", "event", "story", "truth"], MARKUP) | {
        "below": [MARKUP, MARKUP],
        "phrases": [{"text": MARKUP, "start": 0, "end": 12, "effect": 1.0}],
        "replies": [{"id": "1", "effect": 1.0}],
        "nearest": [{"id": MARKUP, "label": MARKUP, "similarity": 0.9}],
        "fact_checks": [check | {"url": url} for url in urls],
    }
    page = opened(report([marked, {"story": MARKUP}]), "#q=img")
    for place in (".excerpt", ".post.source", "h2 bdi", "#reasons", "#fact-checks", "#nearest"):
        assert MARKUP[:-2] in page.inner_text(place)
    [link] = page.locator("#fact-checks a").all()
    assert link.get_attribute("href") == "https://example.org/%22%3E%3Cb%3E"
    assert link.get_attribute("rel") == "noopener noreferrer"
    press(page, "1")
    assert MARKUP[:-2] in page.inner_text("#last") and MARKUP[:-2] in open_id(page)
    assert page.locator("img, b").count() == 0 and page.evaluate("window.hit") is None


def test_the_matrix_leads_to_its_threads(run, model, opened):
    scores = json.loads(run("evaluate", model, "sample", "--report", "r.html", "--json"))
    page, counts = opened("r.html"), [n for row in scores["confusion"] for n in row]
    cells = page.locator(".card", has_text="Confusion").locator("td")
    assert list(map(int, cells.all_inner_texts())) == counts
    assert page.locator(".chart").count() == 2
    assert "108 seen in training" in page.inner_text("#evaluation")
    for link, count in zip(cells.locator("a").all(), filter(None, counts), strict=True):
        link.click()
        expect(page.locator(".row")).to_have_count(count)
        assert page.inner_text("#show :checked").startswith("Labelled ")
        page.go_back()
    page.click("#evaluation >> text=flood")
    expect(page.locator("#event")).to_have_value("flood")


def test_errors_are_those_that_the_matrix_counts(detector, sample, opened, tmp_path):
    """Among threads that are seen, unlabelled, or labelled by another name."""
    other = {"rumour": "non-rumour", "non-rumour": "false"}
    threads = [replace(t, label=other[t.label]) for t in [*sample.train[:20], *sample.test[:6]]]
    threads += [
        *sample.test[6:],
        thread("unlabelled"),
        thread("marked", "false", text=MARKUP, event=MARKUP),
    ]
    evaluation = detector.evaluate(threads)
    [_, alarms], [misses, _] = evaluation["confusion"]
    detector.report(threads, tmp_path / "r.html", evaluation)
    page = opened(tmp_path / "r.html")
    assert MARKUP[:-2] in page.inner_text("#evaluation") and alarms + misses
    page.click("text=By score")
    for kind, count in {"wrong": alarms + misses, "alarms": alarms, "misses": misses}.items():
        page.select_option("#show", kind)
        assert len(listed(page)) == count

    detector.report(threads[:-1], tmp_path / "r.html", evaluation)
    matrix = opened(tmp_path / "r.html").locator(".card", has_text="Confusion")
    assert "other threads" in matrix.inner_text() and matrix.locator("a").count() == 0


def test_a_score_shows_its_side_of_the_threshold(report, opened):
    scores = [0.99999, 0.997, 0.8, 0.4738, 0.47123, 0.4712, 0.4691, 0.00001]
    page = opened(report([{"score": score} for score in scores], threshold=0.47123))
    shown = [">0.999", "0.997", "0.80", "0.474", "0.47123", "0.47120", "0.469", "<0.01"]
    assert page.locator(".row .score").all_inner_texts() == shown
    assert page.locator(".row.flagged").count() == 5
    assert "from a score of 0.47123." in page.inner_text("#summary")


def test_effects_do_not_overlap_in_a_crowded_tree(report, opened):
    def crowded(first):
        effects = [{"id": str(first + i), "effect": -10.5 + 10 * i} for i in range(3)]
        return {"below": ["a reply"] * 99, "replies": effects}

    page = opened(report([crowded(1), crowded(50), crowded(97)]))
    for _ in range(3):
        frame = page.locator(".tree").bounding_box()
        boxes = [label.bounding_box() for label in page.locator(".tree text").all()]
        edges = [frame["x"], *(x for b in boxes for x in (b["x"], b["x"] + b["width"]))]
        assert len(boxes) == 3
        assert all(a < b for a, b in combinations([*edges, frame["x"] + frame["width"]], 2))
        press(page, "j")


def test_three_classes(opened, tmp_path):
    labels = ["true", "false", "unverified"]
    threads = [replace(t, label=labels[i % 3]) for i, t in enumerate(fhgraph.load("sample"))]
    detector = fhgraph.Detector(encoder=ENCODER, epochs=1, device="cpu").fit(threads[:60])
    confusion = detector.evaluate(threads[60:90], tmp_path / "r.html")["confusion"]
    page = opened(tmp_path / "r.html")
    assert page.locator(".card", has_text="Confusion").locator("td").count() == 9
    page.click("text=By score")
    assert all(label in page.inner_text("#probabilities") for label in labels)
    assert page.locator("#labels bdi").all_inner_texts() == ["false", "true", "unverified"]
    press(page, "3", "4", "2")
    assert page.locator(".row .verdict").all_inner_texts() == ["✓ unverified", "✓ true"]
    alarms = sum(row[0] for row in confusion[1:])
    errors = 30 - sum(row[i] for i, row in enumerate(confusion))
    for kind, count in {"alarms": alarms, "misses": sum(confusion[0][1:]), "wrong": errors}.items():
        page.select_option("#show", kind)
        assert len(listed(page)) == count


def test_many_and_huge_threads_build_only_a_page(detector, report, opened, tmp_path):
    page = opened(report([{}] * 5000), "#thread=t4321")
    assert page.inner_text("#count") == "5,000 of 5,000"
    assert listed(page) == [f"t{i}" for i in range(4300, 4400)]
    huge = replace(thread("huge", parents=range(-1, 4999)), source_missing=True)
    detector.report([huge], tmp_path / "huge.html")
    page = opened(tmp_path / "huge.html")
    assert 100 <= page.locator(".post").count() < 110
    assert "later replies are not shown" in page.inner_text("#detail")
    assert "source is not in the data" in page.inner_text("#detail")


def test_a_posts_neighbours_are_not_called_replies(detector, opened, tmp_path):
    post = subgraphs([thread("t", parents=[-1, 0, 1, 2])])[2]
    record = detector.explain([post])[0] | {"replies": [], "stance": None}
    write(tmp_path / "r.html", detector.model, [entry(detector.model, post, record)])
    page = opened(tmp_path / "r.html")
    assert page.inner_text("#replies h3") == "3 neighbours"
    assert page.locator("#replies li").all_inner_texts() == [
        "a post 1\n\nThe post that it answers",
        "a post 0\n\nIts thread's source",
        "a post 3",
    ]


def test_no_threads(report, opened):
    page = opened(report([]))
    press(page, "j", "1", "u", "s", "Escape")
    assert page.inner_text("#list") == "This report has no threads."
