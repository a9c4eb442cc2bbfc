"""The datasets' layouts and quirks, rebuilt here with made-up posts."""

import hashlib
import io
import json
import os
import tarfile
import zipfile

import pytest

import fhgraph
from fhgraph import InputError
from fhgraph.datasets import compressed, downloads, folders


def tweet(name, parent=None, text="text"):
    created = f"Wed Jan 07 11:{name % 60:02}:00 +0000 2015"
    return {"id": name, "in_reply_to_status_id": parent, "text": text, "created_at": created}


def encoded(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, encoded(content))
    return buffer.getvalue()


def pack(files, path, kind):
    if kind == "folder":
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(encoded(content))
    elif kind == "zip":
        path.write_bytes(zipped(files))
    else:
        with tarfile.open(path, f"w:{kind}") as tar:
            for name, content in reversed(files.items()):
                info = tarfile.TarInfo(name)
                info.size = len(encoded(content))
                tar.addfile(info, io.BytesIO(encoded(content)))
    return path


EVENT = "all/flood-all-rnr-threads"
PHEME = {
    f"{EVENT}/.DS_Store": b"\0",
    f"{EVENT}/rumours/1/source-tweets/1.json": tweet(1, text="dam &amp; weir ?a&copy=1"),
    f"{EVENT}/rumours/1/source-tweets/._1.json": b"\0\5",
    f"{EVENT}/rumours/1/reactions/1.json": tweet(1, text="dam &amp; weir ?a&copy=1"),
    f"{EVENT}/rumours/1/reactions/2.json": tweet(2, 1),
    f"{EVENT}/rumours/1/reactions/3.json": tweet(3, 99),
    f"{EVENT}/rumours/1/reactions/4.json": tweet(4, None),
    f"{EVENT}/rumours/1/reactions/5.json": tweet(5, 2),
    f"{EVENT}/rumours/1/structure.json": {"1": {"2": {"99": {"3": []}}}, "4": []},
    f"{EVENT}/rumours/1/annotation.json": {"misinformation": "1", "true": 1},
    f"{EVENT}/rumours/6/source-tweets/6.json": tweet(6),
    f"{EVENT}/rumours/6/annotation.json": {"misinformation": 0, "true": "1"},
    f"{EVENT}/rumours/7/source-tweets/7.json": tweet(7),
    f"{EVENT}/rumours/7/annotation.json": {"misinformation": "0"},
    f"{EVENT}/non-rumours/8/source-tweet/8.json": tweet(8),
    f"{EVENT}/non-rumours/9/reactions/10.json": tweet(10, 9),
}


@pytest.mark.parametrize("kind", ["folder", "zip", "", "gz", "bz2", "xz"])
def test_pheme(tmp_path, kind):
    dataset = fhgraph.read(pack(PHEME, tmp_path / "data.tar.bz2", kind))  # whatever its name says
    first, report = dataset.threads[0], dataset.report
    assert [t.label for t in dataset.threads] == ["rumour"] * 3 + ["non-rumour"]
    assert (first.event, first.source.text) == ("flood", "dam & weir ?a&copy=1")
    assert first.parents() == [-1, 0, 1, 0, 1]
    assert (report.posts_found, report.skipped_posts.total()) == (10, 2)
    assert report.skipped_threads == {"no source file": 1}


def test_pheme_as_its_collector_saves_it_now(tmp_path):
    whole = {"id": 1, "full_text": "whole", "in_reply_to_status_id": None}
    files = {f"{EVENT}/rumours/1/source-tweets/1.json": whole}
    assert fhgraph.load(pack(files, tmp_path, "folder"))[0].source.text == "whole"


@pytest.mark.parametrize("kind", ["folder", "gz"])
def test_pheme_names_stray_files_but_not_its_own_extras(tmp_path, kind):
    extras = {"README": b"", f"{EVENT}/rumours/1/retweets.json": b""}
    assert "files" not in fhgraph.read(pack(PHEME | extras, tmp_path / "a", kind)).report.summary()
    stray = {"more.csv": b"", f".old/{EVENT}/rumours/20/source-tweets/20.json": tweet(20)}
    dataset = fhgraph.read(pack(PHEME | stray, tmp_path / "b", kind))
    assert len(dataset.threads) == 4
    assert dataset.report.summary().endswith("files passed over: .old/, more.csv")


