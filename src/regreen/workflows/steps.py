"""The step runner for code inside a DBOS workflow."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from dbos import DBOS

from regreen.agent.steps import begin

T = TypeVar("T")


class DurableSteps:
    """Use it on the workflow's own thread, outside any step."""

    def run(self, name: str, work: Callable[[], T]) -> T:
        return DBOS.run_step({"name": name}, work)

    def together(self, works: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        # DBOS knows a step by its position, so steps are entered in order. The first that is not a replay
        # starts the work of all that follow it.
        if len(works) == 1:
            return [self.run(*works[0])]
        started: dict[int, Future[T]] = {}

        def finish(index: int) -> T:
            if not started:
                started.update({later: begin(works[later][1]) for later in range(index, len(works))})
            return started[index].result()

        return [DBOS.run_step({"name": name}, finish, index) for index, (name, _) in enumerate(works)]
