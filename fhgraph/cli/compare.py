"""Compare methods on the same splits. Runs are stored as they end: a rerun resumes and extends."""

import argparse
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.comparison.protocols import PROTOCOLS, SEEDS
from fhgraph.comparison.variants import CHANGES, ZERO_SHOT
from fhgraph.gen.settings import STRATEGIES
from fhgraph.llm import choose_model
from fhgraph.methods import METHODS


def share(text: str) -> float | None:
    if text == "natural":
        return None
    return float(Decimal(str(float(text[:-1]))) / 100) if text.endswith("%") else float(text)


def listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",") if item.strip()]

    return comma_separated


def main(argv: Sequence[str] | None = None) -> int:
    parser = common.Parser(
        "compare", __doc__, *common.DATA_OPTIONS, "--positive", "--device", "--json"
    )
    add = parser.add_argument
    add("--out", required=True, metavar="FOLDER", help="for the runs, tables and plots")
    add(
        "--methods",
        type=listed(str),
        metavar="A,B",
        help=f"by default all: {', '.join(METHODS.built_in)} and any installed; "
        "llm runs only when named. "
        "Change one by adding +SETTING=VALUE or " + ", ".join(f"+{change}" for change in CHANGES),
    )
    add("--against", metavar="METHOD", help="for paired differences; fhgraph, else the first")

    add = parser.add_argument_group("protocol").add_argument
    add(
        "--protocol",
        choices=PROTOCOLS,
        help="official where the data marks a test part, else random",
    )
    add("--splits", metavar="FILE", help='a JSON list of {"train", "validation", "test"} id lists')
    add(
        "--seeds",
        type=int,
        metavar="N",
        help=f"runs of each method: {SEEDS}, or one for each split",
    )
    add("--imbalance", type=listed(share), metavar="K,K", help="such as natural,0.2,5%%")
    add("--replies", type=listed(int), metavar="N,N", help="also test on the first N replies")
    add("--minutes", type=listed(float), metavar="M,M", help="also test on the first M minutes")
    add(
        "--learning-curve",
        type=listed(int),
        metavar="N,N",
        help="also update fhgraph with N labels from half of the test part, chosen and random",
    )
    add("--inner", action="store_true", help="leave the test parts unread, to choose settings")

    add = parser.add_argument_group("for every method that has the setting").add_argument
    add("--encoder", metavar="NAME_OR_FOLDER", help="any Hugging Face text encoder")
    add("--max-replies", type=int, metavar="N", help="read only each thread's first N replies")
    add("--epochs", type=int, metavar="N", help="the most epochs to train for")

    add = parser.add_argument_group("for +llm and +recombine").add_argument
    add("--strategy", choices=STRATEGIES, help="of +llm, as for fhgraph-generate")
    add("--max-posts", type=int, metavar="N", help="of a synthetic thread")
    group = parser.add_argument_group("for +llm and llm; --classes and the budget are llm's")
    parser.share(group, *common.LLM_OPTIONS)
    return parser.run(run, argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    from fhgraph.comparison.report import lines

    options = common.given(
        args,
        *("methods", "against", "positive", "protocol", "splits", "seeds", "imbalance", "replies"),
        *("minutes", "inner", "encoder", "max_replies", "epochs", "device"),
        *("strategy", "max_posts", "learning_curve", "classes", "token_budget"),
    )
    if args.llm_base_url or args.llm_model or args.batch:
        is_asked = any(name.split("+")[0] == ZERO_SHOT for name in args.methods or ())
        where = args.llm_base_url, args.llm_model, args.device, args.batch
        options["llm"] = choose_model(*where, in_process=not is_asked)
    threads = common.load(args)
    with common.quiet("fhgraph.detector", "fhgraph.splits"):
        summary = fhgraph.compare(threads, args.out, **options)
    printing.show(summary, lines(summary), args.json)
