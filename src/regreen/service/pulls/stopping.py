"""When work on a pull request is no longer wanted."""

import time

from regreen.records.tasks import Task
from regreen.service.pulls.findings import Scene
from regreen.state.investigations import Investigations

_MOST_TRACKED = 20


def is_current(scene: Scene, number: int | None, sha: str) -> bool:
    """Whether unasked work on this commit is still of use, and nobody has said stop."""
    host = scene.project.host
    if number is None:
        return host.branch_head(scene.repository.default_branch) == sha
    if (post := scene.posts.get(number)) and post.stopped_sha == sha:
        return False
    pull = host.pull_request(number)
    return pull.state == "open" and pull.head_sha == sha


def is_stopped(scene: Scene, task: Task) -> bool:
    post = task.data["pull_request"] and scene.posts.get(task.data["pull_request"])
    return bool(post and post.stopped_at > task.created_at)


def track(scene: Scene, task: Task, id: str) -> None:
    """An investigation or a repair has begun for this task."""
    if number := task.data["pull_request"]:
        scene.posts.change(
            number,
            lambda post: {"investigations": [*dict.fromkeys([*post.investigations, id])][-_MOST_TRACKED:]},
        )
        if is_stopped(scene, task):
            Investigations(scene.service.state).stop(id)


def stop(scene: Scene, number: int, sha: str) -> None:
    post = scene.posts.change(number, lambda _: {"stopped_sha": sha, "stopped_at": time.time()})
    for id in post.investigations:
        Investigations(scene.service.state).stop(id)
    # A repair that waits for CI sees the switch only when it is next moved.
    for id in post.fixes.values():
        scene.service.add(Task("repair", f"{id}/stop-{post.stopped_at}", scene.repository, {"id": id}))
