"""`dependency`: the code did not move, but something that the job installs did."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from regreen.records.facts import Versions
from regreen.records.failures import Evidence, Verdict, VerdictKind
from regreen.verdicts.files import is_prose, manifests
from regreen.verdicts.infra import unrelated
from regreen.verdicts.trail import Sight, Trail, Trial, cite, describe, is_broken

_RUNS_COMPARED = 12
MOVES_ALL_THE_TIME = ("runner", "apt", "apk", "action", "image")


@dataclass(frozen=True, slots=True)
class Drift:
    ecosystem: str
    name: str
    old: str
    new: str
    is_named: bool
    """The failure's own text mentions the package."""

    def __str__(self) -> str:
        return f"{self.name} moved from {self.old[:19]} to {self.new[:19]}"


def find_drift(trail: Trail, context: str) -> tuple[list[Drift], list[Trial]]:
    """The versions that only failing runs have, likeliest first, and the failing runs that share them."""
    trials = [each for each in trail.trials if each not in trail.masked]
    position = trials.index(trail.own)
    earlier, later = trials[:position][::-1], trials[position + 1 :]
    passing = [each for each in earlier if not each.failed][:_RUNS_COMPARED]
    if not passing:
        return [], []
    passing += [each for each in later if not each.failed][:_RUNS_COMPARED]
    failing = [each for each in earlier if each.failed][: 4 * _RUNS_COMPARED][::-1]
    failing += [trail.own, *[each for each in later if each.failed][:_RUNS_COMPARED]]
    installed = trail.facts.installed([each.job.job_id for each in (*passing, *failing)])
    good = [installed.get(each.job.job_id, {}) for each in passing]
    if installed.get(trail.job.job_id, {}) in good:
        return [], []
    words = _words(f"{trail.failure.message} {trail.failure.file} {trail.subject.tool} {context}")
    drifts = [
        Drift(*package, old, new, is_named=_words(package[1].rpartition(":")[2]) in words)
        for package, new in installed.get(trail.job.job_id, {}).items()
        if (old := next((each[package] for each in good if package in each), None))
        and not any(each.get(package) == new for each in good)
    ]
    # If the job failed this way before a package moved, that package is not why.
    drifts = [drift for drift in drifts if not _failed_without(drift, trail, failing, installed)]
    drifts.sort(key=lambda drift: (not drift.is_named, drift.ecosystem in MOVES_ALL_THE_TIME, drift.name))
    return drifts, [
        each for each in failing if drifts and _has(drifts[0], installed.get(each.job.job_id, {}))
    ]


def judge_dependency(trail: Trail, drifts: Sequence[Drift], hit: Sequence[Trial]) -> Verdict | None:
    if not drifts or trail.failure.signature.generic or not (proof := _proof(trail, drifts[0], hit)):
        return None
    drift, first = drifts[0], hit[0].job
    evidence = [cite(f"{drift}, first in {describe(first)}. No run has passed with it.", first), proof]
    if len(drifts) > 1:
        evidence.append(Evidence(f"At the same time, {', '.join(map(str, drifts[1:4]))}."))
    alike = [each for each in drifts if each.ecosystem == drift.ecosystem]
    what = (
        str(drift)
        if drift.is_named or len(alike) == 1
        else f"{len(alike)} packages moved, {drift.name} among them"
    )
    next_step = f"Pin {drift.name} to {drift.old}, or adapt the code to {drift.new}."
    return Verdict(VerdictKind.DEPENDENCY, f"Not your change: {what}.", next_step, tuple(evidence))


def _proof(trail: Trail, drift: Drift, hit: Sequence[Trial]) -> Evidence | None:
    """A version that moved is not enough: on a busy day something always has."""
    lineage = trail.lineage
    # A change that edits a manifest may have brought the version in itself.
    unforced = [
        each
        for each in hit
        if not manifests(lineage.files(each.job)) or not is_broken(trail.at(each.job.sha))
    ]
    unchanged = next((each for each in unforced if not is_broken(trail.at(each.job.sha))), None)
    is_telling = drift.is_named or len(hit) > 1 or drift.ecosystem not in MOVES_ALL_THE_TIME
    if unchanged and is_telling and (unchanged in trail.independent or unchanged.job.sha == trail.job.sha):
        passed = next(each for each in trail.at(unchanged.job.sha) if each.sight is Sight.PASSED)
        if passed.job.started_at < unchanged.job.started_at or drift.is_named or len(hit) > 1:
            return cite(
                f"Commit {passed.job.sha[:7]} passes with the other version, and fails with this one.",
                passed.job,
            )
    origins = unrelated(trail, unforced, enough=2)
    if len(origins) > 1:
        other = next((each for each in origins if each in trail.independent), origins[0])
        return cite(f"An unrelated change fails the same way: {describe(other.job)}.", other.job)
    if (
        not origins
        or not trail.base
        or not (origins[0] is trail.own or trail.base.is_broken or origins[0] in trail.repeats)
    ):
        return None
    base = trail.base_of(origins[0].job)
    files = [
        *lineage.files(origins[0].job),
        *(file for sha in (base.unbuilt if base else ()) for file in lineage.files_of(sha)),
    ]
    if not lineage.files(origins[0].job) or manifests(files) or trail.points_to(files):
        return None
    if drift.is_named:
        return Evidence(f"The error names {drift.name}, and no file that changed with it.")
    return Evidence("Only documents changed with it.") if all(map(is_prose, files)) and is_telling else None


def _failed_without(
    drift: Drift, trail: Trail, failing: Sequence[Trial], installed: Mapping[str, Versions]
) -> bool:
    package = (drift.ecosystem, drift.name)
    related = [*trail.repeats, *(trail.base.trials if trail.base else ())]
    return any(
        each in related and installed.get(each.job.job_id, {}).get(package) == drift.old for each in failing
    )


def _has(drift: Drift, versions: Versions) -> bool:
    return versions.get((drift.ecosystem, drift.name)) == drift.new


def _words(text: str) -> str:
    """`charset-normalizer` is `charset_normalizer` in a traceback."""
    return f" {' '.join(re.findall('[a-z0-9]+', text.lower()))} "
