"""Schedules in cron's five fields, in UTC."""

import re
from datetime import UTC, datetime

_PART = r"(?:\*|(?:\d{1,2}|[a-z]{3})(?:-(?:\d{1,2}|[a-z]{3}))?)(?:/\d{1,2})?"
_FIELD = re.compile(rf"{_PART}(?:,{_PART})*", re.ASCII | re.IGNORECASE)
_LEAP_YEAR = 1_704_067_200


def checked(text: str) -> str:
    """Only the classic forms: croniter also takes seconds, years and random times."""
    fields = text.split()
    advice = 'Give minute, hour, day, month and weekday, such as "0 9 * * mon".'
    if len(fields) != 5 or not all(map(_FIELD.fullmatch, fields)):
        raise ValueError(f"trigger.cron cannot be {text[:60]!r}. {advice}")
    try:
        latest(cron := " ".join(fields), _LEAP_YEAR)
    except ValueError:
        raise ValueError(f"trigger.cron names a time that never comes: {text[:60]!r}. {advice}") from None
    return cron


def latest(cron: str, now: float) -> int:
    """The last time that it was due, `now` included."""
    from croniter import croniter  # type: ignore[import-untyped]

    return int(croniter(cron, datetime.fromtimestamp(int(now) + 1, UTC)).get_prev(float))
