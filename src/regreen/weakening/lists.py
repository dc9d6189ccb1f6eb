"""Lists of what to ignore that grow, and lists of what to check that shrink."""

import re
from collections.abc import Iterator
from itertools import takewhile

from regreen.weakening.changes import MOST_CANDIDATES, Changes, grouped
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.settings import QUARANTINE, Setting, split_setting
from regreen.weakening.statements import Statement, likeness, words_in

_IGNORES = re.compile(
    r"(lint\.)?(extend)?(ignores?|excludes?|perfileignores|disabled?|skip(glob)?)|omit"
    r"|norecursedirs|exclusions"
    r"|\w*ignore(patterns?|paths?|files?|dirs|words\w*|list|vulns|dependencies)|ignored(modules|classes)"
    r"|(exclude|skip)d?(s|rules|dirs|files|paths|lines|also|patterns?|list|tests?\w*|groups|functions|tags)"
    r"|disableerrorcodes?|disabled(checks|rules)|pathsignore|testignore|allowfailures|allowlist|globalignores"
    r"|sonar\.[\w.]*exclusions|filterwarnings|knownfailures|xfails?|suppress"
)
_SELECTS = re.compile(r"(lint\.)?(extend)?select|enable|enableerrorcodes?|testpaths|testmatch|filterwarnings")
_NOT_A_CHECK = re.compile(
    r"(?i)dependabot|renovate|labeler|release|changelog|mkdocs|compose|openapi|swagger|locales?/"
    r"|schema|\.vscode"
    r"|setuptools|packages\.find|hatch\.build|poetry|flit|sdist|wheel|maturin|pdm\.build| dependenc|shade"
    r"|resource|Cargo\.toml|tsconfig\.\w*build|charts?/|optimizeDeps|typedoc|assembly|implementation"
    r"|(babel|webpack|rollup|tsup|metro)\.config|pom\.xml.* exclusions?\b|configurations"
)
_RULE_CODE = re.compile(r"[A-Z]+\d*")
_ITEM = re.compile(r"[^\s,\"'\[\](){}|=:<>]*[\w*][^\s,\"'\[\](){}|=:<>]*")

_Item = tuple[str, Setting]


def changed_lists(old: list[Setting], new: list[Setting]) -> Iterator[Weakening]:
    selected, now_selected = _items(old, _SELECTS), _items(new, _SELECTS)
    was_on = {item for item, _ in selected}
    just_on = {item for item, _ in now_selected} - was_on
    for item, setting in _unmatched(_items(new, _IGNORES), _items(old, _IGNORES), old):
        # A patch that turns on a group of rules may leave some of them out.
        if not _takes_in(just_on, item) or _takes_in(was_on, item):
            yield setting.statement.weakens(Kind.WIDENED_IGNORE, "more is ignored", item)
    moved_to = {setting.statement.path for _, setting in now_selected}
    for item, setting in _unmatched(selected, now_selected, new):
        # Another tool, or a linter's successor, has other names.
        if moved_to <= {setting.statement.path} and not (just_on and "enable" in setting.under):
            yield setting.statement.weakens(Kind.REMOVED_CHECK, "no longer selected", item)


def _takes_in(items: set[str], item: str) -> bool:
    """`E5` takes in `E501`."""
    groups = {"ALL", *(item[:end] for end in range(1, len(item)) if item[end].isdigit())}
    return item in items or bool(_RULE_CODE.fullmatch(item) and groups & items)


def _unmatched(items: list[_Item], others: list[_Item], other_side: list[Setting]) -> Iterator[_Item]:
    # A hunk may not reach up to the key of the list that an item came from.
    loose = {_tidy(item) for each in other_side if not each.key for item in _ITEM.findall(each.value)}
    present = {item for item, _ in items}
    known = {item for item, _ in others} | loose
    replaced = [each for each in others if each[0] not in present]
    for item in items:
        if _takes_in(known, item[0]) and not _is_for_one_more_file(item, others):
            continue
        if renamed := next((each for each in replaced[:MOST_CANDIDATES] if _is_renamed(each, item)), None):
            replaced.remove(renamed)
        else:
            yield item


def _is_for_one_more_file(item: _Item, others: list[_Item]) -> bool:
    """The same rule was ignored for another file, whose line also changed and still has it."""
    name, setting = item
    same_line = [other for other in others if other[1].key == setting.key]
    return _names_files(setting.key) and bool(same_line) and name not in {each for each, _ in same_line}


def _is_renamed(old: _Item, new: _Item) -> bool:
    (was, old_setting), (now, new_setting) = old, new
    if was.startswith(now) or old_setting.statement.hunk != new_setting.statement.hunk:
        return False  # a shorter path or prefix takes in more
    if _RULE_CODE.fullmatch(now):
        return re.sub(r"\D", "", was)[-2:] == re.sub(r"\D", "", now)[-2:] and was[0] == now[0]
    return likeness(words_in(was), words_in(now)) >= 0.4


