"""A whole patch as statements, with what merely moved told from what came and went."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from regreen.weakening.diffs import FileDiff
from regreen.weakening.paths import Language, is_test_code, language_of
from regreen.weakening.statements import Statement, abridged, read_side, words_in

TESTED = (Language.PYTHON, Language.JAVASCRIPT, Language.GO, Language.RUST, Language.JAVA)

MOST_CANDIDATES = 150
"""How many statements one is compared with, which keeps a huge patch from taking quadratic time."""

_OPENS_TEST = {
    Language.PYTHON: r"(?:async )?def (test\w*)\(",
    Language.JAVASCRIPT: r"(?:await |return )?(?:[xf]?it|x?test|specify|(?:t|Deno|QUnit)\.test|\w+(?:It|Test)"
    r"|(?:it|test)(?:if|[A-Z]\w+)|;?\(.* \? .*\b(?:it|test)\b.*?\))(?!\.(?:describe|step|use|extend"
    r"|before|after|set|slow|info))(?:\.\w+)*"
    r"(?:\(.*\)|`.*`)?\((?:'(.*?)(?<!\\)'|\"(.*?)(?<!\\)\"|`(.*?)`|([\w.]+)(?=, (?:async|function|\(\)))), ",
    Language.GO: r"func (?:\(.*?\) )?((?:Test|Fuzz|Example)(?![a-z]|Main\()\w*)\("
    r"|(?:[ts]\.Run|(?:ginkgo\.)?[FPX]?It)\(\"(.*?)\", func",
}
_MARKS_TEST = re.compile(
    r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Theory|Property"
    r"|\w*[a-z]Test)\b"
    r"|#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|\w+_test)\b|\[(?:Fact|Theory|Test"
    r"|TestMethod|TestCase)\b"
)
_DECLARES = re.compile(r"\b(?:fn|fun|void|def|Task) (?:`(.+?)`|(\w+))")
_GENERATED = re.compile(r"(?i)code generated .*do not edit|@generated|auto-?generated")


@dataclass
class Changes:
    files: list[FileDiff]
    old: list[Statement] = field(default_factory=list)
    new: list[Statement] = field(default_factory=list)
    """Each with its context, and under its file's new name."""

    @cached_property
    def moves(self) -> dict[Statement, Statement]:
        """From an old statement to the same one on the new side."""
        return match_up(self.old, self.new, lambda each: each.key)

    @cached_property
    def origins(self) -> dict[Statement, Statement]:
        return {new: old for old, new in self.moves.items()}

    @cached_property
    def removed(self) -> list[Statement]:
        return [each for each in self.old if each.code and each not in self.moves]

    @cached_property
    def added(self) -> list[Statement]:
        return [each for each in self.new if each.code and each not in self.origins]

    @cached_property
    def commented_out(self) -> list[Statement]:
        comments = {
            (each.hunk, words_in(each.comment)) for each in self.new if each.changed and not each.code
        }
        return [each for each in self.removed if each.words and (each.hunk, each.words) in comments]

    @cached_property
    def new_files(self) -> set[str]:
        return {file.path for file in self.files if not file.old_path}

    @cached_property
    def test_files(self) -> set[str]:
        return {
            file.path for file in self.files if is_test_code(file.old_path or "") or is_test_code(file.path)
        }

    def tests_with(self, statement: Statement) -> bool:
        """Whether it is test code. Rust keeps that beside the code under test."""
        if statement.language not in TESTED:
            return False
        return (
            statement.path in self.test_files
            or (statement.test is not None and statement.language is not Language.PYTHON)
            or any(re.search(r"\b(mod \w*tests?|fn test)", each.code) for each in statement.parents())
        )


def read_changes(files: list[FileDiff]) -> Changes:
    changes = Changes(files)
    numbers = count()
    for file in files:
        old_language, new_language = language_of(file.old_path or ""), language_of(file.new_path or "")
        if _is_generated(file):
            continue
        annotated = any(
            "@Test" in line.text for hunk in file.hunks for line in hunk.lines if line.sign != "+"
        )
        for hunk, number in zip(file.hunks, numbers, strict=False):
            for sign, language, side in ("-", old_language, changes.old), ("+", new_language, changes.new):
                if language and not (file.copied and sign == "-"):
                    statements = read_side(hunk, sign, file.path, language, number)
                    _name_tests(statements, annotated=annotated)
                    side += statements
    # A statement also changes when it only loses a line, or when a comment opens above it.
    for each in (*changes.removed, *changes.added):
        each.changed = True
    return changes


def match_up(
    old: Iterable[Statement], new: Iterable[Statement], key: Callable[[Statement], Hashable]
) -> dict[Statement, Statement]:
    """Pairs statements of equal key, one to one, and the nearest first."""
    pairs: dict[Statement, Statement] = {}
    old, new = list(old), list(new)
    scopes: tuple[Callable[[Statement], Hashable], ...] = (
        lambda each: (each.hunk, each.changed, each.test and each.test.test_name),
        lambda each: (each.path, each.test.test_name) if each.test else each,
        lambda each: (each.hunk, each.changed),
        lambda each: each.hunk,
        lambda each: (each.test and each.test.test_name) or each.path,
        lambda each: each.path,
        lambda each: None,
    )
    for scope in scopes:
        waiting: dict[Hashable, list[Statement]] = defaultdict(list)
        for each in reversed(new):
            waiting[scope(each), key(each)].append(each)
        for each in old:
            if candidates := waiting.get((scope(each), key(each))):
                pairs[each] = candidates.pop()
        taken = set(pairs.values())
        old, new = [each for each in old if each not in pairs], [each for each in new if each not in taken]
    return pairs


def grouped(statements: Iterable[Statement], by: str) -> dict[Hashable, list[Statement]]:
    groups: dict[Hashable, list[Statement]] = defaultdict(list)
    for each in statements:
        groups[getattr(each, by)].append(each)
    return groups


def _is_generated(file: FileDiff) -> bool:
    """A header that the patch adds to an existing file, or to a test, does not count."""
    signs = " -" if file.old_path else "+"
    top = (line for hunk in file.hunks[:1] for line in hunk.lines[:5] if max(line.old, line.new) <= 5)
    return not is_test_code(file.path) and any(
        line.sign in signs and _GENERATED.search(line.text[:200]) for line in top
    )


def _name_tests(statements: list[Statement], *, annotated: bool) -> None:
    heading = statements[0].parent if statements else None
    for each in [heading, *statements] if heading else statements:
        if pattern := _OPENS_TEST.get(each.language):
            if each.code and (opening := re.match(pattern, abridged(each.text))):
                each.test_name = next(filter(None, opening.groups()), "")
        elif _MARKS_TEST.match(each.code) or (each.is_annotation and " @Test" in each.code):
            named = next(filter(None, (_DECLARES.search(one.text) for one in (each, each.subject))), None)
            opener = each if _DECLARES.search(each.code) else each.subject
            opener.test_name = (named[1] or named[2]) if named else ""
        elif not annotated and (by_name := re.match(r"public void (test\w*)\(\)", each.code)):
            each.test_name = by_name[1]
