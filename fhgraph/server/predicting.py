"""POST /predict: the records of fhgraph-predict, with its options chosen by each request."""

import asyncio
import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response

from fhgraph.detector import Detector
from fhgraph.errors import InputError
from fhgraph.evidence.fact_checks import FactCheckIndex
from fhgraph.labels.posts import every_post
from fhgraph.report.predictions import Prediction, stories_of
from fhgraph.server import schemas
from fhgraph.server.guard import answer
from fhgraph.server.scorer import BATCH
from fhgraph.server.service import Service
from fhgraph.server.verdicts import read_thread
from fhgraph.thread import Thread

_EXPLAINED = 4  # threads at a time, since each costs as much as many scores
_GOALS = 64  # that are remembered


@dataclass(frozen=True)
class _Scoring:
    """Requests for which this is equal share a batch."""

    detector: Detector
    explain: bool
    fact_checks: FactCheckIndex | None

    def __call__(self, threads: Sequence[Thread]) -> list[Prediction]:
        score = self.detector.explain if self.explain else self.detector.predictions
        return score(threads, fact_checks=self.fact_checks)


class _Goals:
    """The detector with a request's own threshold. Requests with one goal get the same copy."""

    def __init__(self) -> None:
        self._detector: Detector | None = None
        self._copies: dict[tuple[float | None, ...], Detector] = {}

    def __call__(self, detector: Detector, *goal: float | None) -> Detector:
        if all(target is None for target in goal):
            return detector
        if detector is not self._detector or len(self._copies) > _GOALS:
            self._detector, self._copies = detector, {}
        if goal not in self._copies:
            own, (precision, recall, base_rate) = copy.copy(detector), goal
            self._copies[goal] = own.adjust(precision=precision, recall=recall, base_rate=base_rate)
        return self._copies[goal]


def router(service: Service) -> APIRouter:
    routes, with_goal = APIRouter(), _Goals()

    @routes.post("/predict", response_model=schemas.Predictions)
    async def predict(body: schemas.PredictRequest, request: Request) -> Response:
        """Score threads. One version of the model scores all those of a request."""
        if body.fact_checks and service.fact_checks is None:
            raise InputError("the server has no fact checks; start it with --fact-checks FILE")
        detector = with_goal(service.state.detector, body.precision, body.recall, body.base_rate)
        index = None if body.fact_checks is False else service.fact_checks
        scoring, records = _Scoring(detector, body.explain, index), list[Prediction]()
        threads = await _read(body.threads, service.classifies_posts)
        step = _EXPLAINED if body.explain else BATCH
        for start in range(0, len(threads), step):  # other requests get their turn in between
            if start and await request.is_disconnected():
                return Response(status_code=499)
            job = service.scorer.submit(scoring, threads[start : start + step])
            records += await asyncio.wrap_future(job)
        if body.stories:  # among this request's threads, never those of its batch
            names = await service.run(stories_of, detector.model, threads)
            records = [found | {"story": name} for found, name in zip(records, names, strict=True)]
        if body.ranked:
            records.sort(key=lambda record: -record["probabilities"][detector.positive])
        return answer({"predictions": records})

    return routes


async def _read(values: Sequence[Any], as_posts: bool) -> list[Thread]:
    whole = (read_thread(value, f"threads[{number}]") for number, value in enumerate(values))
    threads: list[Thread] = []
    for thread in every_post(whole) if as_posts else whole:
        if len(threads) == schemas.MOST:
            raise InputError(f"this model scores every post; send at most {schemas.MOST:,}")
        threads.append(thread)
        if not len(threads) % BATCH:
            await asyncio.sleep(0)  # lets other requests in
    return threads
