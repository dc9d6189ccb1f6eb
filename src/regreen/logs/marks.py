"""Finds the lines that some rule knows, in one pass over the log."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from regreen.logs.log import Log
from regreen.logs.matching import LineFinder, PatternSet
from regreen.logs.prefixes import PREFIX, split_prefixes, unwrapped
from regreen.logs.rules import Role, Rule, Tool
from regreen.logs.tools import TOOLS
from regreen.logs.view import LONGEST_TEXT, Stretch, View

_KEPT_AT_EACH_END = 2500
"""Per rule, so that a flood of one kind of line neither fills memory nor hides a rarer kind."""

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


def find_marks(stretch: Stretch) -> list[Mark]:
    heads: dict[Rule, list[Mark]] = defaultdict(list)
    tails: dict[Rule, deque[Mark]] = defaultdict(lambda: deque(maxlen=_KEPT_AT_EACH_END))
    bounds = stretch.bounds
    echoes = [
        echo for echo in stretch.log.layout.echoes if echo.start < bounds.stop and echo.stop > bounds.start
    ]
    for number, line in matching_lines(stretch.log, bounds, _finder()):
        while echoes and echoes[0].stop <= number:
            del echoes[0]
        if echoes and number in echoes[0]:
            continue
        for reading in _readings(line):
            rule = reading[0]
            below = range(number + 1, number + 1 + rule.reach)
            if not rule.followed_by or View(stretch, reading[2]).number_of(rule.followed_by, below):
                (heads if len(heads[rule]) < _KEPT_AT_EACH_END else tails)[rule].append(
                    Mark(number, *reading)
                )
                break
    marks = [mark for kept in (*heads.values(), *tails.values()) for mark in kept]
    marks.sort(key=lambda mark: mark.line)
    stretch.landmarks = [(mark.line, mark.text) for mark in marks if mark.rule.role is not Role.CLUE]
    return marks


def matching_lines(log: Log, lines: range, finder: LineFinder) -> Iterator[tuple[int, bytes]]:
    for block in log.blocks(lines.start, lines.stop - 1):
        text = block.text
        number = max(block.first_line, lines.start)
        counted = len(text) - len(text.split(b"\n", number - block.first_line)[-1])
        for start, end in finder.spans(text, counted):
            number += text.count(b"\n", counted, start)
            counted = start
            if number >= lines.stop:
                return
            yield number, text[start : min(end, start + 4 * LONGEST_TEXT)]


def is_noise(text: str) -> bool:
    found = _patterns().matches(unwrapped(text).encode())
    return text.startswith("##[") or any(_RULES[index][0].role is Role.NOISE for index in found)


def any_of(patterns: list[str]) -> str:
    """One pattern for many, in which the anchored ones may follow a wrapper's prefix."""
    plain = [re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in patterns]
    anchored = "|".join(f"(?:{pattern[1:]})" for pattern in plain if pattern.startswith("^"))
    loose = (f"(?:{pattern})" for pattern in plain if not pattern.startswith("^"))
    return "|".join([f"^{PREFIX}(?:{anchored})", *loose])


@lru_cache(maxsize=4096)
def _readings(line: bytes) -> list[_Reading]:
    """What the line may mean, best first. Only a rule that depends on later lines has others after it."""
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
    ranked, trouble = _rank(tuple(found))
    return [(*_RULES[index], found[index], text[len(found[index]) :], trouble) for index in ranked]


@lru_cache(maxsize=4096)
def _rank(indexes: tuple[int, ...]) -> tuple[list[int], Rule | None]:
    ranked = sorted(indexes, key=lambda index: (-_RULES[index][0].role, -_RULES[index][0].strength, index))
    rules = [_RULES[index][0] for index in ranked]
    last = next((at for at, rule in enumerate(rules) if not rule.followed_by), len(rules))
    possible = [index for index in ranked[: last + 1] if _RULES[index][0].role is not Role.NOISE]
    return possible, next((rule for rule in rules if rule.outage), None)


@cache
def _finder() -> LineFinder:
    # Rules with no strength of their own only overrule others, so a line with nothing else need not be found.
    wanted = (rule for rule, _ in _RULES if rule.strength or rule.role in (Role.SUCCESS, Role.RECOVERED))
    return LineFinder(any_of([rule.pattern for rule in wanted]))


@cache
def _patterns() -> PatternSet:
    return PatternSet(rule.pattern for rule, _ in _RULES)
