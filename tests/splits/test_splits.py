from dataclasses import replace

import pytest
from fakes import thread
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError, Provenance
from fhgraph.labels import count_labels
from fhgraph.splits.leakage import fit_digest, refuse_leaks


def dataset(**sizes):
    return [thread(f"{label}{i}", label) for label, size in sizes.items() for i in range(size)]


def ids(split):
    return [[t.id for t in part] for part in split]


def synthetic(saw, listed=True):
    names = frozenset(t.id for t in saw)
    origin = Provenance("mix", "m", 0, (), fit_digest(names), names if listed else None)
    return thread("made", "a", synthetic=origin)


@given(st.integers(3, 60), st.integers(3, 60), st.integers(0, 99), st.randoms())
def test_parts_are_disjoint_cover_every_class_and_ignore_order(a, b, seed, rng):
    threads = dataset(a=a, b=b)
    split = fhgraph.split(threads, seed)
    assert sorted(name for part in ids(split) for name in part) == sorted(t.id for t in threads)
    assert all(count_labels(part).keys() == {"a", "b"} for part in split)
    other = [thread(t.id, t.label, text="changed") for t in rng.sample(threads, len(threads))]
    assert ids(fhgraph.split(other, seed)) == ids(split)


def test_eight_one_one():
    threads = dataset(a=100, b=300)
    assert [count_labels(part) for part in fhgraph.split(threads)] == [
        {"a": 80, "b": 240},
        {"a": 10, "b": 30},
        {"a": 10, "b": 30},
    ]
    assert ids(fhgraph.split(threads, 0)) != ids(fhgraph.split(threads, 1))


def test_given_parts_are_obeyed_and_validation_comes_from_training():
    threads = [replace(t, split="test" if t.id[-1] < "5" else "train") for t in dataset(a=20, b=20)]
    split = fhgraph.split(threads)
    assert {t.id for t in split.test} == {t.id for t in threads if t.split == "test"}
    assert [t.split for t in split.validation] == ["train"] * 2
    assert [len(part) for part in fhgraph.split(threads, resplit=True)] == [32, 4, 4]


def test_too_few_threads():
    with pytest.raises(InputError, match="too few threads labelled 'a'"):
        fhgraph.split(dataset(a=2, b=30))


def test_synthetic_threads_only_train_and_do_not_move_the_split():
    threads = dataset(a=20, b=20)
    split = fhgraph.split(threads)
    made = replace(synthetic(split.train), split="test")
    assert fhgraph.split([made, *threads]) == ([*split.train, made], *split[1:])
    with pytest.raises(InputError, match="saw"):
        fhgraph.split([made, *threads], seed=1)
    with pytest.raises(InputError, match="cannot validate"):
        refuse_leaks(split.train, [made])


def test_a_file_without_its_id_list_passes_only_for_the_same_training_part():
    split, other = (fhgraph.split(dataset(a=20, b=20), seed) for seed in (0, 1))
    made = synthetic(split.train, listed=False)
    refuse_leaks([*split.train, made], split.test)
    with pytest.raises(InputError, match="cannot tell"):
        refuse_leaks([*other.train, made], other.test)


@pytest.mark.parametrize("seed", [0, 7])
def test_threads_are_held_out_as_scikit_learn_does(seed):
    from sklearn.model_selection import train_test_split

    from fhgraph.splits import hold_out

    threads = [thread(f"{number:02}", "rumour") for number in range(50)]
    expected = train_test_split(threads, test_size=5, random_state=seed)[1]
    assert set(hold_out(threads, 0.1, seed)[1]) == set(expected)
