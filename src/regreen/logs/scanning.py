"""Runs a table of line patterns over a whole log, whatever wrapper printed the lines."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

from regreen.logs.log import Log
from regreen.logs.marks import any_of
from regreen.logs.matching import LineFinder, PatternSet
from regreen.logs.prefixes import split_prefixes
from regreen.logs.view import LONGEST_TEXT

_MOST_REMEMBERED = 8192


class HasPattern(Protocol):
    @property
    def pattern(self) -> str:
        """Written as for `regreen.logs.rules`."""


_Rule = TypeVar("_Rule", bound=HasPattern)


class Fit(NamedTuple, Generic[_Rule]):
    rule: _Rule
    match: re.Match[str]
    prefix: str


class Place:
    """Where a scan is. It changes as the scan goes on."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.line = self.step_start = log.first_line
        self.echoed = False
        """True in the copy of a step's script."""
        self.block = b""
        self.offset = 0

    def lines(self, count: int) -> list[str]:
        """This line and the next few, without the cost of splitting a whole block as `Log.line` does."""
        lines, start = [], self.offset
        for number in range(self.line, self.line + count):
            end = self.block.find(b"\n", start)
            lines.append(self.block[start:end].decode() if end >= 0 else self.log.line(number))
            start = end + 1 or len(self.block)
        return lines


class Scanner(Generic[_Rule]):
    """Compiles its patterns when first used."""

    def __init__(self, rules: Sequence[_Rule]) -> None:
        self._rules = rules
        self._compiled = cache(lambda index: re.compile(rules[index].pattern))
        self._known: dict[bytes, list[Fit[_Rule]]] = {}

    def scan(self, place: Place) -> Iterator[list[Fit[_Rule]]]:
        """Move `place` to each line that some rule knows, and yield its rules in the table's order."""
        starts = sorted((step.first_line for step in place.log.steps), reverse=True)
        echoes = sorted(place.log.layout.echoes, key=lambda echo: -echo.start)
        for block in place.log.blocks():
            place.block, place.offset, line = block.text, 0, block.first_line
            for offset, fits in self._known_lines(block.text):
                line += block.text.count(b"\n", place.offset, offset)
                while starts and starts[-1] <= line:
                    place.step_start = starts.pop()
                while echoes and echoes[-1].stop <= line:
                    echoes.pop()
                place.line, place.offset, place.echoed = line, offset, bool(echoes) and line in echoes[-1]
                yield fits

    def _known_lines(self, text: bytes) -> Iterator[tuple[int, list[Fit[_Rule]]]]:
        known, start = self._known, 0
        while (end := text.find(b"\n", start)) >= 0:
            # Such lines come in runs, and a repository's jobs repeat them: a look-up beats a search.
            if (fits := known.get(text[start:end])) is None:
                if not (span := next(self._finder.spans(text, start), None)):
                    return
                start, end = span
                line = text[start : min(end, start + 4 * LONGEST_TEXT)]
                if (fits := known.get(line)) is None:
                    if len(known) >= _MOST_REMEMBERED:
                        known.clear()
                    fits = known[line] = self._fits(line)
            if fits:
                yield start, fits
            start = end + 1

    def _fits(self, line: bytes) -> list[Fit[_Rule]]:
        text = line.decode(errors="ignore")[:LONGEST_TEXT]
        wrapper, doubtful = split_prefixes(text)
        prefixes = [wrapper, wrapper + doubtful] if doubtful else [wrapper]
        return [
            Fit(self._rules[index], match, prefix)
            for prefix in (reversed(prefixes) if doubtful.endswith(": ") else prefixes)
            for index in sorted(self._patterns.matches(line[len(prefix) :]))
            if (match := self._compiled(index).search(text[len(prefix) :]))
        ]

    @cached_property
    def _finder(self) -> LineFinder:
        return LineFinder(any_of([rule.pattern for rule in self._rules]))

    @cached_property
    def _patterns(self) -> PatternSet:
        return PatternSet(rule.pattern for rule in self._rules)
