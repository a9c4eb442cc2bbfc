"""Making sense of an OpenAI-compatible server's response, whichever dialect it speaks."""

import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from fhgraph.llm.chat import Answer

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|too long|token count.{0,20}exceeds"
    r"|max_\w*tokens.{0,40}(too large|must be (<|less|at most)|> \d)",
    re.I,
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|moderation|flagged", re.I)
_LIMIT_REACHED = re.compile(r"output limit was reached|json_validate_failed", re.I)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|billing[ _]hard[ _]limit", re.I
)
_NO_SYSTEM_ROLE = re.compile(
    r"system (role|message|prompt)s? (is |are )?(not|unsupported)|not support\W+(the )?system"
    r"|instruction is not enabled|roles must alternate|only user.{0,30}roles",
    re.I,
)
_BUSY = re.compile(r"overload|rate.?limit|unavailable|timed? ?out|try again", re.I)
_FILTERED_FINISH = re.compile(r"content_filter|refusal|safety|prohibited|recitation", re.I)
_THOUGHT = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_REASONING_STARTS = re.compile(rf"<{_THOUGHT}>|\[THINK\]|<\|channel\|?>|<\|(?:end|return)\|>")
_REASONING_ENDS = re.compile(
    rf"</{_THOUGHT}>|\[/THINK\]|<channel\|>|<\|channel\|>final.{{0,40}}?<\|message\|>"
)


@dataclass(frozen=True)
class Failure:
    status: int  # 0 where there was no response, and 200 where it held no sign of the cause
    message: str
    details: str = ""  # the error's type, code and param
    retry_after: float | None = None

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or self._says(_NO_CREDIT)

    @property
    def refuses_system_role(self) -> bool:
        return self._says(_NO_SYSTEM_ROLE)  # under any status: it is a chat template's exception

    @property
    def may_pass(self) -> bool:
        passing = self.status in (0, 200, 408, 409, 425, 429) or self.status >= 500
        return passing and not self.is_out_of_credit

    @property
    def suggests_wrong_path(self) -> bool:
        """Something answered, but not as a chat server does."""
        return self.status in (200, 501) and not self._says(_BUSY)

    def names(self, word: str) -> bool:
        return word in f"{self.message} {self.details}"

    def as_answer(self) -> Answer | None:
        """Where the fault lies with this one prompt, and others will do."""
        if self.status in (400, 403, 413, 422) and not self.is_out_of_credit:
            if self._says(_LIMIT_REACHED):
                return Answer("", "truncated")
            if self._says(_FILTERED):
                return Answer("", "refusal", 0)
            if self._says(_TOO_LONG) or self.status == 413:
                return Answer("", "prompt too long", 0)
        return None

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.message} {self.details}"))


def read_response(response: Any) -> dict[str, Any] | Failure:
    """The body of a `requests` response, unless it reports an error, even inside a 200."""
    try:
        body = response.json()
    except ValueError:
        body = None
    text = "" if isinstance(body, dict) else response.text
    return _read_body(response.status_code, body, text, _retry_after(response.headers))


def read_batch_line(line: dict[str, Any]) -> Answer | Failure:
    """A line of a batch's output or error file. A failure is one that asking again may cure."""
    response = line["response"] if isinstance(line.get("response"), dict) else {}
    status, body = response.get("status_code"), response.get("body", response)  # early vLLM: bare
    if error := line.get("error"):
        body = error if isinstance(error, dict) and "error" in error else {"error": error}
    result = _read_body(status if isinstance(status, int) else 200, body, "", None)
    outcome = result if isinstance(result, Failure) else read_answer(result)
    return (outcome.as_answer() or outcome) if isinstance(outcome, Failure) else outcome


def _read_body(status: int, body: Any, text: str, wait: float | None) -> dict[str, Any] | Failure:
    if isinstance(body, list) and len(body) == 1:  # as Gemini wraps its errors
        [body] = body
    if not isinstance(body, dict):
        return Failure(status, text or "no body", "", wait)
    error = body.get("error") or _first_choice(body).get("error")
    if status == 200 and not error:
        return body
    if not isinstance(error, dict):
        error = body | {"message": error or body.get("detail") or body.get("message") or body}
    if status == 200 and error.get("code") in range(400, 600):
        status = error["code"]
    elif status == 200 and _first_choice(body):
        status = 502
    message, metadata = str(error.get("message")), error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter quotes its provider here
        message += f": {metadata['raw']}"
    details = " ".join(str(error.get(key)) for key in ("type", "code", "param"))
    return Failure(status, message, details, wait)


def read_answer(body: dict[str, Any]) -> Answer | Failure:
    choice, usage = _first_choice(body), body.get("usage")
    message, finish = choice.get("message"), str(choice.get("finish_reason")).lower()
    is_filtered, is_cut = _FILTERED_FINISH.match(finish), finish.endswith(("length", "max_tokens"))
    if not message and (is_filtered or is_cut):
        message = {}
    if not isinstance(message, dict) or finish == "error":
        return Failure(502 if choice else 200, "the response holds no chat completion")
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if isinstance(part, dict))
    text, problem = without_reasoning(str(content or "")), None
    if message.get("refusal") or is_filtered:
        problem = "refusal"
    elif is_cut:
        problem = "truncated"
    elif not text:
        problem = "empty"
    tokens = usage.get("total_tokens") if isinstance(usage, dict) else None
    return Answer(text, problem, tokens if isinstance(tokens, int) and tokens > 0 else None)


def without_reasoning(text: str) -> str:
    """Reasoning may come in the content, perhaps with only its closing or only its opening tag."""
    return _REASONING_STARTS.split(_REASONING_ENDS.split(text)[-1])[0].strip()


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
