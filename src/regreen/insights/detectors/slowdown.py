"""A job whose duration stepped up, traced to the step, the commit and any cache that stopped hitting."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from statistics import median
from typing import Any

from regreen.insights.levels import REACH, Level, levels
from regreen.insights.watched import Watched, line_of, seconds
from regreen.insights.words import span
from regreen.records.failures import Evidence
from regreen.records.history import Conclusion, Job
from regreen.records.insights import Kind, Problem, Spell
from regreen.verdicts.trail import cite, describe

_FEWEST_SECONDS = 10
_ENOUGH_ON_MAIN = 20
_COMPARED = 6
_FEW_NEW = 20
_CHARTED = 120
_CACHE_WORDS = ("ache",)
_HIT = re.compile(r"(?i)cache (?:hit|restored)|restored cache|found a cache|successfully extracted cache")
_MISS = re.compile(
    r"(?i)cache (?:miss|(?:is |was )?not found)|no cache (?:is )?found|failed to (?:restore|extract) cache"
)


def detect(watched: Watched) -> Iterator[Problem]:
    for name in watched.kind.names:
        green = [r.job for r in watched.runs if r.job.name == name and r.job.conclusion is Conclusion.SUCCESS]
        on_main = [job for job in green if watched.lineage.is_main(job)]
        # Branches meet a slow commit only as they are rebased, so the default branch shows it best.
        yield from list(_slowdowns(watched, on_main)) or (
            _slowdowns(watched, green) if len(on_main) < min(_ENOUGH_ON_MAIN, len(green)) else ()
        )


def _slowdowns(watched: Watched, jobs: Sequence[Job]) -> Iterator[Problem]:
    if _is_still_level(watched, jobs):
        return
    steps = levels([seconds(job) for job in jobs])
    if len(steps) == 1:
        watched.memo.new[_level_until(jobs[-1])] = True
    for place in range(1, len(steps)):
        before, after = steps[place - 1], steps[place]
        if after.seconds - before.seconds < _FEWEST_SECONDS:
            continue
        halfway = (before.seconds + after.seconds) / 2
        recovery = next((each.start for each in steps[place + 1 :] if each.seconds < halfway), None)
        slow = jobs[after.start : recovery]
        if watched.lineage.is_main(slow[0]) or len({line_of(job) for job in slow}) > 2:
            yield _problem(watched, jobs, before, after, recovery)


def _is_still_level(watched: Watched, jobs: Sequence[Job]) -> bool:
    """A series that was level a few runs ago can have changed only near its end."""
    was_level = any(_level_until(job) in watched.memo.old for job in jobs[-_FEW_NEW:])
    known = set(watched.memo.old.get("runs", ()))
    if not was_level or any(job.job_id not in known for job in jobs[:-_FEW_NEW]):
        return False
    if len(levels([seconds(job) for job in jobs[-_FEW_NEW - REACH :]])) > 1:
        return False
    watched.memo.new[_level_until(jobs[-1])] = True
    return True


def _level_until(job: Job) -> str:
    return f"level until {job.job_id}"


def _problem(
    watched: Watched, jobs: Sequence[Job], before: Level, after: Level, recovery: int | None
) -> Problem:
    quick, slow = jobs[before.start : after.start], jobs[after.start : recovery]
    first, extra = slow[0], after.seconds - before.seconds
    compared = quick[-_COMPARED:], slow[:_COMPARED]
    trace = watched.memo(
        f"slow {[job.job_id for job in slow[:_COMPARED]]}", lambda: _trace(watched, *compared)
    )
    culprit, words = watched.blame(quick[-1], first) if watched.lineage.is_main(first) else (None, "")
    was, now = (span(timedelta(seconds=each.seconds)) for each in (before, after))
    step = trace["step"] if trace["gained"] > extra / 2 else None
    causes = [f'The step "{step}" takes {span(timedelta(seconds=trace["gained"]))} longer.'] if step else []
    causes += [f"A cache stopped hitting: {trace['miss']}"] if trace["miss"] else []
    causes += [f"It began with {words}."] if words else []
    spell = Spell(first.started_at, culprit=culprit)
    if recovery is not None:
        fix, words = watched.blame(slow[-1], jobs[recovery])
        spell = Spell(
            first.started_at, jobs[recovery].completed_at, culprit, fix, f"It was quick again with {words}."
        )
    return Problem(
        Kind.SLOWDOWN,
        (f"slow:{first.workflow}/{first.name}:{step or ''}", f"slow@{first.sha}"),
        f"{first.name} is {extra / before.seconds:.0%} slower: {was} → {now}",
        " ".join(causes) or "No one step accounts for it.",
        (spell,),
        "Check the cache's key and what it saves."
        if trace["miss"]
        else "Compare a slow run's log with a quick one's.",
        (
            Evidence(f"The median of {len(quick)} passing runs was {was}, and of the next it was {now}."),
            cite(f"The last quick run: {describe(quick[-1])}.", quick[-1]),
            cite(f"The first slow run: {describe(first)}.", first),
        ),
        tuple(watched.delay(job, extra / 60) for job in _all_since(watched, first, spell)),
        durations=tuple((job.started_at, round(seconds(job), 1)) for job in _charted(jobs, after.start)),
    )


def _all_since(watched: Watched, first: Job, spell: Spell) -> Iterator[Job]:
    for job in (run.job for run in watched.runs if run.job.conclusion is Conclusion.SUCCESS):
        if (
            job.name == first.name
            and job.started_at >= spell.began
            and not (spell.ended and job.completed_at >= spell.ended)
        ):
            yield job


def _charted(jobs: Sequence[Job], start: int) -> Sequence[Job]:
    shown = jobs[max(0, start - max(20, (len(jobs) - start) // 2)) :]
    return shown[:: 1 + len(shown) // _CHARTED]


def _trace(watched: Watched, quick: Sequence[Job], slow: Sequence[Job]) -> dict[str, Any]:
    spent = watched.window.step_seconds([*quick, *slow])

    def usual(jobs: Sequence[Job], step: str) -> float:
        return median(spent[job.job_id].get(step, 0) for job in jobs)

    steps = sorted({step for job in slow for step in spent[job.job_id]})
    gained = {step: usual(slow, step) - usual(quick, step) for step in steps}
    step = max(gained, key=gained.__getitem__, default=None)
    lines = watched.window.lines([*quick, *slow], _CACHE_WORDS)

    def said(pattern: re.Pattern[str], jobs: Sequence[Job]) -> float:
        return median(sum(bool(pattern.search(line)) for line in lines[job.job_id]) for job in jobs)

    miss = None
    if said(_MISS, slow) >= said(_MISS, quick) + 1:
        miss = next(line for job in slow for line in lines[job.job_id] if _MISS.search(line))
    elif said(_HIT, slow) <= said(_HIT, quick) - 1:
        miss = "slow runs no longer say " + next(
            line for job in quick for line in lines[job.job_id] if _HIT.search(line)
        )
    return {"step": step, "gained": gained.get(step or "", 0), "miss": miss and miss.strip()[:200]}
