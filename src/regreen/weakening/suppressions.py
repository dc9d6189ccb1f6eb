"""Comments and annotations that silence a linter, a type checker, a formatter or coverage."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice

from regreen.weakening.changes import MOST_CANDIDATES, Changes
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness

_RULES = r"(?P<rules>[\w@/.*-]+(?: ?, ?[\w@/.*-]+)*)"
_IN_BRACKETS = r"(?: ?\[(?P<rules>[^\]]*)\])?"
_LINT = r"(?:es|ox|ts|style)lint[-:]disable"
_FILE_LINT, _LINTER, _TYPES = "a whole file's lint", "the linter", "the type checker"
# What is silenced, and how a comment says so.
_COMMENTS = (
    ("a whole file's type checks", r"@ts-nocheck|pytype: skip-file|@noflow"),
    (
        "a whole file's type checks",
        r"mypy: (?:ignore-|disable-error|allow-|no-)|pyright: (?:basic|\w+ ?= ?false)",
    ),
    (_TYPES, rf"(?:type|pyright|ty|pyrefly): ?ignore{_IN_BRACKETS}"),
    (_TYPES, r"@ts-(?:ignore|expect-error)|\$Flow(?:FixMe|Ignore|ExpectedError)|pyre-(?:ignore|fixme)"),
    (_TYPES, r"pytype: disable|@?phpstan-ignore|@psalm-suppress"),
    (_FILE_LINT, rf"(?:flake8|ruff): ?noqa(?:: ?{_RULES})?"),
    (_FILE_LINT, rf"{_LINT}(?![-\w])(?: (?!--|\*/){_RULES})?"),
    (_FILE_LINT, r"pylint: ?skip-file|biome-ignore-all|deno-lint-ignore-file|lint:file-ignore"),
    (_FILE_LINT, r"eslint [\w@/-]+: ?\W{0,2}(?:off|0)"),
    (_LINTER, r"(?i:noqa)\b(?::? ?(?P<rules>[A-Z]+\d+(?:[, ]+[A-Z]+\d+)*))?"),
    (_LINTER, rf"(?:pylint: ?disable(?:-next)? ?= ?|shellcheck disable=|hadolint ignore=){_RULES}"),
    (_LINTER, rf"(?:rubocop:(?:disable|todo) |noinspection |ruff: ?(?:disable|ignore)\[){_RULES}"),
    (_LINTER, rf"{_LINT}-(?:next-)?line(?: (?!--|\*/){_RULES})?"),
    (_LINTER, rf"nolint\b(?:: ?{_RULES})?"),
    (_LINTER, r"biome-ignore|deno-lint-ignore|lint:ignore|revive:disable|NOLINT|NOSONAR|NOPMD|skipcq"),
    (
        _LINTER,
        r"(?i:checkstyle[:.] ?off)|SUPPRESS CHECKSTYLE|(?:yaml|swift|kt)lint[ :-]disable|jshint ignore",
    ),
    (_LINTER, r"phpcs:(?:ignore|disable)|codespell:ignore|svelte-ignore|cppcheck-suppress"),
    ("a security check", r"#?nosec\b|nosemgrep|gitleaks:allow|checkov:skip|(?:tfsec|trivy|zizmor): ?ignore"),
    ("a security check", r"(?:lgtm|codeql) ?\[|pragma: allowlist secret"),
    ("the formatter", r"fmt: ?(?:off|skip)|isort: ?(?:skip|off)|yapf: disable|prettier-ignore"),
    ("the formatter", r"clang-format off|spotless:off|@formatter:off"),
    (
        "coverage",
        r"pragma:? no ?(?:cover|branch)|(?:istanbul|[cv]8|node:coverage) (?:ignore(?! stop)|disable)",
    ),
    ("coverage", r"LCOV_EXCL_(?:LINE|START)|coverage:ignore"),
)
_ANNOTATIONS = (
    (_LINTER, r"#!?\[(?:cfg_attr\(.*, ?)?(?:allow|expect)\((?P<rules>[\w:, ]*?)(?:, ?reason.*)?\)"),
    (_LINTER, r"@(?:[\w.]+[.:])?Suppress(?:\w*Warnings|Lint)?\((?P<rules>[^)]*)"),
    (_LINTER, r"#\s?pragma (?:warning ?\(?disable|\w+ diagnostic ignored)|\[SuppressMessage"),
    (_LINTER, r"(?P<rules>clippy::\w+),$"),  # in a list that opens above the hunk
    (_TYPES, r"@(?:typing\.)?no_type_check"),
    ("the formatter", r"#!?\[rustfmt::skip"),
    ("coverage", r"#\[(?:coverage\(off|cfg\(not\(tarpaulin)|\[ExcludeFromCodeCoverage"),
    ("warnings", r"(?:@|pytestmark = \[?)pytest\.mark\.filterwarnings\(r?[\"']ignore"),
)
_DIRECTIVES = [(what, re.compile(rf"(?:#|//|/\*+|<!--) ?(?:{pattern})")) for what, pattern in _COMMENTS]
_DENIES = re.compile(r"#!\[(?:deny|forbid)\((.*)\)\]")


@dataclass(eq=False)
class _Suppression:
    statement: Statement
    silences: str
    rules: frozenset[str]
    """Empty where it names none, and so silences all."""

    @property
    def places(self) -> tuple[Hashable, ...]:
        """Where to look for its twin on the other side, the likeliest first."""
        return self.statement.subject.key, self.statement.hunk, (self.silences, self.rules), None

    def covers(self, new: "_Suppression") -> bool:
        """Whether the new one is this one, moved, reworded or narrowed."""
        if new.silences != self.silences and (self.silences, new.silences) != (_FILE_LINT, _LINTER):
            return False
        old_code, new_code = self.statement.subject, new.statement.subject
        alike = likeness(old_code.words, new_code.words)
        if not self.rules or (new.rules and new.rules <= self.rules):
            is_near = old_code.hunk == new_code.hunk or self.silences == _FILE_LINT
            return alike >= 0.3 or (is_near and old_code.path == new_code.path)
        return alike >= 0.6 and 0 < len(new.rules) <= len(self.rules)


def added_suppressions(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    was: dict[Hashable, dict[_Suppression, None]] = defaultdict(dict)
    for earlier in (found for each in changes.old if each.changed for found in _suppressions(each)):
        for place in earlier.places:
            was[place][earlier] = None
    # A new test may pass a wrong type on purpose, and silences nothing that was checked.
    changed = (each for each in changes.new if each.changed and each.test not in fates.brand_new)
    for new in (found for each in changed for found in _suppressions(each)):
        nearest = (old for place in new.places for old in islice(was[place], MOST_CANDIDATES))
        old = next((old for old in nearest if old.covers(new)), None)
        if old is None:
            quote = None if new.statement.is_annotation else new.statement.comment
            yield new.statement.weakens(Kind.SUPPRESSION, f"silences {new.silences}", quote)
        elif new.silences == old.silences and old.rules <= new.rules:
            for place in old.places:
                del was[place][old]
    kept = frozenset().union(
        *(each.words for each in changes.added if re.search(r"deny|forbid|-D ?w", each.text))
    )
    for removed in changes.removed:
        if _DENIES.match(removed.code) and not removed.words - {"deny", "forbid"} <= kept:
            yield removed.weakens(Kind.REMOVED_CHECK, "a lint no longer fails the build")


def _suppressions(statement: Statement) -> Iterator[_Suppression]:
    found: list[tuple[str, re.Match[str]]] = []
    if statement.comment:
        # A directive opens its comment. Further in, the words are prose about it.
        comment = " ".join(statement.comment.split())
        found += [
            (silences, match) for silences, pattern in _DIRECTIVES for match in pattern.finditer(comment)
        ]
    if statement.language is not Language.CONFIG and statement.code.startswith(
        ("#", "@", "[", "pytestmark", "clippy::")
    ):
        found += [
            (silences, match)
            for silences, pattern in _ANNOTATIONS
            if (match := re.match(pattern, statement.text))
        ]
    for silences, match in found:
        rules = re.sub(r"value ?=|justification.*", "", match.groupdict().get("rules") or "")
        yield _Suppression(statement, silences, frozenset(re.findall(r"\w[\w@/.:-]*", rules)) - {"all"})
