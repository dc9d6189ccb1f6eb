"""What is wrong with an agent file, in words that say how to mend it."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from regreen.errors import RegreenError
from regreen.logs.redact import redact


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return redact(f"{self.path}:{self.line}: {self.message}")


class Invalid(RegreenError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def choose_from(given: str, names: Sequence[str]) -> str:
    close = difflib.get_close_matches(given[:60].lower(), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
