"""`infra`: the machine, the network, or an outage that hit unrelated changes at once."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby

from regreen.records.failures import Category, Evidence, Failure, Verdict, VerdictKind
from regreen.records.history import Job
from regreen.verdicts.lone import OUTAGES, outage_line
from regreen.verdicts.trail import Sight, Trail, Trial, cite, describe

DETERMINISTIC = (Category.LINT, Category.FORMAT, Category.TYPE)

_AT_ONCE = timedelta(minutes=45)
_LONGEST_LULL = timedelta(hours=3)
_CHANCE = 0.02
_REMOTE_TROUBLE = re.compile(
    r"(?i:connect(?:ion)? ?(?:error|exception|timeout|timed out|refused|reset|aborted|closed|failed)"
    r"|to connect|dial tcp"
    r"|\b(?:50[234]|429)\b|service unavailable|gateway|resolve host|name resolution|\bdns\b|getaddrinfo"
    r"|no such host"
    r"|network|unreachable|rate.?limit|handshake|socket ?(?:hang up|timeout|exception)|read ?timeout"
    r"|UnknownHost"
    r"|fetch failed|max retries)|\bE(?:NOTFOUND|AI_AGAIN|CONN[A-Z]+|TIMEDOUT)\b"
)
_LOCAL = re.compile(r"localhost|127\.0\.0\.1")


def judge_outage(trail: Trail) -> Verdict | None:
    """For a failure whose own words are an outage's. None if the change seems to bring it about."""
    outage = trail.failure.outage
    if not outage:
        return None
    others = _also_hit(trail, lambda failure: failure.outage == outage)
    evidence = [outage_line(trail.failure)]
    if retry := trail.retry_that_passed:
        evidence.append(cite(f"The same commit passed in {describe(retry.job)}.", retry.job))
    elif outage != "cancelled" and (follows_the_change(trail) or (outage == "timeout" and not others)):
        return None
    evidence += _name_others(others) or [Evidence("No other change was hit at the time.")]
    return Verdict(
        VerdictKind.INFRA, f"Not your change: {OUTAGES[outage]}.", _next_step(trail, others), tuple(evidence)
    )


def follows_the_change(trail: Trail) -> bool:
    """It keeps failing on this branch while other changes pass, as a hang, a leak or a wrong address does."""
    repeats = trail.repeats
    if len(repeats) < 2 or trail.failure.outage == "runner" or not trail.base or trail.base.is_broken:
        return False
    meanwhile = [trial for trial in trail.independent if trial.job.started_at > repeats[0].job.started_at]
    if any(
        each.failed and each.job.started_at <= repeats[-1].job.completed_at and trail.is_fresh(each)
        for each in meanwhile
    ):
        return False
    if trail.failure.outage in ("timeout", "memory"):
        return True
    return any(
        each.sight is Sight.PASSED and each.job.started_at < repeats[-1].job.completed_at
        for each in meanwhile
    )


def judge_incident(trail: Trail, flake_rate: float) -> Verdict | None:
    """For a test or build that fails in its own words, on unrelated changes at the same time."""
    failure = trail.failure
    if failure.category in DETERMINISTIC or failure.signature.generic or follows_the_change(trail):
        return None
    burst = next((each for each in bursts(trail) if trail.own in each), [trail.own])
    others = [trial.job for trial in burst if trial in trail.independent and trail.is_fresh(trial)]
    is_chance = flake_rate ** (len(burst) - 1) >= _CHANCE
    if sounds_remote(failure):
        elsewhere = _also_hit(trail, lambda each: each.signature != failure.signature and sounds_remote(each))
        if len(elsewhere) < 2 and (not others or (is_chance and not elsewhere)):
            return None
        others += elsewhere
    elif is_chance or len(others) < 2 or not _passed_unchanged(trail, burst):
        return None
    evidence = (
        Evidence(
            f"It began at {burst[0].job.started_at:%b %d %H:%M}, on changes that have nothing in common."
        ),
        *_name_others(others),
    )
    summary = "Not your change: something outside the code hit unrelated changes at once."
    return Verdict(VerdictKind.INFRA, summary, _next_step(trail, others), evidence)


def sounds_remote(failure: Failure) -> bool:
    if failure.outage:
        return failure.outage in ("network", "rate limit")
    return _REMOTE_TROUBLE.search(failure.message) is not None and not _LOCAL.search(failure.message)


def bursts(trail: Trail) -> Iterator[list[Trial]]:
    """Stretches in which every run failed, on several changes whose bases were sound."""
    needed = 2 if sounds_remote(trail.failure) else 3
    for failed, group in groupby(trail.trials, key=lambda trial: trial.failed):
        stretches: list[list[Trial]] = []
        for trial in group if failed else ():
            if not stretches or trial.job.started_at - stretches[-1][-1].job.completed_at > _LONGEST_LULL:
                stretches.append([])
            stretches[-1].append(trial)
        for stretch in stretches:
            if len(stretch) >= needed and len(unrelated(trail, stretch, needed)) >= needed:
                yield stretch


def unrelated(trail: Trail, trials: Sequence[Trial], enough: int) -> list[Trial]:
    """Some failures on sound bases, no two of which can come from one change."""
    chosen: list[Trial] = []
    for trial in trials:
        is_new = all(trail.lineage.is_independent(each.job, trial.job) for each in chosen)
        if len(chosen) < enough and is_new and trail.is_fresh(trial):
            chosen.append(trial)
    return chosen


def _passed_unchanged(trail: Trail, burst: Sequence[Trial]) -> bool:
    return any(each.sight is Sight.PASSED for trial in burst for each in trail.at(trial.job.sha))


def _also_hit(trail: Trail, is_alike: Callable[[Failure], bool]) -> list[Job]:
    job = trail.job
    return [
        each.job
        for each in (*trail.facts.executions, *trail.facts.other_failures)
        if each.failures
        and job.started_at - _AT_ONCE <= each.job.completed_at <= job.completed_at + _AT_ONCE
        and any(map(is_alike, each.failures))
        and trail.lineage.is_independent(job, each.job)
    ]


def _name_others(jobs: Sequence[Job]) -> list[Evidence]:
    named = [cite(f"Also hit: {job.name} on {describe(job)}.", job) for job in jobs[:2]]
    branches = len({job.branch for job in jobs})
    return named + (
        [Evidence(f"In all, {len(jobs)} other jobs on {branches} branches.")] if len(jobs) > 2 else []
    )


def _next_step(trail: Trail, others: Sequence[Job]) -> str:
    """Empty where the error's own advice is the best there is."""
    if trail.retry_that_passed and trail.retry_that_passed.job.started_at > trail.job.started_at:
        return "Nothing: a re-run has passed."
    last_hit = max(job.started_at for job in (trail.job, *others))
    recovered = any(each.sight is Sight.PASSED and each.job.started_at > last_hit for each in trail.trials)
    if others and not recovered:
        return "Wait for the outage to end, then re-run the job."
    return "Re-run the job: it has passed elsewhere since." if others else ""
