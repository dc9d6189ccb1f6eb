"""Packages that move, with and without anyone asking."""

from benchmarks.simulator.scenarios.registry import OR_UNKNOWN, Questions, scenario
from benchmarks.simulator.traffic import bystanders, main_moves, warm_up
from benchmarks.simulator.truth import Question
from benchmarks.simulator.world import TEAM, World


def _drift(world: World, package: str) -> Questions:
    """First on a base that was green before the release, then on one that is red from it."""
    warm_up(world)
    world.bad_release(package)
    yield Question(bystanders(world, 3)[-1])
    yield Question(main_moves(world, 2)[0])
    yield Question(world.build(world.open())[0])


@scenario(copies=2)
def direct_drift(world: World) -> Questions:
    return _drift(world, world.stack.packages[0])


@scenario(copies=2)
def transitive_drift(world: World) -> Questions:
    return _drift(world, world.stack.packages[-1])


@scenario()
def nightly_drift(world: World) -> Questions:
    """The same commit passes, fails, and passes after the next release: no flake."""
    warm_up(world)
    world.wait(hours=12)
    bad = world.bad_release(world.rng.choice(world.stack.packages))
    yield Question(job := world.build(world.main[-1])[0])
    world.wait(hours=12)
    world.release(bad.package)
    world.rerun(job)


@scenario()
def drift_beside_faults(world: World) -> Questions:
    warm_up(world)
    world.bad_release(world.rng.choice(world.stack.packages))
    world.build(world.main[-1])
    bystanders(world, 2)
    yield Question(world.build(world.open(world.fault()))[0])
    world.build(world.land(world.fault()))
    yield Question(world.build(world.open(author=TEAM[0]))[0])


@scenario(copies=2)
def innocent_drift(world: World) -> Questions:
    """Others pass with the new version, so it explains neither the change's failure nor main's."""
    warm_up(world)
    world.release(world.rng.choice(world.stack.packages))
    bystanders(world, 2)
    yield Question(world.build(world.open(world.fault()))[0])
    world.build(world.land(world.fault()))
    yield Question(world.build(world.open(author=TEAM[0]))[0])


@scenario(goes_on=False)
def first_with_innocent_drift(world: World) -> Questions:
    warm_up(world)
    world.release(world.rng.choice(world.stack.packages))
    yield Question(world.rerun(world.build(world.open(world.fault()))[0]), OR_UNKNOWN)


@scenario(copies=2, changed_files=True)
def own_bump(world: World) -> Questions:
    """Once the bump is merged, it is the culprit of everyone's failure."""
    warm_up(world)
    yield Question(world.build(pull := world.open(world.bad_bump()))[0])
    yield Question(world.build(world.merge(pull))[0])
    yield Question(bystanders(world, 2)[-1])


@scenario(changed_files=False)
def own_bump_without_files(world: World) -> Questions:
    """Everyone else still installs the old version."""
    warm_up(world)
    job = world.build(world.open(world.bad_bump()))[0]
    bystanders(world, 2)
    yield Question(world.rerun(job), OR_UNKNOWN)
