"""A server's tools, for a client that speaks only over standard input and output."""

from collections.abc import Callable
from typing import Any

from regreen.agent.tooling import ToolResult
from regreen.errors import RegreenError
from regreen.records.models import ToolCall, ToolSpec


class Relay:
    def __init__(self, post: Callable[[dict[str, Any]], Any]) -> None:
        self._post = post

    def specs(self) -> list[ToolSpec]:
        tools = self._ask("tools/list")["tools"]
        return [ToolSpec(each["name"], each["description"], each["inputSchema"]) for each in tools]

    def run(self, call: ToolCall) -> ToolResult:
        try:
            result = self._ask("tools/call", name=call.name, arguments=call.arguments)
        except RegreenError as error:
            return ToolResult(str(error), is_error=True)
        return ToolResult(result["content"][0]["text"], is_error=result.get("isError", False))

    def _ask(self, method: str, **params: object) -> Any:
        answer = self._post({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        if "error" in answer:
            raise RegreenError(answer["error"]["message"])
        return answer["result"]
