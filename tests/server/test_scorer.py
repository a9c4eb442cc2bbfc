from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import held

from fhgraph.server.scorer import BATCH, Scorer


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 40), max_size=30)), max_size=20))
def test_each_job_gets_its_own_results_or_its_own_error(jobs):
    works = [lambda items: [1 / n for n in items], lambda items: [-1 / n for n in items]]
    with closing(Scorer()) as scorer, held(scorer):
        futures = [scorer.submit(works[kind], items) for kind, items in jobs]
    for (kind, items), future in zip(jobs, futures, strict=True):
        if 0 in items:
            with pytest.raises(ZeroDivisionError):
                future.result(0)
        else:
            assert future.result(0) == works[kind](items)


def test_waiting_jobs_share_batches_of_bounded_size_and_a_cancelled_one_is_skipped():
    batches = []

    def work(items):
        batches.append(items)
        return items

    with closing(Scorer()) as scorer, held(scorer):
        futures = [scorer.submit(work, [n]) for n in range(BATCH + 5)]
        futures[-1].cancel()
    assert batches == [list(range(BATCH)), list(range(BATCH, BATCH + 4))]
