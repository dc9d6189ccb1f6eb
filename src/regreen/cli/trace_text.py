"""The terminal form of `regreen trace`."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.text import Text

from regreen.agent.audit.trace import facts, standing
from regreen.agent.wording import brief
from regreen.cli.output import console, plain
from regreen.cli.rows import print_table
from regreen.records.investigations import Entry, Summary
from regreen.records.models import ToolCall, from_dollars, show_money

_Facts = dict[str, Any]
_MARGIN = " " * 20
_BRIEF = 200


def print_list(summaries: Sequence[Summary], costs: Sequence[int]) -> None:
    rows = [
        (each.id, _when(each), standing(each), show_money(cost), _vote(each), _trigger(each)[:_BRIEF])
        for each, cost in zip(summaries, costs, strict=True)
    ]
    print_table(("id", "started (UTC)", "outcome", "cost", "vote", "trigger"), rows)


def print_trace(summary: Summary, entries: Sequence[Entry], cost: int, *, full: bool) -> None:
    screen = console()
    screen.print(plain(f"{summary.id}: {_trigger(summary)}", "bold"), soft_wrap=True)
    about = f"{_when(summary)} UTC · agent {summary.agent} · version {summary.version}"
    screen.print(plain(f"{about} · {standing(summary)} · {show_money(cost)}", "dim"), soft_wrap=True)
    screen.print()
    for entry in entries:
        data = facts(entry)
        nesting = "│ " * ("/delegate/" in entry.key)
        head = f"{entry.number:>3} {entry.seconds:>6.2f}s {entry.kind:<7} {nesting}"
        rows = [Text.assemble((head, "dim"), plain(_HEADLINES[entry.kind](data)))]
        for label, text, style in _details(entry.kind, data, full):
            lines = f"{label}{text}".split("\n") if full else [f"{label}{' '.join(text.split())}"[:_BRIEF]]
            rows += [Text.assemble((_MARGIN + nesting, "dim"), plain(line, style)) for line in lines]
        for row in rows:
            is_whole = full or screen.soft_wrap
            screen.print(row, soft_wrap=is_whole, no_wrap=True, overflow="ignore" if is_whole else "ellipsis")
    if feedback := summary.feedback:
        screen.print(plain(f"Voted {_vote(summary)}. {feedback.correction}".strip()), soft_wrap=True)


def _details(kind: str, data: _Facts, full: bool) -> Iterator[tuple[str, str, str]]:
    if kind == "prompt" and full:
        yield "tools: ", ", ".join(each["name"] for each in data["tools"]), "dim"
        yield from ((f"{part}: ", data[part], "dim") for part in ("system", "opening"))
    if kind == "model":
        yield from (("sent: ", each, "dim") for each in data["sent"])
        yield from [("said: ", data["text"], "")] if data["text"] else []
    if kind == "tool" and full:
        yield "arguments: ", json.dumps(data["call"]["arguments"], ensure_ascii=False), ""
    if result := data.get("result"):
        for each in result["decisions"]:
            yield f"guard {each['guard']} {each['action']}: ", each["detail"], "yellow"
        if full or (result["is_error"] and not result["decisions"]):
            yield "error: " if result["is_error"] else "result: ", result["text"], "dim"


def _model(data: _Facts) -> str:
    cost = "copied" if data["copied"] else show_money(from_dollars(data["cost_usd"]))
    if data["fault"]:
        return f"{data['model']} · {data['fault']} · {cost} · {data['detail']}"
    usage = data["usage"]
    tokens = f"{usage['input']:,} in ({usage['cache_read']:,} cached), {usage['output']:,} out"
    return f"{data['model']} · {tokens} · {cost}"


def _prompt(data: _Facts) -> str:
    size = len(data["system"]) + len(data["opening"])
    why = f"{data['why']} · " if "why" in data else ""
    return f"{why}{data['model']} as {data['tier']} tier · {size:,} characters, {len(data['tools'])} tools"


_HEADLINES: dict[str, Callable[[_Facts], str]] = {
    "prompt": _prompt,
    "model": _model,
    "tool": lambda data: brief(ToolCall(**data["call"])),
    "report": lambda data: "the helper's findings are handed back",
    "pause": lambda data: data["why"],
    "budget": lambda data: data["detail"],
    "stop": lambda data: "by `regreen stop`",
    "ending": lambda data: (
        f"{data['outcome']}: {(data['conclusion'] or {}).get('cause', data['reason'])}".rstrip(": ")
    ),
    "note": lambda data: json.dumps(data["facts"], ensure_ascii=False),
}


def _when(summary: Summary) -> str:
    return f"{datetime.fromtimestamp(summary.started_at, UTC):%Y-%m-%d %H:%M}"


def _vote(summary: Summary) -> str:
    return "" if summary.feedback is None else "up" if summary.feedback.is_right else "down"


def _trigger(summary: Summary) -> str:
    return f"{summary.trigger.command} {summary.trigger.title}"