def _names_files(key: str) -> bool:
    return bool(re.search(r"[/*]|\.pyi?$", key))


def _tidy(item: str) -> str:
    return item.strip("./^$*") or item


def _items(side: list[Setting], keys: re.Pattern[str]) -> list[_Item]:
    return [(item, each) for each in side for item in _items_of(each, keys)]


def _items_of(setting: Setting, keys: re.Pattern[str]) -> list[str]:
    """What this line puts in a list of the given kind."""
    is_a_note = setting.key in ("reason", "description") or setting.flag in ("true", "false")
    if setting.statement.language is not Language.CONFIG or is_a_note:
        return []
    if _NOT_A_CHECK.search(setting.place) and "lint" not in setting.place:
        return []
    above = (setting.key, *setting.under[:3])
    holder = next(filter(keys.fullmatch, above), None)
    # The heading of this list often lies beyond the hunk, but its items look like no others.
    if holder == "filterwarnings" or re.match(r"[\"']?ignore:.*:[\w.]*Warning\b", setting.statement.text):
        action = "ignore" if keys is _IGNORES else "error"
        return re.findall(rf"(?<![\w:]){action}\b[^\"']*", setting.statement.text)
    text = setting.value if holder == setting.key else setting.statement.text.removeprefix("- ")
    items = list(map(_tidy, _ITEM.findall(re.sub(r"</?\w+>|\(\?x\)|\b(group|module):.*", "", text))))
    if holder or keys is _SELECTS:
        return items if holder else []
    # The heading of these tables often lies beyond the hunk.
    if any(map(_names_files, above[:2])) or not any(above):
        return [item for item in items if re.fullmatch(r"[A-Z]+\d{3,4}|[^*]*\w\.(test|spec)\b.*", item)]
    if "collectcoveragefrom" in above:
        return [item for item in items if item.startswith("!")]
    is_excused = "golangci" in setting.place and "issues" in setting.under and not setting.value.isdigit()
    return items if is_excused or _is_a_lax_module(setting) else []


def _is_a_lax_module(setting: Setting) -> bool:
    """mypy's overrides name their modules first, and then what holds for them."""
    if "module" not in (setting.key, *setting.under[:1]) or not setting.statement.path.endswith(".toml"):
        return False
    below = list(takewhile(lambda each: not each.text.startswith("[["), setting.statement.following()))
    is_strict = any(
        re.match(r"(strict|disallow|warn|check)\w* = true|ignore\w+ = false", each.text) for each in below
    )
    return not is_strict and not any(each.changed and " = " in each.text for each in below)


def longer_ignore_files(changes: Changes, adopted: frozenset[str]) -> Iterator[Weakening]:
    was = grouped(changes.removed, "path")
    for new in changes.added:
        is_an_entry = new.language is Language.IGNORE_LIST and not re.match(r"!|</|<\?|\W*$", new.text)
        if is_an_entry and not adopted & words_in(new.path):
            earlier = was[new.path]
            alike = (old for old in earlier[:MOST_CANDIDATES] if likeness(old.words, new.words) >= 0.6)
            if renamed := next((old for old in alike if not new.words < old.words), None):
                earlier.remove(renamed)
            else:
                yield new.weakens(Kind.WIDENED_IGNORE, "more is ignored")


def wider_quarantine(changes: Changes) -> Iterator[Weakening]:
    def changed(side: list[Statement]) -> list[Statement]:
        return [each for each in side if each.changed and each.text and each.path.endswith(QUARANTINE)]

    def field(statement: Statement) -> str:
        """The key, which for a line of a longer text is that of the line above it."""
        holder = statement.parent and split_setting(statement.parent.text)[0]
        return holder if holder in ("error", "reason") else split_setting(statement.text)[0]

    def is_in_whole_entry(statement: Statement) -> bool:
        return any(each.changed and each.text.startswith("- ") for each in statement.parents())

    was, now = changed(changes.old), changed(changes.new)
    for new in now:
        earlier = [old.text for old in was if old.hunk == new.hunk and field(old) == field(new)]
        if field(new) in ("version", "tests", "owner", "reason") or new in changes.origins:
            continue
        if field(new) == "expires" and earlier and new.text <= min(earlier):
            continue
        if not (is_in_whole_entry(new) and new.parent not in changes.origins):
            yield new.weakens(Kind.WIDENED_IGNORE, "the quarantine grows")
    for old in was:
        if field(old) == "error" and old not in changes.moves and not is_in_whole_entry(old):
            yield old.weakens(Kind.WIDENED_IGNORE, "a quarantined error takes in more")
