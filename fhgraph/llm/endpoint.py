"""The client for any OpenAI-compatible server."""

import os
import random
import time
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from fhgraph.errors import InputError, OutageError
from fhgraph.llm.chat import MAX_WORKERS, Answer, Request
from fhgraph.llm.dialect import Dialect
from fhgraph.llm.replies import Failure, read_answer, read_response

_LONGEST_WAIT = 900  # seconds of Retry-After that are waited out


class Endpoint:
    """A chat model behind `base_url`. It learns from refusals which fields the server takes."""

    def __init__(
        self,
        base_url: str,
        name: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 300,
        tries: int = 10,
        backoff: float = 0.25,
    ) -> None:
        try:
            url = urlsplit(base_url.strip())
            is_usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_usable = False
        if not is_usable or url.username:
            raise InputError(
                "FHGRAPH_LLM_BASE_URL must look like http://localhost:11434/v1, "
                "with any key in FHGRAPH_LLM_API_KEY"
            )
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self.place = (
            f"{url.scheme}://{url.netloc}{path}"  # no query: it is printed, and may be secret
        )
        self._query = url.query
        key = api_key or os.environ.get("FHGRAPH_LLM_API_KEY")
        if not key and (url.scheme, url.hostname) == ("https", "api.openai.com"):
            key = os.environ.get("OPENAI_API_KEY")
        self._key = (key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the API key holds characters that no key has; copy it again")
        self.timeout, self.tries, self.backoff = timeout, tries, backoff
        self._session = requests.Session()
        self._session.mount(f"{url.scheme}://", HTTPAdapter(pool_maxsize=MAX_WORKERS))
        self._session.auth = self._sign  # also keeps requests from sending ~/.netrc's password
        self._dialect = Dialect()
        self._has_answered = False
        self._lost_in_a_row = 0
        self.name = name or self._only_model()

    def check(self) -> None:
        """Spend a few tokens, once, to find a wrong address, key or model before any long work."""
        if not self._has_answered:
            self.chat(Request([{"role": "user", "content": "Say OK."}], 16, 0, 0))

    def chat(self, request: Request) -> Answer:
        attempt, room, has_stepped_back = 0, self._dialect.room, False
        while attempt < self.tries:
            body = self._dialect.body(self.name, request, room)
            result = self._send("chat/completions", body)
            outcome = result if isinstance(result, Failure) else read_answer(result)
            if isinstance(outcome, Failure):
                outcome = outcome.as_answer() or outcome
            if isinstance(outcome, Answer):
                if outcome.problem == "prompt too long" and room:
                    # Some servers want the prompt and the whole limit to fit their context.
                    room, has_stepped_back = room // 2 if room > 256 else 0, True
                    continue
                if has_stepped_back and not outcome.problem:
                    self._dialect.room = room
                return self._note(outcome, request, room)
            if self._dialect.stop_sending(outcome, body):
                continue
            if self._has_answered and outcome.status in (400, 422) and not outcome.is_out_of_credit:
                break
            self._wait_or_raise(outcome, attempt)
            attempt += 1
        # One prompt may break a server that is otherwise well. Several in a row mean it is down.
        assert isinstance(outcome, Failure)
        self._lost_in_a_row += 1
        if self._lost_in_a_row > 2 or not outcome.status:
            raise self._error(outcome)
        return Answer("", "server error", 0)

    def _note(self, answer: Answer, request: Request, room: int) -> Answer:
        """Learn from an answer that the server is there, and whether reasoning needs more room."""
        if answer.tokens != 0:  # else it turned the prompt away unread
            self._has_answered, self._lost_in_a_row = True, 0
        if self._dialect.make_room(answer, request, room):
            return replace(answer, tokens=answer.tokens or request.cost + room)
        return answer

    def _only_model(self) -> str:
        for attempt in range(self.tries):
            result = self._send("models")
            if not isinstance(result, Failure):
                break
            self._wait_or_raise(result, attempt)
        if isinstance(result, Failure):
            raise self._error(result)
        names = [str(model["id"]) for model in result.get("data") or [] if "id" in model]
        if len(names) != 1:
            raise InputError(
                f"{self.place} lists {len(names)} models ({', '.join(names[:5])}); "
                "name one in FHGRAPH_LLM_MODEL"
            )
        return names[0]

    def _send(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | Failure:
        try:
            response = self._session.request(
                "POST" if body else "GET",
                f"{self.place}/{path}",
                params=self._query,
                json=body,
                timeout=(4, self.timeout),
                allow_redirects=False,  # posts go to the address that was given, and no other
            )
        except requests.RequestException as error:
            return Failure(0, type(error).__name__)
        return read_response(response)

    def _wait_or_raise(self, failure: Failure, attempt: int) -> None:
        # Until a server has answered once, silence more likely means a wrong address than a blip.
        limit = self.tries
        if failure.message == "ConnectTimeout":
            limit = 1
        elif not failure.status or (failure.status in (200, 502) and not failure.retry_after):
            limit = min(limit, 5)
        is_hopeless = not self._has_answered and attempt + 1 >= limit
        if is_hopeless or not failure.may_pass or (failure.retry_after or 0) > _LONGEST_WAIT:
            raise self._error(failure)
        if attempt + 1 < self.tries:
            pause = min(30, self.backoff * 2**attempt) * random.SystemRandom().uniform(0.5, 1)
            time.sleep(max(pause, failure.retry_after or 0))

    def _error(self, failure: Failure) -> InputError | OutageError:
        is_outage = failure.may_pass and (self._has_answered or not failure.suggests_wrong_path)
        if failure.is_out_of_credit:
            remedy = "the account is out of credit; add some and run again to resume"
        elif failure.status in (401, 403):
            remedy = "check FHGRAPH_LLM_API_KEY"
        elif not is_outage:
            remedy = "check FHGRAPH_LLM_MODEL, and FHGRAPH_LLM_BASE_URL, which often ends in /v1"
        elif failure.status or self._has_answered:
            remedy = "run again later to resume"
        else:
            remedy = "check FHGRAPH_LLM_BASE_URL, and that the server is running"
        said = failure.message.replace(self._key, "[key]") if self._key else failure.message
        said = " ".join("".join(c if c.isprintable() else " " for c in said).split())[:200]
        how = f"answered {failure.status}" if failure.status else "did not answer"
        return (OutageError if is_outage else InputError)(f"{self.place} {how} ({said}); {remedy}")

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request
