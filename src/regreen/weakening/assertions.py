"""Assertions that were deleted or loosened, rather than moved, restyled or given a new expected value."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.loosening import how_loosened, is_more_tolerant
from regreen.weakening.statements import Statement, likeness, words_in
from regreen.weakening.strength import Assertion, is_assertion, telling

_ALIKE = 0.5
_COVERED = 0.8
_CHECKS_BY_NAME = re.compile(
    r"(?i)\b((?:[a-z]*_)?(?:assert|check|verify|validate|ensure|expect|compare|must|should|poll"
    r"|eventually|until"
    r"|require(?!\()|wait(?!ForTimeout|\()|find(?:All)?By)\w*)!?\("
)
_LIBRARY_ASSERTION = re.compile(
    r"\bexpect\(|assert(?:True|False|That|Raises\w*|Throws|Null|IsNone|Warns\w*|_not_called)?!?[( ]"
)
_DEFINES = re.compile(
    r"\b(?:def|fn|func|function|void|fun|macro_rules!) (?:\(.*?\) )?(\w+)|(?:const|let) (\w+) ="
)
_PLUMBING = re.compile(r"if .*\b\w*[eE]rr != nil \{|.*\.(NoError|NilError|ifError|error)\(|.*Nil\(t, err\)")
_SIZE = re.compile(r"\[\d+\]|\.get\(\d+\)|(?i:\.?(?:len|toHaveLength|length|size)\b(?:\(\d*\))?)")


def weakened_assertions(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    before, after = (
        [Assertion(each) for each in side if changes.tests_with(each) and is_assertion(each)]
        for side in (changes.removed, changes.added)
    )
    before = [each for each in before if each.statement.test not in fates.deleted and not each.is_vacuous]
    pairs = _pair(before, after, fates)
    taken = set(pairs.values())
    spare = [each for each in after if each not in taken and not each.is_vacuous]
    product = frozenset().union(*(each.words for each in changes.removed if not changes.tests_with(each)))
    for old, new in pairs.items():
        how = how_loosened(old, new, product) if _is_about_the_same(old, new) else None
        if how and not _is_split(old, new, spare, product):
            yield new.statement.weakens(Kind.LOOSENED_ASSERTION, how)
    stand_ins = _StandIns(changes, fates, spare)
    for old in before:
        if old not in pairs and not stand_ins.account_for(old):
            yield old.statement.weakens(Kind.DELETED_ASSERTION, "an assertion is gone")
    yield from _disarmed(changes)
    yield from _tolerances(changes, fates)


def _pair(before: list[Assertion], after: list[Assertion], fates: Fates) -> dict[Assertion, Assertion]:
    """The most alike first. Within one test and hunk, any assertion may take another's place."""
    nearby: dict[Hashable, list[Assertion]] = defaultdict(list)
    for new in after:
        for place in ((new.statement.hunk, new.statement.test), *new.words):
            nearby[place].append(new)
    scored: list[tuple[float, int, int, Assertion, Assertion]] = []
    for old in before:
        test = old.statement.test and fates.successors.get(old.statement.test)
        here = nearby[old.statement.hunk, test]
        at = bisect(here, old.statement.line, key=lambda new: new.statement.line)
        here = (
            here[max(0, at - MOST_CANDIDATES // 2) :][:MOST_CANDIDATES]
            if len(here) > MOST_CANDIDATES
            else here
        )
        rarest = sorted(filter(None, (nearby.get(word) for word in sorted(old.words))), key=len)[:2]
        for new in dict.fromkeys(each for group in (here, *rarest) for each in group[:MOST_CANDIDATES]):
            score = likeness(old.words, new.words)
            same_test = new.statement.test is test
            same_place = same_test and old.statement.hunk == new.statement.hunk
            # Tests resemble each other, so one that stays needs a closer match in another.
            if same_place or score >= (_ALIKE if same_test or not test else _COVERED):
                rank = -score - 0.3 * same_place - 0.1 * same_test - 0.05 * (old.strength == new.strength)
                scored.append((rank, abs(new.statement.line - old.statement.line), len(scored), old, new))
    pairs: dict[Assertion, Assertion] = {}
    taken = set()
    for *_, old, new in sorted(scored):
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def _is_about_the_same(old: Assertion, new: Assertion) -> bool:
    if new.is_vacuous or new.compares_with_itself or not old.words:
        return True
    return len(old.words & new.words) >= max(1, 0.4 * min(len(old.words), len(new.words)))


def _is_split(old: Assertion, new: Assertion, spare: list[Assertion], product: frozenset[str]) -> bool:
    """One exact comparison may well become several that are each less."""
    related = [each for each in spare if each.statement.hunk == new.statement.hunk and each.words & old.words]
    related = [each for each in related[:MOST_CANDIDATES] if each.statement.test is new.statement.test]
    if any(
        likeness(each.words, old.words) >= _ALIKE and not how_loosened(old, each, product) for each in related
    ):
        return True
    return _share(old.words - new.words, frozenset().union(*(each.words for each in related))) >= _COVERED


def _share(words: frozenset[str], among: frozenset[str] | set[str]) -> float:
    return len(words & among) / len(words) if words else 0


class _StandIns:
    """What may do a removed assertion's work: a new one, a helper, a wait or a table of cases."""

    def __init__(self, changes: Changes, fates: Fates, spare: list[Assertion]) -> None:
        self._changes, self._fates = changes, fates
        self._spare = grouped((each.statement for each in spare), "path")
        self._added = grouped(filter(changes.tests_with, changes.added), "hunk")
        changed = [each for each in changes.new if each.changed and changes.tests_with(each)]
        asserting = [each for each in changed if is_assertion(each) and not Assertion(each).is_vacuous]
        self._asserting = grouped(asserting, "hunk")
        self._written = {
            hunk: frozenset().union(*(each.words for each in statements))
            for hunk, statements in grouped(changed, "hunk").items()
            if hunk in self._asserting
        }
        slept = {each.hunk for each in changes.removed if re.search(r"(?i)sleep\(", each.code)}
        self._waited_for = {
            hunk: frozenset().union(*(each.words for each in statements))
            for hunk, statements in grouped(changed, "hunk").items()
            if hunk in slept
            and any(re.match(r"(while|loop|select)\b|for \{", each.code) for each in statements)
        }
        openers = {parent for each in asserting for parent in each.parents() if parent.test_name is None}
        helpers = {name[1] or name[2] for each in openers if (name := _DEFINES.search(each.code))}
        was_called = {name for each in changes.removed for name in re.findall(r"(\w+)!?\(", each.code)}
        self._delegating = {
            (each.hunk, each.test)
            for each in filter(changes.tests_with, changes.added)
            if not re.match(r"(async )?(def|fn|func|function)\b", each.code)
            and (
                helpers.intersection(re.findall(r"(\w+)!?\(", each.code))
                or _calls_a_new_check(each, was_called)
            )
        }

    def account_for(self, old: Assertion) -> bool:
        statement = old.statement
        hunk, test = statement.hunk, statement.test and self._fates.successors.get(statement.test)
        if (hunk, test) in self._delegating or old.words & self._waited_for.get(hunk, frozenset()):
            return True
        if _PLUMBING.match(statement.code):
            is_dropped = any(re.search(r"\b_ :?=", each.code) for each in self._added[hunk])
            call = statement.previous if re.search(r"if \w+ != nil|err\)$", statement.code) else statement
            if not is_dropped and call and call.changed and call not in self._changes.moves:
                return bool(self._added[hunk]) or call is not statement
        beside = [each for each in self._asserting[hunk][:MOST_CANDIDATES] if each.test is test]
        if beside and (self._is_merged(old) or self._was_one_branch(old, beside)):
            return True
        is_rewritten = bool(statement.test and (test is None or test.test_name != statement.test.test_name))
        if is_rewritten and any(_share(old.words, words) >= _COVERED for words in self._written.values()):
            return True
        spare = self._spare[statement.path]
        for each in spare[:MOST_CANDIDATES]:
            if is_rewritten or (self._may_be_in(each, test) and telling(each.words) & old.words):
                spare.remove(each)
                return True
        return False

    def _may_be_in(self, statement: Statement, test: Statement | None) -> bool:
        if statement.test and test:
            return statement.test.test_name == test.test_name
        return statement.test not in self._fates.brand_new

    def _is_merged(self, old: Assertion) -> bool:
        """Into a loop, or into a comparison of the whole, which also settles its size."""
        text = _SIZE.sub("", old.statement.text)
        text = re.sub(r"\b\d+\b", "", text) if re.search(r"(?i)len|size", old.statement.code) else text
        return _share(telling(words_in(text)), self._written[old.statement.hunk]) >= _COVERED

    def _was_one_branch(self, old: Assertion, beside: list[Statement]) -> bool:
        branch = old.statement.parent
        if not (branch and branch.is_branch and branch.changed and branch not in self._changes.moves):
            return False
        return any(likeness(telling(each.words), old.words) >= 0.3 for each in beside)


def _calls_a_new_check(statement: Statement, was_called: set[str]) -> bool:
    """By its name alone, a helper or a wait that lies outside the patch."""
    if _LIBRARY_ASSERTION.search(statement.code) or (
        is_assertion(statement) and Assertion(statement).strength
    ):
        return bool(re.search(r"(?i)\b(waitFor|eventually|await\(\))", statement.code))
    return any(name not in was_called for name in _CHECKS_BY_NAME.findall(statement.code))


def _disarmed(changes: Changes) -> Iterator[Weakening]:
    """A Go `if` stays in place when only the `t.Fatal` under it goes."""
    for old, new in changes.moves.items():
        if old.is_branch and changes.tests_with(old) and is_assertion(old) and not is_assertion(new):
            gone = next((each for each in old.body() if each.changed), None)
            if gone and not any(is_assertion(each) or "return " in each.code for each in new.body()):
                yield gone.weakens(Kind.DELETED_ASSERTION, "the check no longer fails the test")


def _tolerances(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    """Those that are set apart from the assertion that uses them."""
    removed = grouped(changes.removed, "hunk")
    for new in changes.added:
        if not changes.tests_with(new) or new.test in fates.brand_new or is_assertion(new):
            continue
        earlier = removed[new.hunk][:MOST_CANDIDATES]
        alike = max(earlier, key=lambda old: likeness(old.words, new.words), default=None)
        was = alike.code if alike and telling(alike.words) & telling(new.words) else None
        is_last_argument = (
            not earlier and new.code.endswith(",") and new.previous and not new.previous.changed
        )
        if (was or is_last_argument) and is_more_tolerant(was or "", new.code):
            yield new.weakens(Kind.LOOSENED_ASSERTION, "a wider tolerance")
