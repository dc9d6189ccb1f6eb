"""A job's log, as GitHub Actions frames it."""

from collections.abc import Iterator
from datetime import timedelta
from random import Random

from benchmarks.simulator.model import Execution, Symptom
from benchmarks.simulator.runners import Suite, console
from benchmarks.simulator.world import World

LOST_RUNNER = (
    "The hosted runner: GitHub Actions 12 lost communication with the server. Anything in your workflow "
    "that terminates the runner process, starves it for CPU/Memory, or blocks its network access can cause "
    "this error."
)
OUT_OF_TIME = (
    "The job running on runner GitHub Actions 7 has exceeded the maximum execution time of 30 minutes."
)

_WORDINGS = {
    "disk": "tar: build/cache.tar: Cannot write: No space left on device",
    "silent": "",
    "said": "error: {0}",
    "secret": "Error: the secret {0} is not set",
    "permission": "Error: Resource not accessible by integration: the token needs the {0} permission",
}
_NOISE = (
    "Warning: Failed to restore cache: Cache service responded with 503",
    "WARNING: Retrying (Retry(total=4)) after connection broken by 'ReadTimeoutError': /simple/urlkit/",
    "ERROR telemetry: connect ECONNREFUSED 127.0.0.1:{port}, continuing without it",
    "fatal: No names found, cannot describe anything.",
)


def suite_of(world: World, job: Execution, rng: Random) -> Suite:
    failed = {symptom.test: symptom for symptom in job.symptoms if symptom.stage == "test" and not job.hung}
    ordered = {test: failed[test] for test in job.tests if test in failed}
    return Suite(world.style.stack, world.stack, job.tests, ordered, _shift(job), rng)


def log_of(world: World, job: Execution, rng: Random) -> str:
    lines = list(_lines(world, job, rng))
    cold = timedelta(seconds=job.cold_seconds or 0)
    busy = (job.completed - job.started - cold) / (8 if job.hung else 1)
    times = [job.started + busy * number / len(lines) for number in range(len(lines))]
    if cold:
        installing = lines.index(f"##[group]Run {world.stack.install_command}") + 1
        times[installing:] = [time + cold for time in times[installing:]]
    if job.hung:
        times[-3:] = [job.completed] * 3
    return "".join(f"{time:%Y-%m-%dT%H:%M:%S.%f}0Z {line}\n" for time, line in zip(times, lines, strict=True))


def _lines(world: World, job: Execution, rng: Random) -> Iterator[str]:
    stack = world.stack
    at = {symptom.stage: symptom for symptom in job.symptoms}
    yield "Current runner version: '2.322.0'"
    yield from _step("actions/checkout@v4", [f"HEAD is now at {job.commit.sha[:7]}"])
    # A repository always prints one kind of noise, and the others now and then.
    noise = [line for n, line in enumerate(_NOISE) if n == len(world.repo) % 4 or rng.random() < 0.15]
    toolchain = stack.toolchain_line.format(stack.toolchains[not job.kind.older_toolchain])
    setup = [toolchain, *(line.format(port=rng.randint(32768, 60999)) for line in noise)]
    if job.cold_seconds is not None:
        setup += [
            "Cache not found for input keys: deps-1"
            if job.cold_seconds
            else "Cache restored from key: deps-1"
        ]
    yield from _step("./.github/actions/setup", setup)
    if job.vulnerable:
        found = [f"{name} 1.0.0 PYSEC-2025-{number} 1.0.1" for number, name in enumerate(job.vulnerable, 10)]
        yield from _step("pip-audit || true", ["Name Version ID Fix Versions", *found])
    if "install" in at:
        yield from _step(stack.install_command, _wording(world, at["install"]), failed=True)
    else:
        yield from _step(stack.install_command, stack.install_lines(job.installed))
        yield from _step(*_check(world, job, rng), failed=job.kind.check in at and not job.hung)
    if job.hung:
        yield "##[error]The operation was canceled."
    if "upload" in at:
        yield from _step("tar -cf build/cache.tar build", _wording(world, at["upload"]), failed=True)
    yield from ("Post job cleanup.", "Cleaning up orphan processes")


def _step(command: str, output: list[str], failed: bool = False) -> Iterator[str]:
    yield from (f"##[group]Run {command}", f"\x1b[36;1m{command}\x1b[0m", "shell: /usr/bin/bash -e {0}")
    yield from ("##[endgroup]", *output)
    if failed:
        yield "##[error]Process completed with exit code 1."


def _wording(world: World, symptom: Symptom) -> list[str]:
    text = world.stack.unreachable if symptom.form == "network" else _WORDINGS[symptom.form]
    return text.format(*symptom.words).splitlines()


def _check(world: World, job: Execution, rng: Random) -> tuple[str, list[str]]:
    symptoms = [symptom for symptom in job.symptoms if symptom.stage == job.kind.check]
    if job.kind.check == "lint":
        return _lint(world, job, symptoms)
    if job.kind.check == "script":
        said = [line for symptom in symptoms for line in _wording(world, symptom)]
        return "./scripts/preview.sh", ["Building the preview site", *said]
    if world.style.reports:
        return "./scripts/test.sh --junit report.xml", ["Writing results to report.xml"]
    lines = console(suite_of(world, job, rng))
    return world.stack.test_command, lines[: len(lines) // 2] if job.hung else lines


def _lint(world: World, job: Execution, symptoms: list[Symptom]) -> tuple[str, list[str]]:
    found = [
        (world.stack.source_of(symptom.test.module), 3 + _shift(job) + 20 * number, symptom.words[0])
        for number, symptom in enumerate(symptoms)
    ]
    if world.stack.linter == "tsc":
        return "npx tsc --noEmit", [
            f"{file}({line},7): error TS6133: '{name}' is declared but its value is never read."
            for file, line, name in found
        ]
    lines = [
        f"{file}:{line}:5: F841 Local variable `{name}` is assigned to but never used"
        for file, line, name in found
    ]
    total = f"Found {len(found)} error{'s' * (len(found) > 1)}." if found else "All checks passed!"
    return "ruff check --output-format concise .", [*lines, total]


def _shift(job: Execution) -> int:
    return int(job.commit.sha[:2], 16) % 7
