"""Lets a rule look around the line that it matched."""

import re
from bisect import bisect_right
from collections.abc import Hashable
from itertools import filterfalse, takewhile

from regreen.logs.log import Log
from regreen.logs.prefixes import ANNOTATED, BUILD_STAGE, VARYING, split_prefixes

LONGEST_TEXT = 1000
"""Rules read, and answers show, this many characters of a line."""

_SEARCHES_KEPT = 32
_MISSES_KEPT = 10_000


class Stretch:
    """Some consecutive lines of a log, and those among them that a rule knows."""

    def __init__(self, log: Log, bounds: range) -> None:
        self.log = log
        self.bounds = bounds
        self._misses: dict[Hashable, set[int]] = {}
        self._landmarks: list[tuple[int, str]] = []
        self._matches: dict[str, list[tuple[int, re.Match[str]]]] = {}

    def misses(self, search: Hashable) -> set[int]:
        """The lines that a search has tried in vain: errors close together look through the same ones."""
        if len(self._misses) > _SEARCHES_KEPT or len(self._misses.get(search, ())) > _MISSES_KEPT:
            self._misses.clear()
        return self._misses.setdefault(search, set())

    def set_landmarks(self, landmarks: list[tuple[int, str]]) -> None:
        self._landmarks, self._matches = landmarks, {}

    def landmark(self, pattern: str, line: int, *, above: bool = False) -> re.Match[str] | None:
        """The nearest known line below, or above, that matches, however far away it is."""
        if (found := self._matches.get(pattern)) is None:
            search = re.compile(pattern).search
            found = self._matches[pattern] = [(n, m) for n, text in self._landmarks if (m := search(text))]
        index = bisect_right(found, line, key=lambda entry: entry[0]) - above
        return found[index][1] if 0 <= index < len(found) else None


class View:
    """The lines around one line, as the tool that printed it wrote them."""

    def __init__(self, stretch: Stretch, prefix: str = "") -> None:
        self.bounds = stretch.bounds
        self.landmark = stretch.landmark
        self._log = stretch.log
        self._prefix = prefix = (
            prefix[annotation.end() :] if (annotation := ANNOTATED.match(prefix)) else prefix
        )
        varying = VARYING.match(prefix)
        self._varies = varying is not None
        self._source = prefix[varying.end() :] if varying else prefix
        self._stage = stage[0] if (stage := BUILD_STAGE.match(prefix)) else ""
        self._misses = stretch.misses

    def text(self, number: int) -> str:
        """A line that another container or task printed in between reads as blank."""
        if number not in self.bounds:
            return ""
        text = self._log.line(number)[:LONGEST_TEXT].rstrip()
        if text.startswith("##[") and (annotation := ANNOTATED.match(text)):
            text = text[annotation.end() :]
        if not self._prefix:
            return text
        if self._stage and not text.startswith(self._stage) and BUILD_STAGE.match(text):
            return ""
        if self._varies and (varying := VARYING.match(text + " ")):
            text = text[varying.end() :]
        if not self._source:
            return text
        if text.startswith(self._source.rstrip()):
            return text[len(self._source) :]
        return "" if split_prefixes(text)[0] else text

    def find(self, pattern: str, numbers: range) -> re.Match[str] | None:
        number = self.number_of(pattern, numbers)
        return None if number is None else re.search(pattern, self.text(number))

    def number_of(self, pattern: str, numbers: range) -> int | None:
        """The first of the given lines that matches. They may run backwards."""
        search = re.compile(pattern).search
        misses = self._misses((pattern, self._source, self._stage, self._varies))
        for number in filterfalse(misses.__contains__, takewhile(self.bounds.__contains__, numbers)):
            if search(self.text(number)):
                return number
            misses.add(number)
        return None
