"""Write synthetic threads for the rare classes of the training part. A rerun resumes."""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.gen.settings import MEASURES, STRATEGIES, WRITERS, Settings
from fhgraph.llm import Endpoint, choose_model
from fhgraph.runtime.files import locked
from fhgraph.runtime.settings import overridden

if TYPE_CHECKING:
    from fhgraph.gen.generator import Estimate, Outcome


def main(argv: Sequence[str] | None = None) -> int:
    shared = (*common.SPLIT_OPTIONS, "--seed", "--device", "--json")
    parser = common.Parser("generate", __doc__, *shared)
    add = parser.add_argument
    add("--out", metavar="FILE", help="JSON Lines, appended to as threads are made")
    add("--dry-run", action="store_true", help="print the threads, requests and tokens, and stop")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--ratio", type=float, metavar="R", help="top each class up to R times the largest")
    add("--count", type=int, metavar="N", help="threads in all; by default a class at most doubles")

    add = parser.add_argument_group("trees").add_argument
    add("--max-posts", type=int, metavar="N", help=f"default {Settings.max_posts}")
    for name in MEASURES:
        add(f"--{name.replace('_', '-')}", type=int, metavar="N", help="ask this of every tree")

    add = parser.add_argument_group("text").add_argument
    add("--writer", choices=WRITERS, help="recombine reuses real posts, and needs no LLM")
    add("--strategy", choices=STRATEGIES, help=f"default {Settings.strategy}")
    add("--prompts", metavar="FILE", help="TOML templates to use in place of ours")
    add("--llm-base-url", metavar="URL", help="or FHGRAPH_LLM_BASE_URL; with neither, in-process")
    add("--llm-model", metavar="NAME", help="or FHGRAPH_LLM_MODEL")
    add("--posts-per-request", type=int, metavar="N", help="default 16; 1 in-process")
    add("--context", type=int, metavar="TOKENS", help=f"the model's; default {Settings.context}")
    add("--attempts", type=int, metavar="N", help=f"for each post; default {Settings.attempts}")
    add("--temperature", type=float, metavar="T", help=f"default {Settings.temperature}")
    add("--workers", type=int, metavar="N", help=f"requests at once; default {Settings.workers}")
    add("--token-budget", type=int, metavar="N", help="stop before this run spends more")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise fhgraph.InputError("give --out FILE, or --dry-run")
    check_outputs(args, args.out)
    # From the start, so that a second run neither pays for the check nor reads the data.
    with nullcontext() if args.dry_run else locked(args.out, wait=False):
        return _generate(args)


def _generate(args: argparse.Namespace) -> int:
    settings = common.given(args, *(field.name for field in fields(Settings)))
    llm = None
    if overridden(Settings(), settings, "the generator").writer == "llm":
        llm = choose_model(args.llm_base_url, args.llm_model, args.device)
    if isinstance(llm, Endpoint) and not args.dry_run and not Path(args.out).exists():
        llm.check()  # before the data is read; a resumed run has passed this already
    generator = fhgraph.ThreadGenerator(
        llm, prompts=args.prompts, seed=args.seed, device=args.device, **settings
    )
    generator.fit(common.load_split(args).train)

    wanted = {"count": args.count, "ratio": args.ratio, "shape": common.given(args, *MEASURES)}
    estimate = generator.estimate(**wanted)
    lines = _plan_lines(generator, estimate)
    if args.dry_run:
        printing.show(estimate._asdict(), lines, args.json)
        return 0
    common.log.info("\n".join(map(printing.printable, lines)))
    generator.sample(**wanted, out=args.out)
    outcome = generator.outcome
    result = asdict(outcome) | {"rejected": dict(outcome.rejected)}
    printing.show(result, _outcome_lines(outcome, args.out), args.json)
    return int(outcome.made < outcome.wanted)


def _plan_lines(generator: "fhgraph.ThreadGenerator", estimate: "Estimate") -> list[str]:
    lines = [f"Threads: {printing.counted(estimate.threads)}, with {estimate.posts:,} posts"]
    llm = generator.llm
    if not llm:
        return [*lines, "Text: real training posts, recombined. No LLM is used."]
    if isinstance(llm, Endpoint):
        where = f"at {llm.place}, which is sent training posts"
        seconds, basis = (
            estimate.answer_tokens / 50 / generator.settings.workers,
            "at 50 tokens/s a worker",
        )
    else:
        where = "in this process. No text leaves the machine"
        seconds, basis = estimate.prompt_tokens / 100, "on 2 CPU cores"
    return [
        *lines,
        f"Text: written by {llm.name} {where}.",
        f"Before retries and the cache: about {estimate.requests:,} requests, "
        f"{estimate.prompt_tokens:,} prompt and {estimate.answer_tokens:,} answer tokens",
        f"Expected time: roughly {max(1, round(seconds / 60)):,} min {basis}",
    ]


def _outcome_lines(outcome: "Outcome", out: str) -> list[str]:
    usage = outcome.usage
    lines = [
        f"{out} holds {outcome.made:,} of {outcome.wanted:,} threads ({outcome.resumed:,} resumed)"
    ]
    if usage.requests or usage.cached:
        lines += [
            f"Used {usage.requests:,} requests and {usage.tokens:,} tokens; "
            f"{usage.cached:,} more answers came from the cache",
            f"Rejected posts: {printing.counted(outcome.rejected)}",
            f"Dropped threads: {outcome.dropped}",
        ]
    if usage.is_over_budget:
        lines.append("Stopped at the token budget; run again to go on")
    elif outcome.made < outcome.wanted and outcome.rejected["prompt too long"]:
        lines.append("Prompts were too long; raise the server's context, or lower --context")
    elif outcome.made < outcome.wanted:
        lines.append("Too many answers were rejected; raise --attempts, or use a stronger model")
    return lines
