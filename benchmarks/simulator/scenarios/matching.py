"""Failures that look alike, and jobs that do."""

from dataclasses import replace

from benchmarks.simulator.model import Execution, Fault, JobKind, Symptom
from benchmarks.simulator.scenarios.registry import LINTED, OR_UNKNOWN, Questions, require, scenario
from benchmarks.simulator.traffic import bystanders, main_moves, traffic, warm_up
from benchmarks.simulator.truth import Question, is_well_known
from benchmarks.simulator.world import SCRIPT, TEAM, TEST, World

SILENT = Symptom("script", "silent")


@scenario()
def generic_on_base(world: World) -> Questions:
    """A bare exit code on the base says nothing of the change's; a spoken error does."""
    world.jobs = [SCRIPT, TEST]
    warm_up(world)
    world.build(world.land(quiet := Fault(SILENT)))
    pull = world.open(Fault(SILENT))
    job = world.build(pull)[0]
    # The change's own fault fails first, and hides the base's.
    job.causes = pull.faults
    yield Question(job, OR_UNKNOWN)
    world.build(world.land(repairs=[quiet]))
    world.build(world.land(Fault(Symptom("script", "said", ("page pricing links to a missing anchor",)))))
    yield Question(world.build(world.open(author=TEAM[0]))[0])


@scenario()
def generic_flake(world: World) -> Questions:
    world.jobs = [SCRIPT]
    flake = world.flake(SILENT)
    warm_up(world)
    job = world.build(world.open(author=TEAM[0]), luck={flake: True})[0]
    require(is_well_known(world, job, flake))
    world.rerun(job, {flake: False})
    yield Question(job, OR_UNKNOWN)
    yield Question(world.build(world.open(Fault(SILENT)))[0], OR_UNKNOWN)


@scenario(copies=2)
def fault_on_broken_base(world: World) -> Questions:
    """Beside the base's failure: a new one, then the same error in another test."""
    warm_up(world)
    world.build(world.land(inherited := world.fault()))
    yield Question(bystanders(world, 1)[0])
    yield Question(world.build(world.open(world.fault()))[0])
    twin = Fault(replace(inherited.symptom, test=world.fresh_test()))
    yield Question(world.build(world.open(twin))[0])


@scenario()
def same_test_other_error(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(inherited := world.fault()))
    pull = world.open(world.fault(inherited.symptom.test))
    job = world.build(pull)[0]
    job.causes = pull.faults
    yield Question(job)


@scenario(LINTED, copies=2)
def lint_resemblance(world: World) -> Questions:
    """Several people made the very same slip, each fixing it in the next push."""
    warm_up(world)
    slip = world.lint_fault().symptom
    for author in TEAM[:4]:
        world.build(pull := world.open(Fault(slip), author=author))
        world.build(world.push(pull, fixed=True))
        traffic(world, 2)
    yield Question(world.build(world.open(Fault(slip)))[1])


@scenario(LINTED, copies=2)
def lint_on_main(world: World) -> Questions:
    """Beside the base's error: nothing, the same words in another file, and again in the same file."""
    warm_up(world)
    world.build(world.land(inherited := world.lint_fault()))
    yield Question(world.build(world.open(author=TEAM[0]))[1])
    elsewhere = replace(inherited.symptom, test=world.fresh_test())
    require(elsewhere.test.module != inherited.symptom.test.module)
    yield Question(world.build(world.open(Fault(elsewhere)))[1])
    yield Question(world.build(world.open(Fault(inherited.symptom)))[1], OR_UNKNOWN)


def _failed(jobs: list[Execution]) -> Execution:
    return next(job for job in jobs if job.causes)


@scenario(copies=2)
def moves_between_shards(world: World) -> Questions:
    world.jobs = [JobKind(shard=shard, shards=3) for shard in range(3)]
    warm_up(world)
    yield Question(_failed(world.build(world.open(world.fault()))))
    on_main = _failed(world.build(world.land(world.fault())))
    job = _failed(world.build(world.open(author=TEAM[0])))
    require(job.kind != on_main.kind)
    yield Question(job)


def _broken_in_one(world: World, other: JobKind) -> Questions:
    """The base fails in one matrix job, and the change brings that failure to the usual one as well."""
    world.jobs = [JobKind(in_matrix=True), other]
    warm_up(world)
    world.build(world.land(inherited := world.fault(only_in=other)))
    main_moves(world, 1)
    yield Question(world.build(world.open(author=TEAM[0]))[1])
    yield Question(world.build(world.open(Fault(inherited.symptom)))[0])


@scenario()
def other_system(world: World) -> Questions:
    return _broken_in_one(world, JobKind(system="macos-latest", in_matrix=True))


@scenario()
def other_version(world: World) -> Questions:
    return _broken_in_one(world, JobKind(older_toolchain=True, in_matrix=True))


@scenario()
def flaky_on_other_system(world: World) -> Questions:
    other = JobKind(system="macos-latest", in_matrix=True)
    world.jobs = [JobKind(in_matrix=True), other]
    flake = world.flake(only_in=other)
    warm_up(world)
    yield Question(job := world.build(world.open(author=TEAM[0]), luck={flake: True})[1])
    require(is_well_known(world, job, flake))
    yield Question(world.build(world.open(Fault(flake.symptom)))[0])
