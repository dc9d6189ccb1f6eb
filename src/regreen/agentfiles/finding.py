"""The agents that apply to an occasion."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files as packaged
from typing import Any

from regreen.agentfiles.form import Agent
from regreen.agentfiles.matching import Occasion, matches
from regreen.agentfiles.problems import Invalid
from regreen.agentfiles.reading import FOLDER, SUFFIXES, read_agent
from regreen.agentfiles.sources import CheckoutFiles, Files, HostFiles
from regreen.errors import RegreenError

__all__ = [
    "CURSOR",
    "CheckoutFiles",
    "Found",
    "HostFiles",
    "Occasion",
    "agents_for",
    "built_in",
    "load",
    "remembered",
]

CURSOR = "agents"
MOST_FILES = 20

Remember = Callable[[Callable[[Any], Any]], Any]
"""Replaces a kept JSON value, None at first, by a function of it: `State.update_cursor`, for one key."""


@dataclass(frozen=True, slots=True)
class Found:
    agents: tuple[Agent, ...]
    """By their files' names, then the built-in one, unless another named `triage` applies."""
    warnings: tuple[str, ...]

    @property
    def first(self) -> Agent:
        return self.agents[0]


@cache
def built_in() -> Agent:
    return read_agent("triage.yml", packaged("regreen.agentfiles").joinpath("triage.yml").read_bytes())


def agents_for(files: Files | None, occasion: Occasion, remember: Remember | None = None) -> Found:
    agents, warnings = load(files, remember or (lambda change: change(None))) if files else ([], [])
    chosen = [each for each in agents if matches(each.trigger, occasion) and _guides(each)]
    if all(each.name != built_in().name for each in chosen):
        chosen.append(built_in())
    return Found(tuple(chosen), tuple(warnings))


def _guides(agent: Agent) -> bool:
    """A custom agent's task is no advice for explaining a failure."""
    return not agent.is_custom or bool(agent.permissions.fix or agent.permissions.rerun_minutes)


def remembered(kept: dict[str, str] | None) -> list[Agent]:
    """The agents as they were last read, from the value under `CURSOR`."""
    return _parsed(kept or {}, [])


def load(files: Files, remember: Remember) -> tuple[list[Agent], list[str]]:
    """Every agent, and warnings."""
    warnings: list[str] = []
    try:
        current = _fetch(files, warnings)
    except RegreenError as error:
        current = None
        warnings.append(f"cannot read {FOLDER}, so its agents are as they were last seen: {error}")
    good, problems = {}, {}
    for path, content in (current or {}).items():
        try:
            read_agent(path, content)
            good[path] = base64.b64encode(content).decode()
        except Invalid as invalid:
            problems[path] = invalid.problems[0]

    def update(before: dict[str, str] | None) -> dict[str, str]:
        return {
            path: each for path, each in (before or {}).items() if current is None or path in current
        } | good

    try:
        kept = remember(update)
    except RegreenError as error:
        kept = good
        warnings.append(str(error))
    agents = _parsed(kept, warnings)
    for path, problem in problems.items():
        warnings.append(
            f"{problem} " + ("Its last good version applies." if path in kept else "The file is ignored.")
        )
    return agents, warnings


def _parsed(kept: dict[str, str], warnings: list[str]) -> list[Agent]:
    agents: dict[str, Agent] = {}
    for path in sorted(kept):
        with suppress(Invalid):  # What an older regreen accepted.
            agent = _decoded(path, kept[path])
            if agents.setdefault(agent.name, agent) is not agent:
                warnings.append(f"{path} is ignored: another file already has the name {agent.name}.")
    return list(agents.values())


@lru_cache(maxsize=1024)
def _decoded(path: str, encoded: str) -> Agent:
    return read_agent(path, base64.b64decode(encoded))


def _fetch(files: Files, warnings: list[str]) -> dict[str, bytes]:
    paths = sorted(f"{FOLDER}/{name}" for name in files.names(FOLDER) if name.endswith(SUFFIXES))
    if len(paths) > MOST_FILES:
        warnings.append(f"only the first {MOST_FILES} files in {FOLDER} are read.")
    return {path: content for path in paths[:MOST_FILES] if (content := files.read(path)) is not None}
