"""`regreen why job:OWNER/REPO/JOB_ID`, from the history alone."""

from regreen.errors import RegreenError
from regreen.explain.files import Explanation
from regreen.history import open_history
from regreen.logs.baseline import Familiar
from regreen.records.history import Repository
from regreen.settings import Settings
from regreen.state import State, open_state
from regreen.triage.finding import RED, describe_job
from regreen.triage.judging import judge
from regreen.triage.stored_jobs import diagnose_stored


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
        diagnosis = diagnose_stored(history, stored, lines=lines, familiar=familiar)
        return Explanation((judge(history, repository, job, diagnosis, settings),))


def _split(state: State, name: str) -> tuple[Repository, str]:
    """Both a repository's path and a job's id may hold slashes."""
    parts = name.split("/")
    if len(parts) < 3 or not all(parts):
        raise RegreenError("name a stored job as job:OWNER/REPO/JOB_ID")
    for cut in range(len(parts) - 1, 2, -1):
        if repository := state.find("/".join(parts[:cut])):
            return repository, "/".join(parts[cut:])
    return state.get("/".join(parts[:2])), "/".join(parts[2:])
