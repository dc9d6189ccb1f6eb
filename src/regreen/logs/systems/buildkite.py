"""Buildkite. Its groups are headings inside one script, so an earlier group may hold the cause."""

import re
from collections.abc import Sequence

from regreen.logs.layout import Ending, Layout, Marker, make_steps

SIGNS = (b"_bk;t=", b"~~~ Preparing ", b"~~~ Running ", "🚨 Error: The command".encode())
# Go's test results and unified diffs begin like headings.
MARKERS = (
    r"(?:---|\+\+\+|~~~) (?!(?:FAIL|PASS|SKIP|BENCH):|[ab]/|/|(?i:expected|actual|std(?:out|err))\b|\S+\t)"
    r"|(?:🚨 )?Error: The (?:.* hook|command) (?:exited|was interrupted)|# Received cancellation"
)

_SCRIPT = re.compile(r"Running (?:commands?|script|batch script|.*\bcommand hook)$")
_WIND_DOWN = re.compile(r"Running .*(?:post-command|pre-exit|artifact) hook|Uploading artifacts")


def layout(markers: Sequence[Marker], first_line: int, last_line: int) -> Layout:
    starts = [(number, text[4:]) for number, text in markers if text[0] in "-+~"]
    failures = [marker for marker in markers if marker[1][0] not in "-+~"]
    if not failures:
        wound_down = any(_WIND_DOWN.match(name) for _, name in starts)
        return Layout(
            ending=Ending.PASSED if wound_down else Ending.UNKNOWN, steps=make_steps(starts, last_line)
        )
    end, text = failures[0]
    failing = max((number for number, _ in starts if number < end), default=first_line)
    script = next((number for number, name in starts if _SCRIPT.match(name)), first_line)
    return Layout(
        ending=Ending.CANCELLED if text.startswith("#") else Ending.FAILED,
        steps=make_steps(starts, last_line, [end]),
        suspects=(range(failing, end + 1),),
        fallback=range(min(script, failing), end + 1),
    )
