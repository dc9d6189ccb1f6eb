"""CI steps and scripts whose failure stops counting, that check less, or that are gone."""

import re
from collections import Counter
from collections.abc import Iterator

from regreen.weakening.changes import Changes, grouped
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness

_RUN = r"\b(?:npm|yarn|pnpm|bun|make|just|task|turbo|nx|hatch|poe|pdm|rake|tox -e|nox -s)(?: run)?(?: -\S+)* [\w:-]*"
CHECKS = {
    "tests": r"\b(?:py\.?test|unittest|jest|vitest|mocha|ctest|rspec|phpunit|gotestsum|nextest|tox|nox|ava|tap)(?: |$|\")"
    r"|\b(?:go|cargo(?: \+\S+| miri)?|dotnet|playwright|bazel|deno|swift|manage\.py) test\b|cypress run|node --test"
    r"|\b(?:mvnw?|gradlew?) .*\b(?:test|verify|check)\b|[\w/-]*tests?[\w-]*\.sh\b|"
    + _RUN
    + r"(?:test|e2e|cov)",
    "lint": r"\b(?:ruff(?! format)|flake8|pylint|eslint|oxlint|biome|stylelint|clippy|golangci-lint|go vet|staticcheck"
    r"|shellcheck|rubocop|checkstyle|spotbugs|pre-commit run|actionlint|codespell)(?: |$|\"|-action|:check)|"
    + _RUN
    + "lint",
    "formatting": r"\b(?:black|isort|prettier|ruff[ -]format|gofmt|gofumpt|rustfmt|cargo fmt|spotless\w*|clang-format)"
    r"(?: |$|\"|:check)|" + _RUN + r"(?:format|fmt)",
    "types": r"\b(?:mypy|pyright|basedpyright|pytype|ty check|tsc|flow check)(?: |$|\")|"
    + _RUN
    + r"(?:type-?check|types)",
    "security": r"\b(?:(?:npm|yarn|pnpm|cargo|pip)[ -]audit|cargo deny|bandit|gosec|govulncheck|trivy|semgrep)\b"
    r"|codeql-action/analyze",
}
_NOT_A_RUN = re.compile(
    r'-? ?"?(name|description|repo|key|if|needs|path|components|deps|requires)"?:|.*\b(install|add|echo)\b(?!.*&&)|\[|<'
    r'|"[@\w/.-]+": "[\^~>=]*\d|[\'"]?[\w.-]+(\[.*\])? ?[<>=~]=|"?[\w.-]+"?,?$|[\w.-]+ = ["{][\^~>=\d v*]|\.PHONY'
)
_DELEGATES = re.compile(
    r"uses: (\./|\S+/\.github/workflows/|pre-commit)|\b(make|just|tox|nox|pre-commit run) |\.sh\b"
)
_HOUSEKEEPING = re.compile(
    r"\b(rm|rmdir|mkdir|cp|mv|cat|ls|p?kill|killall|grep|find|which|command -v|chmod|chown|u?mount|tail|df|du|read"
    r"|docker(.compose)? (rm|rmi|stop|kill|logs|down|pull|network|system|volume)|git|kubectl|brew|apt(-get)?|gh)\b"
)
_IGNORES_FAILURE = re.compile(
    r"\|\| ?(?:true\b|/bin/true|:(?![\w:])|exit 0|echo\b(?!.*(?:exit|false))|\{ ?true)|; ?(?:true|exit 0)\W*$"
    r"|\bset \+e|\bset \+o (?:errexit|pipefail)|--exit-zero|--(?:issues-)?exit-code[= ]0|--pass-?[wW]ith-?[nN]o-?[tT]ests"
    r"|--suppress-(?:no-test|tests-failed)-exit-code|-Dmaven\.test\.failure\.ignore(?!=false)|--no-error-on-unmatched"
    r"|--(?:soft-fail|no-fail\b(?!-)|cap-lints|ignore-run-fail|dangerouslyIgnoreUnhandledErrors)|catchError\("
    r"|--(?:reruns|retries|rerun-fails|flaky_test_attempts)[= ][1-9]"
)
# A flag with its value, so that one more value is one more finding.
_VALUE = r"(?:[= ](?:\"[^\"]*\"|'[^']*'|[^\s\"']+))"
_CHECKS_LESS = re.compile(
    rf"(?<!\S)(?:--(?:deselect|ignore(?:-glob|-pattern|-path|-vuln|-words-list)?|extend-(?:ignore|exclude)|exclude\w*"
    rf"|exclude-[\w-]+|skip|disable(?:-error-code)?|test(?:Path)?IgnorePatterns|testPathIgnorePatterns|grep-invert|omit"
    rf"|per-file-ignores|allow)|-skip|-A){_VALUE}|(?<!\S)-[km] ?\\?[\"'][^\"']*\bnot [^\"']*|-Dtest=\W?![^ ]*"
    r"|-D(?:skip\w*Tests?|skipITs|[\w.]+\.skip)(?!=false)\b|(?<!\S)-x [\w:]*(?i:test|check|lint)\w*|\bSKIP[=:] ?\S+"
    r"|--(?:ignore-missing-imports|no-strict\S*|skipLibCheck|no-cov\b|disable-warnings|allow-untyped\S+|invert)"
    r"|(?<!\S)-(?:short|W ?ignore|Wno-error)\b|--(?:update-?[sS]napshots?|snapshot-update)"
)
_CHECKS_MORE = re.compile(
    r"(?<![\w-])(?:-D ?warnings|--deny[= ]warnings|-W ?error|--strict(?![\w-])|-race|--check|--max-warnings"
    r"|--cov-fail-under|--fail-under[\w-]*|--check-coverage|--exit-non-zero-on-fix|-o pipefail|set -e)"
)
_OFF = re.compile(r"-? ?(if: (\$\{\{ ?)?['\"]?(false\b|.*&& false\b)|when: (never|manual)$|condition: false)")
_SOFT = re.compile(
    r'-? ?"?(continue-on-error|continueOnError|allow[_-]failures?|soft_fail|ignore_(outcome|errors?)|ignoreFailures'
    r'|experimental)"? ?([:=] ?(?!["\']?[Ff]alse)|:$)|<testFailureIgnore>true|failure: ignore'
)
_MOST_CANDIDATES = 200


