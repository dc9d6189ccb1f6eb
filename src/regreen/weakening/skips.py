"""Tests that are marked so that they no longer run, or so that their failure no longer counts."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.marks import MAY_FAIL, SKIPS, UNMISTAKABLE, Mark, mark_in
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness

_CONDITIONAL = re.compile(
    r"(?i)skip_?(if|unless|on|_)|runIf|importorskip|assum|abled(On|If|For|In)|cfg_attr|requires?_|needs_|only"
    r'(?!\()|xfail\((?!reason|strict|raises|\)|"")|\? |\.skip\((?!reason|""|\))|skip(: (?!true|"")| \})'
    r"|(it|test|describe)If|skip\.If|^@(?!skip\b|xfail\b|disabled\b|ignore\b)\w+$"
)
_NAMES_A_MARK = re.compile(
    r"(?:export )?(?:const |let )?(?!pytestmark|collect_ignore|skip |_)(\w+) = .*(skip|xfail)"
)
_EXPECTS_A_PANIC = re.compile(r"#\[should_panic|@Test\(expected")
_BUILD_TAG = re.compile(r"// ?(go:|\+)build ")
_IN_A_COMMENT = re.compile(r"//@? ?ignore-(test|[a-z\d_]+$)|//[/!] ?```(rust,)?ignore")
_LIST_OF_EXCUSES = re.compile(
    r"(?i)(const |let |var |(\w+ )+)?[\w.]*(skip|xfail|(known|expected)_?fail|flaky|(disabled"
    r"|excluded?|ignored?"
    r"|broken|failing)_?(tests|cases|specs)|(nitpick|linkcheck)_ignore"
    r"|suppress_warnings)\w*(: [^=]+)? (:|\+)?= "
    r"(\w+\(|new \w+\(|(map)?\[\w*\]\w+)?([\[{]|\(\"\",|(?<=\w\())"
)
_VERSION_BOUND = re.compile(r" ([<>]=?) [\w.]*?[(\"']{0,2}(\d[\d., ]*)")
_STRING = re.compile(r"\"([^\"]*)\"|'([^']*)'")


def added_skips(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    yield from _added_marks(changes, fates)
    yield from _wider_conditions(changes)
    yield from _build_conditions(changes, fates)
    yield from _longer_lists(changes)
    yield from _in_comments(changes)


def mark_on(changes: Changes, statement: Statement) -> Mark | None:
    in_tests = statement.path in changes.test_files or changes.tests_with(statement)
    return (
        mark_in(statement.code, statement.language)
        if in_tests or UNMISTAKABLE.match(statement.code)
        else None
    )


def _added_marks(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    aliases = {
        name[1]: mark
        for each in changes.new
        if (name := _NAMES_A_MARK.match(each.code)) and (mark := mark_on(changes, each))
    }

    def marked(side: list[Statement]) -> dict[Statement, Mark]:
        found = {
            each: mark_on(changes, each) or aliases.get(each.code.partition("(")[0].removeprefix("@"))
            for each in side
            if each.changed
        }
        return {each: mark for each, mark in found.items() if mark}

    was = marked(changes.old)
    unused, by_key, by_hunk = dict(was), grouped(was, "key"), grouped(was, "hunk")
    for new, mark in sorted(marked(changes.new).items(), key=lambda each: each[0].test in fates.brand_new):
        # A mark that is only given a name counts where it is used.
        is_definition = bool(_NAMES_A_MARK.match(new.code))
        near = chain(by_key[new.key], by_hunk[new.hunk], was)
        free = (old for old in islice(near, 3 * MOST_CANDIDATES) if old in unused or not new.test)
        earlier = [old for old in free if was[old].kind is mark.kind or was[old] is SKIPS]
        if old := _predecessor(fates, new, earlier):
            if new.test:
                del unused[old]
            if (not is_definition and _is_wider(old, new)) or _has_wider_logic(old, new):
                yield new.weakens(mark.kind, f"{mark.what} in more cases")
        elif not is_definition and not (_is_conditional(new) and _is_in_new_code(changes, fates, new)):
            yield new.weakens(mark.kind, mark.what)


def _predecessor(fates: Fates, new: Statement, earlier: list[Statement]) -> Statement | None:
    """The skip that this one only moves or rewords. One taken from another test is none."""

    def fits(old: Statement) -> bool:
        if old.test and new.test:
            successor = fates.successors.get(old.test)
            return successor is new.test or (
                new.test.changed and (not successor or new.test in fates.brand_new)
            )
        if likeness(old.words, new.words) >= 0.6:
            return new.test is not None or old.test is None or _is_conditional(new)
        return old.hunk == new.hunk and not old.test

    return max(filter(fits, earlier), key=lambda old: likeness(old.words, new.words), default=None)


def _is_conditional(statement: Statement) -> bool:
    if re.search(r"(\(|if )[Tt]rue\b|assumeTrue\(false|Unless\(False", statement.code):
        return False
    blocks = (statement, *statement.parents())
    return bool(_CONDITIONAL.search(statement.code)) or any(
        each.is_branch or each.code.startswith("except") for each in blocks
    )


def _is_wider(old: Statement, new: Statement) -> bool:
    def marks(statement: Statement) -> int:
        return len(re.findall(r"\.(?:skip|xfail)", statement.code))

    return (_is_conditional(old) and not _is_conditional(new)) or marks(new) > marks(old) > 0


def _has_wider_logic(old: Statement, new: Statement) -> bool:
    def gained(pattern: str) -> int:
        return len(re.findall(pattern, new.code)) - len(re.findall(pattern, old.code))

    more, fewer = gained(r" or |\|\||any\("), gained(r" and |&&|all\(")
    if is_inverted := re.search(r"(?i)unless|runIf|assumeTrue", new.code):
        more, fewer = fewer, more
    is_a_list = re.search(r"^@Disabled|^collect_ignore| in [\[({]|any\(", new.code)
    return (
        (more > 0 and fewer <= 0)
        or (fewer < 0 and new.words < old.words)
        or bool(is_a_list and old.words < new.words and max(gained('""'), gained(",")) > 0)
        or (gained("!=") > 0 > gained("==") and not is_inverted)
        or _takes_in_more_versions(*((new, old) if is_inverted else (old, new)))
        or gained("strict=False") > 0
        or (gained("strict=True") < 0 and "xfail" in new.code)
    )


def _takes_in_more_versions(old: Statement, new: Statement) -> bool:
    was, now = (_VERSION_BOUND.search(each.text) for each in (old, new))
    if not (was and now and was[1] == now[1]) or re.search(r"\bnot\b|!", new.code):
        return False
    before, after = ([int(part) for part in re.findall(r"\d{1,9}", each[2])] for each in (was, now))
    return after > before if now[1].startswith("<") else after < before


def _is_in_new_code(changes: Changes, fates: Fates, statement: Statement) -> bool:
    """A new test may say where it can run."""
    if statement.test:
        return statement.test in fates.brand_new
    held = [each for each in statement.subject.body() if each.test_name is not None]
    if statement.subject.changed and held:
        return all(each in fates.brand_new for each in held)
    return statement.path in changes.new_files and not statement.path.endswith("conftest.py")


def _wider_conditions(changes: Changes) -> Iterator[Weakening]:
    """The skip stays as it was, and the `if` above it changes."""
    for old, new in changes.moves.items():
        if old.parent and new.parent and new.parent.changed and new.parent.is_branch and old.parent.is_branch:
            mark = mark_on(changes, new)
            if mark and _has_wider_logic(old.parent, new.parent):
                yield new.parent.weakens(mark.kind, f"{mark.what} in more cases")


def _build_conditions(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    was = grouped((each for each in changes.old if each.changed), "hunk")
    for new in changes.new:
        if not new.changed or new.path in changes.new_files or new.test in fates.brand_new:
            continue
        if new.path.endswith("_test.go") and _BUILD_TAG.match(new.comment):
            beside = [each for each in (new.previous, new.next) if each and _BUILD_TAG.match(each.comment)]
            is_translation = any(not each.changed or "go:" in each.comment for each in beside)
            tags = [each.comment for each in was[new.hunk] if _BUILD_TAG.match(each.comment)]
            if not is_translation and _is_narrower(tags, new.comment):
                yield new.weakens(Kind.SKIP, "a build tag leaves these tests out")
        elif (
            re.match(r"#!?\[cfg\((?!test\))", new.code)
            and new not in changes.origins
            and not mark_on(changes, new)
        ):
            on_tests = (
                new.subject.test_name is not None
                or re.match(r"(pub )?mod \w*test", new.subject.code)
                or (new.code.startswith("#!") and new.path in changes.test_files)
            )
            if on_tests and _is_narrower(
                [each.code for each in was[new.hunk] if "[cfg(" in each.code], new.code
            ):
                yield new.weakens(Kind.SKIP, "the test is built in fewer cases")
        elif _EXPECTS_A_PANIC.match(new.code) and all(each.code in ("@Test", "") for each in was[new.hunk]):
            yield new.weakens(*MAY_FAIL)


def _is_narrower(earlier: list[str], condition: str) -> bool:
    def limits(text: str) -> int:
        text = text.replace("#!", "")
        commas = text.count(",") * (-1 if "any(" in text and "not(" not in text else 1)
        return len(re.findall(r"&&|!|not\(|\bignore", text)) + commas - text.count("||")

    return not earlier or limits(condition) > max(map(limits, earlier))


def _longer_lists(changes: Changes) -> Iterator[Weakening]:
    """A project's own list of what its tests or its docs' checks leave out."""

    def listed(side: list[Statement]) -> dict[str, Statement]:
        return {
            "".join(item): each
            for each in side
            if (each.path in changes.test_files or each.path.endswith("conf.py"))
            and each.language is not Language.CONFIG
            and not each.test
            and any(_LIST_OF_EXCUSES.match(one.code) for one in (each, *each.parents()))
            for item in _STRING.findall(each.text)
        }

    was, now = listed(changes.removed), listed(changes.added)
    for item, statement in now.items():
        if item not in was and len(now) > len(was):
            yield statement.weakens(Kind.WIDENED_IGNORE, "more is left out", item)


def _in_comments(changes: Changes) -> Iterator[Weakening]:
    def marked(side: list[Statement]) -> list[Statement]:
        return [each for each in side if each.changed and _IN_A_COMMENT.search(each.comment)]

    was = grouped(changes.removed, "hunk")
    for new in marked(changes.new)[len(marked(changes.old)) :]:
        # A new example in the docs may well be one that cannot run.
        if new.path not in changes.new_files and (was[new.hunk] or (new.next and not new.next.changed)):
            yield new.weakens(*SKIPS, new.comment)
