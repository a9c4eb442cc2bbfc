"""What reading returns: the threads, and an account of everything repaired or left out."""

from collections import Counter
from dataclasses import dataclass, field

from fhgraph.thread import Thread

# Files that are counted, but are no news to anyone.
LITTER = "system files, such as .DS_Store"
EXTRAS = "files of the dataset that hold no post or label"
_OTHERS = "other files"
_LISTED, _SAID = 20, 3  # files that are named in a report, and in its summary


@dataclass
class Report:
    """`posts_found` always equals the posts kept plus the sum of `skipped_posts`."""

    posts_found: int = 0
    repairs: Counter[str] = field(default_factory=Counter)
    skipped_posts: Counter[str] = field(default_factory=Counter)
    skipped_threads: Counter[str] = field(default_factory=Counter)
    ignored_files: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Report") -> "Report":
        return Report(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def skip_post(self, reason: str) -> None:
        """For a post that is not counted among those found anywhere else."""
        self.posts_found += 1
        self.skipped_posts[reason] += 1

    def skip_thread(self, reason: str, posts: int) -> None:
        self.skipped_threads[reason] += 1
        self.skipped_posts[f"in skipped threads: {reason}"] += posts

    def pass_over(self, file: str) -> None:
        """For a file that was not read, and that its owner may have meant to be."""
        self.ignored_files[file if len(self.ignored_files) < _LISTED else _OTHERS] += 1

    def summary(self) -> str:
        """One line, or nothing if the data was clean."""
        counts = {
            "repairs": self.repairs.total(),
            "threads skipped": self.skipped_threads.total(),
            "posts skipped": self.skipped_posts.total(),
        }
        said = ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
        if files := sorted(self.ignored_files.keys() - {LITTER, EXTRAS}):
            count = sum(self.ignored_files[file] for file in files)
            which = ", ".join(files) if count <= _SAID and _OTHERS not in files else f"{count:,}"
            said += f"{said and ', '}files passed over: {which}"
        return said


@dataclass(frozen=True)
class Dataset:
    """What `read` gives: the threads, their format and task, and the account of reading them."""

    threads: list[Thread] = field(repr=False)
    format: str
    task: str
    annotations: dict[str, int]  # the labels as published, before the task merged or dropped any
    report: Report
    blank: list[Thread] = field(default_factory=list, repr=False)  # in `labels`, but unlabelled
