"""The routes that take verdicts, give them back, and save the model that has learnt them."""

from dataclasses import replace
from functools import cache
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from fhgraph.datasets import jsonl
from fhgraph.datasets.label_files import SHOWN, sheet
from fhgraph.errors import InputError
from fhgraph.labels.posts import Neighbourhoods
from fhgraph.server import schemas
from fhgraph.server.guard import answer
from fhgraph.server.service import Service
from fhgraph.server.verdicts import read_thread
from fhgraph.thread import Thread, as_label, as_name

_MEDIA = {"csv": "text/csv", "jsonl": "application/jsonl"}


def router(service: Service) -> APIRouter:
    routes = APIRouter()  # none is async, so waiting for the disk holds up no other request

    @routes.post("/verdicts", response_model=schemas.Stored)
    def give_verdicts(body: schemas.VerdictsRequest) -> Response:
        """Store verdicts, all or none. They are on the disk before this answers."""
        named = cache(service.named_verdicts)

        def read(number: int, verdict: schemas.Verdict) -> tuple[Thread, str | None]:
            try:
                name, label = as_name(verdict.id, "the id"), as_label(verdict.label)
                label = None if verdict.label is None else service.label(label)
                if verdict.thread is not None:
                    thread = read_thread(verdict.thread, "thread")
                    return _meant(thread, name, service.classifies_posts), label
                if name is None:
                    raise InputError('give the "id" of a thread in DATA, or the whole "thread"')
                if name in service.positions:
                    return service.threads[service.positions[name]], label
                if label is None and name in named():
                    return named()[name], None
                raise InputError(f'DATA has no thread {name!r:.60}; give the whole "thread"')
            except InputError as error:
                raise InputError(f"verdicts[{number}]: {error}") from None

        service.record([read(*pair) for pair in enumerate(body.verdicts)])
        return answer({"stored": len(body.verdicts), "learning": service.can_learn})

    files = {media: {"schema": {"type": "string"}} for media in _MEDIA.values()}

    @routes.get("/verdicts", response_class=Response, responses={200: {"content": files}})
    def export_verdicts(format: Literal["csv", "jsonl"] = "csv") -> Response:
        """The verdicts as a file for --labels; or as `jsonl`, the labelled threads themselves."""
        named = service.named_verdicts().items()
        if format == "csv":
            # By the text, --labels finds a thread whose id a spreadsheet has rounded.
            rows = ({"id": n, "label": t.label, "text": t.source.text[:SHOWN]} for n, t in named)
            content = sheet(rows, ("id", "label", "text"))
        else:
            listed: set[str] = set()
            content = b"".join(jsonl.to_line(replace(t, id=name), listed) for name, t in named)
        download = {"Content-Disposition": f'attachment; filename="verdicts.{format}"'}
        return Response(content, headers=download, media_type=_MEDIA[format])

    @routes.post("/save", response_model=schemas.Saved)
    def save_model() -> Response:
        """Write the model, with every verdict so far, to the folder that --out named."""
        if service.out is None:
            raise HTTPException(409, "start the server with --out FOLDER to save its model")
        return answer({"folder": str(service.out), "version": service.save()})

    return routes


def _meant(thread: Thread, name: str | None, is_post: bool) -> Thread:
    """The thread; or for a model that classifies posts, the subgraph of the one that is named."""
    if is_post and not thread.within:
        names = [f"{thread.id}/{post.id}" for post in thread.posts]
        if name not in names:
            raise InputError('this model classifies posts; name one with "id": "THREAD/POST"')
        return Neighbourhoods(thread).around(names.index(name))
    if name not in (None, thread.id):
        raise InputError(f"the id {name!r:.60} is not its thread's; leave it out")
    return thread
