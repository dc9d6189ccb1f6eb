"""The embedded engine's files as they were at one moment, while it goes on running."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regreen.history.database import Database
from regreen.history.folder import locked

DATA = "history/data"
"""Below the data folder. An engine starts from a snapshot that is put there."""
_NAME = "backup"


@contextmanager
def snapshot(database: Database, home: Path) -> Iterator[Path]:
    """Of hard links, so it takes a moment and no room, and writers wait only for that moment."""
    data = home / DATA
    frozen = data / "shadow" / _NAME
    with locked(data.with_name("backup.lock")):
        shutil.rmtree(frozen, ignore_errors=True)  # That of a backup that was killed.
        try:
            with database.engine.turn():
                for table in database.column(
                    "SELECT DISTINCT table FROM system.parts WHERE database = currentDatabase() AND active"
                ):
                    database.execute(f"ALTER TABLE {table} FREEZE WITH NAME $name", name=_NAME)
                # Definitions, and the record of deletions that are under way.
                for pattern in ("metadata/*.sql", "store/*/*/*.sql", "store/*/*/*.txt"):
                    for file in data.glob(pattern):
                        (copy := frozen / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(file, copy)
            yield frozen
        finally:
            shutil.rmtree(frozen, ignore_errors=True)
