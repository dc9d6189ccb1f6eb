"""Failures tied to a time of day or week, with the jobs that run beside them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from regreen.insights.chance import binomial_tail, intermittent_spells
from regreen.insights.patterns import Group, groups, hits_of, is_significant
from regreen.insights.watched import Sighting, Watched
from regreen.records.failures import Evidence
from regreen.records.insights import Kind, Problem
from regreen.verdicts.rates import Rate
from regreen.verdicts.trail import cite, describe

_DAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
_ONE_OCCASION = timedelta(hours=5)
_FEWEST = 4
_MOSTLY = 0.7
_COMPARED = 30


@dataclass(frozen=True, slots=True)
class _Slot:
    words: str
    hours: frozenset[int]
    """Of the week, from Monday 00:00 UTC."""
    is_weekly: bool = False


_SLOTS = (
    *(
        _Slot(
            f"between {start:02}:00 and {(start + length) % 24:02}:00 UTC",
            frozenset((24 * day + start + hour) % 168 for day in range(7) for hour in range(length)),
        )
        for length in (1, 2, 4)
        for start in range(24)
    ),
    *(_Slot(f"on {name}", frozenset(range(24 * day, 24 * day + 24)), True) for day, name in enumerate(_DAYS)),
    _Slot("at weekends", frozenset(range(120, 168)), True),
)


def detect(watched: Watched) -> Iterator[Problem]:
    found, taken = groups(watched, Kind.TIME_OF_DAY), set[str]()
    best = [(*pick, group) for group in found if (pick := _best_slot(group))]
    for chance, slot, group in sorted(best, key=lambda each: each[0]):
        seen = [each for each in group.seen if _hour(each.job.started_at) in slot.hours]
        failed, key = {each.job.job_id for each in seen}, f"time:{watched.id}:{slot.is_weekly}"
        if is_significant(watched, key, chance, len(found) * len(_SLOTS)) and not failed & taken:
            taken |= failed
            yield _problem(watched, key, slot, group, seen)


def _best_slot(group: Group) -> tuple[float, _Slot] | None:
    # One outage fails many jobs in one hour, and is still one throw of the dice.
    occasions = _occasions(group.seen)
    if len(occasions) < _FEWEST:
        return None
    hours = Counter(_hour(each.job.started_at) for each in group.seen)
    tested = []
    for slot in _SLOTS:
        if sum(count for hour, count in hours.items() if hour in slot.hours) < _MOSTLY * len(group.seen):
            continue
        events = list({each.date(): each for each in occasions}.values()) if slot.is_weekly else occasions
        inside = [each for each in events if _hour(each) in slot.hours]
        turns = {each.isocalendar()[:2] if slot.is_weekly else each.date() for each in inside}
        if len(turns) >= _FEWEST and len(inside) >= _MOSTLY * len(events):
            tested.append((binomial_tail(len(inside), len(events), _exposure(group, slot)), slot))
    return min(tested, key=lambda each: each[0], default=None)


def _exposure(group: Group, slot: _Slot) -> float:
    """The slot's share of the runs, or of the hours with any run: chance may strike by either."""
    runs = [job.started_at for job in group.runs]
    busy = {at.replace(minute=0, second=0, microsecond=0) for at in runs}
    return max(sum(_hour(at) in slot.hours for at in each) / len(each) for each in (runs, busy))


def _occasions(seen: Sequence[Sighting]) -> list[datetime]:
    moments = [each.job.started_at for each in seen]
    return [
        at
        for at, before in zip(moments, [None, *moments], strict=False)
        if not before or at - before > _ONE_OCCASION
    ]


def _hour(moment: datetime) -> int:
    return 24 * moment.weekday() + moment.hour


def _problem(watched: Watched, key: str, slot: _Slot, group: Group, seen: Sequence[Sighting]) -> Problem:
    error = Counter(each.error for each in seen).most_common(1)[0][0]
    inside = sum(_hour(job.started_at) in slot.hours for job in group.runs)
    then, otherwise = Rate(len(seen), inside), Rate(len(group.seen) - len(seen), len(group.runs) - inside)
    spells, _, standing = intermittent_spells(_occasions(seen), [job.started_at for job in group.runs])
    beside = watched.memo(f"beside {seen[-1].job.job_id} {slot.words}", lambda: _beside(watched, group, seen))
    return Problem(
        Kind.TIME_OF_DAY,
        (key, *dict.fromkeys(f"time:{each.mark}" for each in seen if not each.failure.signature.generic)),
        f"{watched.name} fails {slot.words}: {error}",
        f"It fails this way in {then.share:.0%} of runs {slot.words}, and otherwise in {otherwise.share:.0%}."
        + (f" Running beside it then: {', '.join(beside)}." if beside else ""),
        tuple(spells),
        f"See what it shares with {beside[0]}, or move one of them."
        if beside
        else "Look for a scheduled task, or code that depends on the date.",
        (
            Evidence(f"Then: {then}. At other times: {otherwise}."),
            cite(f"Last in {describe(seen[-1].job)}.", seen[-1].job),
            Evidence(standing),
        ),
        tuple(map(watched.hit, hits_of(watched, seen))),
        tests=tuple(dict.fromkeys(each.failure.test for each in seen if each.failure.test)),
    )


def _beside(watched: Watched, group: Group, seen: Sequence[Sighting]) -> list[str]:
    """The jobs that overlap most of the failures, and few of the other runs."""
    failed = {each.job.job_id for each in group.seen}
    jobs, others = (
        [each.job for each in seen[-_COMPARED:]],
        [job for job in group.runs if job.job_id not in failed],
    )
    others = others[:: 1 + len(others) // _COMPARED]
    return [
        name
        for name, ours, theirs in watched.window.running_beside(jobs, others)
        if ours >= len(jobs) / 2 and theirs / (len(others) or 1) < ours / len(jobs) / 2
    ][:3]
