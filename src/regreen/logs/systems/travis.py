"""Travis CI. Its script phase goes on after a command fails, so several steps may have failed."""

import re
from collections.abc import Sequence

from regreen.logs.layout import Ending, Layout, Marker, lines_of, make_steps

FOLDS = re.compile(rb"travis_(?:time|fold):(?:start|end):[^\r\n]*\r?")
SIGNS = (
    b"travis_fold:",
    b"travis_time:",
    b"Using worker: ",
    b"Worker information",
    b"Done. Your build exited",
)
_STOPPED = (
    r"No output has been received|The job exceeded the max|The log length has exceeded|Your build has been"
)
# The result of a command of several lines begins with the command's last line.
MARKERS = rf'\$ |The command "|Done\. Your build|Done: Job|{_STOPPED}|(?:fi|done|\}}|)" (?:exited|failed)'

_RESULT = re.compile(r'" (?:(?:failed and )?exited with (\d+)(?: during \S*)?|failed \d+ times)\.?$')


def layout(markers: Sequence[Marker], first_line: int, last_line: int) -> Layout:
    starts: list[Marker] = []
    commands: list[Marker] = []
    failed_at = []
    reported = ""
    for number, text in markers:
        if text.startswith("$ "):
            commands.append((number, text[2:]))
        elif text.startswith('The command "'):
            reported = _RESULT.sub("", text.removeprefix('The command "'))
        if result := _RESULT.search(text):
            starts += _through_command(commands, reported, after=starts[-1][0] if starts else first_line - 1)
            starts.append((number + 1, ""))
            commands = []
            failed_at += [number] if result[1] != "0" else []
    steps = tuple(step for step in make_steps(starts + commands, last_line, failed_at) if step.name)
    endings = [text for _, text in markers if re.search(rf"Done[.:] |{_STOPPED}", text)]
    if endings and "Your build exited with 0" in endings[-1]:
        return Layout(ending=Ending.PASSED, steps=steps)
    suspects = tuple(lines_of(step) for step in steps if step.failed)
    if not endings and not suspects and starts:
        suspects = (range(starts[-1][0], last_line + 1),)
    if endings and re.match(_STOPPED, endings[0]) and commands:
        suspects += (range(commands[-1][0], last_line + 1),)
    return Layout(
        ending=Ending.FAILED if endings or failed_at else Ending.UNKNOWN,
        steps=steps,
        suspects=suspects,
        cut_short=not endings,
    )


def _through_command(commands: list[Marker], reported: str, after: int) -> list[Marker]:
    """Drop what came after the reported command: yarn and scripts echo their own "$ " lines."""
    wanted = reported.removeprefix("eval ").strip()[:60]
    for index in reversed(range(len(commands))):
        if commands[index][1].strip()[:60] == wanted:
            return commands[: index + 1]
    return commands or [(after + 1, wanted)]
