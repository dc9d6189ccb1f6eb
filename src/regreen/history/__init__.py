"""Every stored CI run, in ClickHouse: the schema, getting jobs in, the questions we ask, and guarded SQL."""

from regreen.history.store import History, open_history

__all__ = ["History", "open_history"]
