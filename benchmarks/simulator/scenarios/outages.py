"""Trouble outside the code: runners, networks, disks and settings."""

from benchmarks.simulator.model import Execution, Fault, Flake, MissingSetting, Outage, Symptom
from benchmarks.simulator.scenarios.registry import OR_UNKNOWN, Questions, scenario
from benchmarks.simulator.traffic import bystanders, main_moves, traffic, warm_up
from benchmarks.simulator.truth import Question
from benchmarks.simulator.world import OUTSIDER, SCRIPT, TEAM, TEST, World

NETWORK = Symptom("install", "network")
LOST = Symptom("runner", "lost")


def _sandbox_down(world: World) -> Outage:
    message = "POST https://sandbox.example.com/v1/charges: 503 Service Unavailable"
    return Outage(Symptom("test", "raised", (message,), world.fresh_test()))


def _spell(world: World, outage: Outage) -> list[Execution]:
    """Hits three changes, then main, then a change made on that red commit."""
    world.troubles.append(outage)
    hit = [*bystanders(world, 3), world.build(world.land())[0], world.build(world.open(author=TEAM[0]))[0]]
    world.troubles.remove(outage)
    world.wait(minutes=30)
    return hit


@scenario(copies=2)
def registry_outage(world: World) -> Questions:
    warm_up(world)
    hit = _spell(world, Outage(NETWORK))
    yield from map(Question, hit[2:])
    world.rerun(hit[2])
    yield Question(world.build(world.open(world.fault()))[0], OR_UNKNOWN)


@scenario(copies=2)
def outage_inside_tests(world: World) -> Questions:
    warm_up(world)
    hit = _spell(world, _sandbox_down(world))
    yield from map(Question, hit[2:])
    world.rerun(hit[2])
    main_moves(world, 1)


@scenario()
def outage_is_no_flake(world: World) -> Questions:
    """A test timed out for everyone for half an hour. Days later a change makes it time out."""
    warm_up(world)
    outage = Outage(Symptom("test", "timeout", test=world.fresh_test()))
    for job in _spell(world, outage):
        world.rerun(job)
    world.wait(days=3)
    traffic(world, 12)
    yield Question(world.build(world.open(Fault(outage.symptom)))[0])


@scenario()
def outage_before_breakage(world: World) -> Questions:
    warm_up(world)
    _spell(world, world.rng.choice((Outage(NETWORK), _sandbox_down(world))))
    world.build(world.land(world.fault()))
    main_moves(world, 1)
    yield Question(world.build(world.open())[0])


@scenario()
def fault_during_outage(world: World) -> Questions:
    warm_up(world)
    world.troubles.append(outage := _sandbox_down(world))
    bystanders(world, 3)
    yield Question(world.build(world.open(world.fault()))[0])
    world.troubles.remove(outage)


@scenario()
def full_disk(world: World) -> Questions:
    """Alone it is the runner's fault; after a failed test it excuses nothing."""
    warm_up(world)
    yield Question(world.build(world.open(), luck={Outage(Symptom("install", "disk")): True})[0])
    traffic(world, 4)
    yield Question(world.build(world.open(world.fault()), luck={Outage(Symptom("upload", "disk")): True})[0])


@scenario()
def lost_runner(world: World) -> Questions:
    """Only an annotation tells. Without it, and without a log, nothing does."""
    warm_up(world)
    yield Question(world.build(world.open(), [TEST], {Outage(LOST): True})[0])
    world.wait(days=1)
    traffic(world, 4)
    untold = Outage(Symptom("runner", "untold"))
    yield Question(world.build(world.open(), [TEST], {untold: True})[0], unknowable=True)


@scenario(copies=2)
def hang(world: World) -> Questions:
    """A change that hangs every time, and later a sound one that hangs once."""
    warm_up(world)
    stuck = Symptom("test", "hang", test=world.fresh_test())
    yield Question(job := world.build(world.open(Fault(stuck)))[0], OR_UNKNOWN)
    bystanders(world, 1)
    yield Question(world.rerun(job), OR_UNKNOWN)
    traffic(world, 4)
    job = world.build(world.open(author=TEAM[0]), luck={Flake(stuck, 0): True})[0]
    world.rerun(job)
    yield Question(job, ("infra", "unknown"))


def _missing(world: World, form: str, name: str) -> Questions:
    """No verdict is made for a setting, so any will do that promises no cure by re-run or rebase."""
    world.jobs = [SCRIPT, TEST]
    warm_up(world)
    setting = MissingSetting(Symptom("script", form, (name,)))
    for author in (*TEAM[:2], OUTSIDER):
        traffic(world, 2)
        job = world.build(world.open(author=author), luck={setting: True})[0]
    yield Question(job, ("own_change", "unknown"))
    if world.rng.random() < 0.5:
        world.wait(hours=2)
        world.rerun(job)


@scenario()
def missing_secret(world: World) -> Questions:
    return _missing(world, "secret", "PREVIEW_DEPLOY_TOKEN")


@scenario()
def missing_permission(world: World) -> Questions:
    return _missing(world, "permission", "pull-requests")
