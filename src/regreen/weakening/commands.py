"""Commands in CI and scripts whose failure stops counting, or that check less."""

import re
from collections.abc import Iterable, Iterator

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness, words_in

_TASK = (
    r"\b(?:npm|yarn|pnpm|bun|make|just|task|turbo|nx|hatch|poe|pdm|rake|tox|nox)(?: run)?(?: -\S+)* [\w:-]*"
)
_ENDS = r"(?: |$|\"|-action|:check)"
_CHECKS = {
    "tests": rf"\b(?:py\.?test|unittest|jest|vitest|mocha|ctest|rspec|phpunit|gotestsum|nextest|tox"
    rf"|nox|ava){_ENDS}"
    r"|\b(?:go|cargo(?: \+\S+| miri)?|dotnet|playwright|bazel|deno|swift|manage\.py) test\b|cypress run"
    rf"|node --test|\b(?:mvnw?|gradlew?) .*\b(?:test|verify|check)\b|tests?[\w-]*\.sh\b"
    rf"|{_TASK}(?:test|e2e|cov)",
    "lint": r"\b(?:ruff(?![ -]format)(?:-check)?|flake8|pylint|eslint|oxlint|biome|stylelint|clippy"
    r"|golangci-lint"
    r"|go vet|staticcheck|shellcheck|rubocop|checkstyle|spotbugs|pre-commit run|actionlint|codespell)"
    rf"{_ENDS}|{_TASK}lint",
    "format check": r"\b(?:black|isort|prettier|ruff[ -]format|gofmt|gofumpt|rustfmt|cargo fmt|spotless\w*"
    rf"|clang-format){_ENDS}|{_TASK}(?:format|fmt)",
    "type check": rf"\b(?:mypy|(?:based)?pyright|pytype|pyrefly|ty check|tsc|flow check){_ENDS}"
    rf"|{_TASK}type-?check",
    "security check": r"\b(?:(?:npm|yarn|pnpm|cargo|pip)[ -]audit|cargo deny|bandit|gosec|govulncheck|trivy"
    r"|semgrep)\b|codeql-action/analyze",
}
_NOT_A_RUN = re.compile(
    r'"?(name|description|repo|key|if|needs|path|components|deps|requires|toxenv'
    r'|additional_dependencies)"? ?[:=]'
    r'|.*\b(install|add)\b(?!.*&&)|(\S+ ?[:=] )?"?@?echo\b(?!.*&&)|\[|<|\.PHONY'
    r'|"[@\w/.-]+": ("([\^~>=]*\d|catalog:|workspace:)|[{\[])|[\'"]?[\w.-]+(\[.*\])? ?[<>=~]='
    r'|"?[\w.-]+"?,?$|[\w.-]+ = (["{][\^~>=\d v*]|\[)'
)
_HOUSEKEEPING = re.compile(
    r"\b(rm|rmdir|mkdir|cp|mv|cat|ls|p?kill|killall|grep|find|which|command -v|chmod|chown|u?mount|tail|df|du"
    r"|read|docker(.compose)? (rm|rmi|stop|kill|logs|down|pull|network|system|volume)|git|kubectl"
    r"|brew|apt|gh)\b"
    r"|\$\(|&& echo"
)
_IGNORES_FAILURE = re.compile(
    r"\|\| ?(?:true\b|/bin/true|:(?![\w:])|exit 0|echo\b(?!.*(?:exit|false))|\{ ?true)|; ?(?:true|exit 0)\W*$"
    r"|\bset \+e|\bset \+o (?:errexit|pipefail)|--exit-zero|--(?:issues-)?exit-code[= ]0|catchError\("
    r"|--pass-?[wW]ith-?[nN]o-?[tT]ests|--suppress-(?:no-test|tests-failed)-exit-code|--no-error-on-unmatched"
    r"|-Dmaven\.test\.failure\.ignore(?!=false)|--(?:reruns|rerun-fails|flaky_test_attempts)\b"
    r"|--(?:soft-fail|no-fail\b(?!-)|cap-lints|ignore-run-fail|dangerouslyIgnoreUnhandledErrors)"
    r"|(?:test|mocha|nextest run) .*--retr(?:ies|y)[= ][1-9]"
)
_CHECKS_LESS = re.compile(
    r"(?<![\w-])(?:--(?:deselect|ignore(?:-glob|-patterns?|-path|-vuln|-words-list)?"
    r"|extend-(?:ignore|exclude)"
    r"|exclude[\w-]*|skip|disable(?:-error-code)?|testPathIgnorePatterns|grep-invert|omit|per-file-ignores"
    r"|allow)|-skip|-A)[= ](?:\"[^\"]*\"|'[^']*'|[^\s\"']+)|(?<!\S)-[km] ?\\?[\"'][^\"']*\bnot [^\"']*[\"']?"
    r"|-Dtest=\W?![^ ]*|-D(?:skip\w*Tests?|skipITs|[\w.]+\.skip)(?!=false)\b|\bSKIP[=:] ?\S+"
    r"|(?<!\S)-x [\w:]*(?i:test|check|lint)\w*|(?<!\S)-(?:short|W ?ignore\S*|Wno-\S+)\b"
    r"|--(?:ignore-missing-imports|no-strict\S*|skipLibCheck|no-cov\b|disable-warnings"
    r"|allow-untyped\S+|invert)"
    r"|--(?:update-?[sS]napshots?|snapshot-update|audit-level[= ](?:high|critical))"
)
_PICKS_TESTS = re.compile(r"(?:test|jest|mocha)\b.* (?:-[kmt]|-run|--grep|--testNamePattern|--tests)[ =]\S+")
_CHECKS_MORE = re.compile(
    r"(?<![\w-])(?:-D ?warnings|--deny[= ]warnings|-W ?error|--strict(?![\w-])|-race|--check(?![\w-])"
    r"|--max-warnings|--check-coverage|--100|--exit-non-zero-on-fix|-o pipefail|set -e)"
)


