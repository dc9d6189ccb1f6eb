"""The audit record as OTLP JSON, in OpenTelemetry's conventions for generative AI."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from regreen import __version__
from regreen.agent.audit.trace import facts, standing
from regreen.records.investigations import Entry, Outcome, Summary
from regreen.records.models import DOLLAR

_INTERNAL, _CLIENT = 1, 3
_ERROR = 2
_PROVIDERS = {"gemini": "gcp.gemini"}
_TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read.input_tokens",
    "cache_write": "cache_creation.input_tokens",
}
_CONTENT = ("gen_ai.system_instructions", "gen_ai.input.", "gen_ai.output.", "gen_ai.tool.call.arguments",
            "gen_ai.tool.call.result", "regreen.guard.detail")  # fmt: skip


def export(summary: Summary, entries: Sequence[Entry], spent: int, *, content: bool) -> dict[str, Any]:
    """The conventions leave prompts, replies and results out unless they are asked for."""

    def attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
        kept = (name for name in values if content or not name.startswith(_CONTENT))
        return [{"key": name, "value": _value(values[name])} for name in kept if values[name] is not None]

    def span(key: str, name: str, start: float, end: float, values: dict[str, Any]) -> dict[str, Any]:
        operation = {"gen_ai.operation.name": name.partition(" ")[0], "gen_ai.conversation.id": summary.id}
        return {
            "traceId": _id(summary.id, 32),
            "spanId": _id(f"{summary.id}/{key}", 16),
            "parentSpanId": _id(f"{summary.id}/{key.partition('/delegate/')[0] * ('/delegate/' in key)}", 16),
            "name": name,
            "kind": _CLIENT if name.startswith("chat") else _INTERNAL,
            "startTimeUnixNano": _nanos(start),
            "endTimeUnixNano": _nanos(end),
            "attributes": attributes(operation | values),
            "status": {"code": _ERROR} if values.get("error.type") else {},
            "events": [],
        }

    def event(at: float, name: str, values: dict[str, Any]) -> dict[str, Any]:
        return {"timeUnixNano": _nanos(at), "name": name, "attributes": attributes(values)}

    end = summary.ended_at or max([summary.started_at, *(each.started_at + each.seconds for each in entries)])
    root = span("", f"invoke_agent {summary.agent}", summary.started_at, end, _about(summary, entries, spent))
    del root["parentSpanId"]
    spans = {"": root}
    for entry in entries:
        data, start, end = facts(entry), entry.started_at, entry.started_at + entry.seconds
        if entry.kind == "model":
            name = f"chat {data['model'].partition(':')[2]}"
            spans[entry.key] = span(entry.key, name, start, end, _chat(data))
        elif entry.kind == "tool":
            spans[entry.key] = span(
                entry.key, f"execute_tool {data['call']['name']}", start, end, _tool(data)
            )
            for decision in data["result"]["decisions"]:
                values = {f"regreen.guard.{name}": value for name, value in decision.items()}
                spans[entry.key]["events"].append(event(end, "regreen.guard", values))
        elif entry.kind == "report":  # A delegation lasts until its helper reports.
            spans[entry.key.removesuffix("/report")]["endTimeUnixNano"] = _nanos(end)
        else:
            root["events"].append(
                event(start, f"regreen.{entry.kind}", {"regreen.key": entry.key} | _told(data))
            )
    scope = {"scope": {"name": "regreen", "version": __version__}, "spans": list(spans.values())}
    resource = {"attributes": attributes({"service.name": "regreen"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def _about(summary: Summary, entries: Sequence[Entry], spent: int) -> dict[str, Any]:
    outcome = standing(summary)
    model = next((each.data["model"] for each in entries if each.kind == "prompt"), None)
    return {
        "gen_ai.provider.name": model and _provider(model),
        "gen_ai.agent.name": summary.agent,
        "gen_ai.agent.version": summary.version,
        "regreen.trigger.command": summary.trigger.command,
        "regreen.trigger.title": summary.trigger.title,
        "regreen.outcome": outcome,
        "regreen.cost_usd": spent / DOLLAR,
        "error.type": outcome if summary.ending and outcome != Outcome.CONCLUDED else None,
    }


def _chat(data: dict[str, Any]) -> dict[str, Any]:
    parts = _text(data["text"]) + [{"type": "tool_call", **call} for call in data["calls"]]
    finish = data["fault"] or ("tool_call" if data["calls"] else "stop")
    sent = [{"role": "user", "parts": _text(each)} for each in data["sent"]]
    return {
        "gen_ai.provider.name": _provider(data["model"]),
        "gen_ai.request.model": data["model"].partition(":")[2],
        **{f"gen_ai.usage.{name}": data["usage"][ours] for ours, name in _TOKENS.items()},
        "gen_ai.input.messages": sent or None,
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts, "finish_reason": finish}],
        "regreen.tier": data["tier"],
        "regreen.cost_usd": float(data["cost_usd"]),
        "error.type": data["fault"],
    }


def _tool(data: dict[str, Any]) -> dict[str, Any]:
    return {
        "gen_ai.tool.name": data["call"]["name"],
        "gen_ai.tool.call.id": data["call"]["id"],
        "gen_ai.tool.call.arguments": data["call"]["arguments"],
        "gen_ai.tool.call.result": data["result"]["text"],
        "error.type": "tool_error" if data["result"]["is_error"] else None,
    }


def _told(data: dict[str, Any]) -> dict[str, Any]:
    if "system" not in data:
        return {}
    opening = [{"role": "user", "parts": _text(data["opening"])}]
    return {"gen_ai.system_instructions": _text(data["system"]), "gen_ai.input.messages": opening}


def _text(text: str) -> list[dict[str, Any]]:
    return [{"type": "text", "content": text}] if text else []


def _provider(model: str) -> str:
    ours = model.partition(":")[0]
    return _PROVIDERS.get(ours, ours)


def _value(value: object) -> dict[str, object]:
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def _id(name: str, digits: int) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:digits]


def _nanos(seconds: float) -> str:
    return str(round(seconds * 1e6) * 1000)
