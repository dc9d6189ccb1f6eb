"""The audit record as plain JSON. Scripts rely on it: add fields, but never rename or retype one."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from regreen.agent.record import redacted
from regreen.records.investigations import Entry, Summary
from regreen.records.models import DOLLAR

SCHEMA = 1


def standing(summary: Summary) -> str:
    """Its outcome. One that runs and one whose process was killed look alike from outside."""
    return summary.ending.outcome if summary.ending else "stopped" if summary.must_stop else "unfinished"


def summary_record(summary: Summary, spent: int) -> dict[str, Any]:
    trigger = summary.trigger
    return {
        "schema": SCHEMA,
        "kind": "investigation",
        "id": summary.id,
        "trigger": {name: getattr(trigger, name) for name in ("command", "title", "url", "run_id")},
        "agent": summary.agent,
        "version": summary.version,
        "started_at": _time(summary.started_at),
        "ended_at": summary.ended_at and _time(summary.ended_at),
        "outcome": standing(summary),
        "conclusion": summary.ending and summary.ending.conclusion,
        "cost_usd": spent / DOLLAR,
        "feedback": summary.feedback and asdict(summary.feedback),
    }


def entry_record(id: str, entry: Entry) -> dict[str, Any]:
    head = {"schema": SCHEMA, "kind": entry.kind, "investigation": id, "step": entry.number, "key": entry.key}
    head |= {"started_at": _time(entry.started_at), "seconds": round(entry.seconds, 4)}
    return head | facts(entry)


def facts(entry: Entry) -> dict[str, Any]:
    """Without the provider's own form of a reply, and with what a model wrote redacted."""
    data = entry.data
    if entry.kind == "note":
        return {"facts": data}
    if entry.kind == "tool":
        return data | {"call": redacted(data["call"])}
    if entry.kind != "model":
        return data
    outcome = data["outcome"]
    return {
        "model": data["model"],
        "tier": data["tier"],
        "sent": data["sent"],
        "text": redacted(outcome.get("text", "")),
        "calls": redacted(outcome.get("calls", [])),
        "fault": outcome.get("kind"),
        "detail": outcome.get("detail"),
        "usage": outcome["usage"],
        "cost_usd": 0 if data.get("copied") else outcome["cost"] / DOLLAR,
        "copied": data.get("copied", False),
    }


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
