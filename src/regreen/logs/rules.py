"""The vocabulary in which `regreen.logs.tools` describes what tools print.

A rule's `pattern` is matched by both RE2 and `re`, so it uses neither look-around nor back-references.
Its groups `file` and `line` give the error's place, where the usual `file:line` does not.
If it is anchored, `^` is its first character and holds for all of it: write `^(?:a|b)`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from regreen.logs.view import View
from regreen.records.failures import Category


class Role(IntEnum):
    """What a line tells. When several rules match one line, the highest role wins."""

    CLUE = 1
    """Wording that suggests an error, from no tool in particular."""
    EPILOGUE = 2
    """A consequence: says that something failed, but not what."""
    SUMMARY = 3
    """A tool's closing count of its errors."""
    OUTAGE = 4
    ERROR = 5
    """A known tool's own report of one error."""
    WARNING = 6
    SUCCESS = 7
    """A tool finished well, so errors before this line did not stop it."""
    NOISE = 8
    """Looks alarming and is not: an echoed script, a passing test."""
    TEST = 9
    RECOVERED = 10
    """Names a test that failed and then passed on a retry."""
    SECTION = 11
    """A heading that other rules look up."""


Namer = Callable[[re.Match[str], View, int], str | None]
"""Gives a test's full name from the matching line and its surroundings, or None if it is no test."""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    role: Role
    strength: int
    pattern: str
    category: Category | None = None
    unless: str | None = None
    """The rule does not hold for a line that matches this, which `re` alone reads."""
    hint: str | None = None
    """For a `pattern` that any line may begin to match: a telling part of it, which is quicker to seek."""
    followed_by: str | None = None
    """The rule holds only if one of the next `reach` lines matches this."""
    reach: int = 1
    since: str | None = None
    """The error's text starts at the nearest line above that matches this."""
    until: str | None = None
    """It ends before the next line that matches this. Without it, it ends where the indentation does."""
    after: int | None = None
    """It has at most this many more lines."""
    extent: Callable[[View, int], range | None] | None = None
    """Finds the error's text where the settings above cannot."""
    message: tuple[str, ...] = ()
    """For a heading: patterns for the line below that says what went wrong, best first."""
    name: Namer | None = None
    """Without it, a test's name is the group `test`."""
    symptom: bool = False
    """An outage gives this error too, so a network or disk error close by explains it."""
    outage: str | None = None
    advice: str | None = None
    missing: str | None = None
    """The cause is outside the log: how to capture it."""


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    name: str
    category: Category | None
    rules: tuple[Rule, ...]
    advice: str | None = None
    rerun: Callable[[str], list[str]] | None = None
    """The command that runs one failed test, given its name."""


failed_test = partial(Rule, Role.TEST, 95)
error = partial(Rule, Role.ERROR, 80)
weak_error = partial(Rule, Role.ERROR, 62)
outage = partial(Rule, Role.OUTAGE, 66)
summary = partial(Rule, Role.SUMMARY, 34)
epilogue = partial(Rule, Role.EPILOGUE, 8)
warning = partial(Rule, Role.WARNING, 0)
success = partial(Rule, Role.SUCCESS, 0)
noise = partial(Rule, Role.NOISE, 0)
recovered = partial(Rule, Role.RECOVERED, 0)
section = partial(Rule, Role.SECTION, 0)
clue = partial(Rule, Role.CLUE)

NEXT_LINE = r"\n"
"""Ends a `message` pattern for a line that only announces the message on the next."""
ANY_TEXT = r"\S"
EXCEPTION = r"^\s*(?:[\w$]+(?:\.|::|\\))*\w*(?:Error|Exception|Failure|Failed)\b"
