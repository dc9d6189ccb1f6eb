"""Finds, from a diff alone, the edits that make a check easier to pass. No I/O."""

from regreen.weakening.diffs import parse_patch
from regreen.weakening.kinds import Kind, Weakening

__all__ = ["Kind", "Weakening", "find_weakenings"]


def find_weakenings(patch: str) -> list[Weakening]:
    """In order of path and line. Raises `RegreenError` for what is no diff."""
    parse_patch(patch)
    raise NotImplementedError
