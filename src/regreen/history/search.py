"""Where a text was printed, how often, and since when."""

from dataclasses import dataclass
from datetime import datetime

from regreen.errors import RegreenError
from regreen.history.database import Database
from regreen.history.literals import Fragment


@dataclass(frozen=True, slots=True)
class Hit:
    """The matches in one kind of job. `job_id`, `file`, `line_no` and `line` are those of the earliest."""

    repo: str
    workflow: str
    job: str
    lines: int
    jobs: int
    failed_jobs: int
    first_seen_at: datetime
    last_seen_at: datetime
    job_id: str
    file: str
    """An artifact's name; empty for the log."""
    line_no: int
    line: str


def search(database: Database, text: str, *, ignore_case: bool = False) -> list[Hit]:
    """Look in logs and artifacts. The kind of job that printed the text first comes first."""
    if not text or "\n" in text:
        raise RegreenError("Give one line of text to search for.")
    caseless = "positionCaseInsensitive" if text.isascii() else "positionCaseInsensitiveUTF8"
    rows = database.rows(
        """
        SELECT repo, workflow, job, sum(matches) AS lines, count() AS jobs,
            countIf(conclusion IN ('failure', 'timed_out')) AS failed_jobs,
            min(started_at) AS first_seen_at, max(started_at) AS last_seen_at,
            argMin((found.job_id, first.1, first.2, first.3), (started_at, found.job_id)) AS earliest
        FROM jobs
        JOIN (
            SELECT repo, system, job_id, count() AS matches,
                min((name, line_no, leftUTF8(line, 500))) AS first
            FROM (
                SELECT repo, system, job_id, '' AS name, line_no, line FROM log_lines
                WHERE $position(line, $text) > 0
                UNION ALL
                SELECT repo, system, job_id, name, line_no, line FROM artifact_lines
                WHERE $position(line, $text) > 0
            )
            GROUP BY repo, system, job_id
        ) AS found USING (repo, system, job_id)
        GROUP BY repo, workflow, job ORDER BY first_seen_at, repo, workflow, job
        """,
        position=Fragment(caseless if ignore_case else "position"),
        text=text,
    )
    return [Hit(*row[:-1], *row[-1]) for row in (list(row.values()) for row in rows)]
