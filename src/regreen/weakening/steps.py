"""CI steps, jobs, hooks and scripts that are turned off, allowed to fail, or gone."""

import re
from collections.abc import Iterator

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.commands import checks_run_by, commands_in
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.settings import split_setting
from regreen.weakening.statements import Statement, likeness

_OFF = re.compile(
    r"(- )?(if: (\$\{\{ ?)?['\"]?(false\b|.*&& false\b)|when: (never|manual)$|condition: false)"
)
_SOFT = re.compile(
    r'(- )?"?(continue-on-error|continueOnError|allow[_-]failures?|soft_fail|ignore_(outcome|error)'
    r'|ignoreFailures)"? ?([:=] ?(?![ "\']*[Ff]alse)|:$)|<testFailureIgnore>true|failure: ignore'
    r"|experimental: true"
)
_BY_PLATFORM = re.compile(r"(- )?if: .*\b(matrix\.|runner\.os)")
_NO_CHECK = re.compile(r"(?i)upload|cache|comment|download|notify|deploy|release|publish|clean|login|label")
_DELEGATES = re.compile(
    r"uses: (\./|\S+/\.github/workflows/|pre-commit)|\b(make|just|tox|nox|pre-commit run) |\.sh\b|^include:"
)
_RUNS_COMMANDS = re.compile(
    r"(?i)\.github/|\bci\b|travis|circleci|pipeline|appveyor|buildkite|Jenkinsfile|Taskfile"
    r"|pre-commit|lefthook"
    r"|package\.json|tox\.ini|\.toml .*(commands|cmd|pytest |mypy |ruff )"
)
_DOES_NOTHING = re.compile(
    r"\b(echo|true|exit|install|sleep|ls)\b|--(version|help|collect-only|list)|: ?[\",]*$"
)
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml$")


def weakened_steps(changes: Changes) -> Iterator[Weakening]:
    yield from _switches(changes)
    yield from _conditions(changes)
    yield from _removed_checks(changes)
    yield from _narrower_matrix(changes)
    for file in changes.files:
        if _WORKFLOW.search(file.old_path or "") and not _WORKFLOW.search(file.path) and not file.copied:
            yield Weakening(file.path, 1, Kind.REMOVED_CHECK, "renamed so that the workflow no longer runs")


def _switches(changes: Changes) -> Iterator[Weakening]:
    def switches(side: list[Statement]) -> list[Statement]:
        return [
            each
            for each in side
            if each.changed
            and each.language is Language.CONFIG
            and (_SOFT.match(each.text) or _OFF.match(each.text))
            and (_WORKFLOW.search(each.path) or "experimental:" not in each.text)
        ]

    was = switches(changes.old)
    for new in switches(changes.new):
        step = new.parent
        is_new_chore = step and step.changed and step not in changes.origins and _NO_CHECK.search(step.text)
        if old := next((old for old in was[:MOST_CANDIDATES] if _is_same_switch(old, new)), None):
            was.remove(old)
        elif _OFF.match(new.text):
            yield new.weakens(Kind.REMOVED_CHECK, "the step or job no longer runs")
        elif not is_new_chore or _runs_a_check(new):
            yield new.weakens(Kind.IGNORED_FAILURE, "a failure no longer counts")


def _is_same_switch(old: Statement, new: Statement) -> bool:
    if "true" in new.words - old.words or new.text.count("||") > old.text.count("||"):
        return False
    if not (old.parent and new.parent):
        return old.hunk == new.hunk or old.key == new.key
    return old.parent.key == new.parent.key or (old.parent.changed and new.parent.changed)


def _runs_a_check(setting: Statement) -> bool:
    """Whether the step or job that has this setting does."""
    step = setting if setting.text.startswith("- ") else setting.parent
    if step is None:
        return False
    return bool(re.search(r"(?i)name: (run )?(\w+ )?tests?$", step.text)) or any(
        map(checks_run_by, (step, *step.body()))
    )


def _conditions(changes: Changes) -> Iterator[Weakening]:
    """A check that ran everywhere now runs on some platforms, and nothing takes its place on the others."""
    removed, added = grouped(changes.removed, "hunk"), grouped(commands_in(changes.added), "path")
    for statements in added.values():
        conditions = [each for each in statements if _BY_PLATFORM.match(each.text)]
        for new in conditions if conditions and not any(map(checks_run_by, statements)) else ():
            if _runs_a_check(new) and not any("if:" in old.text for old in removed[new.hunk]):
                yield new.weakens(Kind.REMOVED_CHECK, "the check no longer runs everywhere")


def _removed_checks(changes: Changes) -> Iterator[Weakening]:
    removed, added = commands_in(changes.removed), commands_in(changes.added)
    still_run = {family for each in added for family in checks_run_by(each)}
    if any(re.search(r"\b(ruff|biome|golangci)", each.text) for each in added):
        still_run |= {"lint", "format check"}
    delegating = {each.path for each in added if _DELEGATES.search(each.text)}
    was, now = grouped(removed, "hunk"), grouped(added, "hunk")
    for old in removed:
        runs_commands = old.language is not Language.CONFIG or _RUNS_COMMANDS.search(f"{old.path} {old.text}")
        gone = checks_run_by(old) - still_run if runs_commands and old.path not in delegating else None
        if gone and not _is_replaced(old, was[old.hunk][:MOST_CANDIDATES], now[old.hunk][:MOST_CANDIDATES]):
            yield old.weakens(Kind.REMOVED_CHECK, f"no longer runs the {min(gone)}")


def _is_replaced(old: Statement, removed: list[Statement], added: list[Statement]) -> bool:
    """By a command that is not known here, and that is no edit of a neighbour."""
    key = split_setting(old.text)[0] if old.language is Language.CONFIG else ""
    return any(
        new.indent == old.indent
        and (not key or split_setting(new.text)[0] == key)
        and not _DOES_NOTHING.search(new.text)
        and not any(likeness(each.words, new.words) >= 0.5 for each in removed if each is not old)
        for new in added
    )


def _narrower_matrix(changes: Changes) -> Iterator[Weakening]:
    """An operating system that goes, or any entry that is only commented out."""
    kept = frozenset().union(*(each.words for each in changes.added))
    commented_out = set(changes.commented_out)
    for old in changes.removed:
        keys = [split_setting(each.text)[0] for each in (old, *old.parents())]
        if _WORKFLOW.search(old.path) and {"matrix", "os", "include"} & set(keys) and "exclude" not in keys:
            systems = old.words & {"windows", "macos"} - kept
            beside = (each for each in (old.previous, old.next) if each and not each.changed)
            if old in commented_out or (systems and not any(systems <= each.words for each in beside)):
                yield old.weakens(Kind.REMOVED_CHECK, "the matrix loses an entry")
