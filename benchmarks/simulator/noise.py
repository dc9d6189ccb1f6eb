"""Healthy but noisy jobs: nothing here deserves an insight."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from math import cos, exp, pi, sqrt
from random import Random

from regreen.records.history import Attachment, Conclusion, Job, JobBundle, LogState

START = datetime(2025, 3, 3, tzinfo=UTC)
_MISTAKES = (
    "FAILED tests/test_m{0}.py::test_case{1} - AssertionError: assert {0} == {1}",
    "src/m{0}.py:3:1: F401 `name{1}` imported but unused",
    "error: the change log has no entry for this pull request",
)
_BLIP = "tar: build/cache.tar: Cannot write: No space left on device"


class Durations:
    """Log-normal, with slow machines, cold caches, busy hours, and weather that lasts for some runs."""

    def __init__(self, rng: Random, most_noise: float = 0.2) -> None:
        self.rng, self.weather = rng, 0.0
        self.usual = exp(rng.uniform(4, 7.5))
        self.noise = rng.uniform(0.02, most_noise)
        self.memory = rng.choice((0, 0, 0.3, 0.6))
        self.cold = rng.choice((0, 0, 0.05, 0.15))
        self.daily = rng.choice((0, 0.02, 0.05))

    def __call__(self, at: datetime) -> float:
        rng = self.rng
        self.weather = self.memory * self.weather + sqrt(1 - self.memory**2) * rng.gauss(0, self.noise)
        seconds = self.usual * exp(self.weather + self.daily * cos(2 * pi * (at.hour - 14) / 24))
        seconds *= 1.5 if rng.random() < self.cold else 1
        return seconds * (rng.uniform(1.5, 4) if rng.random() < 0.02 else 1)


class HealthyRepository:
    def __init__(self, seed: int, kinds: int, runs_a_day: int) -> None:
        self.rng = rng = Random(seed)
        self.runs_a_day, self.runs, self.tip = runs_a_day, 0, "0" * 40
        self.durations = {f"job-{chr(97 + n // 26)}{chr(97 + n % 26)}": Durations(rng) for n in range(kinds)}

    def day(self, number: int) -> Iterator[JobBundle]:
        """Mostly in office hours."""
        rng = self.rng
        hours = sorted(
            rng.triangular(5, 22, 14) for _ in range(self.runs_a_day // (4 if number % 7 > 4 else 1))
        )
        for hour in hours:
            yield from self.run(START + timedelta(days=number, hours=hour))

    def run(self, at: datetime) -> Iterator[JobBundle]:
        rng, base = self.rng, self.tip
        self.runs += 1
        sha, pull = f"{rng.getrandbits(160):040x}", self.runs if rng.random() < 0.55 else None
        self.tip = base if pull else sha
        for name, duration in self.durations.items():
            error = None
            if pull and rng.random() < 0.08:
                error = rng.choice(_MISTAKES).format(rng.randrange(999), rng.randrange(999))
            elif rng.random() < 0.002:
                error = _BLIP
            job = Job(
                "import", f"{self.runs}-{name}", str(self.runs), "CI", name, sha,
                f"change-{pull}" if pull else "main", Conclusion.FAILURE if error else Conclusion.SUCCESS,
                at, at + timedelta(seconds=duration(at)), base_sha=base if pull else None, pr=pull,
                author=f"dev-{rng.randrange(9)}", runner=f"builder-{rng.randrange(6)}",
            )  # fmt: skip
            log = f"##[group]Run make\n##[endgroup]\n{error}\n##[error]Process completed with exit code 1.\n"
            yield JobBundle(job, Attachment("log", log.encode()) if error else LogState.NONE)
