"""`flaky`: it fails now and then, whatever the change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from regreen.logs.signatures import normalise
from regreen.records.failures import Evidence, Verdict, VerdictKind
from regreen.records.testing import Outcome
from regreen.verdicts.infra import DETERMINISTIC, bursts
from regreen.verdicts.rates import Rate
from regreen.verdicts.trail import Sight, Trail, Trial, cite, describe, is_broken, run_around

_GONE = 0.005
"""A flake is over when this many clean runs would be so unlikely at its rate."""
_NEVER = Rate(0, 0)
_LONGEST_BLIP = 2


@dataclass(frozen=True, slots=True)
class Flakiness:
    """What changes that are independent of the one being judged have shown."""

    flipped: Sequence[Trial] = ()
    """Failed, and passed on the same commit."""
    sporadic: Sequence[Trial] = ()
    """Failed between passes, on a change that has nothing to do with it."""
    rate: Rate = _NEVER
    is_over: bool = False

    @property
    def sightings(self) -> list[Trial]:
        return sorted([*self.flipped, *self.sporadic], key=lambda trial: trial.job.started_at)

    @property
    def share(self) -> float:
        """Zero unless the flake is established, and alive."""
        established = self.flipped or len(self.sporadic) >= 2
        return min(self.rate.share, 0.5) if established and not self.is_over else 0


def measure(trail: Trail) -> Flakiness:
    failure = trail.failure
    if failure.signature.generic or failure.category in DETERMINISTIC:
        return Flakiness()
    in_outage = {trial for burst in bursts(trail) for trial in burst}
    usable = [trial for trial in trail.independent if trial not in in_outage]
    flipped = [trial for trial in usable if _flipped(trail, trial)]
    # Outside tests, many people simply make the same mistake: a missing changelog, too little coverage.
    candidates = (trial for trial in usable if trial.failed and failure.test)
    sporadic: list[Trial] = []
    for trial in (each for each in candidates if each not in flipped and _is_sporadic(trail, each)):
        if all(trail.lineage.is_independent(each.job, trial.job) for each in sporadic[-5:]):
            sporadic.append(trial)
    sightings = {*flipped, *sporadic}
    if not sightings:
        return Flakiness()
    runs = [trial for trial in usable if trial in sightings or not trial.failed]
    seen_at = [index for index, trial in enumerate(runs) if trial in sightings]
    clean_since = sum(each.job.started_at < trail.job.started_at for each in runs[seen_at[-1] + 1 :])
    is_over = (1 - len(sightings) / (seen_at[-1] + 2)) ** clean_since < _GONE
    # Counted from a little before it began: starting at a failure would overstate the rate.
    began = max(0, seen_at[0] - max(10, len(runs) // len(sightings)))
    return Flakiness(flipped, sporadic, Rate(len(sightings), len(runs) - began), is_over)


def judge_retry(trail: Trail, flakiness: Flakiness) -> Verdict | None:
    if not (retry := trail.retry_that_passed):
        return None
    passed_since = retry.job.started_at > trail.job.started_at
    if not passed_since and len(trail.repeats) > 2 and flakiness.share ** len(trail.repeats) < _GONE:
        return None  # It passed once, and has failed ever since: something outside the code has changed.
    evidence = (
        cite(f"The very same commit passed in {describe(retry.job)}.", retry.job),
        *_record(flakiness),
    )
    next_step = "Nothing for this change: a re-run has passed." if passed_since else "Re-run the job."
    return Verdict(VerdictKind.FLAKY, _summary(trail), next_step, evidence)


def judge_flaky(trail: Trail, flakiness: Flakiness) -> Verdict:
    return Verdict(VerdictKind.FLAKY, _summary(trail), "Re-run the job.", tuple(_record(flakiness)))


def _summary(trail: Trail) -> str:
    return f"Not your change: this {'test' if trail.failure.test else 'job'} is flaky."


def _record(flakiness: Flakiness) -> list[Evidence]:
    if not flakiness.sightings:
        return []
    began = flakiness.sightings[0].job.started_at
    return [
        Evidence(f"On other changes it failed this way in {flakiness.rate}, since {began:%b %d}."),
        *(
            cite(f"Failed, then passed unchanged: {describe(each.job)}.", each.job)
            for each in flakiness.flipped[-2:]
        ),
        *(
            cite(f"Failed between passes: {describe(each.job)}.", each.job)
            for each in flakiness.sporadic[::-1][: max(0, 2 - len(flakiness.flipped))]
        ),
    ]


def _flipped(trail: Trail, trial: Trial) -> bool:
    if trial.failed:
        later = (each for each in trail.at(trial.job.sha) if each.job.started_at > trial.job.started_at)
        return any(each.sight is Sight.PASSED for each in later)
    attempts = trail.attempts.get(trial.job.job_id, ())
    if len(attempts) < 2 or attempts[-1].outcome is not Outcome.PASSED:
        return False
    # A runner that retries by itself gives the message in a report's words, which a log's line only contains.
    ours = _gist(trail.failure.message)
    return any(
        len(gist := _gist(each.message)) > 8 and (gist in ours or ours in gist) for each in attempts[:-1]
    )


def _gist(message: str) -> str:
    return normalise(re.sub(r"^E +", "", message.partition("\n")[0]))


def _is_sporadic(trail: Trail, trial: Trial) -> bool:
    lineage, job = trail.lineage, trial.job
    line = [each for each in trail.trials if lineage.is_same_line(job, each.job)]
    run = run_around(line, trial)
    if not is_broken(trail.at(job.sha)):
        return len(run) <= _LONGEST_BLIP
    if not trail.is_fresh(trial) or trail.points_to(lineage.files(job)):
        return False
    if _travelled_with_a_merge(trail, trial) or _was_failing_anyway(trail, trial):
        return False
    if not lineage.is_main(job):
        return len(run) == 1
    # On the default branch a short breakage looks the same, but for the commit that ends it.
    following = next(iter(line[line.index(run[-1]) + 1 :]), None)
    if len(run) > _LONGEST_BLIP or following is None:
        return False
    inherited = any(each.failed and each.job.base_sha == job.sha for each in trail.trials if each not in run)
    return not (inherited or trail.undoes(following.job, job))


def _was_failing_anyway(trail: Trail, trial: Trial) -> bool:
    """Whoever mends a broken test's first error meets its second."""
    base = trail.base_of(trial.job)
    return base is not None and trail.masked.issuperset(base.trials)


def _travelled_with_a_merge(trail: Trail, trial: Trial) -> bool:
    """A pull request that fails, and then its merge, are one fault."""
    lineage, position = trail.lineage, trail.trials.index(trial)
    is_merge = lineage.is_main(trial.job)
    near = (
        trail.trials[max(0, position - 5) : position]
        if is_merge
        else trail.trials[position + 1 : position + 6]
    )
    pairs = (
        (each.job, trial.job) if is_merge else (trial.job, each.job)
        for each in near
        if each.failed and lineage.is_main(each.job) != is_merge
    )
    return any(not lineage.is_independent(*pair) for pair in pairs)
