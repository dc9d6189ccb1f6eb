"""Which base a change is judged against, and which commit broke it."""

from benchmarks.simulator.model import Fault, Symptom
from benchmarks.simulator.scenarios.registry import LINTED, OR_UNKNOWN, Questions, scenario
from benchmarks.simulator.traffic import bystanders, main_moves, traffic, warm_up
from benchmarks.simulator.truth import Question
from benchmarks.simulator.world import LINT, SCRIPT, TEAM, World

DOCS = ("docs/guide.md",)


@scenario(copies=2)
def new_fault(world: World) -> Questions:
    warm_up(world)
    yield Question(world.build(world.open(world.fault()))[0])
    yield Question(world.build(world.land(world.fault()))[0])


@scenario(copies=2)
def broken_main(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(world.fault()))
    yield from map(Question, main_moves(world, world.rng.randint(0, 3))[-1:])
    yield Question(world.build(world.open())[0])


@scenario()
def stale_base(world: World) -> Questions:
    """Main is repaired, but the change still sits on the broken commit."""
    warm_up(world)
    world.build(world.land(fault := world.fault()))
    pull = world.open()
    world.build(world.land(repairs=[fault]))
    world.wait(days=2)
    traffic(world, 8)
    yield Question(world.build(pull)[0])


@scenario()
def long_repaired_main(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(fault := world.fault()))
    bystanders(world, 2)
    main_moves(world, 2)
    world.build(world.land(repairs=[fault]))
    world.wait(days=7)
    traffic(world, 12)
    yield Question(world.build(world.open(Fault(fault.symptom)))[0])


@scenario()
def broken_twice(world: World) -> Questions:
    """The culprit is the commit that began the present spell, not last week's."""
    warm_up(world)
    world.build(world.land(fault := world.fault()))
    world.build(world.land(repairs=[fault]))
    world.wait(days=7)
    traffic(world, 12)
    world.build(world.land(Fault(fault.symptom)))
    main_moves(world, 2)
    yield Question(world.build(world.open())[0])


@scenario()
def second_breakage(world: World) -> Questions:
    """Main never turns green between two faults, so its first red commit is not the culprit."""
    warm_up(world)
    world.build(world.land(first := world.fault()))
    main_moves(world, 1)
    yield Question(world.build(world.land(world.fault()))[0])
    world.build(world.land(repairs=[first]))
    yield Question(world.build(world.open())[0])


@scenario(commit_rows=True)
def unbuilt_culprit(world: World) -> Questions:
    warm_up(world)
    world.land()
    world.land(world.fault())
    main_moves(world, 2)
    yield Question(world.build(world.open())[0])


@scenario(commit_rows=True, changed_files=True)
def filtered_base(world: World) -> Questions:
    """A path filter skipped the base, so its nearest built ancestor speaks for it."""
    warm_up(world)
    world.land(files=DOCS)
    yield Question(world.build(world.open(world.fault()))[0])
    world.build(world.land(world.fault()))
    world.land(files=DOCS)
    world.land(files=DOCS)
    yield Question(world.build(world.open(author=TEAM[0]))[0])


@scenario(LINTED, commit_rows=False)
def base_ran_other_jobs(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(files=DOCS), [LINT])
    yield Question(world.build(world.open(world.fault()))[0], OR_UNKNOWN)
    main_moves(world, 1)
    world.build(world.land(world.fault()))
    world.build(world.land(files=DOCS), [LINT])
    yield Question(world.build(world.open(author=TEAM[0]))[0])


@scenario(commit_rows=True)
def repaired_in_gap(world: World) -> Questions:
    """The nearest built ancestor is red, but others pass on the very same base."""
    warm_up(world)
    world.build(world.land(fault := world.fault()))
    world.land(repairs=[fault])
    world.land()
    bystanders(world, 3)
    yield Question(world.build(world.open(Fault(fault.symptom)))[0], OR_UNKNOWN)


@scenario(commit_rows=True, changed_files=True, goes_on=False)
def ingest_delay(world: World) -> Questions:
    """The base touched the failing module and its run is not stored yet; the change touched only a page."""
    warm_up(world)
    fault = world.fault()
    world.land(fault, files=(world.stack.source_of(fault.symptom.test.module),))
    yield Question(world.build(world.open(files=DOCS))[0], ("base_broken",), unknowable=True)


@scenario()
def base_finishes_later(world: World) -> Questions:
    warm_up(world)
    base = world.land(world.fault())
    yield Question(world.build(world.open())[0])
    world.build(base)


@scenario(goes_on=False)
def job_without_a_past(world: World) -> Questions:
    warm_up(world)
    world.build(world.land(Fault(Symptom("script", "said", ("page pricing links to a missing anchor",)))))
    main_moves(world, 2)
    yield Question(world.build(world.open(), [SCRIPT])[0], unknowable=True)
