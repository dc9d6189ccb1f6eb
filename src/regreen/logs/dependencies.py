"""The versions of everything that a job's log shows it installed or used."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import starmap

from regreen.logs.log import Log
from regreen.logs.prefixes import unwrapped
from regreen.logs.scanning import Fit, Place, Scanner
from regreen.logs.view import LONGEST_TEXT
from regreen.records.history import Dependency

_MOST_DEPENDENCIES = 50_000
_LONGEST_LIST = 100_000


@dataclass(frozen=True, slots=True, eq=False)
class _Rule:
    """The groups `name` and `version` may be in `pattern`, `each` or `below`."""

    ecosystem: str
    pattern: str
    name: str = ""
    each: str = ""
    """Matches one word of a line that lists many packages."""
    below: str = ""
    """The rule holds only if one of the next `reach` lines matches this."""
    reach: int = 1
    removes: bool = False
    doubtful: bool = False
    """Other programs print this too, so it counts only in a step that has a `sign` of its ecosystem."""
    sign: bool = False


_WORD = r"(?P<name>[A-Za-z0-9_][\w.+-]*)"
_NODE = r"(?P<name>(?:@[\w.-]+/)?\w[\w.-]*)"
_VERSION = r"(?P<version>\d[\w.+!~-]*)"
_SEMVER = r"(?P<version>\d+\.\d+\.\d[\w.+-]*)"
_DASHED = r"(?P<name>\w[\w.-]*?)-(?P<version>\d[\w.+!]*)"
_DIGEST = r"(?P<version>sha256:[0-9a-f]{64})"
_CHANGE = r"\((?:[^()]* (?:->|=>) )?v?(?P<version>[^\s()]+)[^()]*\)"
_toolchain = partial(_Rule, "toolchain")

_RULES = (
    # cpanm and gem word this as pip does, but give each package a line.
    _Rule(
        "cpan",
        r"^Successfully installed (?P<name>\w[\w-]*)-v?(?P<version>\d[\w.]*)(?: \(.*)?$",
        below=r"^(?:\d+ distributions? installed|--> Working on |Building (?:and testing )?[A-Z]\S*-v?\d)",
        reach=4,
    ),
    _Rule(
        "gem",
        rf"^Successfully installed {_DASHED}(?:-[a-z][\w-]*)?$",
        below=r"^(?:\d+ gems? installed|Parsing documentation|Building native|Fetching:? \S+\.gem"
        r"|Successfully installed \S+$)",
    ),
    _Rule("pypi", r"^ *Successfully installed \w\S*-\d", each=_DASHED),
    _Rule("pypi", rf"^ *Successfully uninstalled {_DASHED}$", removes=True),
    _Rule("pypi", rf"^ *Requirement already (?:satisfied|up-to-date)[^:]*: {_WORD}.* \({_VERSION}\)$"),
    _Rule("pypi", rf"^ [+~] {_WORD}=={_VERSION}(?: \(from .*)?$"),
    _Rule("pypi", rf"^ - {_WORD}=={_VERSION}(?: \(from .*)?$", removes=True),
    _Rule("pypi", rf"^ +(?:-|•) (?:Installing|Updating|Downgrading) {_WORD} {_CHANGE}$"),
    _Rule("npm", rf"^ ?(?:\+|installed) {_NODE}@{_SEMVER}(?: \(v.*| with binaries:)?$"),
    _Rule("npm", rf"^(?:\+|add) {_NODE} {_SEMVER}(?: \(.*| deprecated)?$", doubtful=True),
    _Rule("npm", r"^(?:(?:d|devD|optionalD)ependencies:$|added \d+ packages?\b)", sign=True),
    _Rule("npm", rf"^(?:│|[ |])*(?:├|└|[+`])(?:─|┬|-)+ {_NODE}@{_SEMVER}(?: deduped)?$"),
    _Rule("npm", rf"^npm (?:warn|WARN) deprecated {_NODE}@{_SEMVER}: "),
    _Rule("npm", rf"^npm http (?:fetch GET 200|cache) \S+?/{_NODE}/-/[\w.-]+?-{_SEMVER}\.tgz"),
    _Rule("npm", r"^➤ YN00(?:07|13|85): (?:│ )?(?:\+ )?\S+@npm:", each=rf"{_NODE}@npm:{_SEMVER},?"),
    # A crate with a path after it is the project's own.
    _Rule("cargo", rf"^ +(?:Compiling|Checking|Downloaded) {_WORD} v{_SEMVER}(?: \(registry .*)?$"),
    _Rule("cargo", rf"^ +(?:Compiling|Checking) {_WORD} v\S+ \((?:https?|ssh)://\S+#(?P<version>\w+)\)$"),
    _Rule("go", r"^go: (?:downloading|added|(?:up|down)graded) (?P<name>\S+) (?:\S+ => )?(?P<version>v\S+)$"),
    _Rule(
        "gem",
        rf"^(?:Installing|Using) {_WORD} \(?(?P<version>\d[\w.]*)\)?(?: \(.*\))?"
        r"(?: with native extensions)?$",
        doubtful=True,
    ),
    _Rule(
        "gem", r"^(?:Fetching gem metadata|Bundle (?:complete|updated)!|Your bundle is complete)", sign=True
    ),
    _Rule(
        "composer", rf"^ +- (?:Installing|Upgrading|Updating|Downgrading) (?P<name>[\w.-]+/[\w.-]+) {_CHANGE}"
    ),
    # Only jars: Maven also fetches the POMs of versions that lose the resolution.
    _Rule(
        "maven",
        r"^Download(?:ed(?: from [\w.-]+)?:)? https?://[^/ ]+/"
        r"(?P<name>\S+)/(?P<version>\d[^/ ]*)/[^/ ]+\.[ja]ar\b",
    ),
    _Rule("nuget", rf"^ *Installed {_WORD} {_SEMVER} from \S+ (?:to .* )?with content hash"),
    _Rule("nuget", rf"^ *Successfully installed '{_WORD} {_VERSION}'"),
    _Rule("apt", rf"^Setting up {_WORD}(?::\w+)? \((?P<version>\d[^\s)]*)\) \.\.\."),
    _Rule("apt", rf"^{_WORD} is already the newest version \((?P<version>\d[^\s)]*)\)"),
    _Rule("apk", rf"^\( *\d+/\d+\) (?:Installing|Upgrading|Downgrading) {_WORD} {_CHANGE}$"),
    _Rule("conda", rf"^  {_WORD} +(?:\S+ --> )?[\w/.-]+::\S+-(?P<version>\d[^\s-]*)-[^\s-]+(?: None)? *$"),
    _Rule("conda", rf"^  {_WORD} +\S+ --> {_VERSION}-[^\s-]+(?: None)? *$"),
    _Rule("conda", rf"^  \+ {_WORD} +{_VERSION} +\w+ +\S+ +(?:Cached|[\d.]+ ?[kKMG]?B)"),
    _Rule("image", rf"^(?:\[[^\]]*\] FROM|resolve) (?P<name>[^\s@]+)@{_DIGEST}"),
    _Rule("image", rf"^Digest: {_DIGEST}$", below=r"^Status: .* for (?P<name>[^\s@]+)"),
    _Rule("action", r"^Download action repository '(?P<name>[^@']+)@[^']*' \(SHA:(?P<version>\w+)\)"),
    _Rule(
        "action",
        r"^(?:##\[group\])?Download immutable action package '(?P<name>[^@']+)@",
        below=r"^Source commit SHA: (?P<version>\w+)",
        reach=4,
    ),
    _Rule("runner", rf"^(?:Image|Environment): {_WORD}$", below=r"^Version: (?P<version>\d{8}[\d.]*)$"),
    _toolchain(rf"^Successfully set ?up (?P<name>CPython|PyPy|GraalPy) \(?{_VERSION}"),
    _toolchain(rf"^Using (?P<name>CPython|PyPy) {_VERSION}"),
    _toolchain(rf"^Found in cache @ \S*[/\\](?P<name>node|go)[/\\]{_SEMVER}[/\\]"),
    _toolchain(
        rf"^(?:(?:node: |Now using node )v|Acquiring ){_SEMVER}(?:$| \(npm| - \w+ from \S+/node-)", "node"
    ),
    _toolchain(rf"^go version go{_VERSION} ", "go"),
    _toolchain(rf"^(?:Resolved|Downloading) Java {_VERSION} (?:from tool-cache|\()", "java"),
    _toolchain(rf"^ *(?:\S+ (?:installed|updated|unchanged) - )?rustc {_SEMVER} \(", "rust"),
    _toolchain(rf"^ruby {_SEMVER} \(\d{{4}}-", "ruby"),
    _toolchain(rf"^bun (?:install|test) v{_SEMVER} \(", "bun"),
    _toolchain(rf"^Successfully installed uv version {_SEMVER}", "uv"),
    _toolchain(
        rf"^dotnet-install: (?:Installed version is|\.NET Core SDK with version) '?{_SEMVER}", "dotnet"
    ),
)
_SCANNER = Scanner(_RULES)

_MAVEN_ROOT = re.compile(
    r"(?:[^/]+/)*?(?:maven2|m2|(?:artifactory|repository|repositories|groups)/[^/]+)/(?:data/)?"
    r"|(?:maven|releases?|snapshots?|public)/"
)


def _maven_name(path: str) -> str:
    root = _MAVEN_ROOT.match(path)
    group, _, artifact = path[root.end() if root else 0 :].rpartition("/")
    return f"{group.replace('/', '.')}:{artifact}"


def _image_name(name: str) -> str:
    name = name.removeprefix("docker.io/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


_NORMAL_NAME: dict[str, Callable[[str], str]] = {
    "pypi": lambda name: re.sub(r"[-_.]+", "-", name).lower(),
    "maven": _maven_name,
    "image": _image_name,
    "toolchain": lambda name: name.lower().replace("cpython", "python"),
    **dict.fromkeys(("nuget", "composer", "conda", "action"), str.lower),
}

_Entry = tuple[str, str, str]


def installed_in(log: Log) -> list[Dependency]:
    """Sorted and distinct. A version that the job went on to uninstall is left out."""
    found: set[_Entry] = set()
    doubtful: set[tuple[int, _Entry]] = set()
    signs: set[tuple[int, str]] = set()
    place = Place(log)
    for fits in _SCANNER.scan(place):
        step = place.step_start
        if len(found) + len(doubtful) >= _MOST_DEPENDENCIES:
            break
        for fit in () if place.echoed else fits:
            rule = fit.rule
            if rule.sign:
                signs.add((step, rule.ecosystem))
            elif not (entries := _entries(fit, place)):
                continue
            elif rule.doubtful:
                doubtful.update((step, entry) for entry in entries)
            elif rule.removes:
                found.difference_update(entries)
            else:
                found.update(entries)
            break
    found.update(entry for step, entry in doubtful if (step, entry[0]) in signs)
    return list(_in_order(frozenset(found)))


def _entries(fit: Fit[_Rule], place: Place) -> tuple[_Entry, ...]:
    rule, match, prefix = fit
    if rule.each:
        cut = len(prefix) + len(match.string) >= LONGEST_TEXT
        return _listed(rule, place.lines(1)[0][len(prefix) : _LONGEST_LIST] if cut else match.string)
    if not rule.below:
        return _named(rule, match)
    lines = (unwrapped(line[:LONGEST_TEXT]) for line in place.lines(1 + rule.reach)[1:])
    below = next(filter(None, map(re.compile(rule.below).match, lines)), None)
    return (_entry(rule, match.groupdict() | below.groupdict()),) if below else ()


@lru_cache(maxsize=8192)
def _named(rule: _Rule, match: re.Match[str]) -> tuple[_Entry, ...]:
    return (_entry(rule, match.groupdict()),)


@lru_cache(maxsize=64)
def _listed(rule: _Rule, text: str) -> tuple[_Entry, ...]:
    words = (word for word in text.split() if len(word) < 300)
    return tuple(_entry(rule, m.groupdict()) for m in map(re.compile(rule.each).fullmatch, words) if m)


def _entry(rule: _Rule, groups: dict[str, str]) -> _Entry:
    name = rule.name or groups["name"]
    return rule.ecosystem, _NORMAL_NAME.get(rule.ecosystem, str)(name), groups["version"]


@lru_cache(maxsize=16)
def _in_order(entries: frozenset[_Entry]) -> tuple[Dependency, ...]:
    """Most runs of a job install just what the one before did."""
    return tuple(starmap(Dependency, sorted(entries)))
