"""The same made-up posts, as each tool saves them, get the same cleaning."""

import csv
import json

import pytest

import fhgraph
from fhgraph import InputError


def flattened(record, prefix=""):
    """As `pandas.json_normalize` does."""
    flat = {}
    for key, value in record.items():
        is_object = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_object else {prefix + key: value}
    return flat


def save(records, path, form):
    if form.startswith("flattened"):
        records = list(map(flattened, records))
    keys = list(dict.fromkeys(key for record in records for key in record))
    if form.endswith("csv"):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, keys)
            writer.writeheader()
            writer.writerows(records)
    else:
        gaps = {} if form == "json" else dict.fromkeys(keys)
        path.write_text("\n".join(json.dumps(gaps | record) for record in records))
    return path


def read(path, **options):
    dataset = fhgraph.read(path, **options)
    kept = sum(len(thread.posts) for thread in dataset.threads)
    assert dataset.report.posts_found == kept + dataset.report.skipped_posts.total()
    return {
        t.id + "?" * t.source_missing: [(p.id, p.parent, p.text) for p in t.posts]
        for t in dataset.threads
    }


def v1(name, text, parent=None, **more):
    return {"id": name, "id_str": str(name), "text": text, "in_reply_to_status_id": parent, **more}


def v2(name, root, text, versions=None, **links):
    others = [{"type": kind, "id": other} for kind, other in links.items()]
    found = {"id": name, "conversation_id": root, "text": text}
    found["edit_history_tweet_ids"] = versions or [name]
    return found | ({"referenced_tweets": others} if others else {})


def scraped(name, text, parent=None, original=None):
    found = {"_type": "snscrape.modules.twitter.Tweet", "id": name, "rawContent": text}
    return found | {"inReplyToTweetId": parent, "retweetedTweet": original}


def status(name, content, parent=None, **more):
    found = {"id": name, "in_reply_to_id": parent, "content": content, "account": {"id": 7}}
    return found | {"spoiler_text": "", "reblog": None, **more}


def skeet(name, text, parent=None):
    above = {"uri": f"at://{parent}"}
    reply = {"parent": above, "root": above} if parent else None
    written = {"text": text, "created_at": "2026-03-01T10:00:00Z", "reply": reply}
    return {"uri": f"at://{name}", "record": written, "reply_count": 0}


TEXT = "Mill & quay\n\nshut"
RAW = "Mill &amp; quay\n\nshut"
CHAIN = {"1": [("1", None, TEXT), ("2", "1", "No")]}
LONG = v1(1, "Mill…", extended_tweet={"full_text": RAW})
TOOT = status(1, "<p>shut</p>", spoiler_text="Mill & quay")
SKY = {"at://1": [("at://1", None, "a &amp; b"), ("at://2", "at://1", "No")]}
EXPORTS = {
    "x v1.1": ([LONG, v1(2, "No", 1), v1(3, "RT @a: Mill…", retweeted_status=LONG)], CHAIN),
    "x v1.1, the original only in a retweet": (
        [v1(3, "RT @a: Mill…", retweeted_status=LONG), v1(2, "No", 1)],
        CHAIN,
    ),
    "x v1.1, a retweet by its text": ([v1(1, RAW), v1(2, "No", 1), v1(3, "RT @a: Mill")], CHAIN),
    "x v2, edited": (
        [
            v2("4", "4", "Edited", ["1", "4"]),
            v2("1", "1", "Mill…", ["1", "4"]) | {"note_tweet": {"text": RAW}},
            v2("2", "4", "No", replied_to="4"),
            v2("3", "3", "Mill…", retweeted="1"),
        ],
        CHAIN,
    ),
    "snscrape": (
        [scraped(3, "RT", original=scraped(1, RAW)), scraped(1, RAW), scraped(2, "No", 1)],
        CHAIN,
    ),
    "reddit": (
        [
            {"id": "1", "title": "Mill &amp; quay", "selftext": "shut"},
            {"id": "2", "parent_id": "t3_1", "link_id": "t3_1", "body": "No"},
            {"id": "3", "parent_id": "t1_2", "link_id": "t3_1", "body": "[ Removed by Reddit ]"},
            {"id": "2", "title": "A link", "selftext": "[removed]"},
            {"id": "9", "title": "Last, with no text", "selftext": ""},
        ],
        {
            "1": [*CHAIN["1"], ("3", "2", "")],
            "2": [("2", None, "A link")],
            "9": [("9", None, "Last, with no text")],
        },
    ),
    "pushshift's parents": (
        [
            {"id": "j2aaaa1", "parent_id": None, "link_id": "t3_s", "body": "a"},
            {"id": "b", "parent_id": int("j2aaaa1", 36), "link_id": "t3_s", "body": "b"},
            {"id": "s", "title": "Mill", "selftext": ""},
        ],
        {"s": [("s", None, "Mill"), ("j2aaaa1", "s", "a"), ("b", "j2aaaa1", "b")]},
    ),
    "snscrape's reddit": (
        [
            {"_type": "snscrape.Submission", "id": "t3_s", "title": "Mill", "selftext": None},
            {"_type": "snscrape.Comment", "id": "t1_c", "parentId": "t3_s", "body": "No"},
        ],
        {"t3_s": [("t3_s", None, "Mill"), ("t1_c", "t3_s", "No")]},
    ),
    "mastodon": ([TOOT, status(2, "<p>No</p>", 1), status(3, "", reblog=TOOT)], CHAIN),
    "atproto": ([skeet(1, "a &amp; b"), skeet(2, "No", 1)], SKY),
}


