"""The seam between an investigation and whatever makes it durable."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import Protocol, TypeVar

T = TypeVar("T")


class Steps(Protocol):
    """What a step returns must be plain JSON, and hold no log text: `forget` cannot reach it."""

    def run(self, name: str, work: Callable[[], T]) -> T: ...

    def together(self, works: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        """One step each, all at once. The results are in the order given."""


class PlainSteps:
    """Remembers nothing."""

    def run(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def together(self, works: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        if len(works) == 1:
            return [works[0][1]()]
        return [future.result() for future in [begin(work) for _, work in works]]


def begin(work: Callable[[], T]) -> Future[T]:
    """On a thread that, unlike a pool's, does not keep an interrupted process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
