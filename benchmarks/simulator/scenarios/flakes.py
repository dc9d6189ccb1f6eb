"""Flakes, and the real faults that hide behind them."""

from benchmarks.simulator.model import Fault, Flake, Symptom
from benchmarks.simulator.scenarios.registry import OR_UNKNOWN, Questions, require, scenario
from benchmarks.simulator.traffic import main_moves, warm_up
from benchmarks.simulator.truth import Question, is_well_known
from benchmarks.simulator.world import TEAM, World


def _known_flake(
    world: World, symptom: Symptom | None = None, retries: bool = True
) -> tuple[Flake, Question]:
    """A past in which others met the flake, and a sound change that meets it now."""
    flake = world.flake(symptom)
    warm_up(world, retries=retries)
    job = world.build(world.open(author=TEAM[0]), luck={flake: True})[0]
    require(is_well_known(world, job, flake))
    world.build(world.land(), luck={flake: False})
    return flake, Question(job)


@scenario(copies=2)
def flake_in_a_new_way(world: World) -> Questions:
    flake, known = _known_flake(world)
    yield known
    yield Question(world.build(world.open(world.fault(flake.symptom.test)))[0])


@scenario(copies=2)
def flake_without_retries(world: World) -> Questions:
    yield _known_flake(world, retries=False)[1]


@scenario()
def flake_on_base_too(world: World) -> Questions:
    flake, _ = _known_flake(world)
    world.build(world.land(), luck={flake: True})
    yield Question(world.build(world.open(), luck={flake: True})[0])
    world.build(world.land(), luck={flake: False})


@scenario()
def flake_made_certain(world: World) -> Questions:
    """Six failures in a row are beyond any of the simulated rates."""
    flake, _ = _known_flake(world)
    job = world.build(world.open(Fault(flake.symptom)))[0]
    for _ in range(5):
        job = world.rerun(job)
    yield Question(job, OR_UNKNOWN)


def _broken_for_good(world: World, fault: Fault) -> Question:
    world.build(world.land(fault))
    main_moves(world, 6)
    return Question(world.build(world.open())[0])


@scenario()
def flake_then_green_then_breakage(world: World) -> Questions:
    flake, _ = _known_flake(world)
    world.build(world.land(), luck={flake: True})
    world.build(world.land(), luck={flake: False})
    yield _broken_for_good(world, Fault(flake.symptom))


@scenario()
def retried_flake_then_breakage(world: World) -> Questions:
    flake, _ = _known_flake(world)
    world.rerun(world.build(world.land(), luck={flake: True})[0], {flake: False})
    yield _broken_for_good(world, Fault(flake.symptom))


@scenario()
def flake_then_other_breakage(world: World) -> Questions:
    flake, _ = _known_flake(world)
    world.build(world.land(), luck={flake: True})
    yield _broken_for_good(world, world.fault(flake.symptom.test))


@scenario(copies=2)
def flake_beside_faults(world: World) -> Questions:
    flake, _ = _known_flake(world)
    yield Question(world.build(world.open(world.fault()), luck={flake: True})[0])
    world.build(world.land(world.fault()), luck={flake: False})
    yield Question(world.build(world.open(), luck={flake: True})[0])


@scenario(copies=2)
def timeout_in_a_test(world: World) -> Questions:
    """One test is known to time out now and then; the change makes another do so."""
    flake, known = _known_flake(world, Symptom("test", "timeout", test=world.fresh_test()))
    yield known
    slow = Fault(Symptom("test", "timeout", test=world.fresh_test()))
    yield Question(world.build(world.open(slow), luck={flake: False})[0])


@scenario()
def timeout_on_main(world: World) -> Questions:
    warm_up(world)
    yield _broken_for_good(world, Fault(Symptom("test", "timeout", test=world.fresh_test())))
