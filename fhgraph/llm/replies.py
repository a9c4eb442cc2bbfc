"""Making sense of an OpenAI-compatible server's response, whichever dialect it speaks."""

import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from fhgraph.llm.chat import Answer

_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum context|too long", re.IGNORECASE)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|moderation|flagged", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    status: int  # 0 where there was no response
    message: str
    details: str = ""  # the error's type, code and param
    retry_after: float | None = None

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or "insufficient_quota" in self.details

    @property
    def may_pass(self) -> bool:
        passing = self.status in (0, 408, 409, 425, 429) or self.status >= 500
        return passing and not self.is_out_of_credit

    def names(self, word: str) -> bool:
        return word in f"{self.message} {self.details}"

    def as_answer(self) -> Answer | None:
        """Where the fault lies with this one prompt, and others will do."""
        if self.status in (400, 403, 413, 422):
            said = f"{self.message} {self.details}"
            if _FILTERED.search(said):
                return Answer("", "refusal", 0)
            if _TOO_LONG.search(said) or self.status == 413:
                return Answer("", "prompt too long", 0)
        return None


def read_response(response: Any) -> dict[str, Any] | Failure:
    """The body of a `requests` response, unless it reports an error, even inside a 200."""
    try:
        body = response.json()
    except ValueError:
        body = None
    status, wait = response.status_code, _retry_after(response.headers)
    if not isinstance(body, dict):
        return Failure(502 if status == 200 else status, response.text or "no body", "", wait)
    error = body.get("error") or _first_choice(body).get("error")
    if status == 200 and not error:
        return body
    if not isinstance(error, dict):
        error = body | {"message": error or body.get("detail") or body.get("message") or body}
    if status == 200:
        status = error["code"] if error.get("code") in range(400, 600) else 502
    details = " ".join(str(error.get(key)) for key in ("type", "code", "param"))
    return Failure(status, str(error.get("message")), details, wait)


def read_answer(body: dict[str, Any]) -> Answer | Failure:
    choice, usage = _first_choice(body), body.get("usage")
    message, finish = choice.get("message"), choice.get("finish_reason")
    if not isinstance(message, dict) or finish == "error":
        return Failure(502, "the response holds no chat completion")
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if isinstance(part, dict))
    # Reasoning may come in the content, perhaps with only its closing or only its opening tag.
    text = str(content or "").rpartition("</think>")[2].partition("<think>")[0].strip()
    problem = None
    if message.get("refusal") or finish == "content_filter":
        problem = "refusal"
    elif finish == "length":
        problem = "truncated"
    elif not text:
        problem = "empty"
    tokens = usage.get("total_tokens") if isinstance(usage, dict) else None
    return Answer(text, problem, tokens if isinstance(tokens, int) and tokens > 0 else None)


def _first_choice(body: dict[str, Any]) -> dict[str, Any]:
    match body.get("choices"):
        case [dict() as choice, *_]:
            return choice
    return {}


def _retry_after(headers: Any) -> float | None:
    try:
        if "retry-after-ms" in headers:
            return max(0, float(headers["retry-after-ms"]) / 1000)
        value = headers["retry-after"]
        is_date = not value.replace(".", "").isdigit()
        return max(
            0, parsedate_to_datetime(value).timestamp() - time.time() if is_date else float(value)
        )
    except (KeyError, ValueError):
        return None
