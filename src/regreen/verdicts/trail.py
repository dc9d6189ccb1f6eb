"""Where one failure has and has not shown, across the runs of its job."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from regreen.records.facts import Attempt, Execution, Facts
from regreen.records.failures import Evidence, Failure
from regreen.records.history import Conclusion, Job
from regreen.records.testing import Outcome
from regreen.verdicts.files import pointed_to
from regreen.verdicts.lineage import Lineage


class Sight(Enum):
    SAME = auto()
    """The same test, or error, with the same signature."""
    PASSED = auto()
    OTHER = auto()
    """The same check ran, and failed only in other ways."""


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """One run of the job, its shards together, that could have shown the failure."""

    job: Job
    sight: Sight
    count: int = 0
    """How often the failure stands in it: one lint error may be in a file twice."""

    @property
    def failed(self) -> bool:
        return self.sight is Sight.SAME


@dataclass(frozen=True, slots=True)
class Base:
    """The nearest commit under a change that ran the job."""

    trials: Sequence[Trial]
    unbuilt: Sequence[str]
    """The commits between it and the change, newest first."""
    is_assumed: bool
    is_above: bool = False
    """It comes after the change's base, which has no result."""

    @property
    def is_broken(self) -> bool:
        return is_broken(self.trials)

    @property
    def trial(self) -> Trial:
        return next(trial for trial in reversed(self.trials) if trial.failed == self.is_broken)


def is_broken(trials: Sequence[Trial]) -> bool:
    """Of one commit: a single pass shows that its code can pass."""
    return any(trial.failed for trial in trials) and not any(trial.sight is Sight.PASSED for trial in trials)


def cite(text: str, job: Job) -> Evidence:
    return Evidence(text, job.url or None)


def describe(job: Job) -> str:
    return f"{job.branch} at {job.sha[:7]} (job {job.job_id}, {job.started_at:%b %d %H:%M})"


