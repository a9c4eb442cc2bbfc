"""The review page, and what it asks for. It filters and searches by itself, as it does in a file.

Threads are named by their positions in DATA. These routes are the page's own, and no public API.
"""

import secrets
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response

from fhgraph.evaluation import metrics
from fhgraph.report import entries, page
from fhgraph.runtime.files import digest, json_line
from fhgraph.runtime.progress import progress
from fhgraph.server.guard import answer
from fhgraph.server.service import Service, State
from fhgraph.server.verdicts import identity

PICKS = 20  # few, since they are chosen again after each update
SEARCHED = 200_000_000  # characters that the browser holds for search, shared among the threads
_PART = 2_000_000  # characters of them in one answer


def router(service: Service) -> APIRouter:
    routes, threads = APIRouter(include_in_schema=False), service.threads
    run = secrets.token_hex(8)  # tells an open page that the server was started again
    name = digest(list(map(identity, threads)))  # and whether with other threads
    document, listing = page.document(), json_line(_listing(service) | {"run": run, "name": name})

    @routes.get("/")
    async def review() -> Response:
        return Response(document, media_type="text/html")

    @routes.get("/page/threads")
    async def rows() -> Response:
        return Response(listing, media_type="application/json")

    @routes.get("/page/name")
    async def data_name() -> Response:
        return answer(name)

    @routes.get("/page/state")
    def state(known: int = -1) -> Response:
        """With the scores, unless the page has those of this version."""
        is_learning, now = service.is_learning, service.state  # so the state is no older
        found = {"run": run, "version": now.version, "learning": is_learning}
        found |= {"error": service.learner.error, "verdicts": list(service.verdicts().items())}
        return answer(found if known == now.version else found | _scores(now))

    @routes.get("/page/picks")
    async def picks() -> Response:
        return answer([int(i) for i in await service.run(service.select, PICKS)])

    @routes.get("/page/thread/{position}")
    async def explained(position: int, of: str) -> Response:
        if of != name or not 0 <= position < len(threads):
            raise HTTPException(404, "the server has other threads now; reload the page")
        return answer(await service.run(details, position, service.state.version))

    @lru_cache(256)  # a reviewer often steps back
    def details(position: int, version: int) -> entries.Entry:
        detector, thread = service.state.detector, threads[position]
        [record] = detector.explain([thread], fact_checks=service.fact_checks)
        return entries.details(detector.model, thread, record)

    @routes.get("/page/texts")
    def texts(start: Annotated[int, Query(ge=0)]) -> Response:
        """For the next few threads: the texts to search, and whether any was left out."""
        found, size = [], 0
        for position in range(start, len(threads)):
            found.append(entries.texts(threads[position], SEARCHED // len(threads)))
            if (size := size + sum(map(len, found[-1][0]))) >= _PART:
                break
        return answer(found)

    return routes


def _listing(service: Service) -> dict[str, Any]:
    """All that no update changes."""
    model, threads = service.state.detector.model, service.threads
    rows = [
        entries.row(model, thread, service.stories[i] if service.stories else None)
        for i, thread in enumerate(progress("Listing", threads, unit=" threads"))
    ]
    return model.summary() | {"canLearn": service.can_learn, "threads": rows}


def _scores(state: State) -> dict[str, Any]:
    decision = state.detector.model.decision
    said = metrics.decide(state.probabilities, decision.positive, decision.threshold)
    return {
        "threshold": decision.threshold,
        "scores": state.probabilities[:, decision.positive].tolist(),
        "said": said.tolist(),
        "unfamiliar": [] if state.unfamiliar is None else np.flatnonzero(state.unfamiliar).tolist(),
    }