def test_pheme_with_links_to_itself(tmp_path):
    path = pack(PHEME, tmp_path / "data", "folder")
    expected = fhgraph.read(path)
    for name, target in [("a", "."), ("b", "."), ("up", ".."), ("0", EVENT)]:
        (path / name).symlink_to(target)
    assert fhgraph.read(path) == expected


def test_tasks(tmp_path):
    path = pack(PHEME, tmp_path / "data", "gz")
    veracity = fhgraph.read(path, task="veracity")
    assert [t.label for t in veracity.threads] == ["false", "true", "unverified"]
    assert veracity.report.skipped_threads["'non-rumour' is no veracity label"] == 1
    assert [t.label for t in fhgraph.load(path, task="true-false")] == ["false", "true"]
    with pytest.raises(InputError, match="no veracity labels"):
        fhgraph.load("sample", task="veracity")


def test_part_of_a_pheme_folder_keeps_its_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(pack(PHEME, tmp_path, "folder") / EVENT / "rumours")
    assert {(t.label, t.event) for t in fhgraph.load(".")} == {("rumour", "flood")}


def test_rumoureval_2019(tmp_path):
    def comment(name, parent, kind="t1", **data):
        return {"kind": kind, "data": {"id": name, "parent_id": parent, **data}}

    listing = {"children": [{"kind": "t3", "data": {"id": "r", "title": "Title", "selftext": ""}}]}
    embedded = {"data": {"children": [comment("b", "t1_a", body="[deleted]")]}}
    inner = {
        "x/train-key.json": {"subtaskaenglish": {"r": "query"}, "subtaskbenglish": {"r": "true"}},
        "x/reddit-dev-data/r/source-tweet/r.json": {"kind": "Listing", "data": listing},
        "x/reddit-dev-data/r/replies/a.json": comment("a", "t3_r", body="Hm", replies=embedded),
        "x/reddit-dev-data/r/replies/b.json": comment("b", "t1_a", body="[deleted]"),
        "x/reddit-dev-data/r/replies/c.json": comment("c", "t1_b", "more"),
        "x/reddit-dev-data/r/structure.json": {"r": {"a": {"b": {"c": [], "_": []}}}},
        "x/twitter-english/fire/1/source-tweet/1.json": tweet(1, 77),
        "x/twitter-english/fire/1/replies/2.json": tweet(2, 1),
        "x/twitter-english/fire/1/replies/3.json": tweet(3, 2),
        "x/twitter-english/fire/1/structure.json": {"1": {"2": [], "3": []}},
    }
    key = {"subtaskbenglish": {"1": "false"}, "subtaskbdanish": {}}
    files = {"re/data.zip": zipped(inner), "re/final-eval-key.json": key}
    twitter, reddit = fhgraph.load(pack(files, tmp_path / "data", "bz2"))
    assert (twitter.label, twitter.split, twitter.event) == ("false", "test", "fire")
    assert twitter.parents() == [-1, 0, 1]
    assert (reddit.label, reddit.split, reddit.event) == ("true", "train", None)
    assert [post.text for post in reddit.posts] == ["Title", "Hm", "", ""]
    assert reddit.parents() == [-1, 0, 1, 2]
    [post] = fhgraph.load(tmp_path / "data", task="stance")
    assert (post.id, post.label, post.split) == ("r/r", "query", "train")


def test_rumoureval_2017s_stances_are_read_and_cached(tmp_path, monkeypatch):
    files = {
        "re/traindev/rumoureval-subtaskA-dev.json": {"1": "support", "2": "deny", "9": "query"},
        "re/traindev/rumoureval-subtaskB-dev.json": {"1": "false"},
        "re/data/fire/1/source-tweet/1.json": tweet(1),
        "re/data/fire/1/replies/2.json": tweet(2, 1),
        "re/data/fire/1/structure.json": {"1": {"2": []}},
    }
    monkeypatch.setattr("fhgraph.datasets.cache.LEAST_POSTS", 0)
    first = fhgraph.read(path := pack(files, tmp_path / "data", "zip"), task="stance")
    assert [(t.label, t.split) for t in first.threads] == [
        ("support", "validation"),
        ("deny", "validation"),
    ]
    assert first.report.repairs["stances of posts without a file, passed over"] == 1
    monkeypatch.setattr(folders, "scan", None)
    assert fhgraph.read(path, task="stance") == first


