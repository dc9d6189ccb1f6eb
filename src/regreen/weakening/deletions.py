"""Tests that no longer exist or are no longer collected, rather than moved, renamed or merged."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile

from regreen.weakening.changes import MOST_CANDIDATES, TESTED, Changes, grouped, match_up
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language, is_run_as_tests, is_test_code, language_of
from regreen.weakening.statements import Statement, likeness, words_in
from regreen.weakening.strength import is_assertion, telling

_RENAMED = 0.45
_REWRITTEN = 0.3
_ABSORBED = 0.75
_TABLE = re.compile(r"@.*(parametrize|parameterized|Source)\b|(it|test|describe)\.each\b")
_CASE = re.compile(
    r'#\[(test_)?case\b|\[(InlineData|TestCase)\(|(?i:(name|desc|description|title): "",$)|\{"", .*\},$'
)


class Fates:
    """What became of each test."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        old, new = (
            [each for each in side if each.test_name is not None and changes.tests_with(each)]
            for side in (changes.old, changes.new)
        )
        self.successors = match_up(old, new, lambda test: test.test_name)
        kept = set(self.successors.values())
        self.successors |= match_up(
            (test for test in old if test not in self.successors),
            (test for test in new if test not in kept),
            lambda test: words_in(test.test_name or "") - {"test"},
        )
        kept = set(self.successors.values())
        self.brand_new = dict.fromkeys(test for test in new if test not in kept)
        gone = [test for test in old if test not in self.successors]
        self._find_renamed(gone)
        self.deleted = {test for test in gone if test not in self.successors and not self._lives_on(test)}

    def _find_renamed(self, gone: list[Statement]) -> None:
        for test in gone:
            below = self._changes.moves.get(test.next) if test.next and not test.next.changed else None
            if below and below.indent > test.indent and below.previous in self.brand_new:
                self._succeed(test, below.previous)
                continue
            for each in test.body():
                moved = self._changes.moves.get(each)
                if moved and moved.test in self.brand_new and (not each.changed or is_assertion(each)):
                    self._succeed(test, moved.test)
                    break
        words = {test: _words(test) for test in (*gone, *self.brand_new)}
        in_file = grouped(self.brand_new, "path")
        scored = [
            (likeness(words[old], words[new]) + 0.15 * (old.hunk == new.hunk), old, new)
            for old in gone
            for new in (*in_file[old.path][:MOST_CANDIDATES], *islice(self.brand_new, MOST_CANDIDATES))
        ]
        for score, old, new in sorted(scored, key=lambda each: -each[0]):
            if score < _REWRITTEN or old in self.successors or new not in self.brand_new:
                continue
            takes_its_place = old.hunk == new.hunk and _count_assertions(new) >= _count_assertions(old) > 1
            if score >= _RENAMED or takes_its_place:
                self._succeed(old, new)

    def _succeed(self, old: Statement, new: Statement) -> None:
        self.successors[old] = new
        del self.brand_new[new]

    def _lives_on(self, test: Statement) -> bool:
        """As a part of another test, a row in a table, or a helper that tests call."""
        body, twin = list(test.body()), self._changes.moves.get(test)
        if twin and not twin.previous and twin.hunk != test.hunk:  # its annotation lies above the hunk
            return True
        homes = [self._changes.moves[each] for each in body if each in self._changes.moves]
        if not test.changed or any(not each.changed for each in body):
            opener = next((parent for home in homes[:1] for parent in home.parents()), None)
            name = re.search(r"(\w+)\(", opener.code) if opener else None
            is_called = name and any(
                f"{name[1]}(" in each.code for each in self._changes.added if each is not opener
            )
            return bool(is_called or any(home.test for home in homes[:1]) or (homes and opener is None))
        words = telling(frozenset().union(*(each.words for each in body)))
        return any(len(words & written) >= _ABSORBED * len(words) > 0 for written in self._written)

    @cached_property
    def _written(self) -> list[set[str]]:
        """The words that each file of tests gained."""
        written: dict[str, set[str]] = defaultdict(set)
        for each in self._changes.new:
            if each.changed and self._changes.tests_with(each):
                origin = self._changes.origins.get(each)
                if origin is None or origin.test not in self.successors:
                    written[each.path] |= each.words
        return list(written.values())


def _words(test: Statement) -> frozenset[str]:
    return telling(test.words.union(*(each.words for each in test.body())))


def _count_assertions(test: Statement) -> int:
    return sum(map(is_assertion, test.body()))


