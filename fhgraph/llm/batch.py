"""A model that is reached through files, in the format of OpenAI's Batch API."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fhgraph.errors import InputError
from fhgraph.llm.chat import Answer, Request
from fhgraph.llm.dialect import Dialect
from fhgraph.llm.replies import Failure, read_batch_line
from fhgraph.runtime.files import StrPath, digest, json_line, replacing

log = logging.getLogger(__name__)

MOST_REQUESTS, MOST_BYTES = 50_000, 200 * 10**6  # the API's limits for one file
PENDING = Answer("", "pending", 0)
_REQUEST_FILE = re.compile(r"requests-(\d+)\.jsonl")


class BatchFiles:
    """Writes requests to `folder`, and reads the answers that are put there. It sends nothing.

    Args:
        folder: Holds `requests-1.jsonl` and so on, and answer files under any other names.
        name: The model that is to answer.

    Attributes:
        waiting: The request files that the latest run needs answers to.
    """

    place = "batch files"  # in the cache's keys, so that the folder may move

    def __init__(self, folder: StrPath, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError("batch files must name the model that will answer; give --llm-model")
        self.folder, self.name = Path(folder).expanduser(), name
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{folder} is a file; batch files need a folder")
        self._forget()

    def _forget(self) -> None:
        self.waiting: list[Path] = []
        self._dialect = Dialect()
        self._files: dict[Path, set[str]] = {}  # the ids in each request file
        self._bodies: dict[str, dict[str, Any]] = {}  # as each was last asked
        self._answers: dict[str, Answer] = {}
        self._failures: dict[str, dict[str, Failure]] = defaultdict(dict)  # by id, then by line

    def read(self) -> None:
        """Take in the folder as it is now, and report the lines that are of no use."""
        self._forget()
        paths = [path for path in self.folder.glob("*.json*") if path.is_file()]
        # Request files first, since they tell which ids are ours.
        for path in sorted(paths, key=lambda path: (not _number(path), _number(path), path.name)):
            if path.suffix not in (".jsonl", ".json") or path.name.startswith("."):
                continue
            notes = Counter(self._take(line, path) for line in _lines(path))
            if said := [f"{count:,} {note}" for note, count in notes.items() if note]:
                log.warning("%s: of %d lines, %s", path, notes.total(), "; ".join(said))
        failed = [lines for name, lines in self._failures.items() if name not in self._answers]
        if failed:
            cause = " ".join([*failed[0].values()][-1].message.split())
            log.warning("%d requests failed or expired, as in %.200r", len(failed), cause)

    def chat(self, request: Request) -> Answer:
        """The answer that `read` found, or else `PENDING`."""
        name = self._id(request)
        answer, body = self._answers.get(name, PENDING), self._bodies.get(name, {})
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or request.max_tokens
        self._dialect.make_room(answer, request, limit - request.max_tokens)
        return answer

    def ask(self, requests: Iterable[Request]) -> None:
        """Write the next request files, unless earlier ones ask just this and still stand."""
        asked = Counter(name for names in self._files.values() for name in names)
        self.waiting = []
        for lines in _within_limits({self._id(r): self._line(r) for r in requests}):
            same = [path for path, names in self._files.items() if names == lines.keys()]
            if same and all(len(self._failures.get(name, ())) < asked[name] for name in lines):
                self.waiting.append(same[-1])
                continue
            number = 1 + max(map(_number, self.folder.glob("requests-*")), default=0)
            path = self.folder / f"requests-{number}.jsonl"
            with replacing(path) as file:
                file.writelines(lines.values())
            self._files[path] = set(lines)
            self.waiting.append(path)

    def _take(self, line: Any, path: Path) -> str | None:
        """Note what a line says. Returns what is amiss with it, if anything."""
        if line is None:
            return "cut off or not JSON"
        if not isinstance(line, dict) or not isinstance(name := line.get("custom_id"), str):
            return "without a custom_id"
        if "response" not in line and "error" not in line:
            if not _number(path) or not isinstance(line.get("body"), dict):
                return "without a response"
            self._files.setdefault(path, set()).add(name)
            self._bodies[name] = line["body"]
            return None
        outcome, earlier = read_batch_line(line), self._answers.get(name)
        if isinstance(outcome, Failure):
            # By the line's own id, so that a copy of a file does not count as failing again.
            self._failures[name][str(line.get("id") or path)] = outcome
            if "messages" in self._bodies.get(name, {}):
                self._dialect.stop_sending(outcome, self._bodies[name])
        elif not earlier or (earlier.problem and not outcome.problem):
            self._answers[name] = outcome
        else:
            return "already answered"
        return None if name in self._bodies else "with an id that no request file here has"

    def _id(self, request: Request) -> str:
        return digest([self.name, asdict(request)])[:12]

    def _line(self, request: Request) -> bytes:
        body = self._dialect.body(self.name, request, self._dialect.room)
        line = {"custom_id": self._id(request), "method": "POST", "url": "/v1/chat/completions"}
        return json_line(line | {"body": body})


def _number(path: Path) -> int:
    """A request file's number, and 0 for any other file."""
    return int(found[1]) if (found := _REQUEST_FILE.fullmatch(path.name)) else 0


def _lines(path: Path) -> Iterator[Any]:
    """None for a damaged line, which must not cost the others."""
    with path.open("rb") as file:
        for line in filter(bytes.strip, file):
            try:
                yield json.loads(line.decode("utf-8-sig"), strict=False)
            except (ValueError, RecursionError):
                yield None


def _within_limits(lines: dict[str, bytes]) -> list[dict[str, bytes]]:
    files: list[dict[str, bytes]] = []
    size = 0
    for name, line in lines.items():
        if not files or len(files[-1]) == MOST_REQUESTS or size + len(line) > MOST_BYTES:
            files.append({})
            size = 0
        files[-1][name], size = line, size + len(line)
    return files
