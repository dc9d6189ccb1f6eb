"""Which lines a green run prints too."""

import re
from collections.abc import Callable, Collection

from regreen.logs.log import Log

Familiar = Callable[[Collection[str]], Collection[str]]
"""Given some of a red log's lines, returns those that green runs print as well."""

# A bare zero stays, so that "0 failed" is not taken for "3 failed".
_WORD_WITH_DIGITS = re.compile(r"\b(?!0(?![\w.]))[A-Za-z_]*\d[\w.]*")


def printed_by(green: Log) -> Familiar:
    def familiar(lines: Collection[str]) -> Collection[str]:
        shapes = {line: _shape(line) for line in lines}
        wanted = set(shapes.values())
        seen: set[str] = set()
        for block in green.blocks():
            seen |= wanted.intersection(_shape(block.text.decode()).split("\n"))
        return {line for line, shape in shapes.items() if shape in seen}

    return familiar


def _shape(text: str) -> str:
    return _WORD_WITH_DIGITS.sub("#", text).replace(" ", "")
