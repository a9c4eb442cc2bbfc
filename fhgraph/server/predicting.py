"""POST /predict: the records of fhgraph-predict, with its options chosen by each request."""

import asyncio
from collections.abc import Sequence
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
        detector = service.state.detector
        threads = [read_thread(value, f"threads[{i}]") for i, value in enumerate(body.threads)]
        scoring, records = _Scoring(detector, body.explain), []
        for start in range(0, len(threads), BATCH):
            job = service.scorer.submit(scoring, threads[start : start + BATCH])
            records += await asyncio.wrap_future(job)
        return answer({"predictions": records})

    return routes


def read_thread(value: Any, where: str) -> Thread:
    return next(jsonl.threads([Record(value, where)], Report()))
