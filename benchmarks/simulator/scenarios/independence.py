"""Evidence that excuses a change must not come from the change itself."""

from benchmarks.simulator.model import Fault
from benchmarks.simulator.scenarios.registry import OR_UNKNOWN, Questions, scenario
from benchmarks.simulator.traffic import bystanders, main_moves, traffic, warm_up
from benchmarks.simulator.truth import Question
from benchmarks.simulator.world import OUTSIDER, World


@scenario()
def own_branch(world: World) -> Questions:
    """The failure comes and goes on one branch while everyone else passes."""
    warm_up(world)
    pull = world.open(fault := world.fault())
    for is_fixed in (False, False, True, False, False):
        pull.faults = (fault,)
        job = world.build(world.push(pull, fixed=is_fixed))[0]
        bystanders(world, 1)
    yield Question(world.rerun(job))


@scenario(authors=True)
def stacked_branches(world: World) -> Questions:
    warm_up(world)
    pull = world.open(world.fault())
    for _ in range(3):
        world.build(pull)
        traffic(world, 2)
        pull = world.open(on=pull)
    yield Question(world.build(pull)[0])


@scenario(authors=True)
def stacked_base(world: World) -> Questions:
    """The base fails the same way, but it is the author's own unmerged branch."""
    warm_up(world)
    world.build(lower := world.open(world.fault()))
    upper = world.open(on=lower)
    upper.base = lower.head
    yield Question(world.build(upper)[0], OR_UNKNOWN)


@scenario()
def author_broke_main_earlier(world: World) -> Questions:
    """Once merged, a fault is the base's, even for its author's next change."""
    warm_up(world)
    world.build(world.land(world.fault(), author=OUTSIDER))
    main_moves(world, 2)
    yield Question(world.build(world.open())[0])


@scenario(copies=2)
def own_reverted_merge(world: World) -> Questions:
    warm_up(world)
    first = world.open(fault := world.fault())
    yield Question(world.build(first)[0])
    world.build(merged := world.merge(first))
    yield from map(Question, bystanders(world, 2))
    world.build(world.revert(merged))
    traffic(world, 4)
    yield Question(world.build(world.open(Fault(fault.symptom), files=first.files))[0])


@scenario(copies=2)
def retry_passes(world: World) -> Questions:
    """A flake that nobody has met before is proved by the same commit passing."""
    warm_up(world)
    flake = world.flake()
    yield Question(job := world.build(world.open(), luck={flake: True})[0])
    world.rerun(job, {flake: False})


@scenario(tests_merges=True)
def same_head_new_merge(world: World) -> Questions:
    """The change needed something that main gained later, so the second run is no retry."""
    warm_up(world)
    pull = world.open(fault := world.fault())
    yield Question(world.build(pull)[0])
    pull.base = world.land(repairs=[fault])
    world.build(pull.base)
    world.build(pull)


@scenario(tests_merges=True)
def same_head_repaired_base(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(fault := world.fault()))
    yield Question(world.build(pull := world.open())[0])
    pull.base = world.land(repairs=[fault])
    world.build(pull.base)
    world.build(pull)


@scenario()
def fixed_by_next_push(world: World) -> Questions:
    warm_up(world)
    yield Question(world.build(pull := world.open(world.fault()))[0])
    world.build(world.push(pull, fixed=True))
    world.build(world.merge(pull))
