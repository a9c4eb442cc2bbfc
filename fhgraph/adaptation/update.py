"""Teaching a trained model new labels, without its first training data."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evaluation.decision import Decision
from fhgraph.evaluation.metrics import log_softmax
from fhgraph.labels import class_numbers, one_spelling
from fhgraph.labels.matching import matched_labels
from fhgraph.methods.default import Default
from fhgraph.methods.residual import Prior, Residual
from fhgraph.model.trained import Taught, TrainedModel
from fhgraph.splits.leakage import Seen
from fhgraph.thread import Post, Thread, content_key, in_batches, spread

log = logging.getLogger(__name__)

_SAMPLE = 256  # unlabelled threads that are scored, for the threshold
_FEWEST = 20  # threads, labelled or not, from which a new threshold is chosen
_FOLDS = 5
_DOUBT = 1  # the log-likelihood by which people's labels must speak against an LLM's


def updatable(model: TrainedModel) -> Default:
    if not isinstance(model.method, Default):
        raise InputError(f"{model.name} cannot learn from more labels; train the default method")
    return model.method


def updated(
    model: TrainedModel, threads: Sequence[Thread], withdrawn: Sequence[Thread], positive: object
) -> TrainedModel:
    """A new model. It shares the old one's weights, which neither changes."""
    method = copy(updatable(model))
    if any(thread.synthetic for thread in threads):
        raise InputError("an update learns from real threads; train with synthetic ones instead")
    given = one_spelling([thread for thread in threads if thread.label is not None])
    if not given and not withdrawn:
        raise InputError("no thread has a label; give some, as with --labels FILE")
    if given:
        named = {label.number for label in model.taught}
        method.labels = matched_labels(
            given, method.labels, model.decision.positive, named, positive
        )
    taught, prior = _merged(model, method, given, withdrawn)
    shift = method.residual.shift if method.residual else np.log(model.decision.class_weights())
    targets = _targets(taught, len(method.labels))
    is_llm = np.array([label.confidence is not None for label in taught], bool)
    if _misleads(is_llm, shift, prior, targets):
        log.warning("The LLM's %d labels get no weight: people's show it to mislead", is_llm.sum())
        targets[is_llm] = 0
    method.residual = Residual.fitted(shift, prior, targets)
    decision = _decision(model.decision, method, [t for t in threads if t.label is None])
    seen = model.seen | Seen.by(given)
    return replace(model, method=method, decision=decision, seen=seen, taught=taught)


def priors(method: Default, threads: Sequence[Thread]) -> Prior:
    found = [method.prior(batch) for batch in in_batches(threads)]
    return Prior(*map(np.concatenate, zip(*found, strict=True)))


def _merged(
    model: TrainedModel, method: Default, given: list[Thread], withdrawn: Sequence[Thread]
) -> tuple[list[Taught], Prior]:
    """Every label that now stands. The latest for a thread or its copies wins, unless an LLM's."""
    is_read = method.reads(given) if given else np.ones(0, bool)
    if not is_read.all():
        log.warning("Left out %d labelled threads that are empty or unreadable", (~is_read).sum())
    given = [thread for thread, is_kept in zip(given, is_read, strict=True) if is_kept]
    new = [
        Taught(t.id, content_key(t), number, _confidence(t))
        for t, number in zip(given, class_numbers(given, method.labels), strict=True)
    ]
    gone = {*map(content_key, withdrawn)} | {one.key for one in new if one.confidence is None}
    again = {label.key for label in new}
    old = {
        i: label
        for i, label in enumerate(model.taught)
        if label.key not in gone and (label.confidence is None or label.key not in again)
    }
    # With nothing new, one thread is still read, for the shapes.
    parts = [priors(method, given or [Thread("0", [Post("0", None, "")])]).take(slice(len(given)))]
    parts += [method.residual.taught.take(np.array([*old], int))] if method.residual else []
    labels = [*new, *old.values()]
    by_people = {label.key for label in labels if label.confidence is None}
    rows = {
        label: i
        for i, label in enumerate(labels)
        if label.confidence is None or label.key not in by_people
    }
    taught = sorted(rows, key=lambda label: (label.key, label.id, label.number))
    prior = Prior(*map(np.concatenate, zip(*parts, strict=True)))
    return taught, prior.take(np.array([rows[label] for label in taught], int))


def _confidence(thread: Thread) -> float | None:
    if thread.labelled_by is None:
        return None
    return 0.8 if thread.confidence is None else thread.confidence


def _targets(taught: list[Taught], classes: int) -> np.ndarray:
    """[threads, classes]. An LLM's label is as soft as its confidence."""
    targets = np.zeros((len(taught), classes))
    for row, label in zip(targets, taught, strict=True):
        own = 1 if label.confidence is None else max(label.confidence, 1 / classes)
        row[:], row[label.number] = (1 - own) / (classes - 1), own
    return targets


def _misleads(is_llm: np.ndarray, shift: np.ndarray, prior: Prior, targets: np.ndarray) -> bool:
    """Whether left-out labels by people are better foretold without the LLM's."""
    if is_llm.all() or not is_llm.any():
        return False
    people, llm = np.flatnonzero(~is_llm), np.flatnonzero(is_llm)

    def likelihood(extra: np.ndarray, held: np.ndarray) -> float:
        rows = np.concatenate([np.setdiff1d(people, held), extra])
        logits = Residual.fitted(shift, prior.take(rows), targets[rows]).logits(prior.take(held))
        return (log_softmax(logits) * targets[held]).sum()

    folds = [people[start::_FOLDS] for start in range(min(_FOLDS, len(people)))]
    return sum(likelihood(llm[:0], held) - likelihood(llm, held) for held in folds) > _DOUBT


def _decision(old: Decision, method: Default, unlabelled: list[Thread]) -> Decision:
    """From the probabilities of threads that stand for all those given.

    Counting labels would not do: chosen threads lie near the threshold, and so err often.
    """
    assert method.residual
    taught, count = method.residual.taught, len(unlabelled)
    sample = [unlabelled[number - 1] for number in spread(count, _SAMPLE)]
    share = len(sample) / count if count else 1  # the labelled ones are thinned alike
    rows = np.array(spread(len(taught.logits), round(share * len(taught.logits))), int) - 1
    logits = [method.residual.logits(taught.take(rows))]
    for batch in in_batches(sample):
        logits.append(method.residual.logits(method.prior(batch))[method.reads(batch)])
    probabilities = np.exp(log_softmax(np.concatenate(logits)))
    if len(probabilities) < _FEWEST:  # the base rate is now in the logits
        return replace(old, probabilities=old.sample(), truth=None, base_rate=None)
    new = replace(old, probabilities=probabilities, truth=None, base_rate=None)
    try:
        return new.chosen()
    except InputError as error:
        log.warning("The threshold is the default one again: %s", error)
        return replace(new, goal=None).chosen()
