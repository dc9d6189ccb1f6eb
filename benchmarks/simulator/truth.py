"""The right verdict for a job, from its real causes, and whether the stored history could show it."""

from dataclasses import dataclass
from itertools import pairwise

from benchmarks.simulator.model import (
    BadRelease,
    Cause,
    Commit,
    Execution,
    Fault,
    Flake,
    MissingSetting,
    Outage,
    Truth,
)
from benchmarks.simulator.world import STAGES, World

_PRECEDENCE = ("own_change", "unknown", "base_broken", "dependency", "infra", "flaky")
_KINDS = {Flake: "flaky", Outage: "infra", MissingSetting: "infra", BadRelease: "dependency"}
_SIGHTINGS = 3
"""How often others must have met a flake before it counts as known."""


@dataclass(frozen=True)
class Question:
    job: Execution
    also_right: tuple[str, ...] = ()
    unknowable: bool = False
    """The history hides the cause, so the right verdict is `unknown`."""


def truth_of(world: World, scenario: str, question: Question) -> Truth:
    job = question.job
    kinds = {cause: _kind(world, job, cause) for cause in job.causes}
    kind = "unknown" if question.unknowable else min(kinds.values(), key=_PRECEDENCE.index)
    inherited = [cause for cause in kinds if kinds[cause] == kind == "base_broken"]
    # Two breakages at once have no single culprit.
    culprit = _landing(world, inherited[0]) if len(inherited) == 1 else None
    return Truth(
        world.repo,
        str(job.job_id),
        scenario,
        kind,
        culprit and culprit.sha,
        frozenset(question.also_right),
        is_real_fault="own_change" in kinds.values(),
        only_range_known=bool(culprit) and not _is_pinned_down(world, job, inherited[0], culprit),
        setting=next((c.symptom.words[0] for c in job.causes if isinstance(c, MissingSetting)), None),
    )


def _kind(world: World, job: Execution, cause: Cause) -> str:
    if not isinstance(cause, Fault):
        return _KINDS[type(cause)]
    return "base_broken" if cause in job.base.faults and job.base in world.main else "own_change"


def _landing(world: World, fault: Cause) -> Commit:
    return next(commit for commit in world.main if fault in commit.faults)


def _checks(world: World, like: Execution, cause: Cause) -> list[Execution]:
    """The jobs that got far enough to show this cause, had it been there."""
    stage, test = cause.symptom.stage, cause.symptom.test
    return [
        job
        for job in world.executions
        if job.kind.family == like.kind.family
        and (stage != "test" or test in job.tests)
        and all(STAGES.index(symptom.stage) >= STAGES.index(stage) for symptom in job.symptoms)
    ]


def _is_pinned_down(world: World, job: Execution, fault: Cause, culprit: Commit) -> bool:
    checks = _checks(world, job, fault)
    before = culprit.parents[0]
    return any(each.commit is culprit and fault in each.causes for each in checks) and any(
        each.commit is before and fault.symptom not in each.symptoms for each in checks
    )


def flakes_are_evident(world: World, job: Execution) -> bool:
    return all(_flake_is_evident(world, job, cause) for cause in job.causes if isinstance(cause, Flake))


def _flake_is_evident(world: World, job: Execution, flake: Flake) -> bool:
    checks = _checks(world, job, flake)
    passed = [each for each in checks if all(s.test != flake.symptom.test for s in each.symptoms)]
    return any(each.commit is job.commit for each in passed) or is_well_known(world, job, flake)


def is_well_known(world: World, job: Execution, flake: Flake) -> bool:
    """Others met it earlier, in separate spells: one spell could be a breakage or an outage."""
    earlier = [each for each in _checks(world, job, flake) if each.completed < job.started]
    met = {
        after.commit.sha
        for before, after in pairwise(earlier)
        if flake in after.causes and flake not in before.causes and after.commit.author != job.commit.author
    }
    return len(met) >= _SIGHTINGS


def fair_question(world: World, job: Execution) -> Question | None:
    """For unscripted histories: the question about a failed job, if its history can answer it."""
    own = [cause for cause in job.causes if _kind(world, job, cause) == "own_change"]
    if own:
        is_clear = any(_base_shows(world, job, c, False) and _drift_is_cleared(world, job, c) for c in own)
        # Past a gap on main, the first red build may as well have inherited its failure.
        return Question(job, () if is_clear else ("unknown",)) if is_clear or job.pull else None
    return Question(job) if job.causes and all(_is_evident(world, job, c) for c in job.causes) else None


def _is_evident(world: World, job: Execution, cause: Cause) -> bool:
    if isinstance(cause, Flake):
        return _flake_is_evident(world, job, cause)
    hit = [each for each in _checks(world, job, cause) if cause in each.causes]
    if isinstance(cause, Fault):
        return _base_shows(world, job, cause, True) and _drift_is_cleared(world, hit[0], cause)
    if isinstance(cause, BadRelease):
        # Only code that passed before the release tells it from a commit that landed at the same time.
        sound = {each.commit for each in _checks(world, job, cause) if cause not in each.causes}
        authors = {each.commit.author for each in hit if each.commit in sound or each.base in sound}
        return len(authors) >= 2
    return True


def _base_shows(world: World, job: Execution, cause: Cause, shown: bool) -> bool:
    return any(
        each.commit is job.base and (cause.symptom in each.symptoms) == shown
        for each in _checks(world, job, cause)
    )


def _drift_is_cleared(world: World, job: Execution, cause: Cause) -> bool:
    return any(
        each.installed == job.installed and cause not in each.causes for each in _checks(world, job, cause)
    )
