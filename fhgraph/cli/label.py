"""Choose the threads most worth labelling, and write them as a sheet for a reviewer to fill in.
With --llm, an LLM fills it in. fhgraph-train --labels FILE --from MODEL learns from the sheet."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.datasets import label_files
from fhgraph.errors import InputError
from fhgraph.labels import count_labels
from fhgraph.llm import BatchFiles, choose_model
from fhgraph.runtime.files import replacing

_COLUMNS = ("id", "label", "score", "text")


def main(argv: Sequence[str] | None = None) -> int:
    reading = ("data", "--format", "--columns", "--encoding")
    parser = common.Parser("label", __doc__, "model", *reading, "--device", "--encoder", "--json")
    add = parser.add_argument
    add("--count", type=int, default=25, metavar="N", help="threads to choose; default 25")
    add("--out", metavar="FILE.csv", help="the sheet")
    add = (group := parser.add_argument_group("labelling by an LLM")).add_argument
    add("--llm", action="store_true", help="send it the chosen threads")
    parser.share(group, *common.LLM_OPTIONS)
    add("--workers", type=int, metavar="N", help="requests at once; default 16")
    add("--dry-run", action="store_true", help="print the requests and tokens, and stop")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> int:
    for_llm = common.given(args, "classes", "llm_base_url", "llm_model", "batch", "token_budget")
    if not args.llm and (for_llm or args.workers or args.dry_run):
        raise InputError(
            f"--{next(iter(for_llm), 'workers or --dry-run').replace('_', '-')} needs --llm"
        )
    if not (args.out or args.dry_run):
        raise InputError("give --out FILE.csv")
    check_outputs(args, args.out)
    _keep_answers(args.out)
    named = args.llm_base_url, args.llm_model
    llm = choose_model(*named, batch=args.batch, in_process=False) if args.llm else None
    detector, limits = common.load_detector(args), common.given(args, "workers", "token_budget")
    labeller = fhgraph.Labeller(llm, args.classes or detector.labels, **limits) if llm else None
    picks = detector.select(common.load(args), args.count)
    if not picks:
        raise InputError("nothing to label: the model has seen every readable thread, or its copy")
    if labeller and args.dry_run:
        return _estimate(args, labeller, picks)

    scores = detector.predict_proba(picks)[:, detector.labels.index(detector.positive)].tolist()
    rows: list[dict[str, Any]] = [
        {"id": t.id, "score": round(score, 3), "text": t.source.text[: label_files.SHOWN]}
        for t, score in zip(picks, scores, strict=True)
    ]
    result, status = {"threads": len(picks), "labels": detector.labels}, 0
    lines = [f"Fill in its label column with {' or '.join(detector.labels)}; leave any doubt blank"]
    if labeller:
        result, lines, status = _ask(labeller, picks, rows)
    _keep_answers(args.out)  # a reviewer may have saved it meanwhile
    if status != common.PENDING:
        with replacing(args.out) as file:
            file.write(label_files.sheet(rows, _COLUMNS))
        lines.insert(0, f"Wrote {len(picks):,} threads to {args.out}")
    printing.show(result, lines, args.json)
    return status


def _keep_answers(out: str | None) -> None:
    """A sheet that a person has begun to fill in is never written over, nor is any other file."""
    if out and Path(out).is_file() and Path(out).stat().st_size:
        try:
            is_precious = any(row.label and not row.labelled_by for row in label_files.read(out))
        except InputError:
            is_precious = True
        if is_precious:
            raise InputError(f"{out} exists, and may hold a reviewer's work; choose another --out")


def _estimate(
    args: argparse.Namespace, labeller: "fhgraph.Labeller", picks: list[fhgraph.Thread]
) -> int:
    requests = list(map(labeller.request, picks))
    prompt, most = sum(r.prompt_tokens for r in requests), sum(r.max_tokens for r in requests)
    line = (
        f"Before retries and the cache: {len(requests):,} requests, about {prompt:,} prompt "
        f"tokens, and at most {most:,} answer tokens besides any reasoning"
    )
    result = {"requests": len(requests), "prompt_tokens": prompt, "answer_tokens": most}
    printing.show(result, [line], args.json)
    return 0


def _ask(
    labeller: "fhgraph.Labeller", picks: list[fhgraph.Thread], rows: list[dict[str, Any]]
) -> tuple[dict[str, Any], list[str], int]:
    """Fills in the rows. Gives the result, its lines, and the exit status."""
    answered, llm = labeller.label(picks), labeller.llm
    for row, thread in zip(rows, answered, strict=True):
        # llm_label is how a reviewer's correction of the label is told from the LLM's own.
        row |= {"label": thread.label, "labelled_by": thread.labelled_by}
        row |= {"llm_label": thread.label, "confidence": thread.confidence}
    counts, usage = count_labels(answered), labeller.usage
    waiting = list(map(str, llm.waiting)) if isinstance(llm, BatchFiles) else []
    lines = [
        f"Model-labelled by {llm.name}: {printing.counted(counts)}",
        printing.usage_line(usage),
    ]
    lacking = len(picks) - sum(counts.values())
    lines += printing.stop_lines(usage, waiting) or [
        f"{lacking:,} threads got no usable answer, and are left blank"
    ] * bool(lacking)
    result = {"threads": len(picks), "labelled": counts, "usage": asdict(usage)}
    status = common.PENDING if waiting else int(usage.is_over_budget or not counts)
    return result | {"request_files": waiting}, lines, status
