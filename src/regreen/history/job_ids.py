"""Notices when one import gives two different jobs the same id."""

import sqlite3

from regreen.errors import RegreenError
from regreen.records.history import Job


class JobIds:
    def __init__(self) -> None:
        # A database without a name moves to a temporary file once it outgrows its cache.
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, line INTEGER, content INTEGER)")

    def close(self) -> None:
        self._seen.close()

    def taken_at(self, line: int, repo: str, job: Job) -> int | None:
        """Note this use of an id. Returns the earlier line, if any, that gave it to a different job."""
        key, content = hash((repo.lower(), job.system, job.job_id)), hash(job)
        try:
            if self._seen.execute(
                "INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (key, line, content)
            ).rowcount:
                return None
            first, other = self._seen.execute(
                "SELECT line, content FROM seen WHERE key = ?", (key,)
            ).fetchone()
        except sqlite3.OperationalError as error:
            raise RegreenError(
                f"An import this large needs room in the temporary folder ({error}). "
                "Free some, or point TMPDIR elsewhere."
            ) from None
        return None if other == content else int(first)
