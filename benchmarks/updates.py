"""An update against training again, and choosing among many threads.

    python benchmarks/updates.py PHEME5 [--threads 10000,100000]

The pools are distinct copies of the data's sources, read by a thin, untrained encoder of the
default's width.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from common import call_cost, command_cost, hardware, print_table
from stand_ins import random_encoder, thin

import fhgraph


def update_rows(threads: list[fhgraph.Thread], work: Path) -> list[list[object]]:
    """The last event is new, and 50 of its threads are labelled. Every post is cached."""
    event = max(str(thread.event) for thread in threads)
    old, new = ([t for t in threads if (t.event == event) == side] for side in (False, True))
    detector = fhgraph.Detector().fit(old)
    detector.save(work / "old")
    picks = detector.select(new, 50)
    dump = [t if t in picks else replace(t, label=None) for t in new]
    for name, part in {"all": [*old, *picks], "dump": dump}.items():
        fhgraph.save(part, work / f"{name}.jsonl")
    command_cost("train", work / "all.jsonl", "--out", work / "new")
    setup = f"import fhgraph, scipy.optimize\nfrom pathlib import Path\nw = Path({str(work)!r})\n"
    setup += "d, all, dump = fhgraph.Detector.load(w / 'old'), *map(fhgraph.load, "
    setup += "[w / 'all.jsonl', w / 'dump.jsonl'])\nd.predict(all[:1])\n"
    costs = {
        "In Python": [
            call_cost(setup, call) for call in ("fhgraph.Detector().fit(all)", "d.update(dump)")
        ],
        "As a command": [
            command_cost("train", work / "all.jsonl", "--out", work / "new"),
            command_cost(
                "train", work / "dump.jsonl", "--from", work / "old", "--out", work / "new"
            ),
        ],
    }
    return [[name, a, b, f"{b.seconds / a.seconds:.2f}"] for name, (a, b) in costs.items()]


def choice_rows(threads: list[fhgraph.Thread], sizes: list[int], work: Path) -> list[list[object]]:
    sources = [thread.source for thread in threads]
    encoder = random_encoder(work / "encoder", [post.text for post in sources], thin(384))
    fhgraph.Detector(encoder=encoder, epochs=1).fit(threads[::10]).save(work / "thin")
    rows = []
    for size in sizes:
        pairs = ((sources[i % len(sources)], sources[i // len(sources)]) for i in range(size))
        posts = (replace(a, text=f"{a.text} {b.text}") for a, b in pairs)
        pool = work / f"{size}.jsonl"
        fhgraph.save((fhgraph.Thread(str(i), [post]) for i, post in enumerate(posts)), pool)
        command = command_cost("label", work / "thin", pool, "--count", 50, "--out", work / "p.csv")
        setup = (
            "import fhgraph, sklearn.feature_extraction\n"
            f"d, t = fhgraph.Detector.load({str(work / 'thin')!r}), fhgraph.load({str(pool)!r})\n"
        )
        rows.append([f"{size:,}", command, call_cost(setup, "d.select(t, 50)")])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--threads", default="10000,100000")
    args = parser.parse_args()
    threads, sizes = fhgraph.load(args.data), list(map(int, args.threads.split(",")))
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        rows = update_rows(threads, Path(folder))
        print_table(["", "Training again", "Updating", "Share of the time"], rows)
        rows = choice_rows(threads, sizes, Path(folder))
        print_table(["Threads", "`fhgraph-label`, none cached", "`select`, cached"], rows)


if __name__ == "__main__":
    main()
