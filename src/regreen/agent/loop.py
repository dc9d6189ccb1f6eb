"""Call the model, run its tools, and repeat until a conclusion or another ending."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from typing import Any

from regreen.agent import briefing, recovery, wording
from regreen.agent.conversation import THRIFT, Conversation, thrift_at
from regreen.agent.investigation import Investigation
from regreen.agent.record import Made
from regreen.agent.tooling import Assignment, Decision, Exchange, Toolbox, ToolResult
from regreen.records.investigations import Ending, Outcome
from regreen.records.models import Fault, ToolCall, outcome_from_json

Helper = Callable[[str], Assignment]
"""From a delegated task to the assignment for it."""

_CALLS_AT_ONCE = 16
_MOST_DELEGATIONS = 6


def work(
    investigation: Investigation,
    name: str,
    assignment: Assignment,
    *,
    after: str | None = None,
    helper: Helper | None = None,
) -> Ending:
    """Hold the conversation of this name, or read it back as far as it got. It starts from a summary of the
    one named `after`."""
    talk = Conversation(investigation, name, assignment, _summary_of(investigation, after) if after else "")
    ending = None
    while ending is None:
        ending = _turn(talk, assignment.toolbox, helper)
    investigation.record.once(f"{name}/ending", lambda: ("ending", asdict(ending)))
    return ending


def _turn(talk: Conversation, toolbox: Toolbox, helper: Helper | None) -> Ending | None:
    entry = talk.ask()
    if entry.kind == "stop":
        return talk.end(Outcome.STOPPED, "It was stopped with `regreen stop`.")
    if entry.kind == "budget":
        return recovery.after_refusal_to_pay(talk, entry)
    reply = outcome_from_json(entry.data["outcome"])
    if isinstance(reply, Fault):
        return recovery.after_fault(talk, reply, entry)
    exchanges = []
    for call, result in _run_calls(talk, toolbox, reply.calls, helper):
        exchanges.append((call, result))
        talk.earlier.append((call, result))
        if result.conclusion is not None:
            return talk.end(Outcome.CONCLUDED, conclusion=result.conclusion)
    talk.hear(reply, exchanges)
    talk.economise(thrift_at(entry.data["used"]))
    return recovery.after_reply(talk, reply)


def _run_calls(
    talk: Conversation, toolbox: Toolbox, calls: Sequence[ToolCall], helper: Helper | None
) -> Iterator[Exchange]:
    """In the order asked for. Neighbours that change nothing run together."""
    alone = {each.name for each in talk.tools if each.alone}
    for _, group in groupby(enumerate(calls, 1), lambda each: each[0] if each[1].name in alone else 0):
        batch = list(group)
        runs = [(f"{talk.key}/{at}", partial(_run, talk, toolbox, call, at)) for at, call in batch]
        for (_, call), entry in zip(batch, talk.investigation.record.together(runs), strict=True):
            result = _result(entry.data["result"])
            yield call, _delegate(talk, entry.key, call, result.task, helper) if result.task else result


def _run(talk: Conversation, toolbox: Toolbox, call: ToolCall, position: int) -> Made:
    if talk.investigation.must_stop():
        result = _refused("stop", wording.STOPPED)
    elif position > _CALLS_AT_ONCE:
        result = _refused("size", wording.TOO_MANY)
    elif THRIFT[talk.level].only_essential and all(call.name != each.name for each in talk.tools):
        result = _refused("budget", wording.SHORT_OF_MONEY)
    else:
        result = toolbox.run(call, tuple(talk.earlier))
    return "tool", {"call": asdict(call), "result": asdict(result)}


def _delegate(talk: Conversation, key: str, call: ToolCall, task: str, helper: Helper | None) -> ToolResult:
    """One level deep: the helper's own conversation has no helper."""
    talk.strikes["delegations"] += 1
    ending = None
    if helper and talk.strikes["delegations"] <= _MOST_DELEGATIONS:
        ending = work(talk.investigation, f"{key}/delegate", helper(task))
        talk.findings += [ending.conclusion] if ending.conclusion else []

    def report() -> Made:
        if ending is None:
            return "report", {"result": asdict(_refused("delegation", wording.NO_HELPER))}
        return "report", {"result": asdict(briefing.report(call, ending.conclusion, ending.outcome))}

    return _result(talk.investigation.record.once(f"{key}/report", report).data["result"])


def _summary_of(investigation: Investigation, name: str) -> str:
    entries = investigation.record.entries
    tools = [each for each in entries.values() if each.kind == "tool" and each.key.rsplit("/", 2)[0] == name]
    earlier = [(ToolCall(**each.data["call"]), _result(each.data["result"])) for each in tools]
    words = entries[f"{name}/ending"].data["words"] if f"{name}/ending" in entries else ""
    return wording.summary(earlier, words, THRIFT[0].summary_size // 2)


def _refused(guard: str, why: str) -> ToolResult:
    return ToolResult(why, True, (Decision(guard, "refused", why),))


def _result(value: dict[str, Any]) -> ToolResult:
    return replace(ToolResult(**value), decisions=tuple(Decision(**each) for each in value["decisions"]))
