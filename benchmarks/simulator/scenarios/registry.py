"""The list of scenarios, and what each needs of its repository."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.simulator.stacks import STACKS
from benchmarks.simulator.truth import Question
from benchmarks.simulator.world import World

Questions = Iterator[Question]
Play = Callable[[World], Questions]

LINTED = tuple(name for name, stack in STACKS.items() if stack.linter)
OR_UNKNOWN = ("unknown",)


@dataclass(frozen=True)
class Scenario:
    name: str
    play: Play
    stacks: tuple[str, ...]
    copies: int
    style: dict[str, bool]


class Unlucky(Exception):
    """Chance did not set the scene."""


SCENARIOS: list[Scenario] = []


def scenario(
    stacks: tuple[str, ...] = tuple(STACKS), copies: int = 1, **style: bool
) -> Callable[[Play], Play]:
    """`style` fixes the fields of `Style` without which the case could not be decided."""

    def register(play: Play) -> Play:
        SCENARIOS.append(Scenario(play.__name__.replace("_", "-"), play, stacks, copies, style))
        return play

    return register


def require(condition: object) -> None:
    if not condition:
        raise Unlucky
