"""What changes in place, in SQLite or Postgres: which repositories exist and how far each was synced."""

from regreen.state.store import State, open_state

__all__ = ["State", "open_state"]
