"""Control flow that is put around or before checks that were there."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.skips import mark_on
from regreen.weakening.statements import Statement
from regreen.weakening.strength import is_assertion

_LEAVES = re.compile(
    r"(if\b.*[:)] ?\{? ?)?(return( None| Ok\(\(\)\)| done\(\)| t\.end\(\)| Promise\.resolve\(\))?"
    r"|continue);?( ?\})?"
)
_BLOCK = re.compile(r"(\} ?)?(if|else|elif|for|while|with|try|except|catch|switch|case)\b")
_ENVIRONMENT = re.compile(
    r"(?i)platform|environ|\benv\b|getenv|GOOS|GOARCH|cfg!|windows|version|\bCI\b|\btrue\b"
)
_CATCHES_ALL = re.compile(
    r"except( .*\b(AssertionError|Exception|BaseException)\b.*)?:|(\} ?)?catch ?(\((\w+(: \w+)?"
    r"|.*\b(Assertion\w*|Throwable|Error) \w+)\))? ?\{"
)
_REPORTS = re.compile(
    r"\b(raise|throw|fail|reject|assert\w*|expect)\b|done\(\w|^last\w* =|\.(append|push|add)\("
)
_SWALLOWS = re.compile(
    r"with .*(suppress\(.*(AssertionError|\bException)|raises\(AssertionError)|.*catch_unwind\("
)


def bypassed_checks(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    was = grouped((each for each in changes.old if each.changed), "hunk")
    for new in changes.new:
        if not new.changed or not changes.tests_with(new) or new.test in fates.brand_new:
            continue
        origin, earlier = changes.origins.get(new), was[new.hunk]
        if origin and origin.parent and new.parent and changes.moves.get(origin.parent) is new.parent:
            continue
        if new.code.startswith(("try", "with", "let")) and _swallows(new) and _guards_checks(changes, new):
            if not any(map(_swallows, earlier)):
                yield new.weakens(Kind.IGNORED_FAILURE, "a failed assertion is caught")
        elif new.code.startswith("if") and _is_lone_if(new) and _guards_checks(changes, new):
            if not any(each.is_branch or mark_on(changes, each) for each in earlier):
                yield new.weakens(Kind.SKIP, "checks now run only on a condition")
        elif _leaves_early(changes, new) and not any(
            _LEAVES.fullmatch(old.code) or mark_on(changes, old) or old.is_branch for old in earlier
        ):
            yield new.weakens(Kind.SKIP, "the test ends before its checks")


def _guards_checks(changes: Changes, opener: Statement) -> bool:
    """Whether its block holds checks that were not in one like it before."""
    origin = changes.origins.get(opener)
    for each in opener.body():
        old = changes.origins.get(each)
        if old and (each.test_name is not None or is_assertion(each)) and origin not in list(old.parents()):
            return True
    return False


def _after_block(opener: Statement) -> Statement | None:
    return next((each for each in opener.following() if each.indent <= opener.indent), None)


def _swallows(opener: Statement) -> bool:
    handler = _after_block(opener) if re.match(r"try\b", opener.code) else None
    if handler is None:
        return bool(_SWALLOWS.match(opener.code))
    after = _after_block(handler) if handler.code.startswith("except") else None
    # A loop that tries until a deadline is a wait, provided that it fails in the end.
    loop = opener.parent if opener.parent and re.match(r"(for|while)\b", opener.parent.code) else None
    ending = [*islice(after.following(), 3), after] if loop and after and after.changed else []
    return bool(_CATCHES_ALL.match(handler.code)) and not any(
        _REPORTS.search(each.code) for each in (handler, *handler.body(), *ending)
    )


def _is_lone_if(statement: Statement) -> bool:
    if not statement.is_branch or is_assertion(statement):
        return False
    after = _after_block(statement)
    return not (after and after.is_branch and "el" in after.code[:4] and any(map(is_assertion, after.body())))


def _leaves_early(changes: Changes, statement: Statement) -> bool:
    if not _LEAVES.fullmatch(statement.code) or (statement.previous and is_assertion(statement.previous)):
        return False
    blocks = list(statement.parents())
    function = next((each for each in blocks if not _BLOCK.match(each.code)), None)
    conditions = [each for each in (statement, *blocks[:1]) if each.is_branch or "except" in each.code]
    if any(is_assertion(each) or not each.changed for each in conditions):
        return False
    ahead = islice(statement.following(), MOST_CANDIDATES)
    inside = takewhile(lambda each: not function or each.indent > function.indent, ahead)
    kept = [each for each in inside if each in changes.origins and len(each.key) > 1]
    by_environment = any(_ENVIRONMENT.search(each.code) for each in conditions)
    if "continue" in statement.code and not by_environment:
        return False
    if function and function.test_name is not None:
        return bool(kept)
    # Either the hunk does not reach up to the function, or the function is a helper.
    unseen = function is None or re.search(r"\b(class|describe|mod)\b", function.code)
    return bool(unseen and kept and (by_environment or not conditions or any(map(is_assertion, kept))))
