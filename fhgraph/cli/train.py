"""Train a detector, save it, and score it on the test part."""

import argparse
from collections.abc import Sequence

import fhgraph
from fhgraph.backends import BACKENDS
from fhgraph.cli import common, printing
from fhgraph.errors import InputError
from fhgraph.labels import count_labels
from fhgraph.methods import METHODS
from fhgraph.splits import refuse_leaks


def main(argv: Sequence[str] | None = None) -> int:
    shared = (*common.SPLIT_OPTIONS, *common.GOAL_OPTIONS, "--seed", "--device", "--json")
    parser = common.Parser("train", __doc__, *shared)
    add = parser.add_argument
    add("--out", required=True, metavar="MODEL", help="the folder to save the model in")
    add("--synthetic", action="append", default=[], metavar="FILE", help="from fhgraph-generate")
    add("--unlabelled", metavar="DATA", help="more threads for the contrast, such as a new event's")
    add("--method", choices=METHODS, default="fhgraph")
    add("--encoder", metavar="NAME_OR_FOLDER", help="any Hugging Face text encoder")
    add("--positive", metavar="LABEL", help="the class to flag")
    add("--max-replies", type=int, metavar="N", help="read only each thread's first N replies")
    add("--epochs", type=int, metavar="N", help="the most epochs to train for")
    add("--batch-size", type=int, metavar="N")
    add("--backend", choices=BACKENDS, default="torch", help="captured and compiled are for CUDA")
    return parser.run(run, argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    synthetic = []
    for file in args.synthetic:
        threads = fhgraph.load(file, format="jsonl")
        if not all(thread.synthetic for thread in threads):
            raise InputError(f"{file} holds threads not marked as synthetic; put those in DATA")
        synthetic += threads
    split = common.load_split(args)
    train = list({thread.id: thread for thread in [*synthetic, *split.train]}.values())
    refuse_leaks(train, [*split.validation, *split.test])
    unlabelled = fhgraph.load(args.unlabelled) if args.unlabelled else []
    refuse_leaks(unlabelled, split.test)

    from fhgraph.decision import check_goal
    from fhgraph.model_folder import check_writable

    check_goal(args.precision, args.recall, args.base_rate)
    check_writable(args.out)
    options = ("positive", "seed", "device", "backend", "encoder", "max_replies", "epochs")
    detector = fhgraph.Detector(args.method, **common.given(args, *options, "batch_size"))
    made = sum(1 for thread in train if thread.synthetic)
    common.log.info(
        "Training on %s (%d synthetic); validating on %d threads",
        printing.printable(printing.counted(count_labels(train))),
        made,
        len(split.validation),
    )
    detector.fit(train, split.validation, unlabelled=unlabelled)
    common.adjusted(detector, args).save(args.out)

    result, summary = printing.describe(detector)
    history, test = detector.history, detector.evaluate(split.test) if split.test else None
    sizes = {"train": len(train) - made, "synthetic": made, "validation": len(split.validation)}
    weight = history.synthetic_weight
    lines = [
        summary,
        f"Saved epoch {history.best_epoch} of {history.epochs} "
        f"({history.seconds_per_epoch:.2f} s each) to {args.out}",
        *([f"Synthetic threads got weight {weight:g}"] if weight is not None else []),
        *(["Test part:", *printing.score_lines(test)] if test else ["The data has no test part."]),
    ]
    printing.show(result | history._asdict() | {"threads": sizes, "test": test}, lines, args.json)
