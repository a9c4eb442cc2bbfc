import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from fakes import ENCODER

from fhgraph import InputError, TextEncoder
from fhgraph.runtime.cache_limit import keep_within_limit
from fhgraph.runtime.store import Store

pytestmark = pytest.mark.usefixtures("empty_cache")
KEYS = [str(number) for number in range(500)]


def filled(name):
    Store(name).put((key, bytes(1000)) for key in KEYS)
    return Store(name)


def test_the_oldest_vectors_go_and_paid_answers_stay(monkeypatch):
    stores = [filled(name) for name in ("answers", "tree-models", "embeddings-a", "embeddings-b")]
    for age, store in enumerate(stores):
        os.utime(store.path, (age, age))
    monkeypatch.setenv("FHGRAPH_CACHE_GB", "0.0005")
    keep_within_limit()
    answers, trees, old, new = ([*map(bool, store.get(KEYS))] for store in stores)
    assert all(answers) and all(trees) and not any(old)
    assert 100 < sum(new) < 500 and new == sorted(new)
    assert sum(store.path.stat().st_size for store in stores[2:]) < 500_000
    with closing(sqlite3.connect(stores[3].path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_encoding_more_than_the_limit_gives_the_same(monkeypatch, empty_cache):
    texts = [f"post {number}" for number in range(6000)]
    monkeypatch.setenv("FHGRAPH_CACHE_GB", "0.0002")
    first = TextEncoder(ENCODER).encode(texts)
    assert 50_000 < sum(path.stat().st_size for path in empty_cache.iterdir()) <= 200_000
    np.testing.assert_allclose(TextEncoder(ENCODER).encode(texts), first, atol=1e-5)


@pytest.mark.parametrize("limit", ["lots", "-1", "nan"])
def test_a_limit_that_is_no_size(monkeypatch, limit):
    monkeypatch.setenv("FHGRAPH_CACHE_GB", limit)
    with pytest.raises(InputError, match="FHGRAPH_CACHE_GB"):
        keep_within_limit()
