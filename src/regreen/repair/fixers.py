"""Tools that can mend what they complain of, and how a checking command becomes a mending one."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Fixer:
    name: str
    programs: tuple[str, ...]
    files: str
    """What it may change, as a pattern for the end of a path."""
    drop: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    command: str | None = None
    """A sub-command that must be there."""
    add_if_old: tuple[str, ...] | None = None
    """For releases that do not know `add`."""
    mends_warnings: bool = False
    """It would also change files that did not fail."""

    def mends(self, path: str, output: str) -> bool:
        """Whether a change to this file is taken as its work, given what the check printed."""
        has_failed = not self.mends_warnings or posixpath.basename(path) in output
        return has_failed and re.search(f"(?:{self.files})$", path) is not None


_PYTHON = r"\.(?:pyi?|ipynb|md)|pyproject\.toml"
_BIOME = ("--unsafe", "--apply-unsafe", "--write", "--apply", "--fix")
_RUFF_CHECK = ("--diff", "--no-fix", "--unsafe-fixes", "--statistics", "--watch", "--fix")
FIXERS = (
    Fixer("ruff format", ("ruff",), _PYTHON, ("--check", "--diff"), command="format"),
    # The flag outranks `unsafe-fixes = true` in the project's settings.
    Fixer("ruff check", ("ruff",), _PYTHON, _RUFF_CHECK, ("--fix", "--no-unsafe-fixes")),
    Fixer("black", ("black",), _PYTHON, ("--check", "--diff")),
    Fixer("isort", ("isort",), r"\.py[ix]?", ("--check", "--check-only", "-c", "--diff", "--df")),
    Fixer("prettier", ("prettier",), "", ("--check", "-c", "--list-different", "-l"), ("--write",)),
    Fixer("eslint", ("eslint",), "", ("--fix-dry-run", "--no-fix"), ("--fix",), mends_warnings=True),
    Fixer("biome", ("biome",), "", _BIOME, ("--write",), add_if_old=("--apply",), mends_warnings=True),
    Fixer("gofmt", ("gofmt", "gofumpt", "goimports"), r"\.go", ("-l", "-d"), ("-w",)),
    Fixer("cargo fmt", ("cargo",), r"\.rs", ("--check",), command="fmt"),
    Fixer("rustfmt", ("rustfmt",), r"\.rs", ("--check",)),
    # Its hooks mend as they check.
    Fixer("pre-commit", ("pre-commit", "pre_commit"), "", command="run"),
)
PROGRAMS = tuple(dict.fromkeys(program for fixer in FIXERS for program in fixer.programs))
LAUNCHERS = ("python", "python3", "node", "npx", "uv", "uvx", "poetry", "pipx")

_MAY_LAUNCH = re.compile(
    r"python[\d.]*|node|npx|bunx?|npm|pnpm|yarn|uvx?|poetry|pdm|pipenv|pipx|hatch|rye|pixi"
)
_TAKES_A_PACKAGE = ("--with", "--from", "--package", "-p", "--spec", "--group", "--extra")
_NO_CHECK = {
    "--version",
    "-V",
    "--help",
    "--exit-zero",
    "--add-noqa",
    "--stdin-filename",
    "install",
    "add",
    "-",
}
_SUB_COMMANDS = ("check", "format", "fmt", "lint", "ci", "run")


@dataclass(frozen=True, slots=True)
class Mend:
    fixer: Fixer
    launch: tuple[str, ...]
    """The words up to the tool's name, and that."""
    arguments: tuple[str, ...]
    """As the check gave them."""

    def commands(self) -> list[list[str]]:
        """To be tried in turn, until one succeeds."""
        fixer = self.fixer
        kept = [each for each in self.arguments if each not in fixer.drop]
        has_commands = fixer.command or fixer.name in ("ruff check", "biome")
        split = next((at + 1 for at, each in enumerate(kept) if has_commands and each in _SUB_COMMANDS), 0)
        head = ["check" if each == "ci" else each for each in kept[:split]]
        # Where warnings are no failure, they are left alone.
        quiet = ["--quiet"] * (fixer.name == "eslint" and "--max-warnings" not in " ".join(kept))
        additions = [fixer.add, *([fixer.add_if_old] if fixer.add_if_old else [])]
        return [[*self.launch, *head, *added, *quiet, *kept[split:]] for added in additions]


def mend_for(words: Sequence[str]) -> Mend | None:
    """If these words check with a tool that we know, however it is launched."""
    names = [re.sub(r"(?:\.real|\.[cm]?js|[@=].*)+$", "", posixpath.basename(each)) for each in words]
    is_launched = bool(names) and _MAY_LAUNCH.fullmatch(names[0]) is not None
    for at, name in enumerate(names[: 12 if is_launched else 1]):
        if name in PROGRAMS and not (at and words[at - 1] in _TAKES_A_PACKAGE):
            rest = tuple(words[at + 1 :])
            fitting = (each for each in FIXERS if name in each.programs and each.command in (None, *rest))
            fixer = next(fitting, None)
            return (
                Mend(fixer, tuple(words[: at + 1]), rest) if fixer and _NO_CHECK.isdisjoint(words) else None
            )
    return None
