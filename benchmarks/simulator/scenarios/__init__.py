"""Each scenario stages events and names the jobs to be judged. The truth follows from the world."""

from benchmarks.simulator.scenarios import bases, busy, dependencies, flakes, independence, matching, outages
from benchmarks.simulator.scenarios.registry import SCENARIOS

__all__ = ["SCENARIOS", "bases", "busy", "dependencies", "flakes", "independence", "matching", "outages"]
