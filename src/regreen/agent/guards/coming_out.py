"""Rules that may change a result. Each returns the result, with a decision added if it acted."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from regreen.agent.guards.marking import visible
from regreen.agent.tooling import Decision
from regreen.agent.tools.declaring import Output
from regreen.logs.redact import MARKER, redact

MOST_CHARACTERS = 12_000


def _redact(output: Output) -> Output:
    """Markers are counted, not changes: a tool that cuts lines has had to redact them already."""
    data, conclusion, task = safe = _without_secrets([output.data, output.conclusion, output.task])
    output = replace(output, data=data, conclusion=conclusion, task=task)
    count = str(safe).count(MARKER.decode())
    return decided(output, "redaction", "redacted", f"Secrets withheld: {count}.") if count else output


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(each) for each in value]
    return redact(visible(value)) if isinstance(value, str) else value


def _bound(output: Output) -> Output:
    """The end stays too: that is where a command says how it failed."""
    if (excess := len(output.data) - MOST_CHARACTERS) <= 0:
        return output
    half = MOST_CHARACTERS // 2
    said = f"{excess:,} characters were cut from the middle. Ask for a smaller part."
    data = f"{output.data[:half]}\n[…]\n{output.data[-half:]}"
    return decided(replace(output, data=data, note=f"{output.note}\n{said}".strip()), "size", "cut", said)


def decided(output: Output, guard: str, action: str, detail: str) -> Output:
    return replace(output, decisions=(*output.decisions, Decision(guard, action, redact(visible(detail)))))


COMING_OUT: tuple[Callable[[Output], Output], ...] = (_redact, _bound)
"""Redaction comes first, since a cut could leave half of a secret that no pattern knows."""
