"""What successful runs of each kind of job print, as hashes of the lines' words without digits."""

from collections.abc import Collection
from datetime import datetime

from regreen.history.database import Database
from regreen.history.literals import Fragment

# Stored fingerprints depend on this: a change needs a migration that computes them again.
OF_LINE = Fragment("cityHash64(arrayFilter(word -> word = translate(word, '0123456789', ''), tokens(line)))")

KNOWN = """
    SELECT fingerprint FROM stored_green_lines
    WHERE repository_id = $repository AND workflow = $workflow AND job = $job AND first_seen_at <= $as_of
"""


def learn(database: Database, jobs: Collection[tuple[int, datetime, datetime]]) -> None:
    """Add the lines of green jobs, given as write id, start and completion. Safe to repeat."""
    if not jobs:
        return
    writes, starts, ends = (list(column) for column in zip(*jobs, strict=True))
    # Most lines repeat but for their digits, and grouping them first is far cheaper than fingerprinting each.
    database.execute(
        """
        INSERT INTO stored_green_lines
        SELECT repository_id, workflow, job, $fingerprint AS fingerprint,
            fromUnixTimestamp64Milli(min(first)), fromUnixTimestamp64Milli(max(last))
        FROM (
            SELECT repository_id, workflow, job,
                translate(stored_lines.line, '123456789', '000000000') AS line,
                min(transform(write_id, $writes::Array(UInt64), $ends::Array(Int64), 0) AS ended) AS first,
                max(ended) AS last
            FROM stored_lines
            WHERE repository_id IN $ids AND started_at BETWEEN $earliest AND $latest
                AND write_id IN $writes
            GROUP BY repository_id, workflow, job, line
        )
        GROUP BY repository_id, workflow, job, fingerprint
        SETTINGS max_bytes_before_external_group_by = 200000000, max_threads = 1
        """,
        fingerprint=OF_LINE,
        ids=[repository.id for repository in database.repositories],
        writes=writes,
        ends=[int(end.timestamp()) * 1000 + end.microsecond // 1000 for end in ends],
        earliest=min(starts),
        latest=max(starts),
    )
