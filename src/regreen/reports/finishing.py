"""The one gate through which every parser's results pass: clean, redact, summarise, locate, bound."""

import re

from regreen.logs.clean import clean_text
from regreen.logs.locations import locate
from regreen.logs.redact import redact
from regreen.records.testing import TestResult
from regreen.reports import limits
from regreen.reports.messages import summarise

# How ESC reads once it has been through XML: our own stand-in, then pytest's, surefire's and Go's.
_DISGUISED_ESCAPE = re.compile(r"␛|(?:&?#x1B;?|&(?:amp)?#27;|\ufffd)(?=\[[\d;]*[mK])")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def finish(raw: TestResult) -> TestResult:
    """Parsers put whatever the report states in `message`, on any number of lines."""
    name = _one_line(_tidy(raw.name), limits.MAX_NAME) or "(unnamed)"
    stated, detail = _tidy(raw.message), _tidy(raw.detail)
    file, line = _one_line(_tidy(raw.file or ""), limits.MAX_NAME) or None, raw.line
    message = _one_line(stated.partition("\n")[0], limits.MAX_MESSAGE)
    if raw.outcome.is_failure:
        message = _one_line(summarise(name, stated, detail), limits.MAX_MESSAGE)
        if stated not in detail and (stated != message or not detail):
            detail = f"{stated}\n{detail}".rstrip()
        if not (file and line):
            file, line = _place(file, detail or stated)
    return TestResult(
        name=name,
        outcome=raw.outcome,
        attempt=raw.attempt,
        seconds=raw.seconds,
        file=file,
        line=line if file else None,
        message=message,
        detail=limits.shorten(detail, limits.MAX_DETAIL),
    )


def _tidy(text: str) -> str:
    if not text:
        return text
    # Far more is redacted than is kept, so the final cut cannot leave half a secret behind.
    text = _LONE_SURROGATE.sub("\ufffd", limits.shorten(text, limits.MAX_RAW_TEXT))
    return redact(clean_text(_DISGUISED_ESCAPE.sub("\x1b", text))).strip()


def _one_line(text: str, limit: int) -> str:
    line = text.replace("\n", " ")
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _place(file: str | None, trace: str) -> tuple[str | None, int | None]:
    lines = trace.split("\n")
    if not file:
        return locate(lines) or (None, None)
    base_name = re.split(r"[/\\]", file)[-1]
    frame = locate(line for line in lines if base_name in line)
    return file, frame[1] if frame and frame[0].endswith(base_name) else None
