"""A version that moved by itself, and broke the build."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from regreen.insights.watched import Sighting, Watched, line_of
from regreen.records.facts import Execution
from regreen.records.failures import Evidence, VerdictKind
from regreen.records.insights import Kind, Problem, Spell
from regreen.verdicts.files import manifests
from regreen.verdicts.trail import describe

_SHOWN = 19
"""Of a version, which may be a digest."""


def detect(watched: Watched) -> Iterator[Problem]:
    suspects: dict[tuple[str, ...], list[Sighting]] = defaultdict(list)
    for each in watched.sightings:
        if each.verdict is VerdictKind.DEPENDENCY and each.drifts:
            ecosystem, name, _, new = each.drifts[0]
            suspects[ecosystem, name, new].append(each)
    for proved in suspects.values():
        seen = _with_their_like(watched, proved)
        if len({line_of(each.job) for each in seen}) > 1 or watched.lineage.is_shared(seen[0].job):
            yield _problem(watched, proved, seen)


def _with_their_like(watched: Watched, proved: Sequence[Sighting]) -> list[Sighting]:
    """The same failure with the same version is the same problem, even where one job proves nothing."""
    marks, (ecosystem, name, _, new) = {each.mark for each in proved}, proved[0].drifts[0]
    doubtful = [each for each in watched.sightings if each.mark in marks and each not in proved]
    ids = [each.job.job_id for each in doubtful]

    def has_it(job_id: str) -> bool:
        return watched.memo(
            f"has {job_id} {name} {new}",
            lambda: watched.facts.installed(ids)[job_id].get((ecosystem, name)) == new,
        )

    alike = [each for each in doubtful if not each.drifts and has_it(each.job.job_id)]
    return sorted([*proved, *alike], key=lambda each: each.job.started_at)


def _problem(watched: Watched, proved: Sequence[Sighting], seen: Sequence[Sighting]) -> Problem:
    last = proved[-1]
    ecosystem, name, _, new = last.drifts[0]
    old = Counter(each.drifts[0][2] for each in proved).most_common(1)[0][0][:_SHOWN]
    others = f", with {len(last.drifts) - 1} other suspects," if last.drifts[1:] else ""
    is_presumed = all(each.is_presumed for each in proved)
    how = "by itself or by a commit whose files are unknown" if is_presumed else "with no change to the code"
    return Problem(
        Kind.DEPENDENCY_DRIFT,
        (f"drift:{ecosystem}:{name}", *dict.fromkeys(f"drift:{each.mark}:{new}" for each in proved)),
        f"{name} {new[:_SHOWN]} breaks {watched.name}: {last.failure.test or last.error}",
        f"{name}{others} moved from {old} to {new[:_SHOWN]} {how}.",
        tuple(_spells(watched, seen, (ecosystem, name), new)),
        f"Pin {name} to {old}, or adapt the code to {new[:_SHOWN]}.",
        (*last.evidence, Evidence(f"The error: {last.error}")),
        tuple(map(watched.hit, seen)),
        tests=tuple(dict.fromkeys(each.failure.test for each in seen if each.failure.test)),
        files=tuple(dict.fromkeys(each.failure.file for each in seen if each.failure.file)),
        packages=(f"{name} {old} → {new[:_SHOWN]}",),
    )


def _spells(
    watched: Watched, seen: Sequence[Sighting], package: tuple[str, str], bad: str
) -> Iterator[Spell]:
    """One branch that passes may hold a pin of its own, and one that still fails may only lack the cure."""
    by_run = {each.run: each for each in seen}
    first: Sighting | None = None
    last, passed, has_ended = seen[0], set[int | str](), False
    for run in watched.finished:
        is_shared = watched.lineage.is_shared(run.job)
        if run in by_run and (first or is_shared or not has_ended):
            first, last, passed = first or by_run[run], by_run[run], set()
        elif first and watched.clears(run, last):
            passed.add(line_of(run.job))
            if watched.lineage.is_main(run.job) or len(passed) > 2:
                yield _ended(watched, first, run, package, bad)
                first, has_ended = None, True
    if first:
        yield Spell(first.job.started_at)


def _ended(watched: Watched, first: Sighting, run: Execution, package: tuple[str, str], bad: str) -> Spell:
    job, name = run.job, package[1]
    version = watched.memo(
        f"version {job.job_id} {name}", lambda: watched.facts.installed([job.job_id])[job.job_id].get(package)
    )
    now = f"{name} {version[:_SHOWN]}" if version else f"no {name}"
    is_ours = version == bad or manifests(watched.lineage.files(job)) or not watched.lineage.files(job)
    if is_ours and watched.lineage.is_main(job) and job.sha not in (first.job.sha, first.job.base_sha):
        fix = watched.change(job)
        return Spell(
            first.job.started_at, job.completed_at, fix=fix, ending=f"It passed with {now}, from {fix} on."
        )
    return Spell(first.job.started_at, job.completed_at, ending=f"It passed with {now} in {describe(job)}.")
