"""`regreen why job:OWNER/REPO/JOB_ID`, from the history alone."""

from collections.abc import Collection
from contextlib import nullcontext

from regreen.errors import RegreenError
from regreen.explain.files import Explanation
from regreen.explain.job import diagnose_job
from regreen.history import History, open_history
from regreen.logs.baseline import Familiar
from regreen.records.history import Attachment, JobBundle, LogState, Repository
from regreen.records.stored import StoredJob
from regreen.records.testing import Outcome, TestResult
from regreen.settings import Settings
from regreen.state import State, open_state
from regreen.triage.finding import RED, describe_job


def explain_stored(name: str, *, lines: int, familiar: Familiar | None = None) -> Explanation:
    settings = Settings.from_environment()
    with open_state(settings) as state:
        repository, job_id = _split(state, name)
    with open_history(settings) as history, history.turn():
        stored = history.job(repository, job_id)
        if stored is None:
            raise RegreenError(
                f"no job {job_id} is stored for {repository.path}. Sync it, or give its address"
            )
        job = stored.job
        if job.conclusion not in RED:
            return Explanation((), notes=(describe_job(job),))

        def either(texts: Collection[str]) -> Collection[str]:
            known = history.printed_when_green(repository, job.workflow, job.name, texts)
            return known.union(familiar(texts) if familiar else ())

        bundle = JobBundle(job, stored.log, stored.steps, stored.annotations, (), _artifacts(history, stored))
        with history.log(stored) if stored.log is LogState.STORED else nullcontext(stored.log) as log:
            return Explanation((diagnose_job(bundle, log, _reported(history, stored), lines, either),))


def _split(state: State, name: str) -> tuple[Repository, str]:
    """Both a repository's path and a job's id may hold slashes."""
    parts = name.split("/")
    if len(parts) < 3 or not all(parts):
        raise RegreenError("name a stored job as job:OWNER/REPO/JOB_ID")
    for cut in range(len(parts) - 1, 2, -1):
        if repository := state.find("/".join(parts[:cut])):
            return repository, "/".join(parts[cut:])
    return state.get("/".join(parts[:2])), "/".join(parts[2:])


def _reported(history: History, stored: StoredJob) -> list[TestResult]:
    rows = history.seeing(stored.repository).rows(
        """
        SELECT test AS name, outcome, attempt, file, line, message, detail FROM test_results
        WHERE job_id = $id AND source = 'report' AND test_id IN (
            SELECT test_id FROM test_results WHERE job_id = $id AND outcome IN ('failed', 'error')
        ) ORDER BY test, attempt
        """,
        id=stored.job.job_id,
    )
    return [TestResult(**{**row, "outcome": Outcome(row["outcome"])}) for row in rows]


def _artifacts(history: History, stored: StoredJob) -> tuple[Attachment, ...]:
    rows = history.seeing(stored.repository).rows(
        """
        SELECT name, arrayStringConcat(arraySort(groupArray((line_no, line))).2, '\\n') AS text
        FROM artifact_lines WHERE job_id = $id GROUP BY name ORDER BY name
        """,
        id=stored.job.job_id,
    )
    return tuple(Attachment(row["name"], row["text"].encode()) for row in rows)
