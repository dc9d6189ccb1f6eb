"""Re-runs: unasked for excused failures, within the agent file's cap, and for whoever may ask."""

import math
from collections.abc import Sequence

from regreen.errors import RegreenError
from regreen.explain.job import safe
from regreen.providers.errors import RateLimited, Unavailable
from regreen.providers.protocol import standing_jobs
from regreen.records.history import Job
from regreen.records.runs import Run
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.pulls.findings import Scene
from regreen.service.pulls.stopping import is_current
from regreen.service.pulls.story import CURABLE, Finding
from regreen.service.pulls.telling import View, changed, scene_of
from regreen.state.posts import Claim
from regreen.triage.finding import FAILED, RED
from regreen.triage.rerunning import Rerun, plan_rerun


def rerun_excused(service: Service, task: Task) -> None:
    """Once for a run, when it has ended, and only on a pull request's head or the default branch's."""
    number, sha = task.data["pull_request"], task.data["sha"]
    if task.data["conclusion"] not in FAILED or not (
        number or task.data["branch"] == task.where.default_branch
    ):
        return
    with scene_of(service, task) as scene:
        run = scene.project.ci.run(task.data["run_id"])
        if run.conclusion not in FAILED or run.attempt != task.data["attempt"]:
            return
        findings = [each for each in scene.findings([run]) if each.job]
        curable = [each for each in findings if each.verdict.kind in CURABLE]
        caps = {
            each.job_id: max(agent.permissions.rerun_minutes for agent in scene.agents(each))
            for each in curable
        }
        if not (allowed := [each for each in curable if caps[each.job_id]]) or not is_current(
            scene, number, sha
        ):
            return
        judged = [(each.job, each.diagnosis) for each in allowed if each.job]
        if not (request := plan_rerun(scene.project.ci, run, judged, Rerun())):
            return
        minutes, cap = _minutes(scene, run, request.only), min(caps[each.job_id] for each in allowed)
        repeated = [each for each in allowed if each.job in request.jobs or not request.only]
        _send(scene, run, request.only, repeated, f"unasked/{run.id}", minutes, cap)
        if number:
            service.add(changed(task.where, number, f"rerun/{task.key}"))


def rerun_asked(scene: Scene, view: View, key: str) -> str:
    """All that failed, whatever the verdict, as the host's own button does. Returns what to reply."""
    replies = []
    for run in view.runs:
        findings = [each for each in view.story.findings if each.job and each.job.run_id == run.id]
        if findings and run.conclusion is None and not any(each.is_repeating for each in findings):
            replies.append(f"{run.workflow} is still going. Ask again when it has ended.")
        elif run.conclusion in RED:
            _send(scene, run, None, findings, f"{key}/{run.id}")
    return " ".join(replies)


def _send(
    scene: Scene,
    run: Run,
    only: Job | None,
    findings: Sequence[Finding],
    key: str,
    minutes: int = 0,
    cap: int | None = None,
) -> None:
    def send() -> dict[str, object]:
        claim = scene.posts.claim_rerun(key, minutes, cap)
        if claim is Claim.OVER_CAP:
            return {"rerun": f"Not re-run: its {minutes} min would pass the cap of {cap} CI minutes a day."}
        if claim is Claim.TAKEN:
            return {"rerun": "It has been re-run once already."} if cap and run.attempt > 1 else {}
        try:
            scene.project.ci.rerun(run, only)
        except Unavailable as error:
            return {"rerun": safe(f"A re-run was requested. {error}")}
        except RegreenError as error:
            scene.posts.release_rerun(key)
            if isinstance(error, RateLimited):
                raise
            return {"rerun": safe(f"Not re-run: {error}")}
        return {"rerun": "", "repeated_in": run.attempt + 1}

    what = only.name if only else f"the failed jobs of {run.workflow}"
    if fields := scene.service.post(scene.repository, "rerun", run.url or run.id, f"Re-run {what}.", send):
        for each in findings:
            scene.note(each.job_id, **fields)


def _minutes(scene: Scene, run: Run, only: Job | None) -> int:
    """What they took last time, each rounded up as hosts bill it."""
    ci = scene.project.ci
    jobs = [each.job for each in standing_jobs(ci.jobs(run))]
    names = {job.name for job in ([only] if only else jobs) if job.conclusion in RED}
    names = names.union(*(ci.dependants(run, job) for job in jobs if job.name in names))
    return sum(
        max(1, math.ceil((job.completed_at - job.started_at).total_seconds() / 60))
        for job in jobs
        if job.name in names
    )
