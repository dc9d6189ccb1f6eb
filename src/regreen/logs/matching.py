"""RE2 over whole buffers: linear on any input, and Python runs only for the lines that match."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import re2

_AT_START = re2._re2.RE2.Anchor.ANCHOR_START


def _options(*, capture: bool = False) -> Any:
    options = re2.Options()
    # Latin-1 mode matches bytes, which keeps the automaton small. A non-ASCII glyph is then several
    # characters, so patterns must put it in a group and never in a character class.
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_nl = True
    options.never_capture = not capture
    options.log_errors = False
    # A third of this holds the automaton's states. When that is full, RE2 drops them all and starts over.
    options.max_mem = 192 << 20
    return options


def compile_linear(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options(capture=True))


class LineFinder:
    """Finds the lines of a buffer in which a pattern matches."""

    def __init__(self, pattern: str) -> None:
        # Anchored behind a lazy "any byte", RE2 reports where a match ends without running a second,
        # backward automaton to learn where it began.
        regex = re2.compile(rf"\C*?(?m:{pattern})".encode(), _options())
        # The wrapper's generator and match object would cost more than the search of a line does.
        self._match = regex._regexp.Match

    def finds(self, text: bytes) -> bool:
        return bool(self._match(_AT_START, text, 0, len(text))[0][1] >= 0)

    def spans(self, text: bytes, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
        """Yield each matching line's start and the position of its newline, which it must have."""
        end = len(text) if end is None else min(end, len(text))
        while start < end and (last := self._match(_AT_START, text, start, end)[0][1]) >= 0:
            line_end = text.find(b"\n", last, end)
            if line_end < 0:
                return
            yield text.rfind(b"\n", 0, last) + 1, line_end
            start = line_end + 1


def detector(pattern: str) -> Callable[[str], bool]:
    """Tells if a line holds a pattern. `re` would try each of many alternatives at each character."""
    finder = cache(lambda: LineFinder(pattern))
    return lambda line: finder().finds(line.encode(errors="replace"))


class PatternSet:
    """Tells which of many patterns match one line."""

    def __init__(self, patterns: Iterable[str]) -> None:
        # One automaton suits anchored patterns, which mostly die within a few bytes. For the others it would
        # spend its time building states, so a filter on their literal parts picks the few worth running.
        self._anchored, self._loose = re2.Set.MatchSet(_options()), re2.Filter()
        self._anchored_indexes: list[int] = []
        self._loose_indexes: list[int] = []
        for index, pattern in enumerate(patterns):
            if pattern.startswith("^"):
                self._anchored.Add(pattern.encode())
                self._anchored_indexes.append(index)
            else:
                self._loose.Add(pattern.encode(), _options())
                self._loose_indexes.append(index)
        self._anchored.Compile()
        if self._loose_indexes:
            self._loose.Compile()

    def matches(self, line: bytes) -> list[int]:
        found = [self._anchored_indexes[index] for index in self._anchored.Match(line) or ()]
        if not self._loose_indexes:
            return found
        return found + [self._loose_indexes[index] for index in self._loose.Match(line) or ()]
