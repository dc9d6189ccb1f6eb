"""The ways in which a service says no, told apart by what the caller can do about it."""

from regreen.errors import RegreenError


class Refused(RegreenError):
    """Asking again will not help: it does not exist, or this token may not see it."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoDrafts(Refused):
    """This repository cannot have draft pull requests."""


class Unavailable(RegreenError):
    """This one request kept failing. It may work later, and others may work now."""


class Unreachable(Unavailable):
    """The service itself does not answer."""


class OverBudget(Unavailable):
    """The caller's own bound on requests is reached."""


class RateLimited(RegreenError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
