"""Plays the stories side by side into a real history, and checks the insights at every stage."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.simulator.model import Style
from benchmarks.simulator.rows import write_history
from benchmarks.simulator.stacks import STACKS
from benchmarks.simulator.stories import STORIES, Stage
from benchmarks.simulator.world import World
from regreen.history.importing import Importer
from regreen.insights.refresh import refresh
from regreen.state.insights import Insights


def tell(history, state, folder: Path, seed: int) -> Iterator[tuple[str, int, list[str]]]:
    """Yields each story's kind, the stage's number, and what was wrong there."""
    plays, seen, written = {}, {}, set()
    for kind, story in STORIES.items():
        rng = Random(f"{seed} {kind}")
        world = World(f"story/{kind}-{seed}", rng, Style(rng.choice(list(STACKS))), (0.2,))
        plays[kind], seen[kind] = (world, enumerate(story(world), 1)), set()
    while stages := {kind: step for kind, (_, play) in plays.items() if (step := next(play, None))}:
        worlds = [plays[kind][0] for kind in stages]
        write_history(folder, worlds, written)
        written |= {each for world in worlds for each in (*world.commits, *world.executions)}
        Importer(history, state.register_path, report=print, progress=int).run(folder / "jobs.jsonl")
        for kind, (number, stage) in stages.items():
            repository = state.get(plays[kind][0].repo)
            refresh(history, state, repository)
            listed = Insights(state).list([repository], everything=True)
            if stage.state:
                yield kind, number, list(_faults(kind, stage, listed, seen[kind]))
            seen[kind] |= {each.id for each in listed}


def _faults(kind: str, stage: Stage, listed: list, seen: set[str]) -> Iterator[str]:
    if [each.problem.kind for each in listed] != [kind]:
        yield f"listed {[(each.id, each.state.value, each.problem.title) for each in listed]}"
        return
    (insight,) = listed
    problem, spell = insight.problem, insight.problem.spells[-1]
    if (insight.state, len(problem.spells)) != (stage.state, stage.spells):
        yield f"{insight.state} in spell {len(problem.spells)}, not {stage.state} in spell {stage.spells}"
    if lost := seen - {insight.id, *insight.merged}:
        yield f"{sorted(lost)} were neither kept nor merged"
    for name, truth, found in (("culprit", stage.culprit, spell.culprit), ("fix", stage.fix, spell.fix)):
        if truth and truth.sha != (found and found.sha):
            yield f"the {name} is {truth.sha[:7]}, not {found}"
    if missing := [word for word in stage.says if word not in f"{problem.title} {problem.cause}"]:
        yield f"{problem.title!r} with {problem.cause!r} does not say {missing}"
