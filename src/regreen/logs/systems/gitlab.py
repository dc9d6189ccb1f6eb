"""GitLab CI. Its section markers vanish when a log is copied, so steps come from the visible titles."""

import re
from collections.abc import Sequence

from regreen.logs.layout import Ending, Layout, Marker, make_steps

FOLDS = re.compile(rb"section_(?:start|end):\d+:[^\r\n]*\r?")
SIGNS = (b"Running with gitlab-", b"section_start:", b'Executing "step_script"', b"ERROR: Job failed")
_PREPARATION = (
    r'Preparing the "|Preparing environment|Getting source from Git|Restoring cache|Downloading artifacts$'
    r'|Executing "\w+" stage|Resolving secrets'
)
_WIND_DOWN = (
    r"Running after_script|Saving cache for|Uploading artifacts for|Cleaning up (?:project|file based)"
)
MARKERS = rf"\$ |ERROR: Job failed|Job succeeded|Job's log exceeded|(?m:{_PREPARATION})|{_WIND_DOWN}"


def layout(markers: Sequence[Marker], first_line: int, last_line: int) -> Layout:
    starts = [
        (number, text.removeprefix("$ "))
        for number, text in markers
        if not text.startswith(("ERROR: ", "Job"))
    ]
    verdict = next((m for m in reversed(markers) if m[1].startswith(("ERROR: Job", "Job succ"))), None)
    if verdict and verdict[1].startswith("Job succ"):
        return Layout(ending=Ending.PASSED, steps=make_steps(starts, last_line))
    end = next((number for number, text in markers if re.match(_WIND_DOWN, text)), last_line + 1)
    failing = max((number for number, _ in starts if number < end), default=first_line)
    script = next((number for number, text in markers if text.startswith("Executing ")), first_line)
    ending = Ending.UNKNOWN
    if verdict:
        ending = Ending.CANCELLED if verdict[1].endswith("canceled") else Ending.FAILED
    return Layout(
        ending=ending,
        steps=make_steps(starts, last_line, [failing] if verdict else []),
        suspects=(
            range(failing, end),
            *([range(verdict[0], last_line + 1)] if verdict and verdict[0] >= end else []),
        ),
        fallback=range(min(script, failing), end),
        cut_short=not verdict,
    )