def checks_run_by(statement: Statement) -> set[str]:
    text = re.sub(r"^- (id: )?", "", statement.text)[:2000]
    is_listed = statement.text.startswith("- id: ") or statement.language is Language.SCRIPT
    is_listed |= bool(statement.parent and re.search(r"(run|script|commands)\b", statement.parent.text))
    if _NOT_A_RUN.match(text) and not (is_listed and re.fullmatch(r"[\w-]+", text)):
        return set()
    return {family for family, pattern in _CHECKS.items() if re.search(pattern, text)}


def commands_in(side: list[Statement]) -> list[Statement]:
    return [
        each
        for each in side
        if each.language in (Language.CONFIG, Language.SCRIPT)
        or each.path.endswith(("noxfile.py", "tasks.py"))
    ]


def weakened_commands(changes: Changes) -> Iterator[Weakening]:
    removed, added = commands_in(changes.removed), commands_in(changes.added)
    known = {word for each in removed for word in _arguments(each.text)}
    tolerant = [each for each in removed if _IGNORES_FAILURE.search(each.text)]
    test_runs = sum("tests" in checks_run_by(each) for each in added)
    lose_a_check = {each.path for each in removed if checks_run_by(each)}
    kept = frozenset().union(*(each.words for each in added))
    by_hunk = grouped(removed, "hunk")
    for new in added:
        earlier = [old for old in by_hunk[new.hunk][:MOST_CANDIDATES] if _is_edit(old, new)]
        if _IGNORES_FAILURE.search(new.text):
            alike = (old for old in tolerant[:MOST_CANDIDATES] if old in earlier or _is_edit(old, new))
            if not any(alike) and (earlier or not _is_chore(new)):
                yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")
        elif _gains_a_dash(new, earlier) or _ends_well_regardless(new):
            yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")
        elif (new.path in lose_a_check or not _is_new_step(new, changes)) and (
            flag := _narrowing_flag(new, earlier, known, is_only_run=test_runs == 1)
        ):
            kind = Kind.SKIP if "tests" in checks_run_by(new) else Kind.WIDENED_IGNORE
            yield new.weakens(kind, "the command checks less", flag)
    yield from _dropped_flags(by_hunk.values(), added, kept)


