"""Folders of users' own files: what is read, what is passed over, and what is refused."""

import gzip
import io
import json
import shutil
import sys
import zipfile

import pytest
from fakes import thread

import fhgraph
from fhgraph import InputError
from fhgraph.datasets.streaming import stream

HEADER = "id,parent,text\n"
POSTS = HEADER + "1,,Mill shut\n2,1,Says who?\n"


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, content in files.items():
            file = tmp_path / ".home/data" / name  # the folder itself may lie under a hidden one
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / ".home/data"

    return folder


def texts(path, **options):
    dataset = fhgraph.read(path, **options)
    kept = sum(len(t.posts) for t in dataset.threads)
    assert dataset.report.posts_found == kept + dataset.report.skipped_posts.total()
    return {t.id: [post.text for post in t.posts] for t in dataset.threads}


@pytest.mark.parametrize("is_packed", [False, True])
def test_what_is_passed_over_is_named(folder, tmp_path, caplog, is_packed):
    old = {".checkpoints/a.csv": POSTS + "3,,Deleted\n", ".checkpoints/b.csv": POSTS}
    path = folder({"a.csv": POSTS, "README": "Notes", "b.txt": POSTS, ".DS_Store": "", **old})
    path = shutil.make_archive(tmp_path / "packed", "gztar", path) if is_packed else path
    assert [len(t.posts) for t in fhgraph.load(path)] == [2]
    assert "files passed over: .checkpoints/, README, b.txt" in caplog.text


def test_many_files_passed_over_are_counted(folder, caplog):
    assert list(stream(folder({"a.csv": POSTS} | {f"{i}.png": "" for i in range(30)})))
    assert "files passed over: 30 " in caplog.text


def test_links_are_followed_once(folder, tmp_path):
    path = folder({"a.csv": POSTS, "../../elsewhere/b.csv": HEADER + "3,2,A miller\n"})
    for name, target in [("x", "."), ("y", "."), ("up", ".."), ("z", "z")]:
        (path / name).symlink_to(target)
    (path / "more").symlink_to(tmp_path / "elsewhere")
    assert texts(path) == {"1": ["Mill shut", "Says who?", "A miller"]}
    assert not fhgraph.read(path).report.skipped_posts


def test_dumps_need_no_suffix(folder):
    submission = {"id": "s", "title": "Mill shut", "selftext": ""}
    comment = {"id": "c", "parent_id": "t3_s", "link_id": "t3_s", "body": "No"}
    path = folder({"RS_2020-01": json.dumps(submission), "RC_2020-01": json.dumps(comment)})
    assert texts(path) == {"s": ["Mill shut", "No"]}


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("b.csv", POSTS)
    return buffer.getvalue()


REFUSED = {
    "b.csv.lz4": (b"\x04\x22\x4d\x18\0", "lz4.*unpack it"),
    "twice.csv.gz": (gzip.compress(gzip.compress(POSTS.encode())), "compressed twice"),
    "b.arrow": (b"ARROW1\0\0", "Arrow.*save it as Parquet"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_form_that_is_not_read_is_refused_alone_or_among_others(folder, name):
    content, cause = REFUSED[name]
    path = folder({"a.csv": POSTS, name: content})
    for given in (path, path / name):
        with pytest.raises(InputError, match=f"{name} is .*{cause}"):
            fhgraph.load(given)


@pytest.mark.parametrize("name", ["b.zip", "b.tar.gz", "misnamed.csv"])
def test_an_archive_among_other_files_is_refused(folder, name):
    with pytest.raises(InputError, match=f"{name} is an archive; give its own path"):
        fhgraph.load(folder({"a.csv": POSTS, name: zipped()}))


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "Café “shut”"), ("utf-16", "上 Ċ"), ("gb18030", "大坝")]
)
@pytest.mark.parametrize("form", ["text\r\n{}\r\n", '{{"text": "{}"}}'])
def test_other_encodings(folder, monkeypatch, encoding, text, form):
    content = form.format(text).encode(encoding)
    path = folder({"a.tsv": content})
    assert texts(path, encoding=encoding) == {"1": [text]}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert [t.source.text for batch in stream("-", encoding=encoding) for t in batch] == [text]
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        fhgraph.load(path)


@pytest.mark.parametrize(
    ("encoding", "content", "message"),
    [
        ("cp-none", b"text\na", "unknown encoding"),
        ("hex", b"text\na", "unknown encoding"),
        ("cp1252", b"text\n\x81", "not cp1252"),
        ("utf-16", "text\na".encode("utf-16")[:-1], "not utf-16"),
        ("cp1252", "text\né".encode("utf-8-sig"), "marked as UTF-8"),
        (None, "text\na".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_wrong_encoding(folder, encoding, content, message):
    with pytest.raises(InputError, match=message):
        fhgraph.load(folder({"a.csv": content}), encoding=encoding)


@pytest.mark.parametrize("mark", ["", "0"])
def test_tables_that_each_count_from_1(folder, mark):
    jan = HEADER + f"1,{mark},a\n2,1,Says who?\n3,{mark},b\n"
    feb = HEADER + f"1,{mark},c\n2,1,Says who?\n4,3,to a deleted post\n"
    assert texts(folder({"jan.csv": jan, "2/feb.csv": feb})) == {
        "jan.csv:1": ["a", "Says who?"],
        "jan.csv:3": ["b"],
        "2/feb.csv:1": ["c", "Says who?"],
        "2/feb.csv:3": ["to a deleted post"],
    }


def test_tables_that_name_their_threads_alike(folder):
    files = {f"{n}.csv": f"thread,id,parent,text\nt,{n}1,,{n}\nt,{n}2,{n}1,re\n" for n in "ab"}
    assert texts(folder(files)) == {"a.csv:t": ["a", "re"], "b.csv:t": ["b", "re"]}


def test_tables_without_ids(folder):
    path = folder({"a.csv": "text\nx\ny\n", "b.csv": "text\nz\n"})
    assert texts(path) == {"a.csv:1": ["x"], "a.csv:2": ["y"], "b.csv:1": ["z"]}


def test_thread_files_that_share_ids(tmp_path):
    for name, text in [("a", "x"), ("b", "y"), ("copy", "x")]:
        fhgraph.save([thread("1", text=text)], tmp_path / f"data/{name}.jsonl")
    assert texts(tmp_path / "data") == {"a.jsonl:1": ["x 0"], "b.jsonl:1": ["y 0"]}


def test_a_parent_may_lie_in_the_one_file_that_has_its_id(folder):
    files = {"a.csv": POSTS, "b.csv": HEADER + "1,,Calm\n", "c.csv": HEADER + "9,2,A miller\n"}
    assert texts(folder(files)) == {
        "a.csv:1": ["Mill shut", "Says who?", "A miller"],
        "b.csv:1": ["Calm"],
    }


@pytest.mark.parametrize(
    "others",
    [
        {"b.csv": HEADER + "1,,Calm\n", "replies.csv": HEADER + "9,1,To which?\n"},
        {"replies.csv": HEADER + "1,1,Numbered apart from the posts\n"},
    ],
)
def test_a_parent_that_could_be_two_posts_is_refused(folder, others):
    with pytest.raises(InputError, match=r"replies\.csv: several files use the same ids"):
        fhgraph.load(folder({"a.csv": POSTS} | others))
