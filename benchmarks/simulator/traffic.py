"""Everyday work by the rest of the team."""

from benchmarks.simulator.model import Execution, Fault, Flake
from benchmarks.simulator.world import TEAM, World


def traffic(world: World, executions: int, *, retries: bool = True) -> None:
    """Pull requests, some wrong at first, most of them merged."""
    rng, enough = world.rng, len(world.executions) + executions
    while len(world.executions) < enough:
        world.wait(minutes=rng.randint(20, 200))
        pull = world.open(*([mistake(world)] if rng.random() < 0.15 else []), author=rng.choice(TEAM))
        ran = world.build(pull)
        if pull.faults:
            world.wait(minutes=rng.randint(5, 40))
            ran = world.build(world.push(pull, fixed=True))
        if retries:
            retry_flakes(world, ran)
        if rng.random() < 0.7:
            world.wait(minutes=rng.randint(5, 60))
            world.build(world.merge(pull))
    world.wait(minutes=rng.randint(20, 90))


def mistake(world: World) -> Fault:
    return world.lint_fault() if world.stack.linter and world.rng.random() < 0.35 else world.fault()


def retry_flakes(world: World, ran: list[Execution]) -> None:
    for job in ran:
        if any(isinstance(cause, Flake) for cause in job.causes) and world.rng.random() < 0.7:
            world.rerun(job)


def bystanders(world: World, number: int) -> list[Execution]:
    """Sound pull requests by different people, one straight after another. Returns each one's first job."""
    return [world.build(world.open(author=author))[0] for author in world.rng.sample(TEAM, number)]


def main_moves(world: World, commits: int) -> list[Execution]:
    """Sound commits on main. Returns each one's first job."""
    ran = []
    for _ in range(commits):
        world.wait(minutes=world.rng.randint(15, 90))
        ran.append(world.build(world.land())[0])
    return ran


def warm_up(world: World, *, retries: bool = True) -> None:
    """A past to judge by, with a harmless release in it. It ends with main's tip built."""
    world.build(world.main[-1])
    traffic(world, 10, retries=retries)
    world.release(world.rng.choice(world.stack.packages))
    traffic(world, world.rng.randint(20, 40), retries=retries)
    main_moves(world, 1)
