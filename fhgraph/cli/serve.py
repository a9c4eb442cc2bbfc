"""Score threads over HTTP, and learn from verdicts. With DATA, / is a page for reviewing it."""

import argparse
import logging
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fhgraph.cli import common
from fhgraph.errors import InputError

if TYPE_CHECKING:
    from fhgraph.server.service import Service

log = logging.getLogger(__name__)


class _Parser(common.Parser):
    # Otherwise an optional DATA is not found after an option.
    parse_args = common.Parser.parse_intermixed_args


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", *common.DATA_OPTIONS[1:], "--device", "--encoder", *common.GOAL_OPTIONS)
    parser = _Parser("serve", __doc__, *shared)
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="threads to review, as for fhgraph-predict")
    add("--host", default="127.0.0.1", help="any but loopback needs FHGRAPH_SERVE_TOKEN set")
    add("--port", type=int, default=8000, help="by default 8000; 0 takes a free one")
    add("--fact-checks", metavar="FILE", help="add the fact-checked claims that a source matches")
    add("--stories", action="store_true", help="group DATA's threads by story, for the page")
    add("--verdicts", metavar="FILE", help="by default one for this DATA, in ~/.local/share")
    add("--out", metavar="FOLDER", help="for the adapted model, at POST /save and on stopping")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("serving needs FastAPI and uvicorn: pip install fastapi uvicorn")
    from fhgraph.server import listening
    from fhgraph.server.access import TOKEN, Access

    access = Access(os.environ.get(TOKEN) or None)
    access.check_address(args.host)
    if args.labels and not args.data:
        raise InputError("--labels are joined to DATA; give that too")
    _check_outputs(args)
    with listening.bound(args.host, args.port) as listener, _service(args) as service:
        from fhgraph.server.app import create_app

        app = create_app(service, access)
        log.info("Verdicts: %d, kept in %s", len(service.named_verdicts()), service.file.path)
        if not service.can_learn:
            log.warning("The %s method cannot learn from them", service.state.detector.method)
        listener.listen()
        log.info("Serving on %s", listening.address(listener))
        listening.serve(app, listener)
        # A run that had nothing to learn should not replace a model that had.
        if args.out and (service.is_learning or service.learner.error or service.is_adapted):
            service.save()
            log.info("Saved the adapted model in %s", args.out)


def _check_outputs(args: argparse.Namespace) -> None:
    from fhgraph.model.folder import STARTER, check_writable

    for option, output in (("--out", args.out), ("--verdicts", args.verdicts)):
        for model in (Path(args.model), STARTER):
            if output and Path(output).expanduser().resolve().is_relative_to(model.resolve()):
                raise InputError(
                    f"the model's folder is never changed; give {option} another place"
                )
    if args.out:
        check_writable(args.out)


def _service(args: argparse.Namespace) -> "Service":
    from fhgraph.server.service import Service
    from fhgraph.server.verdicts import default_file

    detector, threads = common.load_detector(args), common.load(args) if args.data else []
    subject = args.model if args.data in (None, "-") else args.data
    file = args.verdicts or default_file(subject, detector.labels)
    index = detector.load_fact_checks(args.fact_checks) if args.fact_checks else None
    return Service(detector, threads, file, fact_checks=index, stories=args.stories, out=args.out)
