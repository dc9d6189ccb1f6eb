"""What one run of an agent is about."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from regreen.agentfiles import cron
from regreen.agentfiles.form import Agent
from regreen.records.tasks import Task
from regreen.service.pulls.findings import Scene
from regreen.service.pulls.stopping import is_current, is_stopped

LAST_RUNS = "agent_runs"
"""The cursor that holds the commit at which each scheduled agent last finished."""
_MOST_FILES = 300


@dataclass(frozen=True, slots=True)
class Errand:
    """It is kept with its investigation, so that a second try is about the same commit."""

    title: str
    words: str
    """For the model. Only numbers and SHAs in it come from outside."""
    sha: str
    branch: str | None
    """Where a draft would go. None where there may be none."""
    pull: int | None = None
    url: str | None = None
    is_too_large: bool = False


def errand_for(scene: Scene, task: Task, agent: Agent) -> Errand | None:
    """None once it has been overtaken."""
    if "slot" in task.data:
        return _scheduled(scene, task.data["slot"], agent)
    if is_stopped(scene, task) or not is_wanted(scene, task):
        return None
    return _after_failure(scene, task) if "job_id" in task.data else _on_pull_request(scene, task)


def is_wanted(scene: Scene, task: Task) -> bool:
    number, sha = task.data["pull_request"], task.data.get("sha", "")
    if number is None or task.data.get("is_closed"):
        return True
    if task.data.get("is_asked"):
        return bool(scene.project.host.pull_request(number).head_sha == sha)
    return is_current(scene, number, sha)


def _scheduled(scene: Scene, slot: int, agent: Agent) -> Errand | None:
    branch = scene.repository.default_branch
    if not agent.trigger.cron or cron.latest(agent.trigger.cron, max(time.time(), slot)) != slot:
        return None
    if (sha := scene.project.host.branch_head(branch)) is None:
        return None
    last = (scene.service.state.cursor(scene.repository, LAST_RUNS) or {}).get(agent.name)
    before = (
        f"You last ran for {_when(last['slot'])}, at {last['sha']}." if last else "This is your first run."
    )
    words = f"Your schedule is due. The default branch is at {sha}. {before}"
    return Errand(f"{scene.repository.path} at {_when(slot)}", words, sha, branch)


def _after_failure(scene: Scene, task: Task) -> Errand | None:
    if not (finding := scene.finding(task.data["job_id"])) or not (job := finding.job):
        return None
    title, branch = f"job:{scene.repository.path}/{job.job_id}", None if job.from_fork else job.branch
    return Errand(title, "This job failed.", task.data["sha"], branch, task.data["pull_request"], job.url)


def _on_pull_request(scene: Scene, task: Task) -> Errand:
    host = scene.project.host
    pull = host.pull_request(task.data["pull_request"])
    words = (
        f"Pull request {pull.number} is {pull.state}. Its head is {pull.head_sha} and its base "
        f"{pull.base_sha}. Give them to your tools, which otherwise read the default branch."
    )
    sha, branch = pull.head_sha, None if pull.from_fork or pull.state != "open" else pull.head_branch
    if pull.state == "merged" and (tip := host.branch_head(pull.base_branch)):
        sha, branch = tip, pull.base_branch
        words += f" The branch that it went into is now at {tip}."
    is_too_large = len(host.pull_request_files(pull.number)) >= _MOST_FILES
    title = f"{scene.repository.path}#{pull.number}"
    return Errand(title, words, sha, branch, pull.number, pull.url, is_too_large)


def _when(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