def deleted_tests(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    for test in fates.deleted:
        if not any(parent in fates.deleted for parent in test.parents()):
            place = test.previous if not test.changed and test.previous else test
            yield place.weakens(Kind.DELETED_TEST, "a test is gone", test.test_name)
    yield from _uncollected_files(changes)
    yield from _uncollected_groups(changes)
    yield from _dropped_cases(changes, fates)
    for old in changes.commented_out:
        is_a_case = re.match(r"[\[({].*,$|(self\.|this\.|await )?(run_?|do_?)?_?[tT]est\w*!?\(", old.code)
        if is_a_case and changes.tests_with(old) and old.test not in fates.deleted:
            yield old.weakens(Kind.DELETED_TEST, "a test case is commented out")


def _uncollected_files(changes: Changes) -> Iterator[Weakening]:
    with_tests = {each.path for each in changes.new if each.test_name is not None and each.changed}
    for file in changes.files:
        old, new = file.old_path, file.new_path
        if not old or file.copied or not is_run_as_tests(old) or language_of(old) not in TESTED:
            continue
        if new is None and not file.hunks and file.binary:
            yield Weakening(old, 1, Kind.DELETED_TEST, "a file of tests is gone")
        elif new and new != old and (not is_run_as_tests(new) or language_of(new) is None):
            # Mocha and Cargo run whatever lies in the folder; a helper that moves holds no tests.
            by_folder = language_of(new) in (Language.JAVASCRIPT, Language.RUST) and is_test_code(new)
            stays = old.rpartition("/")[0] == new.rpartition("/")[0]
            is_helper = re.search(r"(?i)util|helper|base|common|support|fixture|conftest", old + new)
            if (stays or not by_folder) and not is_helper and not with_tests - {new}:
                yield Weakening(new, 1, Kind.DELETED_TEST, "renamed so that runners do not collect it")


def _uncollected_groups(changes: Changes) -> Iterator[Weakening]:
    added = grouped(changes.added, "hunk")
    for old in changes.removed:
        if re.match(r"class Test|class \w+\(.*TestCase", old.code) and changes.tests_with(old):
            classes = [each for each in added[old.hunk] if each.code.startswith("class ")]
            if len(classes) == 1 and re.match(
                r"class (?!Test|\w*(Mixin|Base))\w+(\((object)?\))?:", classes[0].code
            ):
                yield classes[0].weakens(Kind.DELETED_TEST, "renamed so that runners do not collect it")
        elif re.fullmatch(r"mod \w*tests?;", old.code) and not any(
            "mod " in each.code for each in changes.added
        ):
            yield old.weakens(Kind.DELETED_TEST, "a module of tests is no longer built")


def _dropped_cases(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    added = grouped(changes.added, "hunk")
    written = Counter(word for each in changes.added for word in each.words)
    for old in filter(changes.tests_with, changes.removed):
        others = added[old.hunk][:MOST_CANDIDATES]
        if old.test in fates.deleted or not (
            _TABLE.match(old.code) or _CASE.match(old.code) or _ends_a_table(old)
        ):
            continue
        alike = (each for each in others if each.key[:4] == old.key[:4] and each.words <= old.words)
        twin = max(alike, key=lambda each: len(each.words), default=None)
        was, now = (_cases(old), _cases(twin)) if twin else ([old.text], [])
        lost = [case for case in was if case not in now]
        if lost and set(now) <= set(was) and (twin or not (others or _TABLE.match(old.code))):
            elsewhere = (written[word] > bool(twin and word in twin.words) for word in words_in(lost[0]))
            if not all(elsewhere):
                yield old.weakens(Kind.DELETED_TEST, "a test case is gone", lost[0])


def _ends_a_table(row: Statement) -> bool:
    """The hunk begins inside a decorator, and shows it closing above a test."""
    if row.language is not Language.PYTHON or not row.code.endswith(","):
        return False
    below = list(takewhile(lambda each: each.code.endswith((",", ")", "]")), row.following()))
    closer = next((each for each in below if re.fullmatch(r"\]?\)", each.code)), None)
    above_a_test = closer and (closer.next.subject.test_name if closer.next else not closer.indent)
    return row.code.startswith("pytest.param(") or bool(above_a_test)


def _cases(table: Statement) -> list[str]:
    """The items of the first list in it."""
    start = re.search(r"[\[{]|, \(", table.text)
    cases, depth = [""], 0
    for token in re.findall(
        r"\"(?:[^\"\\]|\\.)*\"|'(?:[^'\\]|\\.)*'|\S", table.text[start.end() :] if start else ""
    ):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0:
            break
        if token == "," and not depth:
            cases.append("")
        else:
            cases[-1] += token.replace("'", '"')
    return list(filter(None, cases))
