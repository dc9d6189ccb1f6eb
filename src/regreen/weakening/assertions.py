"""Assertions that were deleted or loosened, rather than moved, restyled or given a new expected value."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from regreen.weakening.changes import Changes, grouped
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.statements import Statement, likeness
from regreen.weakening.strength import Assertion, how_loosened, is_assertion, telling, widens_a_number

_MOST_CANDIDATES = 150
_ALIKE = 0.5
_COVERED = 0.8
_CHECKS_BY_NAME = re.compile(
    r"(?i)(\b|_)(check|verify|validate|ensure|expect|compare|must|require|should|wait|poll|eventually|until|findBy)"
    r"\w*!?\("
)
_DEFINES = re.compile(
    r"\b(?:def|fn|func|function|void|fun|macro_rules!) (?:\(.*?\) )?(\w+)|(?:const|let) (\w+) ="
)
_PLUMBING = re.compile(r"if .*\berr != nil \{|.*\.(NoError|NilError|ifError|error)\(")


def weakened_assertions(changes: Changes, deleted_tests: set[Statement]) -> Iterator[Weakening]:
    before, after = (
        _assertions(changes, changes.old, changes.moves),
        _assertions(changes, changes.new, changes.origins),
    )
    # A Go `if` stays in place when only the `t.Fatal` under it goes.
    before += [
        Assertion(old)
        for old, new in changes.moves.items()
        if old.code.startswith("if ")
        and is_assertion(old)
        and not is_assertion(new)
        and changes.tests_with(old)
    ]
    before = [each for each in before if each.statement.test not in deleted_tests and not each.is_vacuous]
    pairs = _pair(before, after)
    taken = set(pairs.values())
    spare = grouped((each.statement for each in after if each not in taken), "hunk")
    for old, new in pairs.items():
        how = how_loosened(old, new) if _is_about_the_same(old, new) else None
        # One exact comparison may well be split into several that are each less.
        others = [Assertion(each) for each in spare[new.statement.hunk][:_MOST_CANDIDATES]]
        if how and not _is_split(old, new, others):
            yield new.statement.weakens(Kind.LOOSENED_ASSERTION, how)
    stand_ins = _StandIns(changes, [each for each in after if each not in taken])
    for old in before:
        if old not in pairs and not stand_ins.account_for(old):
            yield old.statement.weakens(Kind.DELETED_ASSERTION, "an assertion is gone")
    yield from _tolerances(changes)


def _assertions(
    changes: Changes, side: list[Statement], moved: dict[Statement, Statement]
) -> list[Assertion]:
    return [
        Assertion(each)
        for each in side
        if each.changed and each not in moved and changes.tests_with(each) and is_assertion(each)
    ]


def _pair(before: list[Assertion], after: list[Assertion]) -> dict[Assertion, Assertion]:
    """The most alike first. Within a hunk, any assertion may take another's place."""
    nearby: dict[Hashable, list[Assertion]] = defaultdict(list)
    for new in after:
        for place in (new.statement.hunk, *new.words):
            nearby[place].append(new)
    scored = []
    for old in before:
        here = nearby[old.statement.hunk]
        if len(here) > _MOST_CANDIDATES:
            here = sorted(here, key=lambda new: abs(new.statement.line - old.statement.line))
        rarest = sorted(filter(None, (nearby.get(word) for word in sorted(old.words))), key=len)[:2]
        for new in dict.fromkeys(each for group in (here, *rarest) for each in group[:_MOST_CANDIDATES]):
            score = likeness(old.words, new.words)
            same_test = _test_name(old) == _test_name(new)
            same_place = old.statement.hunk == new.statement.hunk and same_test
            if same_place or score >= _ALIKE:
                distance = abs(new.statement.line - old.statement.line)
                scored.append((-score - 0.3 * same_place - 0.1 * same_test, distance, len(scored), old, new))
    pairs: dict[Assertion, Assertion] = {}
    taken = set()
    for *_, old, new in sorted(scored):
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def _test_name(assertion: Assertion) -> str | None:
    """None in a test whose opening changed, which may have been renamed."""
    test = assertion.statement.test
    return test.test_name if test and not test.changed else None


