"""The JSON form of `regreen why`. Scripts rely on it: add fields, but never rename or retype one."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest

from regreen.errors import RegreenError
from regreen.records.failures import Diagnosis, Failure, Line, Verdict
from regreen.verdicts.lone import judge_alone

SCHEMA = 1


def target_record(target: str, jobs: Sequence[Diagnosis], notes: Sequence[str] = ()) -> dict[str, object]:
    record = {"schema": SCHEMA, "target": target, "jobs": [_job(job) for job in jobs]}
    return {**record, "notes": list(notes)} if notes else record


def error_record(target: str, error: RegreenError) -> dict[str, object]:
    return {"schema": SCHEMA, "target": target, "error": str(error)}


def _job(job: Diagnosis) -> dict[str, object]:
    verdict = job.verdict or judge_alone(job)
    step = job.step
    return {
        "name": job.name,
        "step": step and {"name": step.name, "first_line": step.first_line, "last_line": step.last_line},
        "category": job.category,
        "headline": job.headline and _line(job.headline),
        "excerpt": [_line(line) for line in job.excerpt],
        "failed_tests": job.failed_tests,
        "failures": [
            _failure(failure) | ({"verdict": _verdict(its)} if its else {})
            for failure, its in zip_longest(job.failures, verdict.of_failures)
        ],
        "verdict": _verdict(verdict) | ({"record": verdict.record} if verdict.record else {}),
        "next_step": verdict.next_step,
        "insights": [asdict(each) for each in job.insights],
        "url": job.url,
        "required": job.required,
        "allowed_to_fail": job.allowed_to_fail,
        "folded": [{"name": each.name, "reason": each.reason, "url": each.url} for each in job.folded],
    }


def _verdict(verdict: Verdict) -> dict[str, object]:
    evidence = [{"text": each.text, "url": each.url} for each in verdict.evidence]
    return {
        "kind": verdict.kind,
        "summary": verdict.summary,
        "culprit": verdict.culprit,
        "evidence": evidence,
    }


def _line(line: Line) -> dict[str, object]:
    return {"line": line.number, "text": line.text}


def _failure(failure: Failure) -> dict[str, object]:
    return {
        "test": failure.test,
        "file": failure.file,
        "line": failure.line,
        "message": failure.message,
        "signature": f"{failure.signature.version}:{failure.signature.digest}",
        "generic": failure.signature.generic,
    }
