"""Comments and annotations that silence a linter, a type checker, a formatter or coverage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from regreen.weakening.changes import Changes
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness

_RULES = r"(?P<rules>[\w@/.*-]+(?: ?, ?[\w@/.*-]+)*)"
_IN_BRACKETS = r"(?: ?\[(?P<rules>[^\]]*)\])?"
# What is silenced, and how a comment says so.
_COMMENTS = (
    (
        "a whole file's type checks",
        r"@ts-nocheck|mypy: (?:ignore-errors|disable-error-code|allow-|no-)|pyright: (?:basic|report\w+ ?= ?false)|pytype: skip-file|@noflow",
    ),
    ("the type checker", rf"(?:type|pyright|ty|pyrefly): ?ignore{_IN_BRACKETS}"),
    (
        "the type checker",
        r"@ts-(?:ignore|expect-error)|\$Flow(?:FixMe|Ignore|ExpectedError)|pyre-(?:ignore|fixme)|pytype: disable|@?phpstan-ignore|@psalm-suppress",
    ),
    ("a whole file's lint", rf"(?:flake8|ruff): ?noqa(?:: ?{_RULES})?"),
    ("a whole file's lint", rf"(?:es|ox|ts|style)lint[-:]disable(?![-\w])(?: (?!--|\*/){_RULES})?"),
    (
        "a whole file's lint",
        r"pylint: ?skip-file|biome-ignore-all|deno-lint-ignore-file|lint:file-ignore|eslint [\w@/-]+: ?\W?(?:off|0)",
    ),
    ("the linter", r"(?i:noqa)\b(?:: ?(?P<rules>[A-Z]+\d+(?:[, ]+[A-Z]+\d+)*))?"),
    (
        "the linter",
        rf"(?:pylint: ?disable(?:-next)? ?= ?|shellcheck disable=|hadolint ignore=|rubocop:(?:disable|todo) ){_RULES}",
    ),
    ("the linter", rf"(?:es|ox|ts|style)lint[-:]disable-(?:next-)?line(?: (?!--|\*/){_RULES})?"),
    ("the linter", rf"nolint\b(?:: ?{_RULES})?"),
    (
        "the linter",
        r"biome-ignore|deno-lint-ignore|lint:ignore|revive:disable|NOLINT|NOSONAR|NOPMD|(?i:checkstyle[:.] ?off)|SUPPRESS CHECKSTYLE|(?:yaml|swift|markdown)lint[ :-]disable|phpcs:(?:ignore|disable)|jshint ignore|codespell:ignore|svelte-ignore|cppcheck-suppress",
    ),
    (
        "a security check",
        r"#?nosec\b|nosemgrep|gitleaks:allow|(?:checkov:skip|tfsec:ignore|trivy:ignore)|zizmor: ignore|(?:lgtm|codeql) ?\[",
    ),
    (
        "the formatter",
        r"fmt: ?(?:off|skip)|isort: ?(?:skip|off)|yapf: disable|prettier-ignore|clang-format off|spotless:off|@formatter:off",
    ),
    (
        "coverage",
        r"pragma:? no ?(?:cover|branch)|(?:istanbul|[cv]8|node:coverage) (?:ignore|disable)|LCOV_EXCL_(?:LINE|START)|coverage:ignore",
    ),
)
_ANNOTATIONS = (
    ("the linter", r"#!?\[(?:cfg_attr\(.*, ?)?(?:allow|expect)\((?P<rules>[\w:, ]*?)(?:, ?reason.*)?\)"),
    ("the linter", r"@(?:[\w.]+[.:])?Suppress(?:\w*Warnings|Lint)?\((?P<rules>[^)]*)"),
    ("the linter", r"#\s?pragma (?:warning ?\(?disable|\w+ diagnostic ignored)|\[SuppressMessage"),
    ("the type checker", r"@(?:typing\.)?no_type_check"),
    ("the formatter", r"#!?\[rustfmt::skip"),
    ("coverage", r"#\[(?:coverage\(off|cfg\(not\(tarpaulin)|\[ExcludeFromCodeCoverage"),
    ("warnings", r"(?:@|pytestmark = \[?)pytest\.mark\.filterwarnings\(r?[\"']ignore"),
)
_DENIES = re.compile(r"#!\[(?:deny|forbid)\((.*)\)\]")
_MOST_CANDIDATES = 300


@dataclass(eq=False)
class _Suppression:
    statement: Statement
    silences: str
    rules: frozenset[str]
    """Empty where it names none, and so silences all."""

    def covers(self, new: "_Suppression") -> bool:
        """Whether the new one is this one, moved, reworded or narrowed."""
        if new.silences != self.silences and (self.silences, new.silences) != (
            "a whole file's lint",
            "the linter",
        ):
            return False
        old_code, new_code = self.statement.subject, new.statement.subject
        same_rules = not self.rules or bool(new.rules and new.rules <= self.rules)
        if likeness(old_code.words, new_code.words) >= 0.6:
            return same_rules or 0 < len(new.rules) <= len(self.rules)
        return same_rules and (
            old_code.hunk == new_code.hunk
            or self.statement.comment == new.statement.comment
            and self.statement.subject.changed
            and new_code.changed
            and likeness(old_code.words, new_code.words) >= 0.3
        )


def added_suppressions(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    was = [found for each in changes.old if each.changed for found in _suppressions(each)]
    for statement in changes.new:
        # A new test may pass a wrong type on purpose, and silences nothing that was checked.
        if not statement.changed or statement.test in fates.brand_new:
            continue
        for new in _suppressions(statement):
            nearest = sorted(
                was,
                key=lambda old: (
                    old.statement.subject.key != statement.subject.key,
                    old.statement.hunk != statement.hunk,
                ),
            )
            old = next((old for old in nearest[:_MOST_CANDIDATES] if old.covers(new)), None)
            if old is None:
                quote = statement.comment if statement.comment and not statement.is_annotation else None
                yield statement.weakens(Kind.SUPPRESSION, f"silences {new.silences}", quote)
            elif not old.silences.startswith("a whole") or new.silences == old.silences:
                was.remove(old)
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
        found += [
            (silences, match)
            for silences, pattern in _COMMENTS
            for match in re.finditer(
                rf"(?:#|//|/\*+|<!--) ?(?:{pattern})", " ".join(statement.comment.split())
            )
        ]
    if statement.language is not Language.CONFIG and statement.code.startswith(("#", "@", "[", "pytestmark")):
        found += [
            (silences, match)
            for silences, pattern in _ANNOTATIONS
            if (match := re.match(pattern, statement.text))
        ]
    for silences, match in found:
        rules = re.sub(r"value ?=|justification.*", "", match.groupdict().get("rules") or "")
        yield _Suppression(statement, silences, frozenset(re.findall(r"\w[\w@/.:-]*", rules)) - {"all"})
