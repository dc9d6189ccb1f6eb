"""Tells an outage that ended a step from one that the step outlived. Doubt counts against the outage."""

import re
from collections.abc import Sequence
from dataclasses import replace

from regreen.logs.findings import Finding
from regreen.logs.marks import Mark
from regreen.logs.matching import detector
from regreen.logs.rules import Role, warning

OUTAGE_REACH = 30
"""How many lines before an error an outage may stand and still explain it."""

_OUTLIVED = warning("")
_PASSING = ("network", "rate limit")
_follows_from_a_transfer = detector(
    r"(?i)fetch|download|connect|request|pull|push|clon|resol[vu]|install|access|http|url|retriev|upload"
    r"|registry"
    r"|socket|network|time.?d? ?out|transfer|retries|attempts|remote|index-pack|\bget\b|\btar\b|gzip|EOF"
    r"|errno"
    r"|exception|\berror\W*$|npm (?:ERR!|error)|^\W*(?:build|failed to (?:build|solve))"
)
_SCRIPT_GAVE_UP = re.compile(r"\++ exit [1-9]")


def demote_outlived(marks: Sequence[Mark]) -> list[Mark]:
    """A network error is only a warning if another complaint follows, or the script had given up."""
    gave_up = next(
        (m.line for m in marks if m.rule.role is Role.EPILOGUE and _SCRIPT_GAVE_UP.match(m.text)), None
    )
    kept = []
    complained = False
    for mark in reversed(marks):
        outlived = complained or (gave_up is not None and mark.line > gave_up)
        is_passing = mark.rule.role is Role.OUTAGE and mark.rule.outage in _PASSING
        kept.append(replace(mark, rule=_OUTLIVED) if outlived and is_passing else mark)
        complained = complained or _is_other_complaint(mark)
    return kept[::-1]


def outage_behind(cause: Finding, marks: Sequence[Mark]) -> Mark | None:
    """A package that cannot be found just after a failed connection is the network's doing."""
    rule, line = cause.mark.rule, cause.mark.line
    if cause.mark.outage:
        return None
    for mark in marks:
        if not mark.outage or not line - OUTAGE_REACH <= mark.line <= cause.lines[-1][0]:
            continue
        if mark.rule.role is Role.WARNING:
            explains = rule.symptom
        else:
            is_part = mark.line > line and rule.role is Role.CLUE
            vague = rule.symptom or rule.role in (Role.EPILOGUE, Role.SUMMARY)
            explains = vague or is_part or mark.rule.outage == "disk"
        if explains:
            return mark
    return None


def _is_other_complaint(mark: Mark) -> bool:
    complains = mark.rule.role in (Role.CLUE, Role.SUMMARY, Role.ERROR) and not mark.rule.symptom
    return complains and not mark.outage and not _follows_from_a_transfer(mark.prefix + mark.text)
