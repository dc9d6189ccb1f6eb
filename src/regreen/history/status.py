"""How complete and how fresh a repository's history is."""

from dataclasses import dataclass
from datetime import datetime

from regreen.history.database import Database

_SHORTEST_GAP_DAYS = 4  # A long weekend is not a gap.
_REPORT_FLAGS = {
    "pytest": "pytest --junitxml=report.xml",
    "unittest": "pytest --junitxml=report.xml (it runs unittest tests)",
    "jest": "jest --reporters=default --reporters=jest-junit",
    "vitest": "vitest --reporter=default --reporter=junit --outputFile.junit=report.xml",
    "mocha": "mocha --reporter xunit --reporter-option output=report.xml",
    "playwright": "PLAYWRIGHT_JUNIT_OUTPUT_NAME=report.xml playwright test --reporter=list,junit",
    "bun": "bun test --reporter=junit --reporter-outfile=report.xml",
    "node:test": "node --test --test-reporter=junit --test-reporter-destination=report.xml",
    "go test": "gotestsum --junitfile report.xml",
    "cargo test": "cargo nextest run, with junit.path set in .config/nextest.toml",
    "nextest": "set junit.path in .config/nextest.toml",
    "maven": "keep target/surefire-reports",
    "gradle": "keep build/test-results",
    "bazel": "keep bazel-testlogs/**/test.xml",
    "rspec": "rspec --format progress --format RspecJunitFormatter --out report.xml",
    "phpunit": "phpunit --log-junit report.xml",
    "dotnet": "dotnet test --logger trx",
    "ctest": "ctest --output-junit report.xml",
}
_ANY_RUNNER = "have the test runner write JUnit XML"


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch in which no stored job started."""

    after_at: datetime
    before_at: datetime


@dataclass(frozen=True, slots=True)
class MissingReport:
    workflow: str
    job: str
    advice: str


@dataclass(frozen=True, slots=True)
class Status:
    repo: str
    jobs: int
    runs: int
    failed_jobs: int
    lines: int
    commits: int
    first_job_at: datetime | None
    newest_job_at: datetime | None
    last_stored_at: datetime | None
    delay_seconds: int | None
    """From the end of the newest job until it was stored."""
    logs: dict[str, int]
    """Jobs that ran, by the state of their log."""
    gaps: list[Gap]
    missing_reports: list[MissingReport]


def status(database: Database) -> Status:
    (repository,) = database.repositories
    with database.engine.reading():
        (totals,) = database.rows(
            """
            SELECT count() AS jobs, uniqExact(system, run_id) AS runs,
                countIf(conclusion IN ('failure', 'timed_out')) AS failed_jobs,
                sumIf(line_count, log = 'stored') AS lines, (SELECT count() FROM commits) AS commits,
                minOrNull(started_at) AS first_job_at, maxOrNull(started_at) AS newest_job_at,
                maxOrNull(stored_at) AS last_stored_at,
                argMaxOrNull(greatest(0, dateDiff('second', completed_at, stored_at)), completed_at)
                    AS delay_seconds,
                sumMapIf(map(toString(log), 1), conclusion != 'skipped') AS logs
            FROM stored_jobs FINAL WHERE repository_id = $repository
            """,
            repository=repository.id,
        )
        gaps = database.rows(
            """
            SELECT lagInFrame(started_at, 1, started_at) OVER (ORDER BY started_at) AS after_at,
                started_at AS before_at
            FROM jobs QUALIFY before_at - toIntervalDay($days) > after_at ORDER BY after_at
            """,
            days=_SHORTEST_GAP_DAYS,
        )
        kinds = database.rows(
            """
            SELECT workflow, job, argMaxIf(tool, started_at, category = 'test') AS runner FROM jobs
            WHERE conclusion IN ('success', 'failure') GROUP BY workflow, job
            HAVING NOT argMax(has_reports, started_at) AND (workflow, job) IN (
                SELECT workflow, job FROM stored_tests WHERE repository_id = $repository
                UNION ALL SELECT workflow, job FROM stored_suites WHERE repository_id = $repository
            )
            ORDER BY count() DESC, workflow, job
            """,
            repository=repository.id,
        )
    return Status(
        repo=repository.path,
        gaps=[Gap(**gap) for gap in gaps],
        missing_reports=[
            MissingReport(kind["workflow"], kind["job"], _REPORT_FLAGS.get(kind["runner"], _ANY_RUNNER))
            for kind in kinds
        ],
        **totals,
    )
