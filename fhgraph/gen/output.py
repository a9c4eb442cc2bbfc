"""A generation run's output file: appended to as threads are made, and resumed after a kill."""

import json
import os
from pathlib import Path

from fhgraph.datasets import jsonl, records
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.runtime.files import StrPath
from fhgraph.thread import Thread, fitted_on_lists, share_fitted_on


class Output:
    """Holds only threads whose ids start with `prefix`, which stands for the run's settings."""

    def __init__(self, path: StrPath, prefix: str) -> None:
        self.path = Path(path)
        content = self.path.read_bytes() if self.path.is_file() else b""
        *lines, last = content.split(b"\n")
        start = f'{{"id": "{prefix}'.encode()
        if any(line[: len(start)] != start[: len(line)] for line in [*lines, last] if line.strip()):
            raise InputError(
                f"{path} holds something else, or threads made from other data or settings "
                "or by an earlier fhgraph; choose another --out, or delete it"
            )
        if last and _is_whole(last):
            lines.append(last)
            self._append(b"\n")
        elif last:  # cut short by a kill
            os.truncate(self.path, len(content) - len(last))
        self.threads = share_fitted_on(
            list(jsonl.threads(records.read(lines, str(path)), Report()))
        )
        self._listed = set(fitted_on_lists(self.threads))
        self._append(b"")  # a place that cannot be written to should fail before anything is paid

    def add(self, thread: Thread) -> None:
        self._append(jsonl.to_line(thread, self._listed))

    def _append(self, content: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(content)


def _is_whole(line: bytes) -> bool:
    try:
        return bool(json.loads(line))
    except ValueError:
        return False
