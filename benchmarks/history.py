"""Disk, ingest cost and query times of the history, each beside a baseline from the same run.

Usage: python -m benchmarks.history CORPUS [--lines N] [--keep FOLDER]
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.corpus import unpacked
from regreen.history import open_history, tables
from regreen.history.search import search
from regreen.settings import Settings
from regreen.state import open_state
from regreen.triage.judging import judge
from regreen.triage.stored_jobs import diagnose_stored

NEEDLE = "is unhealthy"
SHIFT = timedelta(days=4)
"""Between copies, so that 50 million lines fall within 90 days."""


def run(*command, home="", output=os.devnull):
    """CPU seconds, wall seconds and peak memory in MB."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REGREEN_")}
    started = time.perf_counter()
    with Path(output).open("wb") as sink:
        process = subprocess.Popen(command, stdout=sink, env=environment | {"REGREEN_HOME": str(home)})
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) != 0:
        sys.exit(f"{command[0]} exited with {code}")
    process.returncode = code
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes


def show(name, value, target=""):
    print(f"  {name:<46}{value:>22}   {target}".rstrip(), flush=True)


def multiply(rows, source, copies, target):
    with target.open("w") as file:
        for copy in range(copies):
            for row in rows:
                changed = {name: f"{copy}-{row[name]}" for name in ("job_id", "run_id")}
                for name in ("started_at", "completed_at"):
                    changed[name] = (datetime.fromisoformat(row[name]) + copy * SHIFT).isoformat()
                print(json.dumps(row | changed | {"log": str(source / row["log"])}), file=file)


def measure_storing(jobs, home, raw_bytes, lines, gzip_cpu):
    cpu, _, memory = run(sys.executable, "-m", "regreen", "ingest", jobs, home=home)
    show("ingest, CPU", f"{cpu:.1f} s")
    show("  against gzip -6", f"{cpu / gzip_cpu:.2f} x", "target 2.3")
    show("  lines per CPU second", f"{lines / cpu:,.0f}")
    show("  peak memory", f"{memory:,.0f} MB", "target 2,000")
    cpu, _, memory = run(sys.executable, "-m", "regreen", "compact", home=home)
    show("compact, CPU and peak memory", f"{cpu:.1f} s, {memory:,.0f} MB")
    with open_history(Settings(home=home)) as history:
        query = "SELECT sum(bytes_on_disk) FROM system.parts WHERE table IN $names"
        (log_bytes,) = history.seeing().column(query, names=[tables.LINES, tables.GREEN_LINES])
    folder_bytes = sum(path.lstat().st_blocks * 512 for path in home.rglob("*"))
    show("log tables against raw bytes", f"{raw_bytes / log_bytes:.1f}:1", "target 35")
    show("data folder (blocks on disk) against raw bytes", f"{raw_bytes / folder_bytes:.1f}:1", "target 25")
    show("  a billion lines at this rate", f"{folder_bytes / lines:.1f} GB")


def seconds(action, arguments):
    def once(argument):
        started = time.perf_counter()
        action(argument)
        return time.perf_counter() - started

    return statistics.median(map(once, arguments))


