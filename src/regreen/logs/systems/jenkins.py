"""Jenkins pipelines and freestyle jobs. A pipeline names its failure only at the very end."""

import re
from collections.abc import Sequence

from regreen.logs.layout import Ending, Layout, Marker, make_steps

SIGNS = (b"[Pipeline] ", b"Started by ", b"Running as SYSTEM", b"marked build as failure")
MARKERS = (
    r"\[Pipeline\] (?:\{ \(|// stage|End of Pipeline)|Stage \".*\" skipped|Finished: [A-Z_]+"
    r"|Build step '.*' marked build as|\[[\w .@-]+\] \$ "
)

_ENDINGS = {"SUCCESS": Ending.PASSED, "ABORTED": Ending.CANCELLED}
_STAGE = re.compile(r"\[Pipeline\] \{ \((.*)\)$|\[[\w .@-]+\] \$ (.*)")


def layout(markers: Sequence[Marker], first_line: int, last_line: int) -> Layout:
    starts: list[Marker] = []
    ran: list[int] = []
    end = last_line + 1
    result = None
    for number, text in markers:
        if stage := _STAGE.match(text):
            starts.append((number, stage[1] or stage[2] or "stage"))
            if number < end and stage[1] != "Declarative: Post Actions":
                ran.append(number)
        elif text.startswith("Stage ") and ran and ran[-1] == starts[-1][0]:
            ran.pop()
        elif text.startswith("Build step "):
            end = min(end, number + 1)
        elif text.startswith("Finished: "):
            result = text.split()[1]
    ending = _ENDINGS.get(result, Ending.FAILED) if result else Ending.UNKNOWN
    if ending is Ending.PASSED:
        return Layout(ending=ending, steps=make_steps(starts, last_line))
    failing = ran[-1] if ran else first_line
    end = min([end, *(number for number, _ in starts if number > failing)])
    closing = next((number for number, text in markers if text.endswith("End of Pipeline")), None)
    return Layout(
        ending=ending,
        steps=make_steps(starts, last_line, [failing] if result else []),
        suspects=(
            range(failing, end),
            *([range(closing, last_line + 1)] if closing and closing >= end else []),
        ),
        # Parallel stages interleave, and `catchError` lets later stages run.
        fallback=range(first_line, end),
        cut_short=not result and bool(starts),
    )
