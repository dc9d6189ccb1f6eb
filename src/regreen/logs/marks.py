"""Finds the lines that some rule knows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache

from regreen.logs.log import Log
from regreen.logs.matching import LineFinder, PatternSet
from regreen.logs.prefixes import PREFIX, split_prefixes, unwrapped
from regreen.logs.rules import Role, Rule, Tool
from regreen.logs.tools import TOOLS
from regreen.logs.view import LONGEST_TEXT, Stretch, View

_FLOOD = 2500
"""A rule that has matched this many lines is dropped from the search, which then goes on for the others."""

_LONGEST_BYTES = 2 * LONGEST_TEXT
_STRONG = 44
_FINAL = 72
_RULES = [(rule, tool) for tool in TOOLS for rule in tool.rules]


@dataclass(slots=True, eq=False)
class Mark:
    line: int
    rule: Rule
    tool: Tool
    prefix: str
    text: str
    outage: Rule | None
    """Set when the line also shows infrastructure trouble, whichever rule it fell under."""


_Reading = tuple[Rule, Tool, str, str, Rule | None]


class Reach(Enum):
    """Which rules a search looks for. Every line found is then read by all of them."""

    EXACT = "the formats of known tools, which count wherever they stand"
    STRONG = "wording that marks an error even far from the end"
    ANY = "all that is left"


def find_marks(stretch: Stretch, searches: Iterable[tuple[Reach, range]]) -> list[Mark]:
    """The marks in log order, apart from those in the echo of a step's script."""
    by_line: dict[int, Mark] = {}
    for reach, lines in searches:
        for number, readings in _search(stretch.log, reach, lines):
            for reading in readings:
                rule = reading[0]
                if not rule.followed_by or View(stretch, reading[2]).number_of(
                    rule.followed_by, range(number + 1, number + 1 + rule.reach)
                ):
                    by_line[number] = Mark(number, *reading)
                    break
    for echo in stretch.log.layout.echoes:
        if echo.start in stretch.bounds:
            for number in echo:
                by_line.pop(number, None)
    return [by_line[number] for number in sorted(by_line)]


def _search(log: Log, reach: Reach, lines: range) -> Iterator[tuple[int, list[_Reading]]]:
    sought = _sought(reach)
    counts: Counter[tuple[int, ...]] = Counter()
    hints = True
    while lines and sought:
        for number, line in matching_lines(log, lines, _finder(sought, hints)):
            indexes, readings = _read(line)
            if not sought.isdisjoint(indexes):
                yield number, readings
            counts[indexes] += 1
            if counts[indexes] == _FLOOD:
                # Lines that hold only a hint can flood too.
                sought, lines, hints = sought.difference(indexes), range(number + 1, lines.stop), False
                break
        else:
            return


def matching_lines(log: Log, lines: range, finder: LineFinder) -> Iterator[tuple[int, bytes]]:
    return ((number, line[:_LONGEST_BYTES].rstrip()) for number, line in log.search(finder, lines))


def is_noise(text: str) -> bool:
    found = _patterns().matches(unwrapped(text).encode())
    return text.startswith("##[") or any(_RULES[index][0].role is Role.NOISE for index in found)


def any_of(patterns: list[str]) -> str:
    """One pattern for many, in which the anchored ones may follow a wrapper's prefix."""
    unnamed = (re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in patterns)
    # Rules see lines without trailing blanks, but the buffer has them.
    plain = [re.sub(r"(?<!\\)\$(?=[|)]|$)", "[ \t]*$", pattern) for pattern in unnamed]
    anchored = "|".join(f"(?:{pattern[1:]})" for pattern in plain if pattern.startswith("^"))
    loose = (f"(?:{pattern})" for pattern in plain if not pattern.startswith("^"))
    return "|".join([f"^{PREFIX}(?:{anchored})", *loose] if anchored else loose)


@lru_cache(maxsize=4096)
def _read(line: bytes) -> tuple[tuple[int, ...], list[_Reading]]:
    """The rules that match, and what the line may mean, best first: a rule may yet fail on the next lines."""
    text = line.decode(errors="ignore")[:LONGEST_TEXT]
    matches = _patterns().matches
    wrapper, doubtful = split_prefixes(text)
    found = dict.fromkeys(matches(line[len(wrapper) :]), wrapper)
    if wrapper.startswith("##["):
        found = dict.fromkeys(matches(line), wrapper) | found
    if doubtful:
        inner = dict.fromkeys(matches(line[len(wrapper + doubtful) :]), wrapper + doubtful)
        tests = {index: prefix for index, prefix in inner.items() if _RULES[index][0].role >= Role.TEST}
        found = inner | found | (tests if doubtful.endswith(": ") else {})
    holding = (i for i in found if not (unless := _RULES[i][0].unless) or not re.search(unless, text))
    ranked, trouble = _rank(tuple(holding))
    return tuple(found), [(*_RULES[i], found[i], text[len(found[i]) :], trouble) for i in ranked]


@lru_cache(maxsize=4096)
def _rank(indexes: tuple[int, ...]) -> tuple[list[int], Rule | None]:
    ranked = sorted(indexes, key=lambda index: (-_RULES[index][0].role, -_RULES[index][0].strength, index))
    rules = [_RULES[index][0] for index in ranked]
    last = next((at for at, rule in enumerate(rules) if not rule.followed_by), len(rules))
    possible = [index for index in ranked[: last + 1] if _RULES[index][0].role is not Role.NOISE]
    return possible, next((rule for rule in rules if rule.outage), None)


def _reach(rule: Rule, tool: Tool) -> Reach | None:
    if (
        rule.role in (Role.TEST, Role.RECOVERED, Role.ERROR, Role.SUCCESS, Role.SECTION)
        or rule.strength >= _FINAL
    ):
        return Reach.EXACT
    if rule.role is Role.SUMMARY and tool.name and rule.pattern.startswith("^"):
        return Reach.EXACT
    # Rules with no strength only overrule others, so a line with nothing else need not be found.
    return Reach.STRONG if rule.strength >= _STRONG else Reach.ANY if rule.strength else None


@cache
def _sought(reach: Reach) -> frozenset[int]:
    return frozenset(index for index, (rule, tool) in enumerate(_RULES) if _reach(rule, tool) is reach)


@lru_cache(maxsize=8)
def _finder(indexes: frozenset[int], hints: bool) -> LineFinder:
    # Each pattern that is still undecided in the middle of most lines doubles the automaton's states.
    rules = (_RULES[index][0] for index in sorted(indexes))
    return LineFinder(any_of([rule.hint if hints and rule.hint else rule.pattern for rule in rules]))


@cache
def _patterns() -> PatternSet:
    return PatternSet(rule.pattern for rule, _ in _RULES)
