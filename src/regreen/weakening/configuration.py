"""Settings of tools: thresholds, strictness, rules, and lists of what to ignore."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from regreen.weakening.changes import Changes
from regreen.weakening.commands import checks_run_by
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness, words_in

_SETTING = re.compile(
    r"(?:- |\{ ?)?(?:<([\w.-]+)[^>]*>|[\"']([^\"']+)[\"'] ?[:=]|([\w@/.*-]+) ?(?:\+?=|:(?= |$)|:(?=[A-Z]+\d)))(.*)"
)
_INLINE = re.compile(r"(?:--|\b)([A-Za-z][\w-]*)[\"']?(?: ?[=:] ?| )[\"']?(-?\d+(?:\.\d+)?)(?![\w.])")
# Keys are compared in lower case, without `-` and `_`.
_FLOORS = re.compile(
    r"(cov)?failunder\w*|(min(imum)?|required)\w*(coverage|score|ratio)|coverage(threshold|min\w*)|mincov\w*|minimum"
    r"|lines|branches|functions|statements|target|thresholds?(total|file|package|break)|break"
)
_CEILINGS = re.compile(
    r"max(imum)?(allowed)?(warnings|errors|violations|issues|\w*complexity|(line|doc)length|args|branches|statements"
    r"|returns|locals|size|diff\w*)|linelength|mincomplexity|threshold|\w+threshold|tolerance|retries|retry"
)
_STRICT = re.compile(
    r"strict\w*|\w+strict|alwaysstrict|noimplicit\w+|nounused\w+|nounchecked\w+|nofallthrough\w+|exactoptional\w+"
    r"|disallow\w+|warn(?!ing)\w+|checkuntypeddefs|checkjs|checkcoverage|fail(on|ci|if)\w+|\w*warningsaserrors"
    r"|abortonerror|forbidonly|haltonfailure|useunknownincatchvariables|enableall|recommended|failsonerror"
)
_LAX = re.compile(
    r"ignore(errors|missingimports|builderrors|duringbuilds|missingstubs)|skiplibcheck|allow(untyped|any|unreachable|unused)\w*"
    r"|passwithnotests|skip(tests|its|exec)|\w+\.skip|skip|informational|implicitoptional|suppress\w+errors|disableall"
)
_IGNORES = re.compile(
    r"(extend)?(ignores?|excludes?|perfileignores|disabled?)|\w*ignore(patterns?|paths?|files?|dirs|words\w*|list|vulns)"
    r"|(exclude|skip)d?(s|rules|dirs|files|paths|lines|also|patterns?|list|tests?\w*|groups|functions|tags)|omit|norecursedirs"
    r"|disableerrorcodes?|disabled(checks|rules)|pathsignore|testignore|exclusions|allowfailures|allowlist|skip|globalignores"
    r"|sonar\.[\w.]*exclusions|filterwarnings|knownfailures|xfails?|ignored(modules|classes)"
)
_SELECTS = re.compile(r"(extend)?select|enable|enableerrorcodes?|testpaths|testmatch|filterwarnings")
_NOT_A_CHECK = re.compile(
    r"(?i)dependabot|renovate|labeler|release|changelog|mkdocs|_config\.|compose|openapi|swagger|locales?/|i18n|schema|\.vscode"
    r"|setuptools|packages\.find|hatch\.build|poetry|flit|sdist|wheel|cibuildwheel|maturin|pdm\.build|<?dependenc|shade|resource"
    r"|Cargo\.toml|tsconfig\.\w*build|charts?/|optimizeDeps|typedoc|assembly|implementation|\bapi\b"
)
_OF_A_TOOL = re.compile(
    r"(?i)lint|ruff|flake8|mypy|pyright|test|cover|codecov|jacoco|nyc|c8rc|tsconfig|jsconfig|biome|clippy|checkstyle|pmd|sonar"
    r"|pyproject|setup\.cfg|tox\.ini|package\.json|pom\.xml|\.gradle|pre-commit|workflows/|\bci\b|travis|deny\.toml|audit|bandit"
    r"|\.conf(ig)?\.|mocharc|spell|typos|Cargo\.toml|makefile|\.sh$|props$|csproj$|pipeline|rubocop|detekt|stryker"
)
_LEVELS = {
    "off": 0,
    "0": 0,
    "allow": 0,
    "none": 0,
    "ignore": 0,
    "false": 0,
    "warn": 1,
    "warning": 1,
    "1": 1,
    "basic": 1,
    "info": 1,
    "standard": 1.5,
    "error": 2,
    "2": 2,
    "deny": 2,
    "strict": 2,
    "forbid": 2,
}
_RULE_TABLE = re.compile(r"(?i)eslint|stylelint|biome|oxlint|lints|\brules\b|pyright|markdownlint|tslint")
_QUARANTINE = ".regreen/quarantine.yml"


@dataclass(eq=False)
class _Setting:
    statement: Statement
    key: str
    """Empty for an item of a list."""
    value: str
    under: list[str]
    """The keys above it, the nearest first, and then its section."""

    @property
    def place(self) -> str:
        return " ".join([self.statement.path, *self.under])

    @property
    def flag(self) -> str:
        return next(iter(re.findall(r"\w+", self.value.lower())), "")


def weakened_configuration(changes: Changes) -> Iterator[Weakening]:
    old, new = _settings(changes.old), _settings(changes.new)
    adopted = _adopted_tools(changes)
    new = [each for each in new if not adopted & words_in(each.place)]
    yield from _thresholds(old, new)
    yield from _switches(changes, old, new)
    yield from _lists(old, new)
    yield from _ignore_files(changes, adopted)


def _plain(key: str) -> str:
    return re.sub(r"[-_]", "", key.lower())


def _settings(side: list[Statement]) -> list[_Setting]:
    settings = []
    section, hunk = "", -1
    for each in side:
        if each.language not in (Language.CONFIG, Language.SCRIPT) or not each.text:
            continue
        if each.hunk != hunk:
            section, hunk = "", each.hunk
        if header := re.fullmatch(r"\[+([\w .:*\"',/-]+)\]+", each.text if not each.indent else ""):
            section = header[1]
        elif each.changed and each.path != _QUARANTINE:
            above = [_split(parent.text)[0] for parent in each.parents()]
            under = [*filter(None, above), *map(_plain, reversed(section.split("."))), section]
            setting = _Setting(each, *_split(each.text), list(filter(None, under)))
            if _OF_A_TOOL.search(setting.place):
                settings.append(setting)
    return settings


def _split(text: str) -> tuple[str, str]:
    if match := _SETTING.match(text):
        return _plain(match[1] or match[2] or match[3]), re.sub(r"</.*", "", match[4]).strip()
    if call := re.match(r"(\w+)(?:\(| (?=['\"{]))(.*)", text):  # Gradle's `exclude '**/Slow*'`
        return _plain(call[1]), call[2]
    return "", text.removeprefix("- ")


def _adopted_tools(changes: Changes) -> frozenset[str]:
    """Tools that the patch starts to run. Their first settings weaken nothing."""
    tools = words_in(
        "ruff flake pylint mypy pyright eslint biome golangci prettier codespell stylelint bandit typos"
    )
    runs = (each.words for each in changes.added if each.language is Language.CONFIG and checks_run_by(each))
    return (tools & frozenset().union(*runs)).difference(*(each.words for each in changes.old))


def _thresholds(old: list[_Setting], new: list[_Setting]) -> Iterator[Weakening]:
    def numbers(side: list[_Setting]) -> dict[str, list[tuple[float, _Setting]]]:
        found = defaultdict(list)
        for each in side:
            text = re.sub(r"<(\w+)>", r"\1=", each.statement.text)
            for key, number in _INLINE.findall(text):
                found[_plain(key).removeprefix("cov")].append((float(number), each))
        return found

    was, now = numbers(old), numbers(new)
    for key, earlier in was.items():
        is_floor = bool(_FLOORS.fullmatch(key)) or key == "eragethreshold"
        if key == "threshold":  # Codecov's is the drop that it allows
            is_floor = "codecov" not in earlier[0][1].place and "cov" in earlier[0][1].place.lower()
        if not is_floor and not _CEILINGS.fullmatch(key):
            continue
        for (before, _), (after, setting) in zip(earlier, now[key], strict=False):
            if abs(after) < before if is_floor else after > before or after < 0 <= before:
                what = f"the limit goes from {before:g} to {after:g}"
                yield setting.statement.weakens(Kind.LOWERED_THRESHOLD, what)
        if is_floor and not now[key] and key not in ("target", "minimum", "break"):
            yield earlier[0][1].statement.weakens(Kind.LOWERED_THRESHOLD, "the limit is gone")


def _switches(changes: Changes, old: list[_Setting], new: list[_Setting]) -> Iterator[Weakening]:
    was: dict[str, list[_Setting]] = defaultdict(list)
    for each in old:
        was[each.key].append(each)
    for each in (each for each in new if each.key and each.statement.language is Language.CONFIG):
        earlier = was[each.key]
        twin = next((one for one in earlier if one.flag == each.flag), None)
        if twin:
            earlier.remove(twin)
        elif how := _how_relaxed(each, earlier.pop(0) if earlier else None):
            yield each.statement.weakens(Kind.WIDENED_IGNORE if "rule" in how else Kind.REMOVED_CHECK, how)
    stricter = any(each.key == "strict" and each.flag == "true" or each.key == "extends" for each in new)
    deleted = {file.path for file in changes.files if not file.new_path}
    for key, left in was.items():
        for each in left:
            if stricter or each.statement.path in deleted or any(one.key == key for one in new):
                continue
            if _STRICT.fullmatch(key) and each.flag == "true":
                yield each.statement.weakens(Kind.REMOVED_CHECK, "a strict setting is dropped")
            elif each.flag in ("error", "deny") and _RULE_TABLE.search(each.place) and not new:
                yield each.statement.weakens(Kind.REMOVED_CHECK, "a rule is dropped")


def _how_relaxed(new: _Setting, old: _Setting | None) -> str | None:
    if _STRICT.fullmatch(new.key) and new.flag == "false":
        return "a strict setting is turned off"
    if (
        _LAX.fullmatch(new.key)
        and new.flag == "true"
        and not re.search(r"deploy|javadoc|gpg|install", new.key)
    ):
        return "a check is turned off"
    if new.key == "followimports" and new.flag in ("skip", "silent"):
        return "a check is turned off"
    if (
        new.key in ("enabled", "enable", "active")
        and new.flag == "false"
        and re.search(r"(?i)lint|test|format|rubocop|detekt", new.place)
    ):
        return "a check is turned off"
    is_rule = _RULE_TABLE.search(new.place) or re.match(r"report[a-z]+|typecheckingmode|@?[\w-]+/", new.key)
    if (
        not is_rule
        or new.flag not in _LEVELS
        or (new.flag == "false" and not re.match(r"report|md\d", new.key))
    ):
        return None
    if new.flag.isdigit() and (
        not re.search(r"(?i)eslint", new.place) or new.key in ("max", "min", "switchcase")
    ):
        return None
    if old and old.flag in _LEVELS:
        return "a rule is turned down" if _LEVELS[new.flag] < _LEVELS[old.flag] else None
    return "a rule is turned off" if not _LEVELS[new.flag] else None


def _items(setting: _Setting, keys: re.Pattern[str]) -> list[str]:
    """What this line puts in a list of the given kind."""
    if setting.statement.language is not Language.CONFIG or setting.flag in ("true", "false"):
        return []
    holder = next((key for key in (setting.key, *setting.under[:3]) if keys.fullmatch(key)), None)
    is_lint_table = "lint" in setting.place
    if (
        not holder
        or (_NOT_A_CHECK.search(setting.place) and not is_lint_table)
        or setting.key in ("reason", "groupid", "artifactid")
    ):
        return []
    if holder == "filterwarnings":
        wanted = "ignore" if keys is _IGNORES else "error"
        return [item.strip() for item in re.findall(rf"\b{wanted}\b[^\"']*", setting.value)]
    text = setting.value if holder == setting.key else setting.statement.text.removeprefix("- ")
    return [
        item.strip("./^$*") or item
        for item in re.findall(r"[^\s,\"'\[\](){}|=:<>]+", re.sub(r"</?\w+>|\(\?x\)", "", text))
        if re.search(r"[\w*]", item)
    ]


def _lists(old: list[_Setting], new: list[_Setting]) -> Iterator[Weakening]:
    for keys, gaining, losing in (_IGNORES, new, old), (_SELECTS, old, new):
        others = [(item, each) for each in losing for item in _items(each, keys)]
        known = {item for item, _ in others} | {
            word for each in losing for word in re.findall(r"[\w./-]+", each.value) if not each.key
        }
        gained = [(item, each) for each in gaining for item in _items(each, keys)]
        present = {item for item, _ in gained}
        replaced = [(item, each) for item, each in others if item not in present]
        for item, setting in gained:
            # `E5` selects `E501`, and ignores it.
            if item in known or (
                item[0].isupper() and any(item.startswith(each) or each == "ALL" for each in known)
            ):
                continue
            renamed = next((each for each in replaced if _is_renamed(each, item, setting)), None)
            if renamed:
                replaced.remove(renamed)
            elif keys is _IGNORES:
                yield setting.statement.weakens(Kind.WIDENED_IGNORE, "more is ignored", item)
            elif not any(each.statement.path != setting.statement.path for _, each in others):
                yield setting.statement.weakens(Kind.REMOVED_CHECK, "no longer selected", item)


def _is_renamed(old: tuple[str, _Setting], item: str, setting: _Setting) -> bool:
    name, place = old
    if name.startswith(item):  # a shorter path or prefix takes in more
        return False
    same_number = re.sub(r"\D", "", name) == re.sub(r"\D", "", item)
    return place.statement.hunk == setting.statement.hunk and (
        same_number if re.fullmatch(r"[A-Z]+\d+", item) else likeness(words_in(name), words_in(item)) >= 0.4
    )


def _ignore_files(changes: Changes, adopted: frozenset[str]) -> Iterator[Weakening]:
    for path in {each.path for each in changes.added}:
        is_quarantine = path.endswith(_QUARANTINE)
        removed = [each for each in changes.removed if each.path == path]
        for new in (each for each in changes.added if each.path == path):
            if is_quarantine and (weakening := _in_quarantine(new, removed)):
                yield weakening
            elif (
                new.language is Language.IGNORE_LIST
                and not adopted & words_in(path)
                and not re.match(r"!|</|<\?|\W*$", new.text)
            ):
                renamed = next(
                    (
                        old
                        for old in removed
                        if likeness(old.words, new.words) >= 0.6 and not new.words < old.words
                    ),
                    None,
                )
                if renamed:
                    removed.remove(renamed)
                else:
                    yield new.weakens(Kind.WIDENED_IGNORE, "more is ignored")


def _in_quarantine(new: Statement, removed: list[Statement]) -> Weakening | None:
    key, value = _split(new.text)
    holder = new.parent and _split(new.parent.text)[0]
    if key in ("version", "tests", "owner", "reason") or holder == "reason":
        return None
    if key == "expires" and any(
        old.hunk == new.hunk and _split(old.text)[0] == key and _split(old.text)[1] >= value
        for old in removed
    ):
        return None
    if key != "test" and holder == "test" and new.parent and new.parent.changed:
        return None
    return new.weakens(Kind.WIDENED_IGNORE, "the quarantine grows")
