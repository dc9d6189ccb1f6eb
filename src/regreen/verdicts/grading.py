"""Grades a verdict by what happened afterwards."""

from dataclasses import dataclass
from enum import StrEnum

from regreen.records.failures import VerdictKind
from regreen.verdicts.infra import bursts
from regreen.verdicts.trail import Sight, Trail, Trial, describe, is_broken


class Grade(StrEnum):
    BORNE_OUT = "borne_out"
    REFUTED = "refuted"
    OPEN = "open"


@dataclass(frozen=True, slots=True)
class Event:
    what: str
    bears_out: frozenset[VerdictKind]
    refutes: frozenset[VerdictKind]


def _event(what: str, bears_out: str = "", refutes: str = "") -> Event:
    return Event(what, *(frozenset(map(VerdictKind, kinds.split())) for kinds in (bears_out, refutes)))


_PASSED_WITH_OTHER_VERSIONS = _event(
    "the same commit passed with other versions", "dependency flaky infra", "own_change base_broken"
)
_RETRY_PASSED = _event("the same commit passed", "flaky infra", "own_change base_broken dependency")
_BASE_FAILED = _event("its base turned out to fail the same way", "base_broken dependency", "own_change")
_OTHERS_HIT = _event("unrelated changes failed the same way at once", "infra dependency", "own_change")
_FAILED_ON_SOUND_BASE = _event("it still failed on a sound base", "own_change", "base_broken")
_BROKE_MAIN = _event("the default branch broke after it", "own_change", "flaky infra")
_KEPT_FAILING = _event("it kept failing the same way", "own_change", "flaky")
_REVERTED = _event("a revert repaired it", "own_change base_broken", "flaky")
_BASE_REPAIRED = _event("the base was repaired", "base_broken")
_BASE_STAYED_BROKEN = _event("other changes on that base failed too", "base_broken")
_NEXT_MENDED = _event("the next commit changed what it pointed to, and passed", "own_change")
_NEXT_PASSED = _event("a later commit passed", "own_change flaky infra dependency")


def grade(kind: VerdictKind, trail: Trail) -> tuple[Grade, str]:
    """`trail` holds the whole history. The most telling event that bears on this kind of verdict decides."""
    for event, trial in _events(trail):
        if kind in event.bears_out | event.refutes:
            result = Grade.BORNE_OUT if kind in event.bears_out else Grade.REFUTED
            return result, f"{event.what}: {describe(trial.job)}"
    return Grade.OPEN, ""


def _events(trail: Trail) -> list[tuple[Event, Trial]]:
    job, lineage = trail.job, trail.lineage
    later = [each for each in trail.trials if each.job.completed_at > job.completed_at]
    line = [each for each in later if lineage.is_same_line(job, each.job)]
    repeats = [each for each in trail.repeats if each in later]
    passed = next((each for each in line if not each.failed), None)
    retry = next((each for each in later if each.job.sha == job.sha and each.sight is Sight.PASSED), None)
    base_is_broken = trail.base is not None and trail.base.is_broken
    burst = next((each for each in bursts(trail) if trail.own in each), [])
    on_main = [each for each in later if lineage.is_main(each.job) and not lineage.is_main(job)]
    repair = next((each for each in on_main or line if not is_broken(trail.at(each.job.sha))), None)
    candidates = (
        (_PASSED_WITH_OTHER_VERSIONS, retry if retry and _versions_differ(trail, retry) else None),
        (_RETRY_PASSED, retry),
        (
            _BASE_FAILED,
            trail.base.trial if trail.base and base_is_broken and trail.base.trial in later else None,
        ),
        (
            _OTHERS_HIT,
            next(
                (
                    each
                    for each in burst
                    if each in later and each in trail.independent and trail.is_fresh(each)
                ),
                None,
            ),
        ),
        (_FAILED_ON_SOUND_BASE, next(filter(trail.is_fresh, repeats), None) if base_is_broken else None),
        (_BROKE_MAIN, _broke_main(trail, on_main) if not base_is_broken and not passed else None),
        (_KEPT_FAILING, repeats[1] if len(repeats) > 1 else None),
        (_REVERTED, repair if repair and lineage.title(repair.job.sha).startswith("Revert") else None),
        (_BASE_REPAIRED, repair if base_is_broken else None),
        (
            _BASE_STAYED_BROKEN,
            next((each for each in on_main or line if each.failed), None) if base_is_broken else None,
        ),
        (_NEXT_MENDED, passed if passed and trail.points_to(lineage.files(passed.job)) else None),
        (_NEXT_PASSED, passed),
    )
    return [(event, trial) for event, trial in candidates if trial]


def _broke_main(trail: Trail, on_main: list[Trial]) -> Trial | None:
    """The first commit that may be this change's merge fails too, where the one before it did not."""
    merges = (each for each in on_main[:20] if each not in trail.independent)
    return next(
        (each for each in merges if is_broken(trail.at(each.job.sha)) and not _base_is_broken(trail, each)),
        None,
    )


def _base_is_broken(trail: Trail, trial: Trial) -> bool:
    base = trail.base_of(trial.job)
    return base is None or base.is_broken


def _versions_differ(trail: Trail, other: Trial) -> bool:
    installed = trail.facts.installed([trail.job.job_id, other.job.job_id])
    ours, theirs = (installed.get(job.job_id, {}) for job in (trail.job, other.job))
    return any(
        theirs.get(package, version) != version for package, version in ours.items() if package[0] != "runner"
    )
