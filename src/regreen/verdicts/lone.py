"""The verdict that one job's own output can bear, with no history."""

from regreen.records.failures import Diagnosis, Evidence, Failure, Verdict, VerdictKind
from regreen.verdicts.settings import setting_to_change

OUTAGES = {
    "disk": "the runner's disk filled up",
    "memory": "the job ran out of memory",
    "network": "the network or a remote service failed",
    "rate limit": "a service's rate limit was hit",
    "runner": "the runner itself failed",
    "timeout": "the CI system stopped the job at its time limit",
    "cancelled": "the job was cancelled",
}
_NEEDS_HISTORY = "One log cannot tell whose problem this is. History can: pass the run's URL."
_HOW_TO_GET_HISTORY = (
    "No history was consulted. Pass the run's URL, or a stored job as job:OWNER/REPO/JOB_ID."
)


def judge_alone(diagnosis: Diagnosis) -> Verdict:
    """Infrastructure only if it explains every failure: an outage must not excuse a real fault beside it."""
    failures = diagnosis.failures
    next_step = own_advice(diagnosis)
    if not failures or not all(failure.outage for failure in failures):
        return Verdict(VerdictKind.UNKNOWN, _NEEDS_HISTORY, next_step, (Evidence(_HOW_TO_GET_HISTORY),))
    evidence = (
        outage_line(failures[0]),
        Evidence("The history of earlier runs would show who else was hit."),
    )
    return Verdict(
        VerdictKind.INFRA, f"Infrastructure: {OUTAGES[failures[0].outage or '']}.", next_step, evidence
    )


def own_advice(diagnosis: Diagnosis) -> str:
    """The next step that the error itself suggests."""
    setting = next(filter(None, map(setting_to_change, diagnosis.failures[:1])), None)
    return setting or diagnosis.missing or diagnosis.advice or _where_to_look(diagnosis)


def outage_line(failure: Failure) -> Evidence:
    return Evidence(
        (f"Line {failure.log_line}: " if failure.log_line else "") + failure.message.partition("\n")[0]
    )


def _where_to_look(diagnosis: Diagnosis) -> str:
    first = diagnosis.failures[0] if diagnosis.failures else None
    if first and first.file:
        return f"Start at {first.file}{f':{first.line}' if first.line else ''}."
    if first and first.test:
        return f"Run {first.test} yourself."
    if first and first.log_line:
        return f"Start with the error on line {first.log_line} of the log."
    return "Start with the error shown."
