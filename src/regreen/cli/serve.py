"""Not written yet."""


def serve() -> None:
    raise NotImplementedError


def worker() -> None:
    raise NotImplementedError


def pause() -> None:
    raise NotImplementedError


def resume() -> None:
    raise NotImplementedError
