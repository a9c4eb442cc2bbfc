"""The official archives, fetched once into the cache."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

from fhgraph.errors import InputError
from fhgraph.files import cache_folder, file_digest, replacing
from fhgraph.progress import progress

log = logging.getLogger(__name__)


class Download(NamedTuple):
    url: str
    md5: str | None  # None where the makers publish none


_FIGSHARE = "https://ndownloader.figshare.com/files"
DOWNLOADS = {
    "pheme5": Download(f"{_FIGSHARE}/6453753", None),
    "pheme9": Download(f"{_FIGSHARE}/11767817", "11530d4c0c7127fc78bbc1e46f2498f8"),
    "rumoureval2019": Download(f"{_FIGSHARE}/16188500", "85b37dc70106c2b9f584e63164fcbb92"),
}
_ARCHIVE_MAGIC = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"PK")


def download(name: str) -> Path:
    """The archive's place in the cache. Only a whole, checked download ever gets there."""
    import requests

    path = cache_folder() / "downloads" / f"{name}.archive"
    url, md5 = DOWNLOADS[name]
    noted = path.with_suffix(".md5")  # of the copy as it arrived
    if path.exists():
        expected = md5 or (noted.read_text(errors="replace") if noted.exists() else None)
        if expected in (None, file_digest(path, "md5")):
            return path
        log.warning("The cached copy of %s is damaged", name)
    remedy = f"download {url} yourself and give its path"
    log.info("Downloading %s from %s", name, url)
    try:
        with requests.get(url, stream=True, timeout=(10, 60)) as response, replacing(path) as file:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            checksum, start = hashlib.md5(usedforsecurity=False), b""
            with progress("Downloading", total=size, unit="B", unit_scale=True) as bar:
                for block in response.iter_content(1 << 16):
                    start = (start + block[:8])[:8]
                    checksum.update(block)
                    bar.update(file.write(block))
            if md5 and checksum.hexdigest() != md5:
                raise InputError(f"the download of {name} has the wrong checksum; {remedy}")
            if not start.startswith(_ARCHIVE_MAGIC):  # a log-in page must not be cached for ever
                raise InputError(f"the download of {name} is not an archive; {remedy}")
    except requests.RequestException as error:
        cause = error.response.status_code if error.response is not None else type(error).__name__
        raise InputError(f"cannot download {name} ({cause}); {remedy}") from error
    with replacing(noted) as file:
        file.write(checksum.hexdigest().encode())
    return path
