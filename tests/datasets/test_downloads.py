import hashlib
from types import SimpleNamespace

import pytest

from fhgraph.datasets import downloads
from fhgraph.errors import OutageError

ARCHIVE = b"BZh and the rest"


@pytest.fixture
def host(server, empty_cache, monkeypatch):
    """Gives each response in turn, and the last from then on."""

    def host(*responses):
        server.listing, *later = responses

        def pause(seconds):
            server.listing = later.pop(0) if later else server.listing

        monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=pause))

    offer = downloads.Download(server.url, hashlib.md5(ARCHIVE).hexdigest())
    monkeypatch.setitem(downloads.DOWNLOADS, "pheme9", offer)
    return host


def test_a_host_that_is_not_ready_is_asked_again(host):
    host((202, b""), (503, b"Busy"), (200, b""), (200, ARCHIVE))
    assert downloads.download("pheme9").read_bytes() == ARCHIVE


@pytest.mark.parametrize(
    ("response", "message", "tries"),
    [
        ((202, b""), "answered 202", 4),
        ((200, b""), "empty", 4),
        ((200, b"<html>Log in</html>"), "not an archive", 4),
        ((200, b"BZh", {"Content-Length": 99, "Connection": "close"}), "cannot download", 4),
        (None, "ConnectionError", 4),
        ((429, b""), "answered 429", 4),
        ((404, b""), "answered 404", 1),
        ((200, b"BZh and something else"), "wrong checksum", 1),
    ],
)
def test_a_failing_host_is_an_outage_and_nothing_is_kept(
    host, server, empty_cache, response, message, tries
):
    host(response)
    with pytest.raises(OutageError, match=message) as caught:
        downloads.download("pheme9")
    assert ("checksum" in str(caught.value)) == ("checksum" in message)
    assert len(server.seen) == tries
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]