def weakened_commands(changes: Changes) -> Iterator[Weakening]:
    removed, added = (list(filter(_may_run, side)) for side in (changes.removed, changes.added))
    yield from _flags(removed, added)
    yield from _switches(changes)
    yield from _removed_checks(changes, removed, added)


def checks_run_by(statement: Statement) -> set[str]:
    text = re.sub(r"^- (id: )?", "", statement.text)
    is_listed = statement.text.startswith("- id: ") or statement.language is Language.SCRIPT
    is_listed |= bool(statement.parent and re.search(r"(run|script|commands)\b", statement.parent.text))
    if _NOT_A_RUN.match(text) and not (is_listed and re.fullmatch(r"[\w-]+", text)):
        return set()
    return {family for family, pattern in CHECKS.items() if re.search(pattern, text[:2000])}


def _may_run(statement: Statement) -> bool:
    is_task_file = statement.path.endswith(("noxfile.py", "tasks.py"))
    return statement.language in (Language.CONFIG, Language.SCRIPT) or is_task_file


def _flags(removed: list[Statement], added: list[Statement]) -> Iterator[Weakening]:
    def excused(statement: Statement) -> list[str]:
        return [
            word
            for flag in _CHECKS_LESS.findall(statement.text)
            for word in re.findall(r"[\w./:*\[\]-]+", re.sub(r"^--?[\w-]+[= ]", "", flag))
            if word not in ("not", "and", "or")
        ]

    was_excused = {
        word for each in removed for word in (*excused(each), *re.findall(r"[\w./:*-]+", each.text))
    }
    tolerant = [each for each in removed if _IGNORES_FAILURE.search(each.text)]
    by_hunk = grouped(removed, "hunk")
    for new in added:
        earlier = [
            old for old in by_hunk[new.hunk][:_MOST_CANDIDATES] if likeness(old.words, new.words) >= 0.4
        ]
        if flag := _IGNORES_FAILURE.search(new.text):
            old = next((old for old in tolerant if likeness(old.words, new.words) >= 0.5), None)
            if old:
                tolerant.remove(old)
            elif checks_run_by(new) or not _is_chore(new, flag, earlier):
                yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")
        elif (
            re.match(r"- ?\S", new.text)
            and any(old.key == new.key[1:] for old in earlier)
            and checks_run_by(new)
        ):
            if re.search(r"(?i)makefile|\.mk$|tox\.ini$", new.path):
                yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")
        elif set(excused(new)) - was_excused and _is_about_a_check(new, earlier):
            kind = Kind.SKIP if "tests" in checks_run_by(new) else Kind.WIDENED_IGNORE
            flag_text = next(flag for flag in reversed(_CHECKS_LESS.findall(new.text)))
            yield new.weakens(kind, "the command checks less", flag_text)
    kept = Counter(flag.replace(" ", "") for each in added for flag in _CHECKS_MORE.findall(each.text))
    written = frozenset().union(*(each.words for each in added))
    now = grouped(added, "hunk")
    for old in removed:
        for flag in _CHECKS_MORE.findall(old.text):
            stays = any(likeness(old.words, new.words) >= 0.4 for new in now[old.hunk][:_MOST_CANDIDATES])
            moved = kept[flag.replace(" ", "")] or set(re.findall(r"[a-z]{4,}", flag) or ["-"]) <= written
            if not moved and (
                stays
                or (
                    old.text.startswith(("set ", "RUSTFLAGS", "-"))
                    and not now[old.hunk]
                    and len(by_hunk[old.hunk]) < 3
                )
            ):
                yield old.weakens(Kind.REMOVED_CHECK, f"{flag} is dropped")


