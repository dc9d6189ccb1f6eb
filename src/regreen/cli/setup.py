"""Not written yet."""


def setup() -> None:
    raise NotImplementedError
