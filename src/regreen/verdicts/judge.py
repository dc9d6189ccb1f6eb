"""From a failed job and the facts about its kind to a verdict."""

from collections.abc import Sequence
from dataclasses import replace

from regreen.records.facts import Execution, Facts
from regreen.records.failures import Evidence, Failure, Verdict, VerdictKind
from regreen.verdicts.breakage import (
    TOO_UNLIKELY,
    broken_base,
    is_chance,
    judge_base,
    likeliest_start,
    passed_on_same_base,
    trace,
)
from regreen.verdicts.dependency import find_drift, judge_dependency
from regreen.verdicts.files import ci_definitions
from regreen.verdicts.flaky import Flakiness, judge_flaky, judge_retry, measure
from regreen.verdicts.infra import judge_incident, judge_outage
from regreen.verdicts.lineage import Lineage
from regreen.verdicts.own import judge_own, new_with_the_change, unknown
from regreen.verdicts.settings import setting_to_change
from regreen.verdicts.trail import Trail, cite

MOST_FAILURES = 200

_STILL_LIKELY = 0.25
_AFTER_A_FLAKE = Evidence("It has failed ever since, and the failure just before it fits a flake better.")
_ORDER = list(VerdictKind)


def judge(
    subject: Execution, facts: Facts, context: str = "", failures: Sequence[Failure] | None = None
) -> Verdict:
    """`context` is the text around the cause. An empty next step leaves that to the error's own advice."""
    lineage, failures = Lineage(facts), failures or subject.failures
    verdicts = [
        _judge_one(Trail(subject, each, facts, lineage), context) for each in failures[:MOST_FAILURES]
    ]
    too_many = unknown(f"only the first {MOST_FAILURES} failures were judged", "")
    verdicts += [too_many] * (len(failures) - len(verdicts))
    # A job is excused only when every failure in it is.
    first = min(
        verdicts,
        key=lambda verdict: _ORDER.index(verdict.kind),
        default=unknown("the job left nothing to read", ""),
    )
    return replace(first, of_failures=tuple(verdicts))


def _judge_one(trail: Trail, context: str) -> Verdict:
    verdict = judge_outage(trail) or _judge_by_history(trail, context)
    if not (step := setting_to_change(trail.failure)):
        return verdict
    edits_ci = ci_definitions(trail.lineage.files(trail.job)) or trail.pointed
    if verdict.kind is VerdictKind.BASE_BROKEN or (verdict.kind is VerdictKind.OWN_CHANGE and edits_ci):
        return replace(verdict, next_step=step)
    fork = [Evidence("Runs from forks get no secrets, and a read-only token.")] if trail.job.from_fork else []
    return replace(
        unknown("a secret or permission is missing", step, *fork),
        summary="A secret or permission is missing, which no change to the code will cure.",
    )


def _judge_by_history(trail: Trail, context: str) -> Verdict:
    flakiness = measure(trail)
    drifts, hit = find_drift(trail, context)
    # Failures that began before a version moved, or that come and go, are not that version's doing.
    may_be_drift = not flakiness.share or len(hit) > 2 or (drifts and drifts[0].is_named)
    return (
        (judge_dependency(trail, drifts, hit) if may_be_drift else None)
        or judge_incident(trail, flakiness.share)
        or judge_retry(trail, flakiness)
        or _judge_by_base(trail, flakiness)
        or judge_own(trail, flakiness, drifts)
    )


def _judge_by_base(trail: Trail, flakiness: Flakiness) -> Verdict | None:
    base, rate = broken_base(trail), flakiness.share
    # A flake further back does not outweigh the changes that passed on the base itself.
    if not base or (rate and base.unbuilt and len(passed_on_same_base(trail)) > 1):
        return _judge_on_sound_base(trail, flakiness) if rate and not trail.failure.outage else None
    breakage = trace(trail, base.trial)
    if rate and is_chance(trail, breakage, rate):
        return judge_flaky(trail, flakiness)
    if rate and likeliest_start(trail, breakage, rate)[0].job.sha == trail.job.sha:
        return new_with_the_change(trail, _AFTER_A_FLAKE)
    if (extra := trail.own.count - base.trial.count) > 0 and not trail.failure.test:
        more = f"The base has this error too, but the change adds {extra} more of it."
        return new_with_the_change(trail, cite(more, base.trial.job))
    return judge_base(trail, base, breakage, rate)


def _judge_on_sound_base(trail: Trail, flakiness: Flakiness) -> Verdict | None:
    """A known flake explains a failure only as long as chance does: the more in a row, the less."""
    rate, repeats = flakiness.share, len(trail.repeats)
    flaky = judge_flaky(trail, flakiness)
    if repeats == 1 or rate ** (repeats - 1) >= _STILL_LIKELY:
        return flaky
    if trail.lineage.is_shared(trail.job):
        breakage = trace(trail, trail.own)
        is_start = likeliest_start(trail, breakage, rate)[0].job.sha == trail.job.sha
        if not is_start or (breakage.repair and is_chance(trail, breakage, rate)):
            return flaky
    if rate**repeats < TOO_UNLIKELY:
        return None
    if repeats == 2 and not trail.pointed:
        return flaky
    doubt = f"it is flaky, but has now failed {repeats} times running on this branch"
    return unknown(doubt, "Re-run the job once more: a flake would hardly fail again.", *flaky.evidence)
