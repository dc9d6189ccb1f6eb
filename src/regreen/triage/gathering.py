"""Fetches what one answer needs and no more, since a person is waiting and the rate limit is shared."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, islice

from regreen.errors import RegreenError
from regreen.providers.protocol import Project
from regreen.records.history import Attachment, Conclusion, JobBundle, LogState
from regreen.records.runs import FetchedJob, Run
from regreen.triage.finding import FAILED, Question

MOST_FAILED_JOBS = 30
_MOST_CANCELLED_JOBS = 2
_MOST_GREEN_JOBS = 8
_GREEN_RUNS_TRIED = 3
_JOBS_PER_REQUEST = 100
_DOWNLOADS = 3
_FAIL_FAST = timedelta(minutes=2)


@dataclass(slots=True)
class Suspect:
    run: Run
    fetched: FetchedJob
    was_read: bool
    """False for one that is known only from its run's listing."""
    required: bool = False
    green: FetchedJob | None = None
    """The same job when it passed, or failing that a sibling from its matrix."""


def gather(project: Project, question: Question, pool: Executor) -> list[Suspect]:
    required = pool.submit(_required_checks, project, question)
    chosen = _worth_reading(question.jobs)
    failed = [pair for pair in chosen if pair[1].job.conclusion in FAILED]
    fetches = {job.job.job_id: pool.submit(_fetch, project, run, job) for run, job in chosen}
    greens = {
        job.job.job_id: pool.submit(_green, project, run, job) for run, job in failed[:_MOST_GREEN_JOBS]
    }
    of_matrix = {_matrix_of(job): greens[job.job.job_id] for _, job in reversed(failed[:_MOST_GREEN_JOBS])}
    errors = [fetches[job.job.job_id].exception() for _, job in failed or chosen]
    if errors and errors[0] and all(errors):
        raise errors[0]
    suspects = []
    for run, job in question.jobs:
        fetch, green = (
            fetches.get(job.job.job_id),
            greens.get(job.job.job_id) or of_matrix.get(_matrix_of(job)),
        )
        suspects.append(
            Suspect(
                run=run,
                fetched=_arrived(fetch, job) if fetch else FetchedJob(job, complete=False),
                was_read=fetch is not None,
                required=job.job.name in required.result(),
                green=green.result() if green else None,
            )
        )
    return suspects


def _matrix_of(job: JobBundle) -> tuple[str, str]:
    return job.job.run_id, re.split(r" \(|\d", job.job.name)[0]


def _worth_reading(jobs: list[tuple[Run, JobBundle]]) -> list[tuple[Run, JobBundle]]:
    """The failed jobs, and a few cancelled ones that no failure accounts for: they may have timed out."""
    failed = sorted(
        (pair for pair in jobs if pair[1].job.conclusion in FAILED), key=lambda pair: pair[1].job.completed_at
    )
    # One of every matrix comes before the second of any.
    seen: Counter[object] = Counter()
    turns = {}
    for _, job in failed:
        seen[_matrix_of(job)] += 1
        turns[job.job.job_id] = seen[_matrix_of(job)]
    unexplained = [
        (run, job)
        for run, job in jobs
        if job.job.conclusion is Conclusion.CANCELLED
        and not any(
            its_run.id == run.id
            and timedelta(0) <= job.job.completed_at - other.job.completed_at <= _FAIL_FAST
            for its_run, other in failed
        )
    ]
    unexplained.sort(key=lambda pair: pair[1].job.started_at - pair[1].job.completed_at)
    failed.sort(key=lambda pair: turns[pair[1].job.job_id])
    return failed[:MOST_FAILED_JOBS] + unexplained[:_MOST_CANCELLED_JOBS]


def _fetch(project: Project, run: Run, job: JobBundle) -> FetchedJob:
    return project.ci.fetch(run, job, max_downloads=_DOWNLOADS if job.job.conclusion in FAILED else 0)


def _arrived(fetch: Future[FetchedJob], job: JobBundle) -> FetchedJob:
    try:
        return fetch.result()
    except RegreenError as error:
        gap = f"the log of {job.job.name}: {error}"
        return FetchedJob(replace(job, log=LogState.UNREADABLE), gaps=(gap,), complete=False)


def _required_checks(project: Project, question: Question) -> frozenset[str]:
    # They only decide the order.
    if sum(job.job.conclusion in FAILED for _, job in question.jobs) > 1:
        linked = (pull.base_branch for run, _ in question.jobs for pull in run.pull_requests)
        with suppress(RegreenError):
            branch = question.base_branch or next(linked, "") or project.host.repository().default_branch
            return project.host.required_checks(branch)
    return frozenset()


def _green(project: Project, run: Run, failed: JobBundle) -> FetchedJob | None:
    with suppress(RegreenError):
        tries = _GREEN_RUNS_TRIED if len(project.ci.jobs(run)) <= _JOBS_PER_REQUEST else 1
        for other in islice(_likely_green_runs(project, run), tries):
            for job in project.ci.jobs(other):
                if (job.job.name, job.job.conclusion) == (failed.job.name, Conclusion.SUCCESS):
                    green = project.ci.fetch(other, job, max_downloads=1)
                    return green if isinstance(green.bundle.log, Attachment) else None
    return None


def _likely_green_runs(project: Project, run: Run) -> Iterator[Run]:
    """Two that passed, then any: in a workflow that is always red, this job may still have passed."""

    def nearest(conclusion: Conclusion | None) -> Iterator[Run]:
        # A fork's run could print the error on purpose, to have it discounted.
        runs = project.ci.recent_runs(like=run, conclusion=conclusion)
        ours = (each for each in runs if each.conclusion and not each.from_fork and each.id != run.id)
        yield from sorted(ours, key=lambda each: each.created_at > run.created_at)

    seen = set()
    for each in chain(islice(nearest(Conclusion.SUCCESS), 2), nearest(None)):
        if each.id not in seen:
            seen.add(each.id)
            yield each
