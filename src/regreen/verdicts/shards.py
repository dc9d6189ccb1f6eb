"""Which jobs are slices of one job. Slices share their history; other systems and versions do not."""

import re
from collections.abc import Collection

_NUMBERED_SLICE = re.compile(
    r"(?i)(?:shard|slice|chunk|split|partition|group|batch|part)s?[ _=:#-]*\d+(?: ?(?:/|of|-of-|,) ?\d+)?"
    r"|(?<![\w.])\d+ ?(?:/|of|-of-) ?\d+(?![\w.])"
)
_BARE_NUMBER = re.compile(r"(?<![A-Za-z\d.])\d{1,3}(?![\w.])")


def shards_of(name: str, names: Collection[str]) -> set[str]:
    """`name` and the other slices of the same job, among the job names of its workflow."""
    if (whole := _NUMBERED_SLICE.sub("#", name)) != name:
        return {name} | {other for other in names if _NUMBERED_SLICE.sub("#", other) == whole}
    # A bare number counts slices only if its values run 1, 2, 3: 18, 20, 22 are versions.
    for number in _BARE_NUMBER.finditer(name):
        slot = re.compile(rf"{re.escape(name[: number.start()])}(\d{{1,3}}){re.escape(name[number.end() :])}")
        siblings = {int(match[1]): other for other in {name, *names} if (match := slot.fullmatch(other))}
        if len(siblings) > 1 and min(siblings) <= 1 and max(siblings) - min(siblings) == len(siblings) - 1:
            return set(siblings.values())
    return {name}
