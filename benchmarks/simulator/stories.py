"""One problem of each kind, from its first sign through its cure to its return, with the truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from benchmarks.simulator.model import BadRunner, Commit, JobKind, Nightly, Outage, Symptom
from benchmarks.simulator.traffic import bystanders, main_moves, traffic
from benchmarks.simulator.world import SCRIPT, TEAM, TEST, World

_MATRIX = [JobKind("test", in_matrix=True), JobKind("test", older_toolchain=True, in_matrix=True)]


@dataclass(frozen=True)
class Stage:
    """What the list must hold now: exactly one insight of the story's kind, and nothing else that is open."""

    state: str | None
    """None while the history cannot show the truth yet, so that a symptom may be listed in its place."""
    spells: int = 1
    culprit: Commit | None = None
    fix: Commit | None = None
    says: tuple[str, ...] = ()
    """Words that its title or cause must hold."""


Story = Callable[[World], Iterator[Stage]]
STORIES: dict[str, Story] = {}


def story(play: Story) -> Story:
    STORIES[play.__name__] = play
    return play


@story
def flaky_test(world: World) -> Iterator[Stage]:
    main_moves(world, 12)
    flake = world.flake()
    world.troubles.remove(flake)

    def flare(times: int) -> None:
        for _ in range(times):
            world.wait(minutes=world.rng.randint(60, 400))
            world.rerun(world.build(world.open(author=world.rng.choice(TEAM)), luck={flake: True})[0])
            main_moves(world, world.rng.randint(1, 3))

    red = world.build(world.land(), luck={flake: True})[0]
    yield Stage(None)
    world.rerun(red)
    flare(4)
    yield Stage("open", says=("flaky",))
    main_moves(world, 10)
    yield Stage("open")
    main_moves(world, 60)
    yield Stage("resolved")
    flare(1)
    yield Stage("open", 2)


@story
def broken_branch(world: World) -> Iterator[Stage]:
    world.jobs = [*_MATRIX, *world.jobs[1:]]
    main_moves(world, 4)
    traffic(world, 12)
    main_moves(world, 1)
    fault = world.fault()
    world.build(culprit := world.land(fault), jobs=_MATRIX[:1])
    yield Stage("open", culprit=culprit)
    world.build(culprit, jobs=world.jobs[1:])
    bystanders(world, 3)
    main_moves(world, 2)
    yield Stage("open", culprit=culprit)
    world.build(revert := world.revert(culprit))
    yield Stage("resolved", culprit=culprit, fix=revert)
    main_moves(world, 3)
    world.build(again := world.land(type(fault)(fault.symptom)))
    yield Stage("open", 2, culprit=again)


@story
def incident(world: World) -> Iterator[Stage]:
    main_moves(world, 8)
    said = "POST https://sandbox.example.com/v1/charges: 503 Service Unavailable"
    symptoms = Symptom("install", "network"), Symptom("test", "raised", (said,), world.fresh_test())
    world.troubles.append(outage := Outage(world.rng.choice(symptoms)))
    world.build(world.land())
    yield Stage(None)
    bystanders(world, 3)
    yield Stage("open")
    world.troubles.remove(outage)
    main_moves(world, 3)
    yield Stage("resolved")
    world.wait(days=2)
    main_moves(world, 1)
    world.troubles.append(outage)
    bystanders(world, 3)
    yield Stage("open", 2)


@story
def dependency_drift(world: World) -> Iterator[Stage]:
    world.jobs = _MATRIX
    main_moves(world, 6)
    package = world.rng.choice(world.stack.packages)
    before, bad = world.latest, world.bad_release(package)
    world.build(world.land())
    yield Stage(None)
    world.build(world.main[-2])
    bystanders(world, 3)
    yield Stage("open", says=(bad.version,))
    broken, world.latest = world.latest, before
    world.build(pin := world.land(files=(world.stack.manifest,)))
    yield Stage("resolved", fix=pin)
    main_moves(world, 3)
    world.latest = broken
    world.build(world.main[-1])
    bystanders(world, 2)
    main_moves(world, 2)
    yield Stage("open", 2)


@story
def slowdown(world: World) -> Iterator[Stage]:
    world.jobs, world.cold_seconds = _MATRIX, 0

    def from_now_on(cold_seconds: int) -> Commit:
        world.cold_seconds = cold_seconds
        first = main_moves(world, 1)[0].commit
        main_moves(world, 9)
        return first

    main_moves(world, 30)
    culprit = from_now_on(150)
    yield Stage("open", culprit=culprit, says=(world.stack.install_command, "cache"))
    main_moves(world, 10)
    fix = from_now_on(0)
    yield Stage("resolved", culprit=culprit, fix=fix)
    main_moves(world, 15)
    yield Stage("open", 2, culprit=from_now_on(150))


@story
def runner(world: World) -> Iterator[Stage]:
    world.jobs, world.runners = [TEST], tuple(f"builder-{number}" for number in range(1, 5))

    def work(commits: int) -> None:
        for _ in range(commits):
            job = main_moves(world, 1)[0]
            while job.causes:
                job = world.rerun(job)

    work(10)
    symptom = world.rng.choice((Symptom("install", "disk"), world.fault().symptom))
    world.troubles.append(bad := BadRunner(symptom, "builder-3"))
    work(10)
    yield Stage(None)
    work(50)
    yield Stage("open", says=("builder-3",))
    world.troubles.remove(bad)
    work(45)
    yield Stage("resolved")
    world.troubles.append(bad)
    work(20)
    yield Stage("open", 2)


@story
def time_of_day(world: World) -> Iterator[Stage]:
    world.jobs = [TEST]
    trouble = Nightly(Symptom("test", "timeout", test=world.fresh_test()), 2)

    def days(count: int) -> None:
        for _ in range(count):
            midnight = world.now.replace(hour=0, minute=0) + timedelta(days=1)
            for hour in (2, *sorted(world.rng.sample(range(4, 24), 7))):
                world.now = midnight + timedelta(hours=hour, minutes=world.rng.randint(0, 30))
                job = world.build(world.land(), jobs=[TEST, SCRIPT] if hour == 2 else None)[0]
                if job.causes:
                    world.now = midnight + timedelta(hours=3, minutes=30)
                    world.rerun(job)

    world.troubles.append(trouble)
    days(2)
    yield Stage(None)
    days(7)
    yield Stage("open", says=("02:00", "preview"))
    world.troubles.remove(trouble)
    days(9)
    yield Stage("resolved")
    world.troubles.append(trouble)
    days(1)
    yield Stage("open", 2)


@story
def security_alert(world: World) -> Iterator[Stage]:
    world.jobs = _MATRIX
    main_moves(world, 2)
    world.vulnerable = ("urlkit",)
    main_moves(world, 2)
    yield Stage("open", says=("urlkit", "PYSEC-2025-10"))
    world.vulnerable = ()
    world.build(upgrade := world.land(files=(world.stack.manifest,)))
    yield Stage("resolved", fix=upgrade)
    main_moves(world, 15)
    yield Stage("resolved", fix=upgrade)
    world.vulnerable = ("urlkit",)
    main_moves(world, 1)
    yield Stage("open", 2)
