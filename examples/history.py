"""Writes a simulated history to FOLDER, and in `targets.txt` one failed job for each verdict."""

import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.simulator.model import Execution, Outage, Style, Symptom
from benchmarks.simulator.rows import write_history
from benchmarks.simulator.traffic import bystanders, main_moves, traffic, warm_up
from benchmarks.simulator.world import SCRIPT, TEST, World


def one_of_each(world: World) -> Iterator[Execution]:
    world.jobs = [TEST]
    warm_up(world)

    pull = world.open(world.fault())
    yield world.build(pull)[0]
    world.build(world.push(pull, fixed=True))

    world.build(culprit := world.land(world.fault()))
    main_moves(world, 2)
    yield world.build(pull := world.open())[0]
    world.build(world.revert(culprit))
    world.build(world.push(pull, rebase=True))

    flake = world.flake()
    traffic(world, 40)
    main_moves(world, 1)
    yield (job := world.build(world.open(), luck={flake: True})[0])
    world.rerun(job, {flake: False})
    world.troubles.remove(flake)

    world.troubles.append(outage := Outage(Symptom("install", "network")))
    yield (job := bystanders(world, 3)[-1])
    world.troubles.remove(outage)
    world.rerun(job)

    world.wait(days=1)
    bad = world.bad_release(world.stack.packages[-1])
    main_moves(world, 1)
    yield bystanders(world, 2)[-1]
    world.release(bad.package)
    traffic(world, 6)

    # This job has never run before, and says nothing as it fails.
    yield world.build(world.open(), [SCRIPT], {Outage(Symptom("script", "silent")): True})[0]


def main(folder: Path) -> None:
    world = World("simulated/shop", Random(1), Style("pytest"), flake_rates=[0.15])
    targets = "".join(f"job:{world.repo}/{job.job_id}\n" for job in one_of_each(world))
    write_history(folder, [world])
    (folder / "targets.txt").write_text(targets, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
