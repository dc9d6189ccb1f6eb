"""`own_change`, or `unknown` where even that would claim too much. Nothing here excuses a change."""

from collections.abc import Sequence

from regreen.records.failures import Evidence, Verdict, VerdictKind
from regreen.verdicts.breakage import gap_in, passed_on_same_base
from regreen.verdicts.dependency import Drift
from regreen.verdicts.files import manifests
from regreen.verdicts.flaky import Flakiness
from regreen.verdicts.infra import DETERMINISTIC, bursts, unrelated
from regreen.verdicts.trail import Base, Trail, cite, describe

_SETTLE_BY_RERUN = "Re-run the job: if the same commit passes, it is not your change."


def unknown(missing: str, settle: str, *evidence: Evidence) -> Verdict:
    return Verdict(
        VerdictKind.UNKNOWN,
        f"Too little evidence: {missing}.",
        settle,
        (*evidence, Evidence(f"{missing[0].upper()}{missing[1:]}.")),
    )


def judge_own(trail: Trail, flakiness: Flakiness, drifts: Sequence[Drift]) -> Verdict:
    base, failure = trail.base, trail.failure
    if failure.signature.generic and not (
        failure.log_line or failure.test or failure.outage or trail.subject.failed_step
    ):
        return unknown("the job left no log, and nothing says why it failed", _SETTLE_BY_RERUN)
    if base is None:
        return unknown(
            "no commit under this change has a result for this job",
            "Sync more history, or run this job on the base commit.",
        )
    if base.is_broken:
        if len(passed := passed_on_same_base(trail)) > 1:
            sound = (
                f"{len(passed)} other changes passed on the same base, such as {describe(passed[-1].job)}."
            )
            return new_with_the_change(trail, cite(sound, passed[-1].job))
        seen = cite(f"It also failed on {describe(base.trial.job)}.", base.trial.job)
        if trail.failure.signature.generic:
            return unknown(
                "the base fails too, but an error this vague may have another cause there", "", seen
            )
        return unknown(
            "it failed further back, but may have been mended since",
            "Run this job on the base commit.",
            seen,
            *gap_in(base),
        )
    return _doubt(trail, base, drifts) or _own(trail, base, flakiness, drifts)


def _doubt(trail: Trail, base: Base, drifts: Sequence[Drift]) -> Verdict | None:
    failure = trail.failure
    if trail.pointed or (drifts and manifests(trail.lineage.files(trail.job))):
        return None
    green = cite(f"It did not fail so on {describe(base.trial.job)}.", base.trial.job)
    if retry := trail.retry_that_passed:
        return unknown(
            "this commit passed once and fails now, so something outside the code has changed",
            "Compare this log with the green one, by --baseline.",
            cite(f"It passed in {describe(retry.job)}.", retry.job),
        )
    if failure.outage and len(trail.repeats) == 1:
        return unknown(
            "a job that runs out of time may be slow by chance, or hang because of the change",
            _SETTLE_BY_RERUN,
            green,
        )
    if failure.signature.generic and len(unrelated(trail, trail.independent, 2)) > 1:
        return unknown("unrelated changes fail with the same vague error", "", green)
    if failure.category not in DETERMINISTIC and any(trail.own in burst for burst in bursts(trail)):
        return unknown(
            "unrelated changes began to fail this way at once, and nothing shows why",
            "Re-run this job on the base commit: if that fails too, the cause is outside the code.",
            green,
        )
    between = (file for sha in base.unbuilt for file in trail.lineage.files_of(sha))
    if (base.is_assumed and trail.job.base_sha) or trail.points_to(between):
        return unknown(
            "the base commit has no result for this job, and may be broken itself",
            "Sync again, or run this job on the base commit.",
            green,
            *gap_in(base),
        )
    return None


def _own(trail: Trail, base: Base, flakiness: Flakiness, drifts: Sequence[Drift]) -> Verdict:
    job = base.trial.job
    state = "is green" if job.conclusion == "success" else "does not fail this way"
    evidence = [cite(f"The base {state}: {describe(job)}.", job), *gap_in(base)]
    if trail.pointed:
        evidence.append(
            Evidence(f"The failure points to {', '.join(trail.pointed[:3])}, which this change touches.")
        )
    if drifts and (edited := manifests(trail.lineage.files(trail.job))):
        evidence.append(Evidence(f"The change edits {edited[0]}, and {drifts[0]}."))
    if len(trail.repeats) > 1:
        evidence.append(
            Evidence(f"It has failed this way {len(trail.repeats)} times running on {trail.job.branch}.")
        )
    elif flakiness.sightings and not flakiness.is_over:
        other = flakiness.sightings[-1].job
        evidence.append(
            cite(f"One other change failed like this, too few to call it flaky: {describe(other)}.", other)
        )
    return new_with_the_change(trail, *evidence)


def new_with_the_change(trail: Trail, *evidence: Evidence) -> Verdict:
    what = f"commit {trail.job.sha[:7]}" if trail.lineage.is_shared(trail.job) else "your change"
    if trail.lineage.is_shared(trail.job) and trail.base and (gap := len(trail.base.unbuilt)):
        what += f", or with the {'one' if gap == 1 else gap} before it that gave no result"
    return Verdict(VerdictKind.OWN_CHANGE, f"This is new with {what}.", "", evidence)
