"""POST /predict: the records of fhgraph-predict, with its options chosen by each request."""

import asyncio
import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response

from fhgraph.datasets import jsonl
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Record
from fhgraph.detector import Detector
from fhgraph.report.predictions import Prediction
from fhgraph.server import schemas
from fhgraph.server.guard import answer
from fhgraph.server.scorer import BATCH
from fhgraph.server.service import Service
from fhgraph.thread import Thread


class _Scoring(NamedTuple):
    """Requests for which this is equal share a batch."""

    detector: Detector
    explain: bool

    def __call__(self, threads: Sequence[Thread]) -> list[Prediction]:
        return (self.detector.explain if self.explain else self.detector.predictions)(threads)


def router(service: Service) -> APIRouter:
    routes = APIRouter()

    @routes.post("/predict", response_model=schemas.Predictions)
    async def predict(body: schemas.PredictRequest, request: Request) -> Response:
        """Score threads. One version of the model scores all those of a request."""
        state, goal = service.state, (body.precision, body.recall, body.base_rate)
        detector = state.adjusted(*goal) if goal != (None, None, None) else state.detector
        threads = await _read(body.threads)
        scoring, records = _Scoring(detector, body.explain), list[Prediction]()
        # A batch at a time, so that other requests get their turn in between.
        for start in range(0, len(threads), BATCH):
            if start and await request.is_disconnected():
                return Response(status_code=499)
            job = service.scorer.submit(scoring, threads[start : start + BATCH])
            records += await asyncio.wrap_future(job)
        if body.ranked:
            records.sort(key=lambda record: -record["probabilities"][detector.positive])
        return answer({"predictions": records})

    return routes


async def _read(values: Sequence[Any]) -> list[Thread]:
    threads = []
    for number, value in enumerate(values):
        threads.append(read_thread(value, f"threads[{number}]"))
        if number % BATCH == BATCH - 1:
            await asyncio.sleep(0)  # lets other requests in
    return threads


def read_thread(value: Any, where: str) -> Thread:
    return next(jsonl.threads([Record(value, where)], Report()))