def _is_new_step(statement: Statement, changes: Changes) -> bool:
    """One more check takes nothing away, whatever it leaves out."""
    steps = (each for each in statement.parents() if re.match(r"- (id|name|uses|run):", each.text))
    return bool(checks_run_by(statement)) or any(each not in changes.origins for each in steps)


def _is_edit(old: Statement, new: Statement) -> bool:
    return likeness(old.words, new.words) >= 0.4 or (old.words <= new.words and len(old.key) > 3)


def _arguments(text: str) -> set[str]:
    return {word.strip("./") for word in re.findall(r"[\w./*-]+", text)} - {"not", "and", "or", ""}


def _is_chore(new: Statement) -> bool:
    """A new line that tidies up or probes, and was never a check."""
    if re.match(r"set \+", new.text):
        return any("$?" in each.text or "PIPESTATUS" in each.text for each in new.following())
    if checks_run_by(new) or not re.search(r"\|\||; ", new.text):
        return False
    is_any_script = new.language is Language.SCRIPT and not re.search(r"(?i)test|e2e|lint|check", new.text)
    return is_any_script or bool(_HOUSEKEEPING.search(new.text))


def _gains_a_dash(new: Statement, earlier: list[Statement]) -> bool:
    """By which make and tox ignore a command's failure."""
    ignores = re.search(r"(?i)makefile|\.mk$|tox\.ini$", new.path) and re.match(r"@?-(?!-)", new.text)
    return bool(ignores) and any(old.key.lstrip("@") == new.key.lstrip("@-") for old in earlier)


def _ends_well_regardless(new: Statement) -> bool:
    if new.text != "exit 0" or (new.parent and re.match(r"if|then|else|case|.*\)$", new.parent.text)):
        return False
    return any(checks_run_by(each) for each in (new.previous, *new.following()) if each)


def _narrowing_flag(
    new: Statement, earlier: list[Statement], known: set[str], *, is_only_run: bool
) -> str | None:
    was_a_check = any(map(checks_run_by, earlier))
    if is_only_run and any(_runs_a_part_of(old, new) for old in earlier):
        return new.text
    if is_only_run and was_a_check and not any(_PICKS_TESTS.search(old.text) for old in earlier):
        return new.text if _PICKS_TESTS.search(new.text) else _new_flag(new, known)
    is_an_option = re.match(r"(- )?['\"]?(-|SKIP|\w*(?i:args|opts|flags))", new.text.removeprefix("- "))
    if was_a_check or checks_run_by(new) or is_an_option or (earlier and "-D" in new.text):
        return _new_flag(new, known)
    return None


def _runs_a_part_of(old: Statement, new: Statement) -> bool:
    """`pytest tests` has become `pytest tests/unit`."""
    was, now = _arguments(old.text), _arguments(new.text)
    narrowed = any(
        each.startswith(f"{folder}/") and "*" not in each for folder in was - now for each in now - was
    )
    return narrowed and len(now - was) == 1 and "tests" in checks_run_by(old)


def _new_flag(new: Statement, known: set[str]) -> str | None:
    for flag in _CHECKS_LESS.findall(new.text):
        if _arguments(re.sub(r"^--?[\w-]+[= ]", "", flag)) - known:
            return str(flag)
    return None


def _dropped_flags(
    hunks: Iterable[list[Statement]], added: list[Statement], kept: frozenset[str]
) -> Iterator[Weakening]:
    now = grouped(added, "hunk")
    for removed in hunks:
        for old in removed:
            others = now[old.hunk][:MOST_CANDIDATES]
            for flag in _CHECKS_MORE.findall(old.text):
                is_alone = not others and len(removed) < 3 and not checks_run_by(old)
                if not words_in(flag) <= kept and (is_alone or any(_is_edit(old, new) for new in others)):
                    yield old.weakens(Kind.REMOVED_CHECK, f"{flag} is dropped")
