"""RumourEval 2017 (Derczynski et al.) and 2019 (Gorrell et al.), on Twitter and Reddit."""

from dataclasses import replace

from fhgraph.datasets import folders, thread_folders
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import TASKS
from fhgraph.thread import Thread

DEFAULT_TASK = "veracity"


def recognises(found: folders.Scan) -> bool:
    return any(
        folder.structure is not None and not folder.above(1).endswith("rumours")
        for folder in found.folders.values()
    )


def read(found: folders.Scan, report: Report) -> list[Thread]:
    key, stances = _key(found, "b", "veracity"), _key(found, "a", "stance")
    threads = []
    for folder, thread in thread_folders.threads(found, report):
        label, part = key.get(thread.id, (None, None))
        if label is None:
            report.repairs["threads in no key file, left unlabelled"] += 1
        # Reddit's folders and the 2017 test set have no event level.
        event = None if folder.above(1).endswith(("-data", ".zip")) else folder.above(1) or None
        posts = [replace(p, label=stances.pop(p.id, [None])[0]) for p in thread.posts]
        threads.append(replace(thread, posts=posts, label=label, split=part, event=event))
    if stances:
        report.repairs["stances of posts without a file, passed over"] += len(stances)
    if absent := key.keys() - {thread.id for thread in threads}:
        report.skipped_threads["labelled in a key file, but without a folder"] += len(absent)
    return threads


def _key(found: folders.Scan, subtask: str, task: str) -> dict[str, tuple[str, str]]:
    """Each id's label and official part. The key files decide both; the folders do not."""
    key: dict[str, tuple[str, str]] = {}
    for path, content in found.keys.items():
        name = path.rpartition("/")[2]
        part = "train" if "train" in name else "validation" if "dev" in name else "test"
        # 2019 keeps all subtasks and languages in one file; 2017 has a file for each subtask.
        labels = content if f"subtask{subtask}" in name.lower() else {}
        if name.endswith("-key.json"):
            labels = content.get(f"subtask{subtask}english", {})
        for one, label in labels.items():
            if label not in TASKS[task]:
                raise InputError(f"{path} labels {one} {label!r}, which is no {task}")
            if key.setdefault(one, (label, part)) != (label, part):
                raise InputError(
                    f"key files disagree about {'post' if task == 'stance' else 'thread'} {one}; "
                    "keep RumourEval 2017 and 2019 in separate folders"
                )
    return key