@pytest.mark.parametrize("form", ["json", "with nulls", "csv", "flattened", "flattened csv"])
@pytest.mark.parametrize("export", EXPORTS)
def test_json_and_tables_read_alike(tmp_path, export, form):
    records, expected = EXPORTS[export]
    assert read(save(records, tmp_path / "posts", form)) == expected


def test_retweets_are_counted_once_and_notices_are_no_posts(tmp_path):
    records = [{"limit": {"track": 5}}, *EXPORTS["x v1.1"][0]]
    report = fhgraph.read(save(records, tmp_path / "posts", "json")).report
    assert (report.posts_found, report.skipped_posts.total()) == (3, 1)


@pytest.mark.parametrize(
    "table",
    [
        "id,conversation_id,referenced_tweets.replied_to.id,referenced_tweets.retweeted.id,text\n"
        "1,1,,,Mill &amp; quay\\n\\nshut\n2,1,1,,No\n3,3,,1,Mill\n",
        f'id,text,referenced_tweets\n1,"{RAW}",\n2,No,[<ReferencedTweet id=1 type=replied_to]\n'
        "3,Mill,[<ReferencedTweet id=1 type=retweeted>]\n",
    ],
    ids=["twarc-csv", "tweepy"],
)
def test_tables_of_x(tmp_path, table):
    (tmp_path / "posts.csv").write_text(table)
    assert read(tmp_path / "posts.csv") == CHAIN


def test_reddit_in_two_tables_with_labels_and_headers_of_the_users_own(tmp_path):
    (tmp_path / "a.csv").write_text("id,title,selftext,Urteil\n1,Mill &amp; quay,shut,fake\n")
    (tmp_path / "b.csv").write_text("comment_id,parent_id,comment_body,Urteil\n2,t3_1,No,\n")
    assert read(tmp_path) == CHAIN
    assert fhgraph.load(tmp_path, columns={"label": "Urteil"})[0].label == "fake"


def test_comments_that_each_repeat_their_submission(tmp_path):
    header = "submission_id,title,selftext,comment_id,parent_id,body\n"
    rows = "s,Mill,shut,a,t3_s,No\ns,Mill,shut,b,t1_a,Yes\n"
    (tmp_path / "a.csv").write_text(header + rows)
    assert read(tmp_path) == {
        "s": [("s", None, "Mill\n\nshut"), ("a", "s", "No"), ("b", "a", "Yes")]
    }


def test_pandas_json_by_column(tmp_path):
    table = {"id": [1, 2], "in_reply_to_status_id": [None, 1.0], "text": [RAW, "No"]}
    by_column = {key: dict(enumerate(cells)) for key, cells in table.items()}
    assert read(save([by_column], tmp_path / "posts", "json")) == CHAIN


def test_a_plain_table_is_not_cleaned(tmp_path):
    texts = ["RT @a: b &amp; c\\n", "[removed]", "<p>d</p>"]
    rows = [{"id": i, "parent_id": "", "title": "t", "body": text} for i, text in enumerate(texts)]
    expected = {str(i): [(str(i), None, text)] for i, text in enumerate(texts)}
    assert read(save(rows, tmp_path / "a.csv", "csv")) == expected
    rows = [row | {"subreddit": "r"} for row in rows]
    assert read(save(rows, tmp_path / "a.csv", "csv"), format="table") == expected


def test_a_platforms_table_still_needs_its_parents(tmp_path):
    (tmp_path / "a.csv").write_text("id,answers,text,retweet_count\n1,,a,0\n2,1,b &amp; c,0\n")
    with pytest.raises(InputError, match="no parent column"):
        fhgraph.load(tmp_path)
    assert read(tmp_path, columns={"parent": "answers"})["1"][1] == ("2", "1", "b & c")


@pytest.mark.parametrize(
    ("export", "wrap"),
    [
        ("reddit", lambda records: [{"data": []}, {"data": records}]),
        ("x v1.1", lambda records: [{"statuses": records, "search_metadata": {}}]),
        ("mastodon", lambda records: [{"_mastopy_data": records}]),
        ("atproto", lambda records: [{"posts": records}]),
        ("atproto", lambda records: [{"feed": [{"post": record} for record in records]}]),
    ],
)
def test_responses_that_wrap_their_posts(tmp_path, export, wrap):
    records, expected = EXPORTS[export]
    assert read(save(wrap(records), tmp_path / "posts", "json")) == expected


def test_bluesky_counts_the_replies_that_it_lacks(tmp_path):
    cut = {"post": skeet(2, "No", 1) | {"reply_count": 5}, "replies": None}
    view = {"post": skeet(1, "a &amp; b"), "replies": [cut, {"uri": "at://3", "not_found": True}]}
    path = save([{"thread": view}], tmp_path / "posts", "json")
    report = fhgraph.read(path).report
    assert (read(path), report.repairs.total(), report.skipped_posts.total()) == (SKY, 5, 1)


@pytest.mark.parametrize("form", ["json", "csv"])
def test_each_videos_comments_are_one_thread(tmp_path, form):
    for video in "ab":
        top = [{"id": f"Ug{video}{i}", "parent": "root", "text": video} for i in range(2)]
        save(top, tmp_path / f"{video}.{form}", form)
    assert read(tmp_path) == {
        f"{v}.{form}?": [(f"Ug{v}0", None, v), (f"Ug{v}1", f"Ug{v}0", v)] for v in "ab"
    }
