"""Score threads over HTTP, and learn from verdicts. With DATA, / is a page for reviewing it."""

import argparse
import logging
import os
from collections.abc import Sequence
from importlib.util import find_spec

from fhgraph.cli import common
from fhgraph.errors import InputError

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", *common.DATA_OPTIONS[1:], "--device", "--encoder", *common.GOAL_OPTIONS)
    parser = common.Parser("serve", __doc__, *shared)
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="threads to review, as for fhgraph-predict")
    add("--host", default="127.0.0.1", help="any but loopback needs FHGRAPH_SERVE_TOKEN set")
    add("--port", type=int, default=8000, help="by default 8000; 0 takes a free one")
    add("--verdicts", metavar="FILE", help="by default one for this DATA, in ~/.local/share")
    add("--out", metavar="FOLDER", help="for the adapted model, at POST /save and on stopping")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("serving needs FastAPI and uvicorn: pip install 'fhgraph[serve]'")
    from fhgraph.server import listening
    from fhgraph.server.access import TOKEN, Access

    access = Access(os.environ.get(TOKEN) or None)
    access.check_address(args.host)
    with listening.bound(args.host, args.port) as listener:
        from fhgraph.server.app import create_app
        from fhgraph.server.service import Service
        from fhgraph.server.verdicts import default_file

        detector, threads = common.load_detector(args), common.load(args) if args.data else []
        subject = args.model if args.data in (None, "-") else args.data
        file = args.verdicts or default_file(subject, detector.labels)
        with Service(detector, threads, file, out=args.out) as service:
            app = create_app(service, access)
            listener.listen()
            log.info("Serving on %s", listening.address(listener))
            listening.serve(app, listener)
