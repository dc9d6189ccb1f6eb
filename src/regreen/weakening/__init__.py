"""Finds, from a diff alone, the edits that make a check easier to pass. No I/O."""

from regreen.weakening.assertions import weakened_assertions
from regreen.weakening.changes import read_changes
from regreen.weakening.commands import weakened_commands
from regreen.weakening.configuration import weakened_configuration
from regreen.weakening.deletions import Fates, deleted_tests
from regreen.weakening.diffs import parse_patch
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.skips import added_skips
from regreen.weakening.suppressions import added_suppressions

__all__ = ["Kind", "Weakening", "find_weakenings"]


def find_weakenings(patch: str) -> list[Weakening]:
    """In order of path and line, one of a kind a line. Raises `RegreenError` for what is no diff."""
    changes = read_changes(parse_patch(patch))
    fates = Fates(changes)
    found = [
        *added_skips(changes, fates),
        *deleted_tests(changes, fates),
        *weakened_assertions(changes, fates.deleted),
        *added_suppressions(changes, fates),
        *weakened_commands(changes),
        *weakened_configuration(changes),
    ]
    return sorted({(each.path, each.line, each.kind): each for each in reversed(found)}.values())
