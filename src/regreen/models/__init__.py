"""Language models behind one small interface. Importing this loads no SDK."""

from regreen.models.calling import Models
from regreen.models.choosing import choose, configured

__all__ = ["Models", "choose", "configured"]
