"""A long history with no script: everything happens by chance."""

from benchmarks.simulator.model import BadRelease, Execution, Flake, Outage, Pull, Symptom
from benchmarks.simulator.scenarios.registry import Questions, scenario
from benchmarks.simulator.traffic import mistake, retry_flakes
from benchmarks.simulator.truth import fair_question
from benchmarks.simulator.world import TEAM, World

_EXECUTIONS = 400


@scenario(commit_rows=True, goes_on=False)
def busy(world: World) -> Questions:
    rng = world.rng
    world.flake()
    world.flake()
    world.build(world.main[-1])
    pulls: list[Pull] = []
    while len(world.executions) < _EXECUTIONS:
        world.wait(minutes=rng.randint(5, 70))
        _weather(world)
        retry_flakes(world, _work(world, pulls))
    return filter(None, (fair_question(world, job) for job in world.executions))


def _weather(world: World) -> None:
    """Outages and bad releases begin and end."""
    rng = world.rng
    for trouble in list(world.troubles):
        if isinstance(trouble, Outage) and rng.random() < 0.4:
            world.troubles.remove(trouble)
        elif isinstance(trouble, BadRelease) and rng.random() < 0.12:
            world.troubles.remove(trouble)
            world.release(trouble.package)
    if all(isinstance(trouble, Flake) for trouble in world.troubles):
        chance = rng.random()
        if chance < 0.015:
            world.troubles.append(Outage(Symptom("install", "network")))
        elif chance < 0.025:
            world.bad_release(rng.choice(world.stack.packages))
        elif chance < 0.05:
            world.release(rng.choice(world.stack.packages))


def _work(world: World, pulls: list[Pull]) -> list[Execution]:
    rng, broken = world.rng, world.main[-1].faults
    chance = rng.random()
    if broken and rng.random() < 0.15:
        return world.build(world.land(repairs=broken))
    if not broken and chance < 0.03:
        commit = world.land(mistake(world))
        return world.build(commit) if rng.random() < 0.8 else []
    if chance < 0.42 or not pulls:
        pulls.append(world.open(*([mistake(world)] if rng.random() < 0.25 else []), author=rng.choice(TEAM)))
        lost = {Outage(Symptom("runner", "lost")): rng.random() < 0.02}
        return world.build(pulls[-1], luck=lost)
    pull = rng.choice(pulls)
    if pull.faults or chance < 0.55:
        return world.build(world.push(pull, fixed=rng.random() < 0.7, rebase=rng.random() < 0.4))
    pulls.remove(pull)
    commit = world.merge(pull)
    return world.build(commit) if rng.random() < 0.88 else []
