"""Write synthetic threads: new stories for every class, or rare ones retold. A rerun resumes."""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.gen.quotas import NEW_THREADS
from fhgraph.gen.settings import MEASURES, STRATEGIES, WRITERS, Settings, settings_from
from fhgraph.llm import BatchFiles, Endpoint, choose_model
from fhgraph.runtime.files import locked
from fhgraph.splits.leakage import Seen

if TYPE_CHECKING:
    from fhgraph.gen.generator import Estimate, Outcome


def main(argv: Sequence[str] | None = None) -> int:
    options = (name for name in common.SPLIT_OPTIONS if name != "data")
    shared = (*options, "--positive", "--seed", "--device", "--json")
    parser = common.Parser("generate", __doc__, *shared)
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="labelled threads; not needed with --classes")
    add("--out", metavar="FILE", help="JSON Lines, appended to as threads are made")
    add("--dry-run", action="store_true", help="print the threads, requests and tokens, and stop")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--ratio", type=float, metavar="R", help="retell each class up to R times the largest")
    usual = f"by default {NEW_THREADS} a class; a retold class at most doubles"
    add("--count", type=int, metavar="N", help=f"threads in all; {usual}")

    add = parser.add_argument_group("trees").add_argument
    usual = f"default {STRATEGIES['new']}; {STRATEGIES['mix']} for retellings, or with a shape"
    add("--max-posts", type=int, metavar="N", help=usual)
    for name in MEASURES:
        add(f"--{name.replace('_', '-')}", type=int, metavar="N", help="ask this of every tree")

    add = parser.add_argument_group("text").add_argument
    add("--writer", choices=WRITERS, help="recombine reuses real posts, and needs no LLM")
    add("--strategy", choices=STRATEGIES, help=f"default {Settings.strategy}")
    add("--topics", metavar="DATA", help="unlabelled threads or fact-checked claims")
    add("--prompts", metavar="FILE", help="TOML templates to use in place of ours")
    add = (group := parser.add_argument_group("LLM; without an endpoint, in-process")).add_argument
    parser.share(group, *common.LLM_OPTIONS)
    add("--posts-per-request", type=int, metavar="N", help="default 16; 1 in-process")
    add("--context", type=int, metavar="TOKENS", help=f"the model's; default {Settings.context}")
    add("--attempts", type=int, metavar="N", help=f"for each post; default {Settings.attempts}")
    add("--temperature", type=float, metavar="T", help=f"default {Settings.temperature}")
    add("--workers", type=int, metavar="N", help=f"requests at once; default {Settings.workers}")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise fhgraph.InputError("give --out FILE, or --dry-run")
    if not (args.data or args.classes):
        raise fhgraph.InputError("give DATA, or --classes FILE")
    if args.batch and (args.llm_base_url or args.writer == "recombine"):
        raise fhgraph.InputError("--batch goes with neither --llm-base-url nor --writer recombine")
    check_outputs(args, args.out)
    # From the start, so that a second run neither pays for the check nor reads the data.
    with nullcontext() if args.dry_run else locked(args.out, wait=False):
        return _generate(args)


def _generate(args: argparse.Namespace) -> int:
    settings = common.given(args, *(field.name for field in fields(Settings)))
    llm = None
    if settings_from(settings).writer == "llm":
        llm = choose_model(args.llm_base_url, args.llm_model, args.device, args.batch)
    if isinstance(llm, Endpoint) and not args.dry_run and not Path(args.out).exists():
        llm.check()  # before the data is read; a resumed run has passed this already
    generator = fhgraph.ThreadGenerator(
        llm, prompts=args.prompts, seed=args.seed, device=args.device, **settings
    )
    split = common.load_split(args) if args.data else fhgraph.Split([], [], [])
    topics = _topics(args.topics, split) if args.topics else None
    generator.fit(split.train, classes=args.classes, topics=topics, positive=args.positive)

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
    waiting = list(map(str, llm.waiting)) if isinstance(llm, BatchFiles) else []
    lines = _outcome_lines(outcome, args.out, waiting)
    printing.show(result | {"request_files": waiting}, lines, args.json)
    return common.PENDING if waiting else int(outcome.made < outcome.wanted)


def _topics(data: str, split: fhgraph.Split) -> list[fhgraph.Thread]:
    """The writer must see no validation or test thread, under whatever id."""
    from fhgraph.gen.topics import topic_threads  # needs torch

    threads, held_out = topic_threads(data), Seen.by([*split.validation, *split.test])
    kept = [thread for thread in threads if thread not in held_out]
    if copies := len(threads) - len(kept):
        common.log.warning("Left out %d topics that copy validation or test threads", copies)
    return kept


def _plan_lines(generator: "fhgraph.ThreadGenerator", estimate: "Estimate") -> list[str]:
    lines = [f"Threads: {printing.counted(estimate.threads)}, with {estimate.posts:,} posts"]
    llm = generator.llm
    if not llm:
        return [*lines, "Text: real training posts, recombined. No LLM is used."]
    seconds, basis = estimate.prompt_tokens / 100, "on 2 CPU cores"
    where = "in this process. No text leaves the machine"
    if isinstance(llm, Endpoint):
        where = f"at {llm.place}, which is sent any training posts and topics"
        seconds = estimate.answer_tokens / 50 / generator.settings.workers
        basis = "at 50 tokens/s a worker"
    elif isinstance(llm, BatchFiles):
        where = f"through files in {llm.folder}, which hold any training posts and topics"
    lines += [
        f"Text: written by {llm.name} {where}.",
        f"Before retries and the cache: about {estimate.requests:,} requests, "
        f"{estimate.prompt_tokens:,} prompt and {estimate.answer_tokens:,} answer tokens",
    ]
    if not isinstance(llm, BatchFiles):
        lines.append(f"Expected time: roughly {max(1, round(seconds / 60)):,} min {basis}")
    return lines


def _outcome_lines(outcome: "Outcome", out: str, waiting: list[str]) -> list[str]:
    usage = outcome.usage
    lines = [
        f"{out} holds {outcome.made:,} of {outcome.wanted:,} threads ({outcome.resumed:,} resumed)"
    ]
    if usage.requests or usage.cached:
        lines += [
            printing.usage_line(usage),
            f"Rejected posts: {printing.counted(outcome.rejected)}",
            f"Dropped threads: {outcome.dropped}",
        ]
    if waiting or usage.is_over_budget:
        lines += printing.stop_lines(usage, waiting)
    elif outcome.made < outcome.wanted and outcome.rejected["prompt too long"]:
        lines.append("Prompts were too long; raise the server's context, or lower --context")
    elif outcome.made < outcome.wanted:
        lines.append("Too many answers were rejected; raise --attempts, or use a stronger model")
    return lines
