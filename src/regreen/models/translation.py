"""Between our messages and pydantic-ai's."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from regreen.records.models import Message, Request, ToolCall


def parameters(request: Request) -> ModelRequestParameters:
    # Never strict: that mode rejects bounds and optional fields, and the guards check arguments anyway.
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
        )
        for tool in request.tools
    ]
    system = [ai.InstructionPart(_encodable(request.system))] if request.system else []
    return ModelRequestParameters(function_tools=tools, instruction_parts=system)


def history(request: Request) -> list[ai.ModelMessage]:
    found: list[ai.ModelMessage] = []
    for message in request.messages:
        if message["role"] == "assistant":
            found.append(_response(message))
            continue
        earlier = found.pop().parts if found and isinstance(found[-1], ai.ModelRequest) else ()
        found.append(ai.ModelRequest([*earlier, *_request_parts(message)]))
    if found and isinstance(found[-1], ai.ModelResponse) and "native" not in request.messages[-1]:
        found.pop()  # A paused turn that another model or prompt cannot take up.
    for earlier_turn in found[:-1]:
        if isinstance(earlier_turn, ai.ModelResponse):
            earlier_turn.state = "complete"
    return found


def read(response: ai.ModelResponse) -> tuple[str, tuple[ToolCall, ...], Message]:
    text = "\n\n".join(part.content for part in response.parts if isinstance(part, ai.TextPart)).strip()
    calls = tuple(
        ToolCall(part.tool_call_id, part.tool_name, _arguments(part)) for part in response.tool_calls
    )
    # A string, so that no store can reorder the keys of what was signed.
    native = ai.ModelMessagesTypeAdapter.dump_json([response], exclude_none=True).decode()
    return text, calls, {"role": "assistant", "text": text, "calls": [*map(asdict, calls)], "native": native}


def _response(message: Message) -> ai.ModelMessage:
    if "native" in message:
        return ai.ModelMessagesTypeAdapter.validate_json(message["native"])[0]
    text = [ai.TextPart(_encodable(message["text"]))] if message.get("text") else []
    calls = [
        ai.ToolCallPart(call["name"], call["arguments"], call["id"]) for call in message.get("calls", ())
    ]
    return ai.ModelResponse([*text, *calls])


def _request_parts(message: Message) -> Iterator[Any]:
    if message["role"] == "user":
        yield ai.UserPromptPart(_encodable(message["text"]))
    for result in message.get("results", ()):
        outcome: Any = "failed" if result["error"] else "success"
        yield ai.ToolReturnPart(result["name"], _encodable(result["text"]), result["id"], outcome=outcome)


def _arguments(part: ai.ToolCallPart) -> dict[str, Any] | str:
    if not isinstance(part.args, str):
        return part.args if isinstance(part.args, dict) else json.dumps(part.args) if part.args else {}
    try:
        parsed = json.loads(part.args.strip() or "{}")
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()  # Python reads more than is JSON.
    except (ValueError, RecursionError):
        return part.args
    return parsed if isinstance(parsed, dict) else part.args


def _encodable(text: str) -> str:
    """Providers reject a lone surrogate, and a block with no text."""
    return text.encode(errors="replace").decode() if text.strip() else "(empty)"
