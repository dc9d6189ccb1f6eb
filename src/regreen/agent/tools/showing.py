"""Compact text for a model to read."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from regreen.agent.guards.marking import visible
from regreen.logs.redact import redact
from regreen.records.history import Job

ROOM = 10_000
"""Characters. A tool that stops here can say where to go on, which the size guard cannot."""
WIDTH = 300
_MOST_PATHS = 8
_PIECE = re.compile(rb" ?[A-Z]?[a-z]{1,4}| ?[A-Z]{1,2}|\d| {2,16}| ?\S")


def clip(text: str, width: int = WIDTH) -> str:
    """One line. Redacted first, since no pattern would know half of a secret."""
    text = redact(visible(text)).replace("\n", " ⏎ ")
    return text if len(text) <= width else f"{text[:width]}…"


def fitting(lines: Iterable[str], room: int = ROOM, size: Callable[[str], int] = len) -> list[str]:
    kept: list[str] = []
    for line in lines:
        room -= size(line) + 1
        if room < 0 and kept:
            break
        kept.append(line)
    return kept


def tokens(text: str) -> int:
    """A high estimate. A rule by length would be far too low for hashes, numbers and other scripts."""
    return len(_PIECE.findall(text.encode(errors="replace")))


def within(lines: Iterable[str], most_tokens: int) -> list[str]:
    return fitting(lines, most_tokens, tokens)


def section(title: str, lines: Sequence[str], most: int, room: int = ROOM) -> list[str]:
    """Nothing for no lines."""
    kept = fitting((f"  {line}" for line in lines[:most]), room)
    more = [f"  and {len(lines) - len(kept):,} more"] if len(lines) > len(kept) else []
    return [f"{title}:", *kept, *more] if lines else []


def row(values: Iterable[Any], width: int = WIDTH) -> str:
    return " | ".join(clip(_cell(value), width) for value in values)


def table(title: str, rows: Sequence[dict[str, Any]], most: int) -> list[str]:
    return section(f"{title} ({row(rows[0])})", [row(each.values()) for each in rows], most) if rows else []


def paths(files: Sequence[str]) -> str:
    """A folder with many changes is only counted, so that the odd file out is seen."""
    tops = Counter(path.partition("/")[0] for path in files)
    crowded = {top: count for top, count in tops.items() if count > _MOST_PATHS}
    named = [path for path in files if path.partition("/")[0] not in crowded]
    more = [f"{len(named) - _MOST_PATHS} more"] if len(named) > _MOST_PATHS else []
    folders = [f"{count} under {top}/" for top, count in crowded.items()]
    return clip(", ".join([*named[:_MOST_PATHS], *folders, *more]), 400)


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def describe(job: Job) -> str:
    seconds = (job.completed_at - job.started_at).total_seconds()
    pull = f", pull request {job.pr}" if job.pr else ""
    attempt = f", attempt {job.attempt}" if job.attempt > 1 else ""
    return (
        f"job {clip(job.job_id, 100)} ({job.conclusion}, {when(job.started_at)}, {seconds:.0f} s{attempt}) "
        f"at {job.sha[:12]} on {clip(job.branch, 100)}{pull}"
    )


def _cell(value: Any) -> str:
    match value:
        case str():
            return value
        case datetime():
            return when(value)
        case float():
            return repr(round(value, 3 if abs(value) >= 1 else 6)).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)
