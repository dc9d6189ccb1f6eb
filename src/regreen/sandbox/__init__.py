"""Where a repository's code runs, and the only place where it does."""

from regreen.sandbox.opening import abilities, open_sandbox, sweep

__all__ = ["abilities", "open_sandbox", "sweep"]
