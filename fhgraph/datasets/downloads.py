"""The official archives, fetched once into the cache."""

import hashlib
import logging
import time
from pathlib import Path
from typing import NamedTuple

from fhgraph.errors import OutageError
from fhgraph.runtime.files import cache_folder, file_digest, replacing
from fhgraph.runtime.progress import progress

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
_PAUSES = (1, 2, 4)  # seconds between tries


class _Failure(Exception):
    def __init__(self, cause: str, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def download(name: str) -> Path:
    """The archive's place in the cache. Only a whole, checked download ever gets there."""
    path = cache_folder() / "downloads" / f"{name}.archive"
    url, md5 = DOWNLOADS[name]
    noted = path.with_suffix(".md5")  # of the copy as it arrived
    if path.exists():
        expected = md5 or (noted.read_text(errors="replace") if noted.exists() else None)
        if expected in (None, file_digest(path, "md5")):
            return path
        log.warning("The cached copy of %s is damaged", name)
    log.info("Downloading %s from %s", name, url)
    for pause in (*_PAUSES, None):
        try:
            checksum = _fetch(url, md5, path)
            break
        except _Failure as failure:
            if pause is None or not failure.may_pass:
                raise OutageError(
                    f"cannot download {name} ({failure}); "
                    f"try later, or download {url} yourself and give its path"
                ) from failure
            time.sleep(pause)
    with replacing(noted) as file:
        file.write(checksum.encode())
    return path


def _fetch(url: str, md5: str | None, path: Path) -> str:
    """One try, which gives the checksum of what it wrote."""
    import requests

    try:
        with requests.get(url, stream=True, timeout=(10, 60)) as response, replacing(path) as file:
            status = response.status_code
            answered = f"the host answered {status}"
            if status == 202:
                raise _Failure(f"{answered}: it is preparing the file, or admits only browsers")
            if not response.ok:
                raise _Failure(answered, may_pass=status in (408, 429) or status >= 500)
            size = int(response.headers.get("Content-Length", 0)) or None
            checksum, start = hashlib.md5(usedforsecurity=False), b""
            with progress("Downloading", total=size, unit="B", unit_scale=True) as bar:
                for block in response.iter_content(1 << 16):
                    start = (start + block[:8])[:8]
                    checksum.update(block)
                    bar.update(file.write(block))
            if not start.startswith(_ARCHIVE_MAGIC):  # a log-in page must not be cached for ever
                what = "something that is not an archive" if start else "an empty body"
                raise _Failure(f"{answered} with {what}")
            if md5 and checksum.hexdigest() != md5:
                raise _Failure("the archive has the wrong checksum", may_pass=False)
    except requests.RequestException as error:
        raise _Failure(type(error).__name__) from error
    return checksum.hexdigest()
