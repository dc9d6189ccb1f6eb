"""Diagnoses a job from what the history keeps of it."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime

from regreen.explain.job import diagnose_job
from regreen.history import History
from regreen.history.literals import Fragment, bind
from regreen.logs.baseline import Familiar
from regreen.logs.diagnose import DEFAULT_LINES
from regreen.records.failures import Diagnosis
from regreen.records.history import Attachment, JobBundle, LogState
from regreen.records.stored import StoredJob
from regreen.records.testing import Outcome, TestResult


def diagnose_stored(
    history: History,
    stored: StoredJob,
    *,
    lines: int = DEFAULT_LINES,
    familiar: Familiar | None = None,
    as_of: datetime | None = None,
) -> Diagnosis:
    job = stored.job

    def either(texts: Collection[str]) -> Collection[str]:
        known = history.printed_when_green(stored.repository, job.workflow, job.name, texts, as_of=as_of)
        return known.union(familiar(texts) if familiar else ())

    bundle = JobBundle(job, stored.log, stored.steps, stored.annotations)
    reported = _reported(history, stored) if stored.has_reports else []
    with history.log(stored) if stored.log is LogState.STORED else nullcontext(stored.log) as log:
        diagnosis = diagnose_job(bundle, log, reported, lines, either)
        if diagnosis.missing and (artifacts := _artifacts(history, stored)):
            return diagnose_job(replace(bundle, artifacts=artifacts), log, reported, lines, either)
        return diagnosis


def _reported(history: History, stored: StoredJob) -> list[TestResult]:
    key = {"repository": stored.repository.id, "at": stored.job.started_at, "write": stored.write_id}
    rows = history.seeing(stored.repository).rows(
        """
        SELECT test AS name, outcome, attempt, file, line, message, detail FROM stored_tests
        WHERE $own AND test_id IN (
            SELECT test_id FROM stored_tests WHERE $own AND outcome IN ('failed', 'error')
        )
        ORDER BY test, attempt
        """,
        own=Fragment(bind("repository_id = $repository AND started_at = $at AND write_id = $write", key)),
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
