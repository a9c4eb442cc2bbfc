"""Who may ask: this machine's own programs and pages, or whoever has the token."""

import base64
import hmac
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from fhgraph.errors import InputError

TOKEN = "FHGRAPH_SERVE_TOKEN"  # in the environment, since `ps` shows a command line to everyone
_SHORTEST = 16
_MAKE_ONE = "python -c 'import secrets; print(secrets.token_urlsafe())' makes one"
# Basic makes a browser ask for the token once, and then send it to this origin alone.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="fhgraph: the password is the token"'}


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(f"[!-~]{{{_SHORTEST},}}", self.token):
            raise InputError(
                f"{TOKEN} needs {_SHORTEST} or more ASCII characters, and no space; {_MAKE_ONE}"
            )

    def check_address(self, host: str) -> None:
        """Refuse to listen, without a token, where another machine could ask."""
        if self.token is None and not is_loopback(host):
            raise InputError(
                f"other machines can reach {host or 'every address'}, so it needs a token "
                f"in {TOKEN}; {_MAKE_ONE}"
            )

    def check(self, method: str, path: str, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A site can point its own name at this machine, and is then its own origin (DNS
        # rebinding). It cannot know a token.
        if self.token is None and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
            raise HTTPException(
                403, f"the Host {host!r:.60} is not this machine; use localhost, or set {TOKEN}"
            )
        is_link = (method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        if _is_foreign(headers, host) and not is_link:
            raise HTTPException(403, "a page from another origin may neither read nor post here")
        if self.token and not hmac.compare_digest(_offered(headers), self.token.encode()):
            detail = "the token is missing or wrong; send it as Authorization: Bearer TOKEN"
            raise HTTPException(401, detail, _CHALLENGE)


def is_loopback(host: str) -> bool:
    """No name is looked up, since its owner decides what it resolves to."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _is_foreign(headers: Headers, host: str) -> bool:
    """No script can set either header. Over plain HTTP to another machine only Origin is sent."""
    if site := headers.get("sec-fetch-site"):  # true also behind a proxy that rewrites Host
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""
