import tarfile
from collections import Counter

import pytest

import fhgraph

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