def _is_about_the_same(old: Assertion, new: Assertion) -> bool:
    if new.is_vacuous or new.compares_with_itself:
        return True
    shared = len(old.words & new.words)
    return shared >= max(1, _ALIKE * min(len(old.words), len(new.words))) or not old.words


def _is_split(old: Assertion, new: Assertion, others: list[Assertion]) -> bool:
    missing = old.words - new.words
    related = [each for each in others if each.words & old.words and not each.is_vacuous]
    if any(likeness(each.words, old.words) >= _ALIKE and not how_loosened(old, each) for each in related):
        return True
    return bool(missing) and _share(missing, frozenset().union(*(each.words for each in related))) >= _COVERED


def _share(words: frozenset[str], among: frozenset[str] | set[str]) -> float:
    return len(words & among) / len(words) if words else 0


class _StandIns:
    """What may do a removed assertion's work: a new one, a helper, a wait or a table of cases."""

    def __init__(self, changes: Changes, spare: list[Assertion]) -> None:
        self._spare = grouped((each.statement for each in spare if not each.is_vacuous), "path")
        self._added = grouped(filter(changes.tests_with, changes.added), "hunk")
        self._written: dict[Hashable, set[str]] = defaultdict(set)
        self._asserting: set[Hashable] = set()
        helpers = set()
        for each in changes.new:
            if each.changed and changes.tests_with(each):
                self._written[each.hunk] |= each.words
                if is_assertion(each) and not Assertion(each).is_vacuous:
                    self._asserting.add(each.hunk)
                    defined = filter(None, (_DEFINES.search(parent.code) for parent in each.parents()))
                    helpers.update(name[1] or name[2] for name in defined)
        self._delegating = {
            each.hunk
            for each in changes.added
            if changes.tests_with(each)
            and not _DEFINES.match(each.code)
            and not is_assertion(each)
            and (
                _CHECKS_BY_NAME.search(each.code) or helpers.intersection(re.findall(r"(\w+)!?\(", each.code))
            )
        } | {
            each.hunk
            for each in changes.added
            if helpers.intersection(re.findall(r"(assert\w+)!?\(", each.code))
        }

    def account_for(self, old: Assertion) -> bool:
        statement = old.statement
        hunk = statement.hunk
        if hunk in self._delegating:
            return True
        if hunk in self._asserting and _share(old.words, self._written[hunk]) >= _COVERED:
            return True
        if _PLUMBING.match(statement.code) and statement.previous and statement.previous.changed:
            return not any(re.search(r"\b_ :?=", each.code) for each in self._added[hunk])
        if statement.test and statement.test.changed:
            return self._is_rewritten(old)
        spare = self._spare[statement.path]
        related = next((each for each in spare if telling(each.words) & old.words), None)
        if related:
            spare.remove(related)
        return related is not None

    def _is_rewritten(self, old: Assertion) -> bool:
        """Its test was judged to live on, elsewhere or in another form."""
        if any(_share(old.words, self._written[hunk]) >= _COVERED for hunk in self._asserting):
            return True
        spare = self._spare[old.statement.path]
        return bool(spare and spare.pop())


def _tolerances(changes: Changes) -> Iterator[Weakening]:
    """Those that are set apart from the assertion that uses them."""
    removed = grouped(changes.removed, "hunk")
    for new in changes.added:
        if changes.tests_with(new) and re.search(r"(?i)tol|eps|decimal|places|max_?diff", new.code):
            shape = re.sub(r"[\d.e-]+", "", new.key)
            for old in removed[new.hunk][:_MOST_CANDIDATES]:
                alike = re.sub(r"[\d.e-]+", "", old.key) == shape
                if alike and not is_assertion(new) and widens_a_number(old.code, new.code, named_only=True):
                    yield new.weakens(Kind.LOOSENED_ASSERTION, "a wider tolerance")
