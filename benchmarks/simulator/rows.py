"""Writes worlds in the form that `regreen ingest` reads."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from random import Random

from benchmarks.simulator.logs import LOST_RUNNER, OUT_OF_TIME, log_of, suite_of
from benchmarks.simulator.model import Commit, Execution, JobKind
from benchmarks.simulator.runners import junit
from benchmarks.simulator.world import World


def write_history(folder: Path, worlds: Iterable[World], written: Collection[object] = ()) -> None:
    """Leaves out the commits and jobs in `written`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "jobs.jsonl").open("w", encoding="utf-8") as file:
        for world in worlds:
            for row in _rows(folder, world, written):
                file.write(json.dumps({key: value for key, value in row.items() if value is not None}) + "\n")


def _rows(folder: Path, world: World, written: Collection[object]) -> Iterator[dict]:
    (folder / world.repo).mkdir(parents=True, exist_ok=True)
    for commit in (each for each in world.commits if world.style.commit_rows and each not in written):
        yield {
            "repo": world.repo,
            "commit": commit.sha,
            "parents": [parent.sha for parent in commit.parents],
            "committed_at": commit.time.isoformat(),
            "message": commit.message,
            **_optional(world, commit, commit.files),
        }
    for job in (each for each in world.executions if each not in written):
        yield _job_row(world, job) | _output(folder, world, job)


def _optional(world: World, commit: Commit, files: tuple[str, ...]) -> dict:
    return {
        "author": commit.author if world.style.authors else None,
        "changed_files": files if world.style.changed_files else None,
    }


def _job_row(world: World, job: Execution) -> dict:
    pull = job.pull
    return {
        "repo": world.repo,
        "workflow": "CI",
        "job": _job_name(world, job.kind),
        "run_id": job.run_id,
        "job_id": job.job_id,
        "attempt": job.attempt,
        "sha": job.commit.sha,
        "head_sha": job.head.sha if job.head is not job.commit else None,
        "base_sha": pull and job.base.sha,
        "branch": job.branch,
        "pr": pull and pull.number,
        "conclusion": "timed_out" if job.hung else "failure" if job.causes else "success",
        "started_at": job.started.isoformat(),
        "completed_at": job.completed.isoformat(),
        "runner": job.runner,
        "url": f"https://ci.example.com/{world.repo}/jobs/{job.job_id}",
        **_optional(world, job.commit, pull.files if pull else job.commit.files),
    }


def _job_name(world: World, kind: JobKind) -> str:
    name = "preview" if kind.check == "script" else kind.check
    if kind.shards > 1:
        return f"{name} (shard {kind.shard + 1}/{kind.shards})"
    version = world.stack.toolchains[not kind.older_toolchain].rpartition(".")[0]
    return f"{name} ({kind.system}, {version})" if kind.in_matrix else name


def _output(folder: Path, world: World, job: Execution) -> dict:
    forms = {symptom.stage: symptom.form for symptom in job.symptoms}
    if "runner" in forms:
        return {"annotations": [LOST_RUNNER] if forms["runner"] == "lost" else None}
    rng, stem = Random(job.job_id), f"{world.repo}/{job.job_id}"
    (folder / f"{stem}.log").write_text(log_of(world, job, rng), encoding="utf-8")
    output = {"log": f"{stem}.log", "annotations": [OUT_OF_TIME] if job.hung else None}
    if world.style.reports and job.kind.check == "test" and "install" not in forms and not job.hung:
        (folder / f"{stem}.xml").write_text(junit(suite_of(world, job, rng)), encoding="utf-8")
        output["reports"] = [f"{stem}.xml"]
    return output
