"""The changed lines of tools' configuration, in any format, as keys and values."""

import re
from dataclasses import dataclass

from regreen.weakening.changes import Changes
from regreen.weakening.commands import checks_run_by
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, words_in

QUARANTINE = ".regreen/quarantine.yml"

_SETTING = re.compile(
    r"(?:- |\{ ?)?(?:<([\w.-]+)[^>]*>|[\"']([^\"']+)[\"'] ?[:=]|([\w@/.*-]+) ?(?:\+?=|:(?= |$|[A-Z]+\d)))(.*)"
)
_SECTION = re.compile(r"\[+([\w .:*\"',/-]+)\]+")
_OF_A_TOOL = re.compile(
    r"(?i)lint|ruff|flake8|mypy|pyright|test|cover|codecov|jacoco|nyc|c8rc|[tj]sconfig|biome|clippy"
    r"|checkstyle"
    r"|pmd|sonar|pyproject|setup\.cfg|tox\.ini|package\.json|pom\.xml|\.gradle|pre-commit|workflows/|\bci\b"
    r"|travis|deny\.toml|audit|bandit|\.conf(ig)?\.|mocharc|taprc|spell|typos|Cargo\.toml|makefile"
    r"|\.sh\b|props\b"
    r"|csproj|pipeline|rubocop|detekt|stryker|golangci|circleci|isort|knip|size-?limit|tarpaulin|lychee"
)
_TOOLS = words_in("ruff flake pylint mypy pyright eslint biome golangci prettier codespell stylelint bandit")


@dataclass(eq=False)
class Setting:
    statement: Statement
    key: str
    """In lower case, without `-` and `_`. Empty for an item of a list."""
    value: str
    under: list[str]
    """The keys above it, the nearest first, and then its section."""

    @property
    def place(self) -> str:
        return " ".join([self.statement.path, *self.under])

    @property
    def flag(self) -> str:
        """The first word of its value."""
        return next(iter(re.findall(r"\w+", self.value.lower())), "")


def plain_key(key: str) -> str:
    return re.sub(r"[-_]", "", key.lower())


def split_setting(text: str) -> tuple[str, str]:
    if match := _SETTING.match(text):
        return plain_key(match[1] or match[2] or match[3]), re.sub(r"</.*", "", match[4]).strip()
    if call := re.match(r"(\w+)(?:\(| (?=['\"{]))(.*)", text):  # Gradle's `exclude '**/Slow*'`
        return plain_key(call[1]), call[2]
    return "", text.removeprefix("- ")


def settings_in(side: list[Statement]) -> list[Setting]:
    settings = []
    section, hunk = "", -1
    for each in side:
        if each.language not in (Language.CONFIG, Language.SCRIPT) or not each.text:
            continue
        if each.hunk != hunk:
            section, hunk = "", each.hunk
        if not each.indent and (header := _SECTION.fullmatch(each.text)):
            section = header[1]
        elif each.changed and not each.path.endswith(QUARANTINE):
            above = [split_setting(parent.text)[0] for parent in each.parents()]
            under = [*above, *map(plain_key, reversed(section.split("."))), section]
            setting = Setting(each, *split_setting(each.text), list(filter(None, under)))
            if _OF_A_TOOL.search(setting.place):
                settings.append(setting)
    return settings


def adopted_tools(changes: Changes) -> frozenset[str]:
    """Tools that the patch starts to run. Their first settings weaken nothing."""
    runs = (each.words for each in changes.added if each.language is Language.CONFIG and checks_run_by(each))
    return (_TOOLS & frozenset().union(*runs)).difference(*(each.words for each in changes.old))
