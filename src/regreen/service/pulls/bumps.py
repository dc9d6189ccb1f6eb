"""Looks ahead: does a pull request move a dependency that has broken CI before? No I/O."""

import re
from collections.abc import Iterator, Sequence

from regreen.insights.words import last_time
from regreen.records.insights import Insight
from regreen.records.runs import FileChange
from regreen.service.pulls.story import Bump
from regreen.verdicts.files import manifests

_VERSION = re.compile(r"(?P<bound><|!=)?\s?(?<![\w.])v?(?P<number>\d+(?:\.[0-9A-Za-z]+)*)")
_VERSION_LINE = re.compile(r"""\s*["'<]?version\b""")


def bumps_in(changes: Sequence[FileChange], lessons: Sequence[Insight]) -> tuple[Bump, ...]:
    found: dict[str, Bump] = {}
    for insight in lessons:
        for move in insight.problem.packages:
            name, _, good = move.partition(" → ")[0].rpartition(" ")
            bad = move.partition(" → ")[2]
            for change in changes:
                if not manifests([change.path]):
                    continue
                added, removed = (set(_versions(change.patch, name, sign)) for sign in "+-")
                # Going back to the version that worked is the cure.
                if moved := added - removed - {good}:
                    last = last_time(insight) or ""
                    bump = Bump(
                        name, change.path, move, bad in moved, insight.id, insight.problem.title, last
                    )
                    if name not in found or bump.is_same_version > found[name].is_same_version:
                        found[name] = bump
    return tuple(sorted(found.values(), key=lambda each: not each.is_same_version))


def _versions(patch: str, name: str, sign: str) -> Iterator[str]:
    """Of one package, on one side of a diff. A lock file gives the version on the line after the name."""
    spelt = "[-_.]".join(map(re.escape, re.split(r"[-_.]", name)))
    named = re.compile(rf"(?i)(?:(?<![\w./@-])|(?<=node_modules/)){spelt}(?![\w./-])")
    is_after_name = False
    for line in (each[:500] for each in patch.split("\n") if each[:1] in (sign, " ", "@")):
        text = line[1:].partition("#")[0]
        mention = named.search(text)
        rest = (
            text[mention.end() :] if mention else text * (is_after_name and bool(_VERSION_LINE.match(text)))
        )
        # An upper bound alone keeps a version out.
        if line[0] == sign and (version := _VERSION.search(rest)) and not version["bound"]:
            yield version["number"]
        is_after_name = bool(mention)