def _is_chore(new: Statement, flag: re.Match[str], earlier: list[Statement]) -> bool:
    """A new line that tidies up or probes, and was never a check."""
    if any(new.key.startswith(old.key) for old in earlier):
        return False
    if flag[0].startswith("set "):
        return any("$?" in each.text or "PIPESTATUS" in each.text for each in new.following())
    return not flag[0].startswith("-") and bool(
        _HOUSEKEEPING.search(new.text) or re.search(r"\$\(|&& echo", new.text)
    )


def _is_about_a_check(new: Statement, earlier: list[Statement]) -> bool:
    if re.search(r"\b(rsync|tar|zip|grep|docker|aws|pip|git)\b", new.text) and not checks_run_by(new):
        return False
    if "-D" in new.text and not earlier:  # a new packaging step need not run the tests again
        return False
    return bool(
        checks_run_by(new)
        or re.match(r"-? ?['\"]?(--|SKIP|args|addopts|\w*(?i:args|opts|flags))", new.text)
        or any(map(checks_run_by, earlier))
        or "-D" in new.text
    )


def _switches(changes: Changes) -> Iterator[Weakening]:
    def step(statement: Statement) -> str:
        return statement.parent.key if statement.parent else ""

    was = [each for each in changes.old if each.changed and (_SOFT.match(each.text) or _OFF.match(each.text))]
    for new in changes.new:
        if not new.changed or new.language is not Language.CONFIG:
            continue
        is_off, is_soft = _OFF.match(new.text), _SOFT.match(new.text)
        if not (is_off or is_soft) or (
            "experimental" in new.text and not re.search(r"workflows/.*true", new.path + new.text)
        ):
            continue
        is_new_step = bool(new.parent and new.parent.changed)
        old = next(
            (
                old
                for old in was
                if (step(old) == step(new) or (is_new_step and old.parent and old.parent.changed))
                and (old.key == new.key or "true" in old.words or "true" not in new.words)
            ),
            None,
        )
        runs_a_check = new.parent and any(map(checks_run_by, (new.parent, *new.parent.body())))
        if old:
            was.remove(old)
        elif (
            is_new_step
            and new.parent not in changes.origins
            and not runs_a_check
            and new.parent
            and re.search(
                r"(?i)upload|cache|comment|download|notify|deploy|release|publish|clean", new.parent.text
            )
        ):
            continue
        elif is_off:
            yield new.weakens(Kind.REMOVED_CHECK, "the step or job no longer runs")
        else:
            yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")


def _removed_checks(
    changes: Changes, removed: list[Statement], added: list[Statement]
) -> Iterator[Weakening]:
    still_run = {family for each in added for family in checks_run_by(each)}
    if any(re.search(r"\b(ruff|biome|golangci)", each.text) for each in added):
        still_run |= {"lint", "formatting"}
    delegating = {
        each.path for each in added if _DELEGATES.search(each.text) and not _NOT_A_RUN.match(each.text)
    }
    for old in removed:
        if (gone := checks_run_by(old) - still_run) and old.path not in delegating:
            yield old.weakens(
                Kind.REMOVED_CHECK, f"no longer checks {min(gone)}".replace("checks tests", "runs tests")
            )
    for new in added:
        ends_early = new.text == "exit 0" and not (
            new.parent and re.match(r"if|then|else|case|.*\)$", new.parent.text)
        )
        if ends_early and any(checks_run_by(each) for each in (new.previous, *new.following()) if each):
            yield new.weakens(Kind.IGNORED_FAILURE, "the script succeeds whatever happens")
    for file in changes.files:
        if (
            re.search(r"workflows/[^/]+\.ya?ml$", file.old_path or "")
            and file.new_path
            and not re.search(r"workflows/[^/]+\.ya?ml$", file.new_path)
        ):
            yield Weakening(
                file.new_path, 1, Kind.REMOVED_CHECK, "renamed so that the workflow no longer runs"
            )
