"""The platforms' formats, rebuilt here with made-up posts."""

import json

import pytest

import fhgraph
from fhgraph import InputError


@pytest.fixture
def read(tmp_path):
    """Each argument is a file's records."""

    def read(*files):
        for number, records in enumerate(files):
            (tmp_path / f"{number}.json").write_text("\n".join(map(json.dumps, records)))
        dataset = fhgraph.read(tmp_path)
        kept = sum(len(thread.posts) for thread in dataset.threads)
        assert dataset.report.posts_found == kept + dataset.report.skipped_posts.total()
        return dataset.format, {
            t.id + "?" * t.source_missing: [(p.parent, p.text) for p in t.posts]
            for t in dataset.threads
        }

    return read


def listing(*things):
    return {"kind": "Listing", "data": {"children": [{"kind": k, "data": d} for k, d in things]}}


def comment(name, parent, body, link="t3_s", **more):
    return {"id": name, "parent_id": parent, "link_id": link, "body": body, **more}


SUBMISSION = {"id": "s", "title": "Dam", "selftext": "Q&amp;A", "created_utc": "1700000000"}
REDDIT = {"s": [(None, "Dam\n\nQ&A"), ("s", ""), ("a", "no")]}


def test_a_reddit_page(read):
    below = listing(("t1", comment("b", "t1_a", "no", replies="")), ("more", {"id": "_"}))
    top = comment("a", "t3_s", "[deleted]", replies=below)
    assert read([[listing(("t3", SUBMISSION)), listing(("t1", top))]]) == ("reddit", REDDIT)


def test_reddit_dumps_in_two_files(read):
    comments = [comment("b", "t1_a", "no"), comment("a", "t3_s", "[removed]")]
    stray = comment("c", "t1_gone", "what", "t3_old")
    assert read([*comments, stray], [SUBMISSION]) == ("reddit", REDDIT | {"old?": [(None, "what")]})


def test_bluesky_from_the_middle_of_a_thread(read):
    def view(uri, above=None, **more):
        reply = {"reply": {"root": {"uri": "r"}, "parent": {"uri": above}}} if above else {}
        return {"post": {"uri": uri, "record": {"text": uri, **reply}}, **more}

    gone = {"uri": "r", "notFound": True}
    replies = [view("b", "a"), {"uri": "c", "blocked": True}]
    whole = {"thread": view("a", "r", parent=view("r"), replies=replies)}
    assert read([whole]) == ("bluesky", {"r": [(None, "r"), ("r", "a"), ("a", "b")]})
    headless = {"thread": view("a", "r", parent=gone, replies=replies)}
    assert read([headless]) == ("bluesky", {"r?": [(None, "a"), ("a", "b")]})


def test_mastodon(read):
    def status(name, parent, content="", **more):
        return {"id": name, "in_reply_to_id": parent, "content": content, "account": {}, **more}

    top = status("1", None, "<p>a &lt;b&gt;<br>c</p><p>@<span>d</span></p>", spoiler_text="cw")
    context = {"ancestors": [], "descendants": [status("2", "1", "<p>no</p>")]}
    expected = ("mastodon", {"1": [(None, "cw\n\na <b>\nc\n@d"), ("1", "no")]})
    assert read([context]) == ("mastodon", {"1?": [(None, "no")]})
    assert read([{"status": top, "context": context}]) == expected
    assert read([context], [top, status("9", None, reblog=top)]) == expected


def test_x_pages_and_flattened_tweets(read):
    def tweet(name, root, text, **links):
        others = [{"type": kind, "id": other} for kind, other in links.items()]
        return {"id": name, "conversation_id": root, "text": text, "referenced_tweets": others}

    source = tweet("1", "1", "cut…") | {"note_tweet": {"text": "long &amp; whole"}}
    tweets = [
        tweet("2", "2", "RT", retweeted="1"),
        tweet("3", "1", "no", replied_to="1"),
        tweet("4", "4", "look", quoted="1"),
        tweet("5", "0", "whose parent was deleted"),
    ]
    expected = {
        "1": [(None, "long & whole"), ("1", "no")],
        "4": [(None, "look")],
        "0?": [(None, "whose parent was deleted")],
    }
    page = {"data": tweets, "includes": {"tweets": [source]}}
    assert read([{"meta": {"result_count": 0}}, page, page]) == ("x", expected)
    tweets[0]["referenced_tweets"] = [source | {"type": "retweeted"}]
    assert read(tweets) == ("x", expected)


def test_a_stray_record_and_mixed_formats_are_named(read):
    with pytest.raises(InputError, match=r"0\.json, line 2: not a reddit record"):
        read([SUBMISSION, {"id": "x"}])
    with pytest.raises(InputError, match="keep one format"):
        read([SUBMISSION], [{"ancestors": [], "descendants": []}])


@pytest.mark.parametrize(
    ("name", "threads", "kept", "found"),
    [
        ("bluesky_thread", 1, 58, 59),
        ("mastodon_context", 1, 3, 3),
        ("reddit_comments", 1, 3, 3),
        ("x_search_page", 75, 87, 164),
    ],
)
def test_real_responses_are_read_and_scored(real_data, run, model, name, threads, kept, found):
    path = real_data / f"api/{name}.json"
    counts = json.loads(run("data", path, "--json"))
    assert (counts["threads"], counts["posts"], counts["posts_found"]) == (threads, kept, found)
    assert len(run("predict", model, path).splitlines()) == threads
