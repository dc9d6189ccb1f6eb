"""Grows a marked line into the whole error that it belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from regreen.logs.locations import locate, project_path
from regreen.logs.marks import Mark
from regreen.logs.rules import NEXT_LINE
from regreen.logs.view import Stretch, View
from regreen.records.failures import Line

_LONGEST_ERROR = 1500
_LONGEST_INDENTED = 150
_LOOK_BACK = 120
_CONTINUES = re.compile(
    r"\s*(?:at \S|Caused by|\.\.\. |\d* *[|│╵╷]|[\^~]+\s*$|= |--> "
    r"|(?i:note|help|hint|reason|details?|expected"
    r"|actual|received|stack ?trace|stack backtrace|did you mean)\b|#\d+ +0x|from \S+:\d)"
)
_TRACEBACK = re.compile(r"\s*Traceback \(most recent call")
_VALUES = re.compile(
    r"\s*(?:E +)?(?:(?i:expected|received|actual|left|right|got|want|but was|but got)\b.{0,20}?:"
    r"|[-+] ?[^-+\s]|│ +[A-Za-z])"
)
_ONLY_ANNOUNCES = re.compile(r"(?:: error:(?: \[[\w-]+\])?|^AggregateError:|^\W*(?:Error|ERROR|error):)$")
_STEP_MARKER = re.compile(r"##\[|Process completed with exit code|The command \"")


@dataclass(eq=False)
class Finding:
    """Everything is worked out on demand: most marks never get this far, and most findings are not shown."""

    stretch: Stretch
    mark: Mark

    @cached_property
    def view(self) -> View:
        return View(self.stretch, self.mark.prefix)

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The error's non-blank lines, with their numbers."""
        if self.mark.rule.extent and (extent := self.mark.rule.extent(self.view, self.mark.line)):
            numbers = sorted({*extent[:_LONGEST_ERROR], self.mark.line})
            return [(number, text) for number in numbers if (text := self.view.text(number)).strip()]
        above = [
            (n, text) for n in range(self._start(), self.mark.line) if (text := self.view.text(n)).strip()
        ]
        return [*above, (self.mark.line, self.mark.text), *self._below()]

    @cached_property
    def headline(self) -> Line:
        number, text = self._message_line()
        if _ONLY_ANNOUNCES.search(text):
            below = next((line for line in self.lines if line[0] > number), None)
            if below and not _CONTINUES.match(below[1]) and any(map(str.isalpha, below[1])):
                number, text = below
        return Line(number, text.strip())

    def _message_line(self) -> tuple[int, str]:
        for pattern in self.mark.rule.message:
            announces = pattern.endswith(NEXT_LINE)
            search = re.compile(pattern.removesuffix(NEXT_LINE)).search
            for index, (number, text) in enumerate(self.lines[: len(self.lines) - announces]):
                if (announces or number != self.mark.line) and search(text):
                    return self.lines[index + announces]
        return self.mark.line, self.mark.text

    @property
    def message(self) -> str:
        """The headline, and below it the values compared, without which two assertions would read alike."""
        below = [text for number, text in self.lines if number > (self.headline.number or 0)][:12]
        unfinished = self.headline.text.endswith(":")
        values = [
            text.strip() for at, text in enumerate(below) if _VALUES.match(text) or (unfinished and at < 3)
        ][:6]
        return "\n".join([self.headline.text, *values])

    @property
    def place(self) -> tuple[str, int | None] | None:
        texts = [text for _, text in self.lines]
        pattern = self.mark.rule.pattern
        if ("<file>" in pattern or "<line>" in pattern) and (match := re.search(pattern, self.mark.text)):
            # With a line number alone, the file is the heading above it.
            file, line = match.groupdict().get("file", texts[0]), match.groupdict().get("line")
            return project_path(file.strip()), int(line[:9]) if line else None
        if any(map(_TRACEBACK.match, texts[:8])):
            return locate(texts)
        below = (text for number, text in self.lines if number >= (self.headline.number or 0))
        return locate(below) or locate(texts)

    def _start(self) -> int:
        line, rule = self.mark.line, self.mark.rule
        since = re.compile(rule.since) if rule.since else _TRACEBACK
        margin = _indent(self.mark.text)
        for number in range(line - 1, max(line - _LOOK_BACK, self.view.bounds.start - 1), -1):
            text = self.view.text(number)
            if since.match(text):
                return number
            if not rule.since and _indent(text) <= margin and (text.strip() or not self.mark.prefix):
                break
        return line

    def _below(self) -> Iterator[tuple[int, str]]:
        line, rule = self.mark.line, self.mark.rule
        until = re.compile(rule.until).match if rule.until else None
        most = rule.after if rule.after is not None else _LONGEST_ERROR if until else _LONGEST_INDENTED
        margin = _indent(self.mark.text)
        introduces = self.mark.text.rstrip().endswith(":")
        for number in range(line + 1, min(line + most + 1, self.view.bounds.stop)):
            text = self.view.text(number)
            if not text.strip():
                if until and until(text):
                    return
                continue
            if _STEP_MARKER.match(text):
                return
            if until(text) if until else not (introduces or _indent(text) > margin or _CONTINUES.match(text)):
                return
            introduces = text.endswith(":") and _CONTINUES.match(text) is not None
            yield number, text


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