class Trail:
    def __init__(self, subject: Execution, failure: Failure, facts: Facts, lineage: Lineage) -> None:
        self.subject = subject
        self.job = subject.job
        self.failure = failure
        self.facts = facts
        self.lineage = lineage
        self.attempts = facts.attempts(failure.test) if failure.test else {}
        signature = failure.signature
        self._shown = Counter(
            execution
            for execution in {subject, *facts.executions}
            for each in execution.failures
            if each.signature.digest == signature.digest and each.signature == signature
        )
        self.trials = self._trials()
        self.own = next(trial for trial in self.trials if trial.job is self.job)
        self._by_commit: dict[str, list[Trial]] = defaultdict(list)
        for trial in self.trials:
            self._by_commit[trial.job.sha].append(trial)

    def at(self, sha: str) -> Sequence[Trial]:
        return self._by_commit.get(sha, ())

    @cached_property
    def base(self) -> Base | None:
        return self.base_of(self.job)

    def base_of(self, job: Job) -> Base | None:
        """The change's own earlier commits, and the branches that it is stacked on, do not count."""
        start, is_known = self.lineage.base(job)
        unbuilt: list[str] = []
        for sha in self.lineage.ancestors(start):
            trials = [each for each in self.at(sha) if self._can_be_base(job, each.job)]
            if trials:
                return Base(trials, unbuilt, is_assumed=not is_known)
            if not self.at(sha):
                unbuilt.append(sha)
        return None

    @cached_property
    def independent(self) -> list[Trial]:
        return [trial for trial in self.trials if self.lineage.is_independent(self.job, trial.job)]

    @cached_property
    def masked(self) -> set[Trial]:
        """The test failed there in another way, which may have kept it from failing in this one."""
        test = self.failure.test
        failing = {
            each.job.job_id
            for each in self.facts.executions
            if test and any(failure.test == test for failure in each.failures)
        }
        return {each for each in self.trials if each.sight is Sight.OTHER and each.job.job_id in failing}

    @cached_property
    def retry_that_passed(self) -> Trial | None:
        """A pass of the very commit that was tested. A new merge of the same head is another commit."""
        passes = [trial for trial in self.at(self.job.sha) if trial.sight is Sight.PASSED]
        later = (trial for trial in passes if trial.job.started_at >= self.job.started_at)
        return next(later, passes[-1] if passes else None)

    @cached_property
    def repeats(self) -> list[Trial]:
        """The unbroken run of failures on the change's own branch that this one is part of."""
        line = [trial for trial in self.trials if self.lineage.is_same_line(self.job, trial.job)]
        return run_around(line, self.own)

    @cached_property
    def pointed(self) -> list[str]:
        return self.points_to(self.lineage.files(self.job))

    def points_to(self, files: Iterable[str]) -> list[str]:
        return pointed_to(self.failure, files)

    def undoes(self, later: Job, earlier: Job) -> bool:
        """Whether a commit looks like the repair of a failure that came with an earlier one."""
        files = self.lineage.files(later)
        is_revert = self.lineage.title(later.sha).startswith("Revert")
        return is_revert or bool(files and (files == self.lineage.files(earlier) or self.points_to(files)))

    def is_fresh(self, trial: Trial) -> bool:
        """It failed although the code under it did not."""
        if not trial.failed:
            return False
        if not is_broken(self.at(trial.job.sha)):
            return True
        base = self.base_of(trial.job)
        # After this change, a commit that was not built may be its merge.
        hidden = base and base.unbuilt and trial.job.started_at > self.job.started_at
        return base is not None and not base.is_broken and not hidden

    def _can_be_base(self, job: Job, other: Job) -> bool:
        if self.lineage.is_shared(other):
            return True
        mine, theirs = self.lineage.authors(job), self.lineage.authors(other)
        return bool(mine and theirs and not mine & theirs) and not self.lineage.is_same_line(job, other)

    def _trials(self) -> list[Trial]:
        runs: dict[object, list[Execution]] = defaultdict(list)
        others = (each for each in self.facts.executions if each.job.job_id != self.job.job_id)
        executions = sorted([*others, self.subject], key=lambda each: each.job.started_at)
        is_sharded = len({each.job.name for each in executions}) > 1
        for each in executions:
            runs[(each.job.run_id, each.job.attempt) if is_sharded else each.job.job_id].append(each)
        failed_in = {(each.job.sha, each.job.name) for each in executions if each in self._shown}
        trials = (self._combine(shards, failed_in) for shards in runs.values())
        return [trial for trial in trials if trial]

    def _combine(self, shards: list[Execution], failed_in: set[tuple[str, str]]) -> Trial | None:
        if self.subject in shards:
            return Trial(self.job, Sight.SAME, self._shown[self.subject])
        if len(shards) == 1 and (only := shards[0]).job.name == self.job.name:
            sight = self._sight(only)
            return Trial(only.job, sight, self._shown.get(only, 0)) if sight else None
        seen = [(self._sight(each), each.job) for each in shards]
        for wanted in Sight:
            for sight, job in seen:
                # Another shard's success says nothing, unless the test is known to have been in it.
                ran_it = (
                    job.name == self.job.name
                    or job.job_id in self.attempts
                    or (job.sha, job.name) in failed_in
                )
                if sight is wanted and (ran_it or sight is Sight.SAME):
                    return Trial(job, sight, sum(self._shown[each] for each in shards))
        all_passed = len(seen) > 1 and all(sight is Sight.PASSED for sight, _ in seen)
        return Trial(shards[0].job, Sight.PASSED) if all_passed else None

    def _sight(self, execution: Execution) -> Sight | None:
        """None when the job did not get as far as the check, or skipped the test."""
        job = execution.job
        if execution in self._shown:
            return Sight.SAME
        if attempts := self.attempts.get(job.job_id):
            return _sight_of(attempts[-1])
        if job.conclusion is Conclusion.SUCCESS:
            return Sight.PASSED
        if job.conclusion is not Conclusion.FAILURE:
            return None
        if any(
            each.category is self.failure.category and not each.signature.generic
            for each in execution.failures
        ):
            return Sight.OTHER
        step = self.subject.failed_step
        got_past = (
            step and execution.failed_step not in ("", step) and job.job_id in self.facts.passed_step(step)
        )
        return Sight.PASSED if got_past else None


def _sight_of(attempt: Attempt) -> Sight | None:
    if attempt.outcome is Outcome.SKIPPED:
        return None
    return Sight.PASSED if attempt.outcome is Outcome.PASSED else Sight.OTHER


def run_around(trials: Sequence[Trial], middle: Trial) -> list[Trial]:
    """The failures next to `middle`, as far as the first trial on either side that did not fail."""
    first = last = trials.index(middle)
    while first and trials[first - 1].failed:
        first -= 1
    while last + 1 < len(trials) and trials[last + 1].failed:
        last += 1
    return list(trials[first : last + 1])
