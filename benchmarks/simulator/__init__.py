"""Seeded CI histories whose failures have known causes."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from benchmarks.simulator.model import Style, Truth
from benchmarks.simulator.rows import write_history
from benchmarks.simulator.scenarios import SCENARIOS
from benchmarks.simulator.scenarios.registry import Scenario, Unlucky
from benchmarks.simulator.traffic import traffic
from benchmarks.simulator.truth import flakes_are_evident, truth_of
from benchmarks.simulator.world import World

__all__ = ["VISIBLE_RATES", "Truth", "simulate"]

VISIBLE_RATES = (0.05, 0.35)
"""A rarer flake leaves no trace in a few dozen runs, and a commoner one looks like a breakage."""
_BUILT_IN_RATES = (0.06, 0.1, 0.15, 0.2, 0.3)


def simulate(
    folder: Path, seed: int, flake_rates: Sequence[float] | None = None, scale: int = 1
) -> list[Truth]:
    """Writes `folder/jobs.jsonl` with its logs and reports. `scale` multiplies the repositories."""
    played = [
        _play(scenario, f"sim/{scenario.name}-{number}", seed, flake_rates or _BUILT_IN_RATES)
        for scenario in SCENARIOS
        for number in range(1, scenario.copies * scale + 1)
    ]
    write_history(folder, (world for world, _ in played))
    return [truth for _, truths in played for truth in truths]


def _play(scenario: Scenario, repo: str, seed: int, rates: Sequence[float]) -> tuple[World, list[Truth]]:
    """Flakes fire by chance, so a scenario is played until its history can answer its questions."""
    for attempt in range(5000):
        rng = Random(f"{seed} {repo} {attempt}")
        world = World(repo, rng, _style(scenario, Random(f"{seed} {repo}")), rates)
        try:
            questions = list(scenario.play(world))
        except Unlucky:
            continue
        if world.style.goes_on:
            traffic(world, rng.randint(6, 12), retries=False)
        if all(q.job.causes and (q.unknowable or flakes_are_evident(world, q.job)) for q in questions):
            return world, [truth_of(world, scenario.name, question) for question in questions]
    raise ValueError(f"{repo} cannot be decided with these flake rates")


def _style(scenario: Scenario, rng: Random) -> Style:
    chances = {
        "commit_rows": 0.6,
        "authors": 0.7,
        "changed_files": 0.7,
        "reports": 0.2,
        "tests_merges": 0.5,
        "goes_on": 0.5,
    }
    drawn = {name: rng.random() < chance for name, chance in chances.items()}
    return Style(rng.choice(scenario.stacks), **drawn | scenario.style)
