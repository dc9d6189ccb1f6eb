"""Storing jobs so that nothing is lost and nothing counts twice.

ClickHouse has no transactions. So each write of a job gets a random `write_id`, its parts go in first, and
its row in `stored_jobs` goes in last. Readers count only the parts that a job's row names. What a crash or
a second writer leaves behind is thus never seen, and `compact` removes it.
"""

import errno
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from tempfile import TemporaryFile
from typing import BinaryIO

from regreen.errors import RegreenError
from regreen.history import fingerprints, tables, upkeep
from regreen.history.analysis import Analysed, analyse, completeness, redacted
from regreen.history.database import Database
from regreen.history.engine import full_disk
from regreen.history.literals import Row, json_rows
from regreen.records.history import Attachment, Commit, Conclusion, Job, JobBundle, Repository
from regreen.records.stored import Added
from regreen.settings import Settings

# Larger batches are cheaper per line, but other commands wait while one is inserted.
BATCH_JOBS = 1000
BATCH_BYTES = 96 << 20
_CHUNK_BYTES = 4 << 20
_CHUNK_ROWS = 5000
_LINE_OPTIONS = {
    "input_format_parallel_parsing": 0,
    "input_format_csv_detect_header": 0,
    "cast_string_to_date_time_mode": "basic",
    # Each further thread would hold a batch of its own.
    "max_threads": 1,
    "max_insert_threads": 1,
    # One part per batch, but no more than that in memory however long a log is.
    "min_insert_block_size_bytes": BATCH_BYTES,
    "input_format_max_block_size_bytes": 16 << 20,
}

_Key = tuple[str, str]


def add_jobs(
    database: Database, settings: Settings, repository: Repository, bundles: Iterable[JobBundle]
) -> Added:
    added = Added()
    for batch in _batches(bundles):
        recent = [each for each in batch if each.job.started_at >= upkeep.cutoff(settings.retention)]
        added.too_old += len(batch) - len(recent)
        try:
            # In the data folder, since the system's temporary one is often held in memory.
            with TemporaryFile(dir=settings.make_home()) as spool:
                analysed = _analyse_new(database, settings, repository, recent, spool)
                written = _write(database, analysed, spool)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise RegreenError(full_disk(settings.home)) from None
            raise RegreenError(f"Cannot write to {settings.home}: {error.strerror}.") from None
        added.jobs += len(written)
        added.lines += sum(each.job["line_count"] for each in written)
        added.already_stored += len(recent) - len(written)
        added.problems += (problem for each in analysed for problem in each.problems)
    if added.jobs:
        upkeep.apply_retention(database, settings)
    return added


def add_commits(database: Database, repository: Repository, commits: Iterable[Commit]) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
    rows = [
        {
            **row,
            "completeness": sum(map(bool, row.values())),
            "repository_id": repository.id,
            "stored_at": now,
        }
        for row in map(redacted, commits)
    ]
    if rows:
        with database.engine.turn():
            _insert(database, tables.COMMITS, rows)
            upkeep.settle(database)


def _batches(bundles: Iterable[JobBundle]) -> Iterator[list[JobBundle]]:
    batch: list[JobBundle] = []
    size = 0
    for bundle in bundles:
        batch.append(bundle)
        size += sum(map(_size, (bundle.log, *bundle.reports, *bundle.artifacts)))
        if len(batch) >= BATCH_JOBS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _size(file: object) -> int:
    if not isinstance(file, Attachment):
        return 0
    try:
        with file.open() as stream:
            size = stream.seek(0, 2)
    except OSError:
        return 0
    return size * 10 if file.name.endswith(".gz") else size


def _analyse_new(
    database: Database, settings: Settings, repository: Repository, bundles: list[JobBundle], spool: BinaryIO
) -> list[Analysed]:
    best = _stored_completeness(database, [bundle.job for bundle in bundles])
    analysed = []
    for bundle in bundles:
        has_files = bool(bundle.reports or bundle.artifacts)
        at_most = completeness(
            has_log=isinstance(bundle.log, Attachment), has_files=has_files, partial=bundle.partial
        )
        if at_most > best.get(_key(bundle.job), -1):
            keep_text = bundle.job.started_at >= upkeep.cutoff(settings.log_retention)
            analysed.append(analyse(repository, bundle, spool, keep_text=keep_text))
    return analysed


def _write(database: Database, analysed: list[Analysed], spool: BinaryIO) -> list[Analysed]:
    if not analysed:
        return []
    with database.engine.turn():
        # Asked again, since another command may have stored the same jobs during the analysis.
        best = _stored_completeness(database, [each.bundle.job for each in analysed])
        chosen: dict[_Key, Analysed] = {}
        for each in analysed:
            if each.job["completeness"] > best.get(key := _key(each.bundle.job), -1):
                best[key], chosen[key] = each.job["completeness"], each
        # In the tables' order, which spares ClickHouse from sorting the lines.
        jobs = sorted(chosen.values(), key=lambda each: tuple(each.header.values()))
        if jobs:
            _write_lines(database, [each for each in jobs if each.lines], spool)
            for table in tables.JOB_PARTS:
                rows = [(each.header, row) for each in jobs for row in each.parts.get(table, ())]
                if rows:
                    _insert(database, table, ({**header, **row} for header, row in rows))
            _insert(database, tables.JOBS, ({**each.job, **each.header} for each in jobs))
            upkeep.settle(database)
    return jobs


def _write_lines(database: Database, jobs: list[Analysed], spool: BinaryIO) -> None:
    def chunks() -> Iterator[bytes]:
        for each in jobs:
            spool.seek(each.lines.start)
            for start in each.lines[::_CHUNK_BYTES]:
                yield spool.read(min(_CHUNK_BYTES, each.lines.stop - start))

    if jobs:
        spool.flush()
        database.insert(tables.INCOMING_LINES, chunks(), "CSV", _LINE_OPTIONS)
    green = [
        (each.header["write_id"], each.bundle.job.started_at, each.bundle.job.completed_at)
        for each in jobs
        if each.bundle.job.conclusion is Conclusion.SUCCESS
    ]
    fingerprints.learn(database, green)


def _insert(database: Database, table: str, rows: Iterable[Row]) -> None:
    remaining = iter(rows)
    chunks = iter(lambda: json_rows(islice(remaining, _CHUNK_ROWS)), b"")
    database.insert(table, chunks, "JSONEachRow", {"input_format_skip_unknown_fields": 0})


def _stored_completeness(database: Database, jobs: list[Job]) -> dict[_Key, int]:
    if not jobs:
        return {}
    rows = database.rows(
        """
        SELECT system, job_id, max(completeness) AS best FROM stored_jobs
        WHERE repository_id = $repository AND system IN $systems AND job_id IN $ids GROUP BY system, job_id
        """,
        repository=database.repositories[0].id,
        systems={job.system for job in jobs},
        ids={job.job_id for job in jobs},
    )
    return {(row["system"], row["job_id"]): row["best"] for row in rows}


def _key(job: Job) -> _Key:
    return job.system, job.job_id
