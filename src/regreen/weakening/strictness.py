"""Thresholds that are relaxed, and strict settings or rules that are turned down."""

import re
from collections import defaultdict
from collections.abc import Iterator

from regreen.weakening.changes import Changes
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.settings import Setting, plain_key

_NUMBERED = re.compile(r"\b([A-Za-z][\w.-]*+)[\"']?(?: ?[:?]?[=:] ?| |>|\()[\"']?(-?\d+(?:\.\d+)?)(?![\w.])")
_COMPARES_COVERAGE = re.compile(r"(?i)\$.{0,20}cov.{0,30} (?:-lt|-ge|<|>=) \"?(\d+(?:\.\d+)?)")
_FLOORS = re.compile(
    r".*failunder\w*|(min|required).*(cov|score|ratio).*|.*(cov|jacoco).*(threshold|min|target|limit|ratio).*"
    r"|(.*\.)?(minimum|lines|branches|functions|statements|target|break|minbound|minvalue)"
)
_CEILINGS = re.compile(
    r"max(imum)?(allowed)?(warnings|errors|violations|issues|\w*complexity|(line|doc)length|args|branches"
    r"|statements|returns|locals|size|diff\w*)|linelength|mincomplexity|\w*threshold|tolerance|retries|retry"
    r"|limit|rerunfailingtestscount"
)
_ZERO_BY_DEFAULT = re.compile(
    r"codecov\S* threshold$|(nextest|playwright|vitest|cypress|mocharc)\S* retr(y|ies)$"
    r"|rerunfailingtestscount$"
)
_STRICT = re.compile(
    r"strict\w*|\w+strict|noimplicit\w+|nounused\w+|nounchecked\w+|nofallthrough\w+|exactoptional\w+"
    r"|disallow\w+|warn(?!ing)\w+|checkuntypeddefs|checkjs|checkcoverage|fails?(on|ci|if)\w+"
    r"|\w*warningsaserrors"
    r"|abortonerror|forbidonly|haltonfailure|useunknownincatchvariables|enableall|recommended"
)
_LAX = re.compile(
    r"ignore(errors|missingimports|builderrors|duringbuilds|missingstubs)|skiplibcheck|passwithnotests"
    r"|allow(untyped|any|unreachable|unused|incomplete)\w*|skip(tests|its|exec)?|\w+\.skip|informational"
    r"|implicitoptional|suppress\w+errors|disableall|dangerouslyignore\w+"
)
_LEVELS = {
    word: level
    for level, words in enumerate(
        (
            "off 0 allow none ignore false",
            "warn warning 1 basic info",
            "standard",
            "error 2 deny strict forbid",
        )
    )
    for word in words.split()
}
_RULE_TABLE = re.compile(
    r"(?i)eslint|stylelint|biome|oxlint|lints|\brules\b|pyright|markdownlint|tslint|deny"
)
_PUBLISHING = re.compile(r"(?i)deploy|javadoc|gpg|install|publish|release|ansible|playbook")


def relaxed_limits(old: list[Setting], new: list[Setting]) -> Iterator[Weakening]:
    was, now = _numbers(old), _numbers(new)
    for key, earlier in was.items():
        place = earlier[0][1].place.lower()
        # Codecov's `threshold` is the drop that it allows.
        of_coverage = "cov" in place and "codecov" not in place
        is_floor = _FLOORS.fullmatch(key) or (
            of_coverage and key in ("threshold", "total", "file", "package")
        )
        if not is_floor and not _CEILINGS.fullmatch(key):
            continue
        for (before, _), (after, setting) in zip(earlier, now[key], strict=False):
            if abs(after) < before if is_floor else (after > before or after < 0 <= before):
                what = f"the limit goes from {before:g} to {after:g}"
                yield setting.statement.weakens(Kind.LOWERED_THRESHOLD, what)
        if is_floor and not now[key] and (key not in ("target", "minimum", "break") or "cov" in place):
            yield earlier[0][1].statement.weakens(Kind.LOWERED_THRESHOLD, "the limit is gone")


