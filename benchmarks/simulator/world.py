"""One repository over time. People commit and CI runs; what fails follows from the causes in force."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, permutations
from random import Random

from benchmarks.simulator.model import (
    BadRelease,
    BadRunner,
    Cause,
    Commit,
    Execution,
    Fault,
    Flake,
    JobKind,
    Nightly,
    Pull,
    Style,
    Symptom,
    Test,
)
from benchmarks.simulator.stacks import MODULES, STACKS, TESTS

TEST, LINT, SCRIPT = JobKind("test"), JobKind("lint"), JobKind("script")
OUTSIDER = "dev-1"
"""Takes no part in background traffic, so everything there is independent of this author."""
TEAM = tuple(f"dev-{number}" for number in range(2, 8))
STAGES = ("runner", "install", "script", "lint", "test", "upload")

_STATES = ("paid", "pending", "refunded", "draft", "shipped", "void", "held", "expired", "open", "closed")
_FIELDS = ("currency", "discount", "region", "quantity", "carrier", "invoice", "weight", "voucher")
_COMPLAINTS = ("{} is required when {} is set", "cannot derive {} from {}", "{} conflicts with {}")
_RACES = (
    "lock on {{tmp}}/{}.lock is held by another worker",
    "event {{id}} for {} arrived out of order",
    "{} fixture could not bind 127.0.0.1:{{port}}: address already in use",
)


class World:
    def __init__(self, repo: str, rng: Random, style: Style, flake_rates: Sequence[float]) -> None:
        self.repo, self.rng, self.style, self.flake_rates = repo, rng, style, flake_rates
        self.stack = STACKS[style.stack]
        self.now = datetime(2025, 3, 3, 8, tzinfo=UTC) + timedelta(hours=rng.randrange(2000))
        self.jobs = [TEST, LINT] if self.stack.linter else [TEST]
        self.latest = {name: f"1.{rng.randrange(12)}.{rng.randrange(5)}" for name in self.stack.packages}
        self.troubles: list[Cause] = []
        """The causes in force that live outside the commits."""
        self.runners: tuple[str, ...] = ()
        """The machines that jobs are dealt to. With none, each job gets a new one."""
        self.cold_seconds: int | None = None
        self.vulnerable: tuple[str, ...] = ()
        """The packages that the audit step reports."""
        self.commits: list[Commit] = []
        self.executions: list[Execution] = []
        self._repaired: set[Fault] = set()
        self._ids, self._numbers = count(rng.randrange(10**6, 10**7)), count(rng.randrange(10, 900))
        self._tests = cycle(rng.sample(TESTS, len(TESTS)))
        self._states = cycle(rng.sample(list(permutations(_STATES, 2)), 90))
        self._fields = cycle(rng.sample(list(permutations(_FIELDS, 2)), 56))
        self.main = [self._commit((), TEAM[0], "Start the shop", ("README.md",))]

    def wait(self, **span: float) -> None:
        self.now += timedelta(**span)

    # Causes

    def fresh_test(self) -> Test:
        return next(self._tests)

    def fault(self, test: Test | None = None, only_in: JobKind | None = None) -> Fault:
        """A fault that looks like no other."""
        if self.rng.random() < 0.5:
            form, words = "mismatch", next(self._states)
        else:
            form, words = "raised", (self.rng.choice(_COMPLAINTS).format(*next(self._fields)),)
        return Fault(Symptom("test", form, words, test or self.fresh_test()), only_in=only_in)

    def lint_fault(self) -> Fault:
        return Fault(Symptom("lint", "unused", ("_".join(next(self._fields)),), self.fresh_test()))

    def flake(self, symptom: Symptom | None = None, only_in: JobKind | None = None) -> Flake:
        test = self.fresh_test()
        race = Symptom("test", "raised", (self.rng.choice(_RACES).format(test.module),), test)
        symptom = symptom or self.rng.choice((race, race, self.fault(test).symptom))
        self.troubles.append(flake := Flake(symptom, self.rng.choice(self.flake_rates), only_in=only_in))
        return flake

    def next_version(self, package: str) -> str:
        return f"1.{int(self.latest[package].split('.')[1]) + 1}.0"

    def release(self, package: str) -> None:
        self.latest = self.latest | {package: self.next_version(package)}

    def incompatibility(self, package: str) -> Symptom:
        """Half of these never name the package, as when its output has quietly changed."""
        if self.rng.random() < 0.5:
            return self.fault().symptom
        message = f"option {'_'.join(next(self._fields))} is no longer supported"
        return Symptom("test", "raised", (message,), self.fresh_test(), package)

    def bad_release(self, package: str) -> BadRelease:
        self.release(package)
        self.troubles.append(bad := BadRelease(self.incompatibility(package), package, self.latest[package]))
        return bad

    def bad_bump(self) -> Fault:
        package = self.rng.choice(self.stack.packages[:2])
        return Fault(self.incompatibility(package), (package, "2.0.0"))

    # Git

    def land(
        self,
        *faults: Fault,
        repairs: Iterable[Fault] = (),
        author: str | None = None,
        files: tuple[str, ...] | None = None,
        message: str | None = None,
        merged: Commit | None = None,
    ) -> Commit:
        """Adds a commit to main, without building it."""
        repairs = tuple(repairs)
        self._repaired.update(repairs)
        files = files or self._files((*faults, *repairs))
        tip = self.main[-1]
        alive = tuple(each for each in dict.fromkeys((*tip.faults, *faults)) if each not in self._repaired)
        parents = (tip, merged) if merged else (tip,)
        author = author or self.rng.choice(TEAM)
        self.main.append(self._commit(parents, author, message or f"Update {files[0]}", files, alive))
        return self.main[-1]

    def merge(self, pull: Pull) -> Commit:
        merged = pull.head if self.style.tests_merges else None
        message = f"Update {pull.files[0]} (#{pull.number})"
        return self.land(*pull.faults, author=pull.author, files=pull.files, message=message, merged=merged)

    def revert(self, commit: Commit) -> Commit:
        added = [fault for fault in commit.faults if fault not in commit.parents[0].faults]
        message = f'Revert "{commit.message}"\n\nThis reverts commit {commit.sha}.'
        return self.land(repairs=added, files=commit.files, message=message)

    def open(
        self,
        *faults: Fault,
        author: str = OUTSIDER,
        files: tuple[str, ...] | None = None,
        on: Pull | None = None,
    ) -> Pull:
        number, files = next(self._numbers), files or self._files(faults)
        faults = (*(on.faults if on else ()), *faults)
        base = self.main[-1]
        head = self._commit((on.head if on else base,), author, f"Update {files[0]}", files, faults)
        base = on.base if on else base
        files = tuple(dict.fromkeys((*files, *(on.files if on else ()))))
        return Pull(number, f"change-{number}", author, files, faults, base, head, on)

    def push(self, pull: Pull, *, fixed: bool = False, rebase: bool = False) -> Pull:
        pull.faults = () if fixed else pull.faults
        pull.base = self.main[-1] if rebase else pull.base
        parent = pull.base if rebase else pull.head
        pull.head = self._commit((parent,), pull.author, "Address review", pull.files, pull.faults)
        return pull

    def _files(self, faults: Sequence[Fault]) -> tuple[str, ...]:
        """A fault is usually, not always, in the module whose test fails."""
        files = [self.stack.manifest for fault in faults if fault.bump]
        for fault in faults:
            test = fault.symptom.test
            if test and not fault.bump:
                is_local = fault.symptom.stage == "lint" or self.rng.random() < 0.75
                files.append(self.stack.source_of(test.module if is_local else "common"))
        files = files or [self.stack.source_of(m) for m in self.rng.sample(MODULES, self.rng.randint(1, 2))]
        return tuple(dict.fromkeys(files))

    def _commit(
        self,
        parents: tuple[Commit, ...],
        author: str,
        message: str,
        files: tuple[str, ...],
        faults: tuple[Fault, ...] = (),
    ) -> Commit:
        self.wait(seconds=self.rng.randint(20, 90))
        sha = f"{self.rng.getrandbits(160):040x}"
        self.commits.append(Commit(sha, parents, author, self.now, message, files, faults))
        return self.commits[-1]

    # CI

    def build(
        self,
        change: Commit | Pull,
        jobs: Sequence[JobKind] | None = None,
        luck: dict[Cause, bool] | None = None,
    ) -> list[Execution]:
        """Runs a pull request or a commit of main. `luck` settles which chance events happen."""
        if isinstance(change, Commit):
            pull, head, commit, base = None, change, change, (change.parents or (change,))[0]
            faults = change.faults
        else:
            pull, head, commit, base = change, change.head, change.head, change.base
            own = (fault for fault in pull.faults if fault not in self._repaired)
            faults = tuple(dict.fromkeys((*base.faults, *own)))
            if self.style.tests_merges:
                message = f"Merge {head.sha} into {base.sha}"
                commit = self._commit((base, head), pull.author, message, pull.files)
            commit.faults = faults
        run_id = next(self._ids)
        ran = [self._run(run_id, 1, kind, commit, base, pull, head, luck) for kind in jobs or self.jobs]
        self.now = max(each.completed for each in ran)
        return ran

    def rerun(self, job: Execution, luck: dict[Cause, bool] | None = None) -> Execution:
        self.wait(minutes=self.rng.randint(1, 6))
        again = self._run(
            job.run_id, job.attempt + 1, job.kind, job.commit, job.base, job.pull, job.head, luck
        )
        self.now = again.completed
        return again

    def _run(
        self,
        run_id: int,
        attempt: int,
        kind: JobKind,
        commit: Commit,
        base: Commit,
        pull: Pull | None,
        head: Commit,
        luck: dict[Cause, bool] | None,
    ) -> Execution:
        installed = self.latest | dict(fault.bump for fault in commit.faults if fault.bump)
        # Splitting by timings moves tests between shards from one commit to the next.
        offset = int(commit.sha, 16)
        tests = tuple(t for t in TESTS if (MODULES.index(t.module) + offset) % kind.shards == kind.shard)
        luck = luck or {}
        runner = self.rng.choice(self.runners) if self.runners else kind.system
        by_chance = (cause for cause in self.troubles if cause not in luck)
        active = [*commit.faults, *(cause for cause in by_chance if self._fires(cause, installed, runner))]
        active += [cause for cause, fires in luck.items() if fires]
        causes = _shown([cause for cause in active if _reaches(cause, kind, tests)])
        started = self.now + timedelta(seconds=self.rng.randint(3, 40))
        job = Execution(
            next(self._ids), run_id, attempt, kind, commit, base, pull, head,
            started, started, installed, tests, causes, runner, self.cold_seconds, self.vulnerable,
        )  # fmt: skip
        usual = 40 if kind.check == "lint" else 240
        job.completed += timedelta(seconds=1800 if job.hung else round(usual * self.rng.uniform(0.85, 1.2)))
        job.completed += timedelta(seconds=self.cold_seconds or 0)
        self.executions.append(job)
        return job

    def _fires(self, cause: Cause, installed: dict[str, str], runner: str) -> bool:
        if isinstance(cause, BadRunner):
            return runner == cause.runner
        if isinstance(cause, Nightly):
            return self.now.hour == cause.hour
        if isinstance(cause, BadRelease):
            return installed[cause.package] == cause.version
        return self.rng.random() < cause.rate if isinstance(cause, Flake) else True


def _reaches(cause: Cause, kind: JobKind, tests: tuple[Test, ...]) -> bool:
    stage = cause.symptom.stage
    if cause.only_in and cause.only_in.family != kind.family:
        return False
    if stage in ("runner", "install", "upload"):
        return True
    return stage == kind.check and (stage != "test" or cause.symptom.test in tests)


def _shown(causes: list[Cause]) -> tuple[Cause, ...]:
    """A job stops at its first failing stage, bar the upload, and a test fails in one way at a time."""
    first = min((cause.symptom.stage for cause in causes), key=STAGES.index, default=None)
    places: dict[object, Cause] = {}
    for cause in causes:
        symptom = cause.symptom
        if symptom.form == "hang" and symptom.stage == first:
            return (cause,)
        if symptom.stage in (first, "upload"):
            places.setdefault(cause if symptom.stage == "lint" else (symptom.stage, symptom.test), cause)
    return tuple(places.values())
