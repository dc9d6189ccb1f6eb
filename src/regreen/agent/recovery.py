"""A way out of everything but progress. Each returns an ending, or None to ask again."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from regreen.agent import briefing, wording
from regreen.agent.conversation import THRIFT, Conversation
from regreen.records.investigations import Ending, Entry, Outcome
from regreen.records.models import Fault, FaultKind, Reply

FIRST_PAUSE_SECONDS = 0.5
MOST_TURNS = 50
_LONGEST_BACKOFF_SECONDS = 60
_SAME_CALLS = 4
_REMINDERS = 2
_TURNS_OF_GRACE = 3


def after_fault(talk: Conversation, fault: Fault, entry: Entry) -> Ending | None:
    way = _WAYS[fault.kind]
    talk.strikes[fault.kind] += 1
    if talk.strikes[fault.kind] <= way.tries and way.mend(talk, fault, entry):
        return None
    if way.another_model:
        talk.ruled_out.add(talk.model)
        # Each model that is left gets one try, so that an outage of them all is over quickly.
        if talk.candidates():
            talk.begin_afresh(f"{talk.model}: {fault.kind}")
            return None
    return talk.end(way.outcome, fault.detail)


def after_refusal_to_pay(talk: Conversation, entry: Entry) -> Ending | None:
    if entry.data["held"] or talk.level == len(THRIFT) - 1:
        return talk.end(Outcome.BUDGET, entry.data["detail"])
    talk.economise(talk.level + 1)
    return None


def after_reply(talk: Conversation, reply: Reply) -> Ending | None:
    """For one that did not conclude."""
    strikes = talk.strikes
    for kind, way in _WAYS.items():
        if way.mend is _pause:
            del strikes[kind]
    if reply.calls:
        del strikes["talk"]
    else:
        strikes["talk"] += 1
        if strikes["talk"] > _REMINDERS:
            return talk.end(Outcome.UNCHECKED, "The model gave no conclusion that could be checked.")
        talk.tell(briefing.reminder())
    if strikes["last call"] or talk.turn >= MOST_TURNS or _repeats_itself(talk):
        strikes["last call"] += 1
        if strikes["last call"] > _TURNS_OF_GRACE:
            return talk.end(Outcome.LOOPED, f"The model had not concluded after {talk.turn} turns.")
        talk.tell(wording.LAST_CALL)
    return None


def _repeats_itself(talk: Conversation) -> bool:
    """The same call, with no more than one other between each time and the next."""
    recent = [(call.name, call.arguments) for call, _ in talk.earlier[-2 * _SAME_CALLS :]]
    distinct = [each for index, each in enumerate(recent) if each not in recent[:index]]
    return len(recent) == 2 * _SAME_CALLS and len(distinct) <= 2


def _pause(talk: Conversation, fault: Fault, entry: Entry) -> bool:
    backoff = min(FIRST_PAUSE_SECONDS * 2 ** (talk.strikes[fault.kind] - 1), _LONGEST_BACKOFF_SECONDS)
    # Those who share a limit should not return in the same instant, and a replay must find the same delay.
    jitter = zlib.crc32(repr(entry.started_at).encode()) % 100 / 400
    seconds = max(fault.retry_after or 0, backoff) + jitter * backoff
    talk.paused += seconds
    if talk.paused > talk.patience:
        return False
    until = entry.started_at + entry.seconds + seconds
    talk.investigation.record.once(
        f"{talk.key}/pause", partial(talk.investigation.pause, until, fault.detail)
    )
    return True


def _ask_for_less(talk: Conversation, fault: Fault, entry: Entry) -> bool:
    talk.max_output = min(talk.max_output * 2, 20_000)
    talk.tell(wording.CUT_OFF)
    return True


def _ask_again(talk: Conversation, fault: Fault, entry: Entry) -> bool:
    talk.tell(wording.MALFORMED)
    return True


def _shrink(talk: Conversation, fault: Fault, entry: Entry) -> bool:
    talk.halvings += 1
    talk.begin_afresh("the context overflowed")
    return True


def _go_on(talk: Conversation, fault: Fault, entry: Entry) -> bool:
    if fault.message:
        talk.append(fault.message)
    return True


@dataclass(frozen=True, slots=True)
class _Way:
    outcome: Outcome
    """When nothing helps."""
    tries: int = 0
    mend: Callable[[Conversation, Fault, Entry], bool] = _go_on
    another_model: bool = False


_WAYS = {
    FaultKind.RATE_LIMITED: _Way(Outcome.RATE_LIMITED, 1000, _pause),
    FaultKind.OVERLOADED: _Way(Outcome.UNAVAILABLE, 3, _pause, another_model=True),
    FaultKind.UNREACHABLE: _Way(Outcome.UNAVAILABLE, 2, _pause, another_model=True),
    # Each of these takes minutes, and counts at its worst case.
    FaultKind.TIMEOUT: _Way(Outcome.UNAVAILABLE, 1, _pause),
    FaultKind.CUT_OFF: _Way(Outcome.CUT_OFF, 2, _ask_for_less),
    FaultKind.MALFORMED: _Way(Outcome.MALFORMED, 2, _ask_again),
    FaultKind.CONTEXT_OVERFLOW: _Way(Outcome.OVERFLOW, 3, _shrink),
    FaultKind.PAUSED: _Way(Outcome.LOOPED, 10),
    FaultKind.REFUSED: _Way(Outcome.REFUSED, another_model=True),
    FaultKind.UNKNOWN_MODEL: _Way(Outcome.REJECTED, another_model=True),
    FaultKind.QUOTA: _Way(Outcome.REJECTED),
    FaultKind.BAD_KEY: _Way(Outcome.REJECTED),
    FaultKind.REJECTED: _Way(Outcome.REJECTED),
}
