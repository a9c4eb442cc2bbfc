"""The application: its routes, its description, and every failure as one line of JSON."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fhgraph import __version__
from fhgraph.errors import InputError, first_line
from fhgraph.server import judging, predicting, review, schemas
from fhgraph.server.access import Access
from fhgraph.server.guard import Guard, Limits, answer
from fhgraph.server.service import Service

log = logging.getLogger(__name__)


def create_app(
    service: Service,
    access: Access = Access(),  # noqa: B008
    limits: Limits = Limits(),  # noqa: B008
) -> FastAPI:
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": schemas.Refusal, "description": "The request is at fault"},
        "5XX": {"model": schemas.Refusal, "description": "With 503, the queue or a disk is full"},
    }
    app = FastAPI(
        title="fhgraph",
        summary="Find rumours and fake news in reply threads.",
        version=__version__,
        responses=refusals,
        docs_url=None,  # both pages would load their scripts from another site
        redoc_url=None,
    )
    app.add_middleware(Guard, access=access, limits=limits)
    for kind in (HTTPException, RequestValidationError, InputError, OSError, Exception):
        app.add_exception_handler(kind, _refusal)
    app.include_router(predicting.router(service))
    app.include_router(judging.router(service))
    app.include_router(review.router(service))

    @app.get("/health", response_model=schemas.Health)
    async def health() -> Response:
        """The model, and how far it has got with the verdicts."""
        is_learning, state = service.is_learning, service.state  # so the state is no older
        found = {"status": "ok", "version": state.version, "learning": is_learning}
        found |= {"error": service.learner.error, "can_learn": service.can_learn}
        found |= {
            "can_save": service.out is not None,
            "verdicts": sum(bool(t.label) for t in service.file.threads.values()),
        }
        return answer(found | {"threads": len(service.threads)} | state.detector.model.summary())

    if access.token:
        description = app.openapi()  # which FastAPI keeps
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    match error:
        case HTTPException(status_code=400) if error.__cause__:
            status, detail = 400, f"the body is not JSON in UTF-8 ({first_line(error.__cause__)})"
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            status, detail = _fault(error)
        case InputError():
            status, detail = 422, str(error)
        case OSError():
            status, detail = 503, first_line(error)
            log.error("%s", detail)
        case _:  # uvicorn logs the traceback and hangs up, so no other request should follow
            headers = {"Connection": "close"}
            status, detail = 500, "the server failed; its log says why"
    return answer({"detail": detail}, status, headers)


def _fault(error: RequestValidationError) -> tuple[int, str]:
    """The first only, and without the input that FastAPI would send back."""
    first = error.errors()[0]
    if isinstance(error.body, bytes):
        return 415, "send the body as JSON, with Content-Type: application/json"
    if first["type"] == "json_invalid":
        return 400, f"the body is not JSON ({first['ctx']['error']}, character {first['loc'][1]})"
    if not (place := first["loc"][1:]):
        return 422, 'the body must be one JSON object, such as {"threads": [...]}'
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    cause = "no such field" if first["type"] == "extra_forbidden" else first["msg"]
    return 422, f"{path[1:100]}: {cause[0].lower()}{cause[1:]}; /openapi.json describes the request"
