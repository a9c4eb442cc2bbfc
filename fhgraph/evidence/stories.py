"""Grouping the threads that tell one story."""

from collections.abc import Sequence

from sklearn.cluster import AgglomerativeClustering

from fhgraph.evidence import similarity
from fhgraph.methods.base import Method


def stories(method: Method, ids: Sequence[str], sources: Sequence[str]) -> list[str]:
    """Each thread's story, named by the id of one of its threads."""
    if len(ids) < 2:
        return list(ids)
    x = similarity.vectorizer().fit_transform(sources)
    found = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=0.8
    ).fit_predict(1 - (x @ x.T).toarray())
    names: dict[int, str] = {}
    return [names.setdefault(n, name) for n, name in zip(found.tolist(), ids, strict=True)]
