"""The body of a chat request, in the form that one server takes."""

from typing import Any

from fhgraph.llm.chat import Answer, Request, estimate_tokens
from fhgraph.llm.replies import Failure

_REASONING_ROOM = (2048, 8192)  # tokens added to the limit once reasoning has used it up
_OPTIONAL = ("temperature", "seed", "response_format", "max_tokens")


class Dialect:
    """Learns from a server's refusals which fields it takes, and how much room reasoning needs."""

    def __init__(self) -> None:
        self.room = 0
        self._refused: set[str] = set()

    def body(self, model: str, request: Request, room: int) -> dict[str, Any]:
        messages = request.messages
        if "system" in self._refused and _has_system_turn(messages):
            system, first, *rest = messages
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        body = {
            "model": model,
            "messages": messages,
            limit: request.max_tokens + room,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        if request.schema:
            schema = {"name": "posts", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {field: value for field, value in body.items() if field not in self._refused}

    def stop_sending(self, failure: Failure, body: dict[str, Any]) -> bool:
        """If the server refused a field that we can do without, leave it out from now on."""
        if failure.refuses_system_role and _has_system_turn(body["messages"]):
            self._refused.add("system")
            return True
        named = {field for field in _OPTIONAL if field in body and failure.names(field)}
        if "response_format" in body and failure.names("schema"):
            named.add("response_format")
        if failure.status not in (400, 422) or failure.is_out_of_credit or not named:
            return False
        self._refused |= named
        return True

    def make_room(self, answer: Answer, request: Request, room: int) -> bool:
        """If reasoning used up a limit that had this much room, allow more from now on."""
        if answer.problem != "truncated" or estimate_tokens(answer.text) >= request.max_tokens / 2:
            return False
        self.room = max(self.room, next((size for size in _REASONING_ROOM if size > room), room))
        return True


def _has_system_turn(messages: list[dict[str, str]]) -> bool:
    return len(messages) > 1 and messages[0]["role"] == "system"
