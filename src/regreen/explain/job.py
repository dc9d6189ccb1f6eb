"""One job's diagnosis: from its log first, then from its annotations, reports and artifacts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from regreen.errors import RegreenError
from regreen.explain.reports import diagnose_results
from regreen.logs.baseline import Familiar
from regreen.logs.clean import clean_text
from regreen.logs.diagnose import diagnose
from regreen.logs.excerpt import CORE_LINES
from regreen.logs.log import Log
from regreen.logs.reader import read_log
from regreen.logs.redact import redact
from regreen.logs.signatures import sign
from regreen.records.failures import Category, Diagnosis, Failure, Line
from regreen.records.history import Attachment, Conclusion, JobBundle, LogState
from regreen.records.runs import Run
from regreen.records.testing import TestResult

_SAYS_NOTHING = re.compile(r"The operation was cancell?ed\.|Process completed with exit code \d+\.")
_NO_LOG = {
    LogState.NONE: (
        "It left no log",
        "Re-run it. If it leaves no log again, check its runner and its definition.",
    ),
    LogState.EXPIRED: (
        "Its log has expired",
        "Run it again for a new log. `regreen sync` keeps logs past their expiry.",
    ),
    LogState.UNREADABLE: ("Its log could not be read", "Open the job's page, or run it again for a new log."),
}


def safe(text: str) -> str:
    """For text from a CI system's API, which has not been through the log reader."""
    return redact(clean_text(text))


def diagnose_job(
    bundle: JobBundle,
    log: Log | LogState,
    results: Sequence[TestResult],
    lines: int,
    familiar: Familiar | None,
) -> Diagnosis:
    job = bundle.job
    noted = _from_annotations(bundle, lines)
    if isinstance(log, Log):
        diagnosis = diagnose(log, lines=lines, familiar=familiar)
        # A runner that dies or is stopped cannot say so in its own log.
        if (
            noted
            and noted.failures[0].outage
            and _is_vague(diagnosis)
            and diagnosis.failures[0].outage in (None, "cancelled")
        ):
            last_words = diagnosis.excerpt[-CORE_LINES:]
            diagnosis = replace(noted, step=diagnosis.step, excerpt=diagnosis.excerpt, core=last_words)
    else:
        diagnosis = _without_log(bundle, log, noted)
    if not diagnosis.failed_tests and (reported := diagnose_results(job.name, results, lines)):
        diagnosis = _with_report(diagnosis, reported[0])
    if diagnosis.missing:
        diagnosis = next(_from_artifacts(diagnosis, bundle.artifacts, lines), diagnosis)
    cancelled = job.conclusion is Conclusion.CANCELLED and _is_vague(diagnosis)
    return replace(
        diagnosis,
        name=safe(job.name),
        url=safe(job.url) or None,
        allowed_to_fail=job.allowed_to_fail,
        follows_others=job.conclusion is not Conclusion.TIMED_OUT and (diagnosis.follows_others or cancelled),
    )


def diagnose_stillborn(run: Run) -> Diagnosis:
    reason = run.obstacle or "most often the workflow file is invalid"
    where = (
        f"The run's page has the exact error: {run.url}" if run.url else "The run's page has the exact error."
    )
    advice = f"Check {run.definition or 'the workflow file'}. {where}"
    diagnosis = _saying(f"The run could not start its jobs: {reason}.", Category.CONFIG)
    return replace(diagnosis, name=safe(run.workflow), url=safe(run.url) or None, advice=safe(advice))


def _is_vague(diagnosis: Diagnosis) -> bool:
    return all(failure.signature.generic and not failure.test for failure in diagnosis.failures)


def _saying(text: str, category: Category, outage: str | None = None) -> Diagnosis:
    text = safe(text)
    failure = Failure(text, category, sign(text, generic=True), outage=outage)
    return Diagnosis("", category, (failure,), headline=Line(None, text))


def _without_log(bundle: JobBundle, state: LogState, noted: Diagnosis | None) -> Diagnosis:
    what, advice = _NO_LOG[state]
    if noted:
        core = noted.core if len(noted.core) > 1 else ()
        return replace(noted, core=core, missing=None, advice=noted.advice or f"{what}. {advice}")
    if bundle.job.conclusion is Conclusion.TIMED_OUT:
        return replace(
            _saying(f"The job ran out of time. {what}.", Category.TIMEOUT, "timeout"), advice=advice
        )
    if bundle.job.conclusion is Conclusion.CANCELLED:
        return replace(_saying("The job was cancelled.", Category.INFRA, "cancelled"), advice="Re-run it.")
    step = next((step.name for step in bundle.steps if step.conclusion is Conclusion.FAILURE), None)
    where = f"The job failed in the step “{step}”" if step else "The job failed"
    return replace(_saying(f"{where}. {what}.", Category.OTHER), advice=advice)


def _from_annotations(bundle: JobBundle, lines: int) -> Diagnosis | None:
    notes = [note.message for note in bundle.annotations if note.level == "failure" and note.message.strip()]
    telling = [note for note in notes if not _SAYS_NOTHING.fullmatch(note)]
    text = "".join(f"##[error]{note}\n" for note in telling)
    return _from_text(Attachment("", text.encode(errors="replace")), lines) if text else None


def _from_artifacts(diagnosis: Diagnosis, artifacts: Iterable[Attachment], lines: int) -> Iterator[Diagnosis]:
    """A container's log often holds the cause of which the job's own shows only the effect."""
    for artifact in artifacts:
        if (found := _from_text(artifact, lines)) and not found.missing and not _is_vague(found):
            source = Line(None, f"From the artifact {safe(artifact.name)}:")
            excerpt = (source, *found.excerpt)[:lines]
            yield replace(found, step=diagnosis.step, excerpt=excerpt, core=(source, *found.core))


def _from_text(text: Attachment, lines: int) -> Diagnosis | None:
    """Without line numbers, which everywhere else count the job's log."""

    def unnumbered(line: Line) -> Line:
        return Line(None, line.text.removeprefix("##[error]"))

    with suppress(RegreenError), text.open() as stream, read_log(stream, text.name, stamps=False) as log:
        found = diagnose(log, lines=lines)
        return replace(
            found,
            step=None,
            headline=found.headline and unnumbered(found.headline),
            excerpt=tuple(map(unnumbered, found.excerpt)),
            core=tuple(map(unnumbered, found.core)),
            failures=tuple(replace(failure, log_line=None) for failure in found.failures),
        )
    return None


def _with_report(diagnosis: Diagnosis, reported: Diagnosis) -> Diagnosis:
    if _is_vague(diagnosis) and not diagnosis.failures[0].outage:
        return replace(reported, step=diagnosis.step)
    return replace(diagnosis, failures=diagnosis.failures + reported.failures)
