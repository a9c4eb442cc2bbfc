import bz2
import gzip
import io
import json
import lzma
import shutil
import sys

import pytest
from compression import zstd
from fakes import thread
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError
from fhgraph.datasets import compressed, fact_checks, label_files, streaming
from fhgraph.datasets.records import Lines

POSTS = b"id,parent,text\n1,,Mill shut\n2,1,Says who?\n"


def long_window(content):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()  # of unknown size, so the window stays


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": long_window}
each_packer = pytest.mark.parametrize("kind", PACKERS)


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def streamed(path):
    return [thread for batch in streaming.stream(path) for thread in batch]


def dump(count):
    posts = ({"id": f"s{i}", "title": f"Mill {i}", "selftext": ""} for i in range(count))
    return "".join(json.dumps(post) + "\n" for post in posts).encode()


@each_packer
def test_a_file_a_folder_an_archive_and_a_pipe(tmp_path, monkeypatch, kind):
    expected, packed = fhgraph.load(written(tmp_path / "plain.csv", POSTS)), PACKERS[kind](POSTS)
    file = written(tmp_path / f"data/posts.csv.{kind}", packed)
    archive = shutil.make_archive(tmp_path / "all", "zip", file.parent)
    for data in (file, file.parent, archive, written(tmp_path / "misnamed.csv", packed)):
        assert fhgraph.load(data) == streamed(data) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert streamed("-") == expected


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
@given(st.lists(st.text("ab\né", max_size=9), min_size=1, max_size=4))
def test_joined_files_in_any_encoding_come_back(pack, parts):
    packed = b"".join(pack(part.encode("utf-16-le")) for part in parts)
    assert b"".join(Lines(io.BytesIO(packed), "x", "utf-16-le")).decode() == "".join(parts)


def test_reddits_dumps_by_their_own_names(tmp_path):
    comment = {"id": "c", "parent_id": "t3_s0", "link_id": "t3_s0", "body": "No"}
    with pytest.raises(zstd.ZstdError, match="memory"):
        zstd.decompress(long_window(dump(1)))
    written(tmp_path / "RS_2023-11.zst", long_window(dump(1)))
    written(tmp_path / "RC_2023.11.zst", long_window(json.dumps(comment).encode()))
    written(tmp_path / "notes.txt.gz", gzip.compress(b"Notes"))
    dataset = fhgraph.read(tmp_path)
    assert [post.text for post in dataset.threads[0].posts] == ["Mill 0", "No"]
    assert dataset.report.summary() == "files passed over: notes.txt.gz"


def test_a_tar_with_a_long_window(tmp_path):
    folder = written(tmp_path / "data/a.csv", POSTS).parent
    shutil.make_archive(tmp_path / "all", "tar", folder)
    packed = long_window((tmp_path / "all.tar").read_bytes())
    assert fhgraph.load(written(tmp_path / "packed", packed)) == fhgraph.load(folder)


@each_packer
@pytest.mark.parametrize("spoil", [lambda b: b[:12], lambda b: b[:-5], lambda b: b[:-9] + b"?" * 9])
def test_a_damaged_file_is_refused(tmp_path, kind, spoil):
    with pytest.raises(InputError, match=r"cannot unpack .*download it again|not (JSON|UTF)"):
        fhgraph.load(written(tmp_path / f"dump.{kind}", spoil(PACKERS[kind](dump(500)))))


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", 50_000)
    monkeypatch.setattr(compressed, "_UNMEASURED", 2000)
    monkeypatch.setattr(compressed, "_CHUNK", 1000)
    monkeypatch.setattr(streaming, "LARGE", 0)


@each_packer
def test_the_limit_is_met_early_and_spares_a_streamed_dump(tmp_path, low_limits, kind):
    file = written(tmp_path / f"data/RS.{kind}", PACKERS[kind](dump(2000)))
    lines = []
    with file.open("rb") as stream, pytest.raises(InputError, match="over the limit"):
        lines.extend(Lines(stream, "RS"))
    assert len(lines) < 100
    assert len(streamed(file)) == len(streamed(file.parent)) == 2000
    assert len(fhgraph.load(written(file, PACKERS[kind](dump(500))))) == 500
    with pytest.raises(InputError, match="over the limit"):  # a table is held in memory
        streamed(written(file, PACKERS[kind](POSTS * 2000)))


def test_our_threads_are_answered_before_the_file_ends(tmp_path):
    fhgraph.save(map(thread, map(str, range(9000))), plain := tmp_path / "threads.jsonl")
    batches = streaming.stream(written(tmp_path / "cut.gz", gzip.compress(plain.read_bytes())[:-9]))
    assert len(next(batches)) == 256
    with pytest.raises(InputError, match="cannot unpack"):
        list(batches)


def test_labels_and_fact_checks(tmp_path):
    file = written(tmp_path / "a.csv.gz", gzip.compress(b"id,label,claim\n1,rumour,Mill shut\n"))
    assert label_files.read(file)[0][:2] == ("1", "rumour")
    assert fact_checks.read(file)[0][:2] == ("1", "Mill shut")
