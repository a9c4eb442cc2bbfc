"""Files that hold posts in a form that we cannot read, each refused with its cause and a remedy."""

import re
from pathlib import PurePath

from fhgraph.datasets import compressed
from fhgraph.errors import InputError

ARCHIVE = "is an archive; give its own path, or unpack it"
# The cause and the remedy, the usual suffixes, and how such a file starts.
_BINARY = [
    (ARCHIVE, ".zip .tar .tgz", rb"(?s:.{257})ustar(?:\0|  \0)"),
    (
        "is packed with lz4, 7-Zip or RAR; unpack it",
        ".lz4 .7z .rar",
        rb"\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a",
    ),
    (
        "is an Arrow file; save it as Parquet or CSV",
        ".feather .arrow",
        rb"ARROW1\0|\xff\xff\xff\xff",
    ),
    ("is a Numbers document; export it to Excel or CSV", ".numbers", rb"(?!)"),
]


def check_name(name: str, where: str) -> None:
    """For a file among others, which must not be passed over as if it held no posts."""
    for problem, suffixes, _ in _BINARY:
        if PurePath(compressed.plain_name(name)).suffix.lower() in suffixes.split():
            raise InputError(f"{where} {problem}, and keep the original apart from the data")


def check_start(start: bytes, where: str) -> None:
    if compressed.opener(start):
        raise InputError(f"{where} is compressed twice; unpack it once")
    for problem, _, magic in _BINARY:
        if re.match(magic, start):
            raise InputError(f"{where} {problem}")
