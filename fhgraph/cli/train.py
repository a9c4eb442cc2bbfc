"""Train a detector, save it, and score it on the test part. Or, with --from, update one."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.datasets import note
from fhgraph.errors import InputError
from fhgraph.labels import count_labels
from fhgraph.methods import METHODS
from fhgraph.nn.backends import BACKENDS
from fhgraph.splits.leakage import refuse_leaks, testable
from fhgraph.thread import content_key

_NOT_IN_AN_UPDATE = "method synthetic unlabelled max_replies epochs batch_size backend resplit"


def main(argv: Sequence[str] | None = None) -> int:
    shared = (*common.SPLIT_OPTIONS[1:], *common.GOAL_OPTIONS, "--seed", "--device", "--json")
    parser = common.Parser("train", __doc__, *shared, "--positive")
    parser.share(parser, "data", nargs="+")
    add, methods = parser.add_argument, ", ".join(METHODS.built_in)
    add("--out", required=True, metavar="MODEL", help="the folder to save the model in")
    add("--from", dest="model", metavar="MODEL", help="keep what it knows, and learn every label")
    add("--synthetic", action="append", default=[], metavar="FILE", help="from fhgraph-generate")
    add("--unlabelled", metavar="DATA", help="more threads for the contrast, such as a new event's")
    add("--method", metavar="NAME", help=f"{methods} or an installed one")
    add("--encoder", metavar="NAME_OR_FOLDER", help="any Hugging Face text encoder")
    add("--max-replies", type=int, metavar="N", help="read only each thread's first N replies")
    add("--epochs", type=int, metavar="N", help="the most epochs to train for")
    add("--batch-size", type=int, metavar="N")
    add("--backend", choices=BACKENDS, help="by default torch, or on CUDA captured")
    return parser.run(lambda args: (update if args.model else run)(args), argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    synthetic = []
    for file in args.synthetic:
        threads = fhgraph.load(file, format="jsonl")
        if not all(thread.synthetic for thread in threads):
            raise InputError(f"{file} holds threads not marked as synthetic; put those in DATA")
        synthetic += threads
    split = common.load_split(args)
    # A synthetic thread may come in two files, or in DATA too.
    synthetic += [thread for thread in split.train if thread.synthetic]
    train = [thread for thread in split.train if not thread.synthetic]
    train += {(thread.id, content_key(thread)): thread for thread in synthetic}.values()
    refuse_leaks(train, [*split.validation, *split.test])
    unlabelled = (
        fhgraph.load(args.unlabelled, **common.given(args, "encoding")) if args.unlabelled else []
    )
    refuse_leaks(unlabelled, split.test)

    from fhgraph.model.folder import check_writable
    from fhgraph.nn.training import History

    check_writable(args.out)
    options = ("positive", "seed", "device", "backend", "encoder", "max_replies", "epochs")
    detector = fhgraph.Detector(
        args.method or "fhgraph", **common.given(args, *options, "batch_size")
    )
    detector.check_goal(args.precision, args.recall, args.base_rate)
    made = sum(1 for thread in train if thread.synthetic)
    common.log.info(
        "Training on %s (%d synthetic); validating on %d threads",
        printing.printable(printing.counted(count_labels(train))),
        made,
        len(split.validation),
    )
    detector.fit(train, split.validation or None, unlabelled=unlabelled)
    _save(detector, args)

    result, summary = printing.describe(detector)
    new, left_out = testable(split.test, detector.model.seen)
    history, test = detector.history, detector.evaluate(split.test) if new else None
    if test:
        tested = ["Test part:", *printing.score_lines(test)]
    elif split.test:
        tested = ["No test score: no test thread is new.", printing.left_out_line(left_out)]
    else:
        tested = ["The data has no test part."]
    sizes = {"train": len(train) - made, "synthetic": made, "validation": len(split.validation)}
    epochs = history._asdict() if history else dict.fromkeys(History._fields)
    kept = history and (
        f"epoch {history.best_epoch} of {history.epochs} ({history.seconds_per_epoch:.2f} s each) "
    )
    lines = [summary, f"Saved {kept or ''}to {args.out}"]
    if history and history.synthetic_weight is not None:
        lines.append(
            f"Synthetic threads got weight {history.synthetic_weight:g}, "
            f"and {history.unfamiliar_synthetic_weight or 0:g} for unfamiliar stories"
        )
    counts = {"threads": sizes, "test": test, "left_out": left_out}
    printing.show(result | epochs | counts, lines + tested, args.json)


def update(args: argparse.Namespace) -> None:
    for name in _NOT_IN_AN_UPDATE.split():
        if getattr(args, name) not in (None, []) and getattr(args, name) is not False:
            raise InputError(f"--{name.replace('_', '-')} does not go with --from")
    if (
        Path(args.model, "model.json").exists()
        and Path(args.out).resolve() == Path(args.model).resolve()
    ):
        raise InputError("--out names the model that is to be kept; choose another folder")
    data = fhgraph.read(args.data, **common.reading(args))
    note(args.data, data.report)

    from fhgraph.model.folder import check_writable

    check_writable(args.out)
    detector = fhgraph.Detector.load(args.model, device=args.device, encoder=args.encoder)
    detector.check_goal(args.precision, args.recall, args.base_rate)
    known = {label.key for label in detector.model.taught}
    withdrawn = [thread for thread in data.blank if content_key(thread) in known]
    detector.update(data.threads, withdrawn=withdrawn, positive=args.positive)
    _save(detector, args)

    result, summary = printing.describe(detector)
    counts, taught = count_labels(data.threads), detector.model.taught
    by_llm = sum(label.confidence is not None for label in taught)
    lines = [
        summary,
        f"Learnt {printing.counted(counts)}" + f", and withdrew {len(withdrawn)}" * bool(withdrawn),
        f"Saved to {args.out}, with {len(taught):,} labels from updates ({by_llm:,} model-labelled)",
        "No test part is held back: run fhgraph-evaluate on other threads, picked at random",
    ]
    totals = {"labels_from_updates": len(taught), "model_labelled": by_llm}
    printing.show(
        result | {"learnt": counts, "withdrawn": len(withdrawn)} | totals, lines, args.json
    )


def _save(detector: "fhgraph.Detector", args: argparse.Namespace) -> None:
    if args.base_rate:
        detector.adjust(base_rate=args.base_rate)
    try:
        common.adjusted(detector, args)
    except InputError as error:  # the training is not lost to a target that it cannot meet
        raise InputError(
            f"{error}. The model is saved in {args.out} with the default threshold; "
            "give fhgraph-predict a lower --precision"
        ) from error
    finally:
        if args.is_first:
            detector.save(args.out)
