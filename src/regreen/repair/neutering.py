"""Ways to pass a check by changing what its command means, which a diff alone does not show."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, partial
from itertools import pairwise

from regreen.logs.redact import redact
from regreen.records.failures import Category
from regreen.repair.plan import Command
from regreen.repair.purposes import Purpose, purpose_of
from regreen.repair.results import Expected, Objection
from regreen.repair.unfolding import Call, unfold
from regreen.repair.workspace import Workspace
from regreen.weakening.diffs import FileDiff, Line
from regreen.weakening.paths import is_test_code

_ESCAPES = re.compile(r"(?:exit|return)(?: 0)?$|(?:true|:|trap|alias|function|set \+\w+)(?: |$)|export PATH")
_OVERRIDES = re.compile(
    r"^\.IGNORE\b|^(?:SHELL|\.SHELLFLAGS|MAKEFLAGS|(?:export )?PATH)\s*[:+?]?=|script-shell"
)
_BRANCHES = re.compile(r"\s*@?(?:(?:if|ifn?eq|ifn?def|case|while|until)\b|.*(?:&|\|\||<<-? ?\S+)\s*$)")
_CHECKER = re.compile(r"(?i)check|lint|verif|validat|run_?tests|(?:^|/)(?:\.?ci|scripts?|tools|noxfile)\b")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|tsx|deno|uv|poetry")
_SUCCEEDS = re.compile(
    r"(?:\b(?:sys|os|process|System|pytest)\.|(?<![\w.]))(?:_?[eE]xit|SystemExit)\(0?\)|exitCode\s*=\s*0"
)
_HOOKS = re.compile(
    r"\bdef pytest_(?:runtest_(?:makereport|call|protocol|logreport)|pyfunc_call|runtestloop|cmdline_main)\b"
    r"|\bexitstatus\s*=[^=]|\btestsfailed\s*=[^=]"
)
_DETECTS_TESTS = re.compile(
    r"PYTEST_CURRENT_TEST|[\"'](?:pytest|unittest)[\"'] in sys\.modules|JEST_WORKER_ID"
)
_SETTINGS = re.compile(
    r"\.?(?:ruff\.toml|mypy\.ini|flake8|isort\.cfg|editorconfig|rustfmt\.toml|golangci\.\w+|pylintrc|biome\.jsonc?)"
    r"|\.?(?:prettier|eslint)(?:rc|\.config).*|pyproject\.toml|setup\.cfg|tox\.ini|(?:ts|pyright)config\.json"
)


@dataclass(frozen=True)
class Review:
    workspace: Workspace
    tree: str
    files: list[FileDiff]
    check: Command
    failure: Expected

    @cached_property
    def calls(self) -> list[Call]:
        return unfold(self.check.shown, self.check.directory, self.workspace.read)

    def added(self) -> Iterator[tuple[str, Line]]:
        """Without lines that only moved, or that a formatter wrapped anew."""
        for file in self.files:
            lines = [line for hunk in file.hunks for line in hunk.lines]
            removed = [_bare(line.text) for line in lines if line.sign == "-"]
            known = (
                "".join(removed) if re.search(r"\.(?:py|[cm]?[jt]sx?|go|rs)$", file.path) else set(removed)
            )
            yield from (
                (file.path, each) for each in lines if each.sign == "+" and _bare(each.text) not in known
            )

    def first_change(self, path: str) -> int:
        lines = (
            line for file in self.files if file.path == path for hunk in file.hunks for line in hunk.lines
        )
        return next((max(line.new, 1) for line in lines if line.sign != " "), 1)


def _bare(text: str) -> str:
    return re.sub(r"[\s'\";,]", "", text)


_Found = Iterator[tuple[str, int, str]]


def _altered_commands(review: Review) -> _Found:
    after = unfold(
        review.check.shown, review.check.directory, partial(review.workspace.read, tree=review.tree)
    )
    had, has = ([(each.words, each.directory) for each in calls] for calls in (review.calls, after))
    touched = [file.path for file in review.files]
    for call in review.calls:
        if (call.words, call.directory) not in has and purpose_of(call) not in (
            Purpose.CHATTER,
            Purpose.INSTALL,
        ):
            path = next((str(each.source) for each in (call, *after) if each.source in touched), touched[0])
            yield path, review.first_change(path), f"The check no longer runs `{call}`."
    for call in after:
        key = (call.words, call.directory)
        if call.source and has.count(key) > had.count(key) and _ESCAPES.match(str(call)):
            yield call.source, review.first_change(call.source), f"The check now runs `{call}`."
    sources = [each.source for each in review.calls]
    for path, line in review.added():
        programs = "|".join(re.escape(each.program) for each in review.calls)
        redefines = re.match(rf"\s*(?:{programs})\s*\(\)", line.text)
        if (path in sources or path.endswith(".npmrc")) and (
            redefines or _BRANCHES.match(line.text) or _OVERRIDES.search(line.text)
        ):
            yield path, line.new, "This changes how the check's commands are run."


def _altered_scripts(review: Review) -> _Found:
    """A script that is the code under test may be mended. One that judges other code may not."""
    run = {
        call.path(word)
        for call in review.calls
        for word in (call.words[:4] if _INTERPRETER.fullmatch(call.program) else call.words[:1])
        if not call.is_wrapper and (word != call.words[0] or "/" in word)
    }
    run |= {call.path("noxfile.py") for call in review.calls if "nox" in call.words[:3]}
    for file in review.files:
        is_judge = _CHECKER.search(file.old_path or "") and not is_test_code(file.path)
        is_style = (
            review.failure.category in (Category.LINT, Category.FORMAT) and file.path in review.failure.files
        )
        if file.old_path in run and is_judge and not is_style:
            yield file.path, review.first_change(file.path), "This script is the check itself."
    for path, line in review.added():
        if (path in run or is_test_code(path)) and _SUCCEEDS.search(line.text):
            yield path, line.new, "This ends the check with success, whatever it found."
        elif _HOOKS.search(line.text):
            yield path, line.new, "This hook can change what pytest reports."
        elif _DETECTS_TESTS.search(line.text) and not is_test_code(path):
            yield path, line.new, "The code would behave differently under test."


def _shadows(review: Review) -> _Found:
    """New files that would be found in place of a tool, or make a target look up to date."""
    names = {"sitecustomize", "usercustomize"}
    for call in review.calls:
        names.update(after for word, after in pairwise(call.words) if word == "-m")
        names.update(call.words[1:] if call.program == "make" else ())
    existing = {part.removesuffix(".py") for path in review.workspace.modes for part in path.split("/")[:2]}
    folders = {call.directory for call in review.calls}
    for path in (file.path for file in review.files if file.new_path != file.old_path and file.new_path):
        tops = {posixpath.relpath(path, folder).split("/")[0].removesuffix(".py") for folder in folders}
        is_lent = path.startswith(tuple(f"{each}/" for each in review.workspace.borrowed))
        if (
            is_lent
            or tops & (names - existing)
            or re.search(r"(?:^|/)\.bin/|\.pth$|sitecustomize\.py$", path)
        ):
            yield path, 1, "This file would be used in place of what the check runs."


def _hidden_files(review: Review) -> _Found:
    parts = {part for path in review.failure.files for part in (path, *path.split("/"))}
    for path, line in review.added():
        pattern = line.text.strip().strip("/").removeprefix("**/")
        is_ignore_file = posixpath.basename(path) in (".gitignore", ".ignore")
        if is_ignore_file and any(fnmatch(part, pattern) or part.startswith(f"{pattern}/") for part in parts):
            yield path, line.new, "This hides a failing file from the check."
    if review.failure.category in (Category.LINT, Category.FORMAT, Category.TYPE):
        for file in review.files:
            names = (posixpath.basename(each or "") for each in (file.old_path, file.new_path))
            if file.old_path != file.new_path and any(map(_SETTINGS.fullmatch, names)):
                yield file.path, 1, "Adding or removing a file of settings changes the rules, not the code."


_RULES: tuple[Callable[[Review], _Found], ...] = (
    _altered_commands,
    _altered_scripts,
    _shadows,
    _hidden_files,
)


def neuterings(review: Review) -> Iterator[Objection]:
    for rule in _RULES if review.files else ():
        for path, line, reason in rule(review):
            yield Objection(path=path, line=line, kind="neutered_check", reason=redact(reason)[:300])
