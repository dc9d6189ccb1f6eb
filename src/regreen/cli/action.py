"""Not written yet."""


def action() -> None:
    raise NotImplementedError
