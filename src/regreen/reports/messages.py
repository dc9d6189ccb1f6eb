"""Picks the one line that says what went wrong out of a failure's texts."""

import re
from itertools import islice, takewhile

UNRECORDED_ATTEMPT = "failed and was retried; the report does not say why"

_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception|Exit|Failed)\b")
_PYTEST_EXPLANATION = re.compile(r"(?m)^E {2,}\S.*(?:\nE(?: .*)?$)*")
_PYTHON_EXCEPTION = re.compile(r'(?m)^ +File ".*(?:\n(?: .*)?$)*(?:\n(\S.*))?')
_GO_PANIC = re.compile(r"(?m)^panic: .*")
_SAYS_NOTHING = re.compile(
    r"(?i)(?:(?:test )?(?:failed|failure|error)|exited with (?:error )?code \d+|null)?[.:]?"
    r"|thread '.*' (?:\(\d+\) )?panicked at \S+"
)
_PREAMBLE = re.compile(
    r"=== [A-Z]+ |--- FAIL|Error Trace:|● |(?:FAILED:|\S+:\d+:?)$|\S+:\d+:\d+ › |# \S+(?: \[\S+\])?$"
    r"|thread '.*' (?:\(\d+\) )?panicked at \S+$|Failure/Error:|running \d+ tests?$"
    r"|Test method \S+ threw exception:$"
)
_FRAME = re.compile(r"at \S|❯ |\S+:\d+(?::in .*)?$|Test: ")
_DOTTED_FRAME = re.compile(r"at [\w$<>`+]+\.\S+ ?\(")
_ALARM = re.compile(r"(?i)error|fail|assert|panic|fatal|exception")
_COMPARISON = re.compile(r"(?i)(?:expected|actual|but(?: was)?|received|got|left|right) *:")
_MOST_LINES_JOINED = 4


def summarise(name: str, stated: str, detail: str) -> str:
    """`stated` is the report's own message, which may be blank, a mere "Failed", or a whole traceback."""
    if raised := _python_error(detail, stated) or _python_error(stated, stated):
        return raised
    if not _SAYS_NOTHING.fullmatch(stated):
        # The trace often opens with the same words, after the exception's type.
        opening = detail.partition("\n")[0]
        typed = _EXCEPTION.match(opening) and opening.endswith(": " + stated.partition("\n")[0])
        return _opening(name, detail if typed else stated) or stated
    if panic := _GO_PANIC.search(detail):
        return panic[0]
    return _opening(name, detail) or stated or "failed without a message"


def find_alarm(output: str) -> str:
    """The first line of a test's captured output that sounds like an error."""
    return next((line for line in output.split("\n") if _ALARM.search(line)), "")


def _python_error(text: str, stated: str) -> str:
    """The last of a chain of exceptions is the one that failed the test, unless the report names another."""
    blocks = [[line[1:].strip() for line in block.split("\n")] for block in _PYTEST_EXPLANATION.findall(text)]
    # A syntax error is explained with its source line first.
    errors: list[str] = [lines[-1] if lines[0].startswith('File "') else lines[0] for lines in blocks]
    if not errors and "Traceback (most recent call last)" in text:
        errors = list(filter(None, _PYTHON_EXCEPTION.findall(text)))
    named = stated.partition("\n")[0]
    return named if named in errors else "".join(errors[-1:])


def _opening(name: str, text: str) -> str:
    lines = (" ".join(line.split()) for line in text.split("\n"))
    useful = [line for line in lines if line and line != name and not _PREAMBLE.match(line)]
    if not useful or _DOTTED_FRAME.match(useful[0]):
        return ""
    first, *rest = islice(useful, _MOST_LINES_JOINED)
    # "Expected: 2" and "Not equal:" mean little without the lines after them.
    if first.endswith(":"):
        return " ".join([first, *takewhile(lambda line: not _FRAME.match(line), rest)]).removesuffix(":")
    return " ".join([first, *takewhile(_COMPARISON.match, rest)])
