"""Not written yet."""


def learned() -> None:
    raise NotImplementedError
