"""Whether an agent's trigger applies. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import re2

from regreen.agentfiles.form import Event, Trigger
from regreen.records.failures import Category

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Occasion:
    """What is not known is None, and no filter matches it."""

    event: Event = "ci_failure"
    branch: str | None = None
    workflow: str | None = None
    paths: Sequence[str] | None = None
    category: Category | None = None
    action: str | None = None


def matches(trigger: Trigger, occasion: Occasion) -> bool:
    filters = (
        (trigger.branches, [occasion.branch]),
        (trigger.workflows, [occasion.workflow]),
        (trigger.paths, occasion.paths or ()),
    )
    return (
        trigger.event == occasion.event
        and (trigger.event != "pull_request" or occasion.action in trigger.actions)
        and (not trigger.categories or occasion.category in trigger.categories)
        and all(
            selects_any(patterns, [each for each in names if each]) for patterns, names in filters if patterns
        )
    )


def selects_any(patterns: Sequence[str], names: Sequence[str]) -> bool:
    """The last pattern that fits decides, and `!` excludes. A list that opens with `!` starts from all."""
    rules = [(not each.startswith("!"), _compiled(each.removeprefix("!"))) for each in reversed(patterns)]
    by_default = patterns[0].startswith("!")
    return any(
        next(
            (wanted for wanted, rule in rules if rule.fullmatch(name.encode(errors="replace").decode())),
            by_default,
        )
        for name in names
    )


def _compiled(pattern: str) -> "re2._Regexp":
    """RE2, since a row of wildcards would take `re` exponential time."""
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", pattern + "**" * pattern.endswith("/"))
    return re2.compile("(?s)" + "".join(_WILDCARDS.get(each) or re2.escape(each) for each in pieces))
