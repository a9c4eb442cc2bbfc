import tarfile
from collections import Counter

import pytest

import fhgraph

FOUR_WAY = ("non-rumour", "true", "false", "unverified")
PUBLISHED = {
    "pheme5": (102_440, {"rumour": 1972, "non-rumour": 3830}, {}),
    "pheme9_part": (46_550, {"true": 1008, "false": 393, "unverified": 571, "non-rumour": 699}, {}),
    "rumoureval2017": (
        5568,
        {"true": 145, "false": 74, "unverified": 106},
        {"train": 272, "validation": 25, "test": 28},
    ),
    "rumoureval2019": (
        8529,
        {"true": 185, "false": 138, "unverified": 123},
        {"train": 327, "validation": 38, "test": 81},
    ),
    "ced_part": (10_229, {"rumour": 46, "non-rumour": 14}, {}),
    "weibo2016_part": (2620, {"rumour": 18, "non-rumour": 12}, {}),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_counts_packed_and_unpacked(real_data, tmp_path, name):
    posts, labels, parts = PUBLISHED[name]
    dataset = fhgraph.read(real_data / f"{name}.tar.xz")
    assert dataset.annotations == labels
    assert len(dataset.threads) == sum(labels.values())
    assert sum(len(thread.posts) for thread in dataset.threads) == posts
    assert dataset.report.posts_found == posts + dataset.report.skipped_posts.total()
    assert Counter(thread.split for thread in dataset.threads if thread.split) == parts
    with tarfile.open(real_data / f"{name}.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    assert fhgraph.read(tmp_path) == dataset


@pytest.mark.parametrize(
    ("name", "posts", "labels"),
    [
        ("twitter15.tar", 599_196, dict(zip(FOUR_WAY, (374, 372, 370, 374), strict=True))),
        ("drweibo.tar", 115_822, {"rumour": 841, "non-rumour": 980}),
        ("twitter1516_replies.jsonl", 1097 + 24_633, {"true": 557, "false": 540}),
    ],
)
def test_counts(real_data, name, posts, labels):
    dataset = fhgraph.read(real_data / f"{name}.xz")
    assert dataset.annotations == labels
    assert dataset.report.posts_found == sum(len(t.posts) for t in dataset.threads) == posts


def test_twitter16_with_its_events(real_data, tmp_path):
    for name in ("twitter16", "twitter1516_events"):
        with tarfile.open(real_data / f"{name}.tar.xz") as tar:
            tar.extractall(tmp_path, filter="data")
    dataset = fhgraph.read(tmp_path)
    assert dataset.annotations == dict(zip(FOUR_WAY, (205, 207, 205, 201), strict=True))
    assert dataset.report.posts_found == sum(len(t.posts) for t in dataset.threads) == 347_828
    parts = fhgraph.split(dataset.threads)
    assert list(map(len, parts)) == [548, 83, 187]
    assert sum(len({thread.event for thread in part}) for part in parts) == 182
    assert len({thread.event for thread in dataset.threads}) == 182