@pytest.mark.parametrize("kind", ["zip", "", "gz", "bz2", "xz"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.6])
def test_a_truncated_archive_is_refused(tmp_path, kind, share):
    path = pack(PHEME, tmp_path / "data.tar", kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="download it again"):
        fhgraph.load(path)


@pytest.mark.parametrize("kind", ["zip", "gz"])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over the limit"):
        fhgraph.load(pack(PHEME | {"zeros": bytes(2 << 20)}, tmp_path / "data", kind))


def test_a_damaged_post_is_named(tmp_path):
    files = PHEME | {f"{EVENT}/rumours/1/reactions/2.json": b'{"id": 2'}
    with pytest.raises(InputError, match=r"reactions/2\.json is damaged"):
        fhgraph.load(pack(files, tmp_path, "folder"))


@pytest.fixture
def offer(server, empty_cache, monkeypatch):
    def offer(response, md5=None):
        server.listing = response
        monkeypatch.setitem(downloads.DOWNLOADS, "pheme9", downloads.Download(server.url, md5))

    return offer


def test_a_name_downloads_once(offer, server, tmp_path):
    archive = pack(PHEME, tmp_path / "data", "gz").read_bytes()
    offer((200, archive), hashlib.md5(archive).hexdigest())
    assert fhgraph.load("pheme9") == fhgraph.load("pheme9") == fhgraph.load(tmp_path / "data")
    assert len(server.seen) == 1


@pytest.fixture
def scans(monkeypatch, empty_cache):
    """The reads that went to the files themselves."""
    seen, scan = [], folders.scan
    monkeypatch.setattr(folders, "scan", lambda *given: seen.append(given) or scan(*given))
    monkeypatch.setattr("fhgraph.datasets.cache.LEAST_POSTS", 0)
    return seen


@pytest.mark.parametrize("kind", ["folder", "gz"])
def test_a_second_read_is_recalled_whole_for_any_task(tmp_path, scans, kind):
    odd = {f"{EVENT}/rumours/1/reactions/6.json": tweet(6, 1, "half \ud83d\n") | {"created_at": ""}}
    path = pack(PHEME | odd, tmp_path / "data", kind)
    assert fhgraph.read(path) == fhgraph.read(path)
    assert fhgraph.read(path, task="veracity").task == "veracity"
    assert len(scans) == 1


def test_what_has_changed_or_is_damaged_is_read_again(tmp_path, scans, empty_cache):
    path = pack(PHEME, tmp_path / "data", "folder")
    reply, first = path / EVENT / "rumours/1/reactions/2.json", fhgraph.read(path)
    [entry] = (empty_cache / "datasets").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"weir", b"wear"))
    assert fhgraph.read(path) == first

    before = reply.stat()
    while reply.stat().st_ctime_ns == before.st_ctime_ns:  # until the disk's clock has ticked
        reply.write_bytes(encoded(tweet(2, 1, "edit")))
    os.utime(reply, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reply.stat().st_size == before.st_size
    assert fhgraph.load(path)[0].posts[1].text == "edit"

    (path / "broken").symlink_to("nowhere")
    fhgraph.load(path)
    reply.unlink()
    assert "2" not in {post.id for post in fhgraph.load(path)[0].posts}
    assert len(scans) == 5 and len(list((empty_cache / "datasets").iterdir())) == 1


def test_users_own_files_are_not_copied_and_reading_needs_no_cache(tmp_path, scans, monkeypatch):
    fhgraph.save(fhgraph.load("sample"), tmp_path / "own/threads.jsonl")
    fhgraph.load(tmp_path / "own")
    assert not list(tmp_path.glob("cache/*/*"))
    monkeypatch.setenv("FHGRAPH_CACHE", str(tmp_path / "own/threads.jsonl"))
    assert fhgraph.load(pack(PHEME, tmp_path / "data", "folder"))
