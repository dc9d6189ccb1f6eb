"""Language models behind one small interface. No SDK loads before the first call."""

from typing import TYPE_CHECKING

from regreen.models.choosing import choose, configured

if TYPE_CHECKING:
    from regreen.models.calling import Models
else:

    def __getattr__(name: str) -> object:
        """`regreen why` asks `configured` on every run, and must not pay for the rest."""
        if name != "Models":
            raise AttributeError(name)
        from regreen.models.calling import Models

        return Models


__all__ = ["Models", "choose", "configured"]
