"""Runs a table of line patterns over a whole log, whatever wrapper printed the lines."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Generic, NamedTuple, Protocol, TypeVar

from regreen.logs.log import Log
from regreen.logs.marks import any_of, matching_lines
from regreen.logs.matching import LineFinder, PatternSet
from regreen.logs.prefixes import split_prefixes
from regreen.logs.view import LONGEST_TEXT


class HasPattern(Protocol):
    @property
    def pattern(self) -> str:
        """Written as for `regreen.logs.rules`."""


_Rule = TypeVar("_Rule", bound=HasPattern)


class Fit(NamedTuple, Generic[_Rule]):
    rule: _Rule
    match: re.Match[str]
    prefix: str


class Scanner(Generic[_Rule]):
    """Compiles its patterns when first used."""

    def __init__(self, rules: Sequence[_Rule]) -> None:
        self._rules = rules
        self._remembered = lru_cache(maxsize=8192)(
            self._fits
        )  # The jobs of one repository repeat their lines.

    def scan(self, log: Log) -> Iterator[tuple[int, int, bool, list[Fit[_Rule]]]]:
        """Each known line's number, its step's first line, whether it is an echoed script, and its rules."""
        starts = sorted((step.first_line for step in log.steps), reverse=True)
        echoes = sorted(log.layout.echoes, key=lambda echo: -echo.start)
        step = log.first_line
        for number, line in matching_lines(log, range(log.first_line, log.last_line + 1), self._finder):
            while starts and starts[-1] <= number:
                step = starts.pop()
            while echoes and echoes[-1].stop <= number:
                echoes.pop()
            if fits := self._remembered(line):
                yield number, step, bool(echoes) and number in echoes[-1], fits

    def _fits(self, line: bytes) -> list[Fit[_Rule]]:
        text = line.decode(errors="ignore")[:LONGEST_TEXT]
        wrapper, doubtful = split_prefixes(text)
        prefixes = [wrapper, wrapper + doubtful] if doubtful else [wrapper]
        return [
            Fit(self._rules[index], match, prefix)
            for prefix in (reversed(prefixes) if doubtful.endswith(": ") else prefixes)
            for index in sorted(self._patterns.matches(line[len(prefix) :]))
            if (match := re.search(self._rules[index].pattern, text[len(prefix) :]))
        ]

    @cached_property
    def _finder(self) -> LineFinder:
        return LineFinder(any_of([rule.pattern for rule in self._rules]))

    @cached_property
    def _patterns(self) -> PatternSet:
        return PatternSet(rule.pattern for rule in self._rules)
