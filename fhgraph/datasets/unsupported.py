"""Files that hold posts in a form that we cannot read, each refused with its cause and a remedy."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from fhgraph.errors import InputError

# The cause and the remedy, the usual suffixes, and how such a file starts.
_BINARY = [
    (
        "is compressed; unpack it",
        ".gz .zst .zstd .bz2 .xz .lz4 .7z .rar .zip .tar .tgz",
        rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a",
    ),
    (
        "is a Parquet or Arrow file; save it as CSV or JSON Lines",
        ".parquet .feather .arrow",
        rb"PAR1\x15|ARROW1\0",
    ),
    (
        "is a workbook; save its sheet as CSV UTF-8",
        ".xlsx .xlsm .xlsb .xls .ods .numbers",
        rb"\xd0\xcf\x11\xe0",
    ),
    (
        "is a workbook or a zip; save its sheet as CSV UTF-8, or give the zip's path",
        "",
        b"PK\x03\x04",
    ),
]


def check_name(name: str, where: str) -> None:
    """For a file among others, which must not be passed over as if it held no posts."""
    for problem, suffixes, _ in _BINARY:
        if PurePath(name).suffix.lower() in suffixes.split():
            raise InputError(f"{where} {problem}, and keep the original apart from the data")


def check_start(start: bytes, where: str) -> None:
    for problem, _, magic in _BINARY:
        if re.match(magic, start):
            raise InputError(f"{where} {problem}")


def check_listing(names: Collection[str], where: str) -> None:
    """For what is known by the files that it is made of."""
    for name in names:
        if name.startswith("xl/workbook.") or name == "META-INF/manifest.xml":
            raise InputError(f"{where} {_BINARY[2][0]}")
        folder, slash, file = name.rpartition("/")
        if file.startswith("utterances.json") and f"{folder}{slash}conversations.json" in names:
            raise InputError(
                f"{where} holds a ConvoKit corpus, which is not read as a whole; give its {name}, "
                "which has the posts without their conversations' titles and labels"
            )


def check_record(record: dict[str, Any], where: str) -> None:
    is_chat = isinstance(record.get("messages"), list) and {"type", "id"} <= record.keys()
    if is_chat or {"about", "chats"} <= record.keys():
        raise InputError(
            f"{where} is a Telegram export, which is not read; "
            "save its messages as a table with id, parent and text columns"
        )
    if record.get("_type") in ("video", "playlist") or "extractor_key" in record:
        raise InputError(
            f"{where} is yt-dlp's info.json, which is not read; keep only the comments, "
            'saved with --print-to-file "%(comments)j" "%(id)s.comments.json"'
        )
