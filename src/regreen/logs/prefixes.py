"""What wrappers put before each line of a tool's output."""

import re

_ANNOTATION = r"##\[(?:error|warning)\]"
_BUILDKIT = r"#\d+ (?:\d+\.\d+ )?|\d+\.\d\d+ "
_COMPOSE = r"[A-Za-z][\w.-]*(?:[-_]\d+ +|  +)\| ?"
_GO_LOG = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d "
_TURBOREPO = r"[@a-z][\w/.-]*:[a-z][\w:-]*: "
_SCOPED_NX_OR_PNPM = r"(?:@[\w/.-]+|[\w.-]+/[\w/.-]+ [a-z][\w:-]*): "
_CERTAIN = "|".join((_BUILDKIT, _COMPOSE, _GO_LOG, _TURBOREPO, _SCOPED_NX_OR_PNPM))
# `web: ` and `[web] ` may be a wrapper's, or the tool's own `error: ` and `[ERROR] `: rules try both.
_TAG = r" *\[[\w@/:. -]+\] "
_POSSIBLE = rf"{_TAG}|[a-z][\w/.-]*: "

PREFIX = rf"(?:{_ANNOTATION})?(?:{_CERTAIN}){{0,2}}(?:{_POSSIBLE})?"

ANNOTATED = re.compile(_ANNOTATION)
BUILD_STAGE = re.compile(r"#\d+ ")
VARYING = re.compile("|".join((_BUILDKIT, _TAG, _GO_LOG)))
"""Prefixes that change from line to line. The others name the container or task that printed the line."""

_PREFIXES = re.compile(rf"((?:{_ANNOTATION})?(?:{_CERTAIN}){{0,2}})({_POSSIBLE})?")
_CONTAINER = re.compile(_COMPOSE)


def split_prefixes(text: str) -> tuple[str, str]:
    """The prefix that is certainly a wrapper's, and a further one that may be."""
    match = _PREFIXES.match(text, 0, 200)
    assert match
    return match[1], match[2] or ""


def unwrapped(text: str) -> str:
    return text[len(split_prefixes(text)[0]) :]


def container_of(prefix: str) -> str | None:
    return prefix.split()[0] if _CONTAINER.match(prefix) else None
