"""Putting many conversations to one model: concurrently, within a budget, and each answer once."""

import json
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import accumulate
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any

from fhgraph.llm.batch import PENDING, BatchFiles
from fhgraph.llm.chat import Answer, BatchModel, ChatModel, Request, estimate_tokens
from fhgraph.llm.replies import without_reasoning
from fhgraph.runtime.files import digest
from fhgraph.runtime.store import Store

# A job yields a round of requests, is sent their answers, and in the end returns its result.
type Job[T] = Generator[list[Request], list[Answer], T]


@dataclass
class Usage:
    requests: int = 0
    cached: int = 0  # requests answered from the cache, which the other counts leave out
    tokens: int = 0
    is_over_budget: bool = False
    pending: int = 0  # requests that wait in batch files


@dataclass(eq=False)
class _Round:
    job: Job[Any]
    requests: list[Request] = field(default_factory=list)
    answers: dict[int, Answer] = field(default_factory=dict)


_Slot = tuple[_Round, int]


class Dispatcher:
    def __init__(self, model: ChatModel, workers: int, token_budget: int | None = None) -> None:
        self.model, self.usage = model, Usage()
        self._budget = float("inf") if token_budget is None else token_budget
        # A batch model takes one batch at a time, in this thread, so that a seed repeats a run.
        self._batch = model.batch_size if isinstance(model, BatchModel) else 0
        self._width = self._batch or workers
        self._store = Store("answers")
        if isinstance(model, BatchFiles):
            model.read()

    def answers(self, requests: Sequence[Request]) -> Iterator[Answer]:
        """In the order of the requests, up to the first that the budget or a batch holds back."""

        def ask(number: int) -> Job[tuple[int, Answer]]:
            [answer] = yield [requests[number]]
            return number, answer

        early: dict[int, Answer] = {}
        due = 0
        for number, answer in self.run(deque(map(ask, range(len(requests))))):
            early[number] = answer
            while due in early:
                yield early.pop(due)
                due += 1

    def has_answer(self, request: Request) -> bool:
        """Whether asking it would cost nothing."""
        return any(self._cached([request])) or self._in_files(request)

    def run[T](self, jobs: deque[Job[T]]) -> Iterator[T]:
        """Each job's result as it ends. More jobs may be appended meanwhile."""
        waiting: deque[_Slot] = deque()
        if isinstance(self.model, BatchFiles):
            while jobs:
                yield from self._advance(_Round(jobs.popleft()), waiting)
            requests = [round_.requests[position] for round_, position in waiting]
            allowed = sum(cost <= self._budget for cost in accumulate(r.cost for r in requests))
            self.model.ask(requests[:allowed])
            self.usage.pending, self.usage.is_over_budget = allowed, allowed < len(requests)
            return
        flying: dict[_Slot, int] = {}  # with the tokens that each may cost
        landed: SimpleQueue[list[tuple[_Slot, Answer | Exception]]] = SimpleQueue()
        error: Exception | None = None
        # Its threads are daemons, so that Ctrl-C need not wait for a slow server.
        with ThreadPool(1 if self._batch else self._width) as pool:
            while True:
                while jobs and len(waiting) < self._width:
                    yield from self._advance(_Round(jobs.popleft()), waiting)
                slots = []
                while waiting and len(flying) < self._width and not error:
                    round_, position = waiting[0]
                    cost = round_.requests[position].cost
                    if self.usage.tokens + sum(flying.values()) + cost > self._budget:
                        break
                    slots.append(waiting.popleft())
                    flying[slots[-1]] = cost
                if not flying:
                    break
                if self._batch:
                    landed.put(self._ask(slots))
                else:
                    for slot in slots:
                        pool.apply_async(self._ask, ([slot],), callback=landed.put)

                for (round_, position), answer in landed.get():
                    del flying[round_, position]
                    if isinstance(answer, Exception):
                        error = error or answer  # raised once what is paid for has come back
                        continue
                    self._receive(round_, position, answer)
                    yield from self._advance(round_, waiting)
        if error:
            raise error
        self.usage.is_over_budget = bool(waiting)

    def _advance(self, round_: _Round, waiting: deque[_Slot]) -> Iterator[Any]:
        """Run a job on until it needs the model, or ends."""
        while len(round_.answers) == len(round_.requests):
            # Here too, since a cache or a user's own model may give reasoning with the text.
            answers: Any = [
                replace(answer, text=without_reasoning(answer.text))
                for _, answer in sorted(round_.answers.items())
            ] or None
            try:
                round_ = _Round(round_.job, round_.job.send(answers))  # None starts a job
            except StopIteration as end:
                yield end.value
                return
            for position, answer in enumerate(self._cached(round_.requests)):
                if answer:
                    round_.answers[position] = answer
                    self.usage.cached += 1
                elif self._in_files(round_.requests[position]):
                    [(_, found)] = self._ask([(round_, position)])
                    if isinstance(found, Exception):
                        raise found
                    self._receive(round_, position, found)
                else:
                    waiting.append((round_, position))

    def _receive(self, round_: _Round, position: int, answer: Answer) -> None:
        self.usage.requests += 1
        self.usage.tokens += answer.tokens or 0
        round_.answers[position] = answer

    def _in_files(self, request: Request) -> bool:
        return isinstance(self.model, BatchFiles) and self.model.chat(request) is not PENDING

    def _cached(self, requests: list[Request]) -> Iterator[Answer | None]:
        keys = [*map(self._key, requests)]
        for key, stored in zip(keys, list(self._store.get(keys)), strict=True):
            answer = Answer(**json.loads(stored)) if stored else None
            if answer and not self._is_final(answer):  # earlier releases cached every failure
                self._store.delete(key)
                answer = None
            yield answer

    def _is_final(self, answer: Answer) -> bool:
        """Time or a server's settings may cure any failure, but not a local model's ramble."""
        return not answer.problem or (answer.problem == "truncated" and bool(self._batch))

    def _ask(self, slots: list[_Slot]) -> list[tuple[_Slot, Answer | Exception]]:
        requests = [round_.requests[position] for round_, position in slots]
        try:
            if isinstance(self.model, BatchModel):
                answers = self.model.chat_many(requests)
            else:
                answers = [_completed(request, self.model.chat(request)) for request in requests]
            self._store.put(
                (self._key(request), json.dumps(asdict(answer)).encode())
                for request, answer in zip(requests, answers, strict=True)
                if self._is_final(answer)
            )
        except Exception as error:
            return [(slot, error) for slot in slots]
        return list(zip(slots, answers, strict=True))

    def _key(self, request: Request) -> str:
        return digest([getattr(self.model, "place", None), self.model.name, asdict(request)])


def _completed(request: Request, answer: Answer | str) -> Answer:
    answer = Answer(answer) if isinstance(answer, str) else answer
    if answer.tokens is None:
        return replace(answer, tokens=request.prompt_tokens + estimate_tokens(answer.text))
    return answer