def measure_asking(home, log_folders, lines):
    settings = Settings(home=home)
    with open_state(settings) as state, open_history(settings) as history:
        (repository,) = state.repositories()
        database = history.seeing(repository)
        show("opening the engine for a turn", f"{seconds(database.column, ['SELECT 1'] * 5) * 1000:.0f} ms")
        with history.turn():
            ids = database.column(
                "SELECT job_id FROM jobs WHERE tool != '' ORDER BY cityHash64(job_id) LIMIT 21"
            )
            jobs = [history.job(repository, job_id) for job_id in ids]
            tests = database.column(
                "SELECT test_id FROM test_results GROUP BY 1 ORDER BY count() DESC LIMIT 21"
            )
            since = database.rows("SELECT max(started_at) AS newest_at FROM jobs")[0][
                "newest_at"
            ] - timedelta(90)

            failed = database.column(
                "SELECT job_id FROM jobs WHERE conclusion = 'failure' ORDER BY cityHash64(job_id) LIMIT 21"
            )
            stored = [history.job(repository, job_id) for job_id in failed]
            diagnosed = [(each.job, diagnose_stored(history, each)) for each in stored]

            def read(job):
                with history.log(job):
                    pass

            def record(test):
                history.test_record([repository], test, since=since)

            for name, action, arguments, target in (
                ("finding a job with its steps", lambda job_id: history.job(repository, job_id), ids, ""),
                ("one job's log", read, jobs, "target 50"),
                ("its new lines against green runs", history.new_lines, jobs, "target 50"),
                ("a test's 90-day record", record, tests, "target 50"),
                ("a verdict", lambda case: judge(history, repository, *case, state), diagnosed, "target 200"),
            ):
                show(name, f"{seconds(action, arguments) * 1000:.0f} ms", target)
            query = f"SELECT count() FROM log_lines WHERE line LIKE '%{NEEDLE}%'"
            scans = {
                "ripgrep on the raw files": lambda _: run("rg", "-uuu", "-c", "-F", NEEDLE, *log_folders),
                "full scan by guarded SQL": lambda _: history.sql([repository], query),
                "full scan by search": lambda _: search(database, NEEDLE),
            }
            # Taken in turns, so that other load on the machine falls on all alike.
            rounds = [[seconds(scan, [None]) for scan in scans.values()] for _ in range(5)]
    ripgrep, *ours = map(statistics.median, zip(*rounds, strict=True))
    show("ripgrep on the raw files", f"{ripgrep:.2f} s")
    for name, taken in zip(list(scans)[1:], ours, strict=True):
        show(name, f"{taken:.2f} s, {taken / ripgrep:.2f} x", "target 1.5")
    show("  a billion lines at this rate", f"{max(ours) * 1e9 / lines:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--lines", type=int, default=50_000_000, help="of the synthetic history; 0 skips it")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the stores")
    options = parser.parse_args()
    if missing := [program for program in ("gzip", "zstd", "rg") if not shutil.which(program)]:
        sys.exit(f"The baselines need {', '.join(missing)}: apt-get install gzip zstd ripgrep")
    source = (unpacked(options.corpus) / "history-awa-app").resolve()
    rows = [row for row in map(json.loads, (source / "jobs.jsonl").read_text().splitlines()) if "log" in row]
    with tempfile.TemporaryDirectory() as scratch:
        raw, packed, stores = Path(scratch, "raw"), Path(scratch, "packed"), options.keep or Path(scratch)
        run("cat", *(source / row["log"] for row in rows), output=raw)
        with raw.open("rb") as file:
            raw_bytes, lines = raw.stat().st_size, sum(1 for _ in file)
        print(f"history-awa-app: {len(rows):,} jobs, {lines:,} lines, {raw_bytes / 1e6:.0f} MB")
        cpu = {}
        for command in ("gzip -6", "zstd -3", "zstd -9 --long"):
            cpu[command], _, _ = run(*command.split(), "-c", raw, output=packed)
            show(
                f"{command}, all logs as one file",
                f"{raw_bytes / packed.stat().st_size:.1f}:1, {cpu[command]:.1f} s",
            )
        measure_storing(source / "jobs.jsonl", stores / "real", raw_bytes, lines, cpu["gzip -6"])
        measure_asking(stores / "real", [source / "logs"], lines)
        if copies := math.ceil(options.lines / lines):
            print(f"Synthetic, {copies} copies of it: {len(rows) * copies:,} jobs, {lines * copies:,} lines")
            multiply(rows, source, copies, jobs := Path(scratch, "jobs.jsonl"))
            home = stores / "synthetic"
            measure_storing(jobs, home, raw_bytes * copies, lines * copies, cpu["gzip -6"] * copies)
            measure_asking(home, [source / "logs"] * copies, lines * copies)


if __name__ == "__main__":
    main()