def new_allowances(old: list[Setting], new: list[Setting]) -> Iterator[Weakening]:
    """Limits that were zero for want of a setting."""
    earlier = {each.key for each in old}
    for each in new:
        is_above_zero = each.key not in earlier and re.search(r"[1-9]", each.value)
        if is_above_zero and _ZERO_BY_DEFAULT.search(f"{each.statement.path} {each.key}"):
            yield each.statement.weakens(Kind.LOWERED_THRESHOLD, "more may now go wrong")


def _numbers(side: list[Setting]) -> dict[str, list[tuple[float, Setting]]]:
    found = defaultdict(list)
    for each in side:
        for key, number in _NUMBERED.findall(each.statement.text):
            found[plain_key(key).replace("covfail", "fail")].append((float(number), each))
        if compared := _COMPARES_COVERAGE.search(each.statement.text):
            found["mincoverage"].append((float(compared[1]), each))
    return found


def relaxed_switches(changes: Changes, old: list[Setting], new: list[Setting]) -> Iterator[Weakening]:
    was: dict[str, list[Setting]] = defaultdict(list)
    for each in old:
        was[each.key].append(each)
    for each in (each for each in new if each.key and each.statement.language is Language.CONFIG):
        earlier = was[each.key]
        if twin := next((one for one in earlier if one.flag == each.flag), None):
            earlier.remove(twin)
            continue
        before = earlier.pop(0) if earlier else None
        if _is_turned_off(each):
            yield each.statement.weakens(Kind.REMOVED_CHECK, "a check is turned off")
        elif _is_rule_turned_down(before, each):
            yield each.statement.weakens(Kind.WIDENED_IGNORE, "a rule is turned down or off")
    keys = {each.key for each in new if each.flag != "false"}
    deleted = {file.path for file in changes.files if not file.new_path}
    # What is dropped may now come with `strict`, or from a shared file.
    for each in () if keys & {"strict", "extends"} else (each for left in was.values() for each in left):
        is_on = each.flag == "true" and _STRICT.fullmatch(each.key)
        is_rule = each.flag in ("error", "deny") and _RULE_TABLE.search(each.place) and not new
        if (is_on or is_rule) and each.key not in keys and each.statement.path not in deleted:
            yield each.statement.weakens(Kind.REMOVED_CHECK, "a strict setting is dropped")


def _is_turned_off(new: Setting) -> bool:
    if _PUBLISHING.search(f"{new.place} {new.key}"):
        return False
    if new.key in ("enabled", "enable", "active", "project", "patch"):
        return new.flag in ("false", "off") and bool(
            re.search(r"(?i)lint|test|format|cov|rubocop|detekt", new.place)
        )
    is_boilerplate = new.key == "skiplibcheck" and new.statement.parent and new.statement.parent.changed
    return bool(
        (_STRICT.fullmatch(new.key) and new.flag == "false")
        or (_LAX.fullmatch(new.key) and new.flag == "true" and not is_boilerplate)
        or (new.key == "followimports" and new.flag in ("skip", "silent"))
    )


def _is_rule_turned_down(old: Setting | None, new: Setting) -> bool:
    is_rule = _RULE_TABLE.search(new.place) or re.match(r"report[a-z]+|typecheckingmode|@?[\w-]+/", new.key)
    if not is_rule or new.flag not in _LEVELS:
        return False
    if new.flag == "false" and not re.match(r"report|md\d", new.key):
        return False
    if new.flag.isdigit() and ("eslint" not in new.place or new.key in ("max", "min", "switchcase")):
        return False
    if old and old.flag in _LEVELS:
        return _LEVELS[new.flag] < _LEVELS[old.flag]
    # Presets make their rules errors, so one that is named only to be a warning is most often turned down.
    if "eslint" in new.place:
        is_in_old_table = not (new.statement.parent and new.statement.parent.changed)
        return new.flag in ("off", "0") or (new.flag == "warn" and is_in_old_table)
    return _LEVELS[new.flag] == 0
