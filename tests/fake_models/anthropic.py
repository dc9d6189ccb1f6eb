"""Anthropic's Messages API."""

import json
import re

from tests.fake_models.common import sign, subschemas, tool_blocks
from tests.fake_models.script import Block, Seen, insist

ERRORS = {
    "rate_limited": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "server_error": (500, "api_error", "Internal server error"),
    "timeout": (504, "timeout_error", "Request timed out"),
    "context_overflow": (
        400,
        "invalid_request_error",
        "prompt is too long: 1000001 tokens > 1000000 maximum",
    ),
    "quota": (429, "rate_limit_error", "You have reached your monthly spend limit."),
    "spend_limit": (400, "invalid_request_error", "You have reached your specified API usage limits."),
    "bad_key": (401, "authentication_error", "invalid x-api-key"),
    "unknown_model": (404, "not_found_error", "model: {model}"),
    "rejected": (400, "invalid_request_error", "The request is not allowed."),
}
_STOPS = {"cut_off": "max_tokens", "refused": "refusal", "paused": "pause_turn"}
_STOPS |= {"malformed": "schema_enforcement_failed"}
_FIELDS = {"model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream", "thinking"}
_FIELDS |= {"output_config", "cache_control", "metadata", "stop_sequences", "service_tier"}
_BOUNDS = {"minimum", "maximum", "minLength", "maxLength", "multipleOf"}
_PAUSED = "(paused)"


def error(kind, code, message):
    details = {"details": {"error_code": "enforced_spend_limit_reached"}} if kind == "quota" else {}
    return {"type": "error", "error": {"type": code, "message": message, **details}}


def read(body, path):
    insist(set(body) <= _FIELDS, f"{sorted(set(body) - _FIELDS)}: Extra inputs are not permitted")
    insist(0 < body.get("max_tokens", 0) <= 128_000, "max_tokens: must be from 1 to 128000")
    insist(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "tool_choice: cannot force a tool")
    insist(body.get("thinking", {}).get("type", "adaptive") == "adaptive", "thinking: must be adaptive")
    tools = body.get("tools", [])
    for tool in tools:
        for part in subschemas(tool["input_schema"]):
            unsupported = set(part) & ({"nullable"} | (_BOUNDS if tool.get("strict") else set()))
            insist(not unsupported, f"{tool['name']}: unsupported keywords {sorted(unsupported)}")
    blocks = tool_blocks(tools, "input_schema")
    blocks += [_block("system", each) for each in _content(body.get("system", []))]
    _read_messages(body, blocks)
    blocks[-1].cache_point |= "cache_control" in body
    insist(sum(block.cache_point for block in blocks) <= 4, "A maximum of 4 blocks may have cache_control")
    return Seen(
        "anthropic", body["model"], body, blocks, [tool["name"] for tool in tools], body["max_tokens"]
    )


def _read_messages(body, blocks):
    messages, waiting, used = body["messages"], [], set()
    insist(messages and messages[0]["role"] == "user", "messages: the first must be the user's")
    for message in messages:
        content = _content(message["content"])
        insist(content, "messages: content must not be empty")
        answers = [each.get("tool_use_id") for each in content if each["type"] == "tool_result"]
        first = [each.get("tool_use_id") for each in content[: len(waiting)]]
        insist(
            sorted(answers) == sorted(waiting) and first == answers,
            "messages: each tool_use needs one tool_result, at the start of the next message",
        )
        waiting = [each["id"] for each in content if each["type"] == "tool_use"]
        insist(not used & set(waiting), "messages: tool_use ids must be unique")
        used |= set(waiting)
        for each in content:
            if each["type"] == "thinking":
                bound = each.get("signature") == _signature(body["model"], blocks, each["thinking"])
                insist(bound, "messages: Invalid `signature` in `thinking` block")
            if each["type"] == "tool_use":
                insist(isinstance(each["input"], dict), "tool_use.input: must be an object")
                insist(re.fullmatch(r"[\w-]+", each["id"], re.ASCII), "tool_use.id: invalid")
            blocks.append(_block(message["role"], each))
    resumes = blocks[-1].text == _PAUSED
    insist(messages[-1]["role"] == "user" or resumes, "This model does not support assistant message prefill")


def _content(value):
    return [{"type": "text", "text": value}] if isinstance(value, str) else value


def _block(role, each):
    if each["type"] == "tool_result":
        role, text = "result", "".join(part["text"] for part in _content(each.get("content", [])))
    elif each["type"] == "text":
        insist((text := each["text"]).strip(), "text content blocks must be non-empty")
    else:
        text = json.dumps({key: each[key] for key in ("name", "input", "thinking") if key in each})
    return Block(role, text, "cache_control" in each)


def _signature(model, blocks, thinking):
    return sign(model, [(block.role, block.text) for block in blocks], thinking)


def answer(seen, say, number):
    content = [{"type": "thinking", "thinking": "", "signature": _signature(seen.model, seen.blocks, "")}]
    text = _PAUSED if say.stop == "paused" else say.text
    content += [{"type": "text", "text": text}] if text else []
    for index, call in enumerate(say.calls):
        name = f"toolu_{number}_{index}"
        content.append({"type": "tool_use", "id": name, "name": call.name, "input": call.arguments})
    used = seen.usage
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": seen.model,
        "content": content,
        "stop_reason": _STOPS.get(say.stop, say.stop) or ("tool_use" if say.calls else "end_turn"),
        "stop_details": {"type": "refusal", "category": "cyber"} if say.stop == "refused" else None,
        "usage": {
            "input_tokens": used.input - used.cache_read - used.cache_write,
            "cache_read_input_tokens": used.cache_read,
            "cache_creation_input_tokens": used.cache_write,
            "output_tokens": used.output,
        },
    }


def events(message):
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        else:
            key = "text" if block["type"] == "text" else "signature"
            empty, delta = {key: ""}, {"type": f"{key}_delta", key: block[key]}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: message[key] for key in ("stop_reason", "stop_details")}
    yield {
        "type": "message_delta",
        "delta": ending,
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}
