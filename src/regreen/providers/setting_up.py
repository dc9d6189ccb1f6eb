"""Setting up access to a host, and checking it."""

from regreen.providers.github.checkup import check
from regreen.providers.github.manifest import Created, Registration

__all__ = ["Created", "Registration", "check"]
