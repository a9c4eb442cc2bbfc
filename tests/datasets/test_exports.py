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


def test_bluesky_searches_with_empty_pages(read):
    above = {"root": {"uri": "r"}, "parent": {"uri": "r"}}
    views = [{"uri": "a", "record": {"text": "no", "reply": above}}]
    pages = [{"posts": [], "cursor": "9"}, {"posts": views, "hitsTotal": 2}, {"posts": []}]
    assert read(pages) == ("bluesky", {"r?": [(None, "no")]})
    source = {"posts": [{"uri": "r", "record": {"text": "Dam"}}]}
    assert read(pages, [source]) == ("bluesky", {"r": [(None, "Dam"), ("r", "no")]})


def first_protocol(commit):
    return {"did": "did:x", "time_us": 1_725_911_162_329_308, "kind": "commit", "commit": commit}


def payload(commit):
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    return {"$type": kind, "did": "did:x", "time": "2024-09-09T19:46:02.329308Z", **commit}


def frame(commit):
    return {"$type": "message", "payload": payload(commit)}


@pytest.mark.parametrize("protocol", [first_protocol, payload, frame])
def test_jetstream(read, tmp_path, protocol):
    def event(key, kind="post", **written):
        commit = {"collection": f"app.bsky.feed.{kind}", "rkey": key}
        return protocol(commit | ({"record": written} if written else {}))

    uri = "at://did:x/app.bsky.feed.post/r"
    above = {"root": {"uri": uri}, "parent": {"uri": uri}}
    events = [
        event("like", "like", subject={"uri": uri}),
        event("a", text="no", reply=above),
        event("r", text="its own parent", reply=above),
        event("r", text="Dam", createdAt="whenever"),
        event("b", text="no root", reply={"parent": {"uri": uri}}),
        event("again", "repost", subject={"uri": uri}),
        event("deleted"),
        {"did": "did:x", "time_us": 1, "kind": "identity", "identity": {}},
        {"$type": "error", "error": "ConsumerTooSlow"},
    ]
    assert read(events) == ("bluesky", {uri: [(None, "Dam"), (uri, "no")]})
    dataset = fhgraph.read(tmp_path)
    assert dataset.threads[0].source.time.isoformat().startswith("2024-09-09T19:46:02.329")
    assert dataset.report.skipped_posts.total() == 3


def message(name, text="", parent=None, **more):
    link = {"reply_to_message_id": parent} if parent else {}
    return {"id": name, "type": "message", "text": text, **link, **more}


def chat(name, *messages):
    return {"id": name, "type": "public_supergroup", "messages": list(messages)}


def test_a_telegram_forum(read):
    bold = {"type": "bold", "text": {"type": "plain", "text": "shut"}}
    blocks = [{"type": "heading", "text": bold}, {"type": "list", "items": [{"text": bold}]}]
    forum = chat(
        7,
        message(1, type="service", action="topic_created"),
        message(2, ["Mill ", {"type": "text_link", "text": "shut", "href": "x"}], 1),
        message(3, "", 2, photo="a.jpg"),
        message(4, "Staged", 3, reply_to_peer_id="channel7"),
        message(5, "Elsewhere", 2, reply_to_peer_id="channel77"),
        message(6, "", 1, sticker_emoji="!"),
        {"id": 7, "type": "unsupported"},
        message(8, poll={"question": "Shut?"}),
        {"id": 9, "type": "message", "rich_message": {"rtl": False, "blocks": blocks}},
        message(11, "To a deleted one", 10),
    )
    assert read([forum])[1] == {
        "7/2": [(None, "Mill shut"), ("2", ""), ("3", "Staged")],
        "7/5": [(None, "Elsewhere")],
        "7/8": [(None, "Shut?")],
        "7/9": [(None, "shut\nshut")],
        "7/10?": [(None, "To a deleted one")],
    }


def test_telegram_chats_that_each_count_from_1(read):
    a, b = (chat(n, message(1, f"in {n}"), message(2, "no", 1)) for n in (7, 8))
    expected = ("telegram", {f"{n}/1": [(None, f"in {n}"), ("1", "no")] for n in (7, 8)})
    assert read([{"about": "", "chats": {"list": [a]}, "left_chats": {"list": [b]}}]) == expected
    assert read([a], [b], [a]) == expected


def test_yt_dlps_info(read):
    comments = [
        {"id": "b", "parent": "a", "text": "no"},
        {"id": "a", "parent": "root", "text": "?"},
    ]
    video = {
        "_type": "video",
        "id": "v",
        "title": "Dam",
        "description": "Now",
        "comments": comments,
    }
    other = {"extractor_key": "Other", "id": "w", "title": "W", "comments": [{"html": "<b>x</b>"}]}
    expected = {
        "v": [(None, "Dam\n\nNow"), ("v", "?"), ("a", "no")],
        "w": [(None, "W"), ("w", "x")],
    }
    playlist = {"_type": "playlist", "id": "p", "title": "All"}
    assert read([playlist | {"entries": [video, None, other]}]) == ("youtube", expected)
    assert read([playlist], [video], [other]) == ("youtube", expected)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_convokit_corpus(tmp_path, is_old):
    keys = ("user", "root", "reply_to") if is_old else ("speaker", "conversation_id", "reply-to")

    def utterance(name, root, parent, text, time=None, **meta):
        links = dict(zip(keys, ("someone", root, parent), strict=True))
        return {"id": name, "text": text, "meta": meta, "timestamp": time, **links}

    utterances = [
        utterance("a", "s", "s", "[deleted]", subreddit="mills", stance="deny"),
        utterance("s", "s", None, "For good", subreddit="mills"),
        utterance("x", "talk", None, "Hello", "noon"),
        utterance("y", "talk", None, "Good day"),
    ]
    about = {"s": {"title": "Mill shut", "is_fake": True, "split": "val"}, "talk": {"topic": [1]}}
    about = (
        about if is_old else {name: {"meta": meta, "vectors": []} for name, meta in about.items()}
    )
    files = {"conversations.json": about, "index.json": {"version": 1}, "speakers.json": {}}
    for name, content in {**files, "utterances.json": utterances}.items():
        (tmp_path / name).write_text(json.dumps(content))
    dataset = fhgraph.read(tmp_path)
    first, second = dataset.threads
    assert [(p.text, p.label) for p in first.posts] == [
        ("Mill shut\n\nFor good", None),
        ("", "deny"),
    ]
    assert (first.label, first.label_header, first.split) == ("true", "is_fake", "validation")
    assert (dataset.format, second.id, second.parents()) == ("convokit", "talk", [-1, 0])
    assert "passed over" not in dataset.report.summary()
    assert fhgraph.load(tmp_path / "utterances.json")[0].source.text == "For good"
