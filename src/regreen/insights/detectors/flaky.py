"""A test, or a job, that fails now and then whatever the change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from regreen.insights.chance import intermittent_spells
from regreen.insights.combining import by_keys, joined, linked
from regreen.insights.watched import Sighting, Watched, line_of
from regreen.records.failures import Category, Evidence, VerdictKind
from regreen.records.history import Conclusion
from regreen.records.insights import Kind, Problem, Spell
from regreen.records.testing import identify_test
from regreen.verdicts.files import pointed_to
from regreen.verdicts.rates import Rate
from regreen.verdicts.trail import cite, describe


def detect(watched: Watched) -> Iterator[Problem]:
    flakes: dict[str, list[Sighting]] = defaultdict(list)
    for each in watched.sightings:
        if each.verdict is VerdictKind.FLAKY:
            test = each.failure.test
            # The cases of one test share its code, and so its race.
            flakes[identify_test(test).partition("[")[0] if test else each.mark].append(each)
    testing = [
        run
        for run in watched.finished
        if run.job.conclusion is Conclusion.SUCCESS or any(f.category is Category.TEST for f in run.failures)
    ]
    for name, seen in flakes.items():
        is_shared = any(watched.lineage.is_shared(each.job) for each in seen)
        # A flake on one branch may be that branch's own, and a job that failed once is no habit.
        if (is_shared or len({line_of(each.job) for each in seen}) > 1) and (
            seen[0].failure.test or seen[1:]
        ):
            runs = {
                (run.job.run_id, run.job.attempt): run.job
                for run in reversed(testing if seen[0].failure.test else watched.finished)
            }
            runs |= {(each.job.run_id, each.job.attempt): each.job for each in seen}
            yield _problem(watched, name, seen, sorted(job.started_at for job in runs.values()))


def _problem(watched: Watched, name: str, seen: Sequence[Sighting], runs: Sequence[datetime]) -> Problem:
    moments = {each.job.started_at for each in seen}
    spells, spanned, standing = intermittent_spells(moments, runs)
    last, rate = seen[-1], Rate(len(moments), max(spanned, len(moments)))
    errors = Counter(each.error for each in seen).most_common(3)
    test = last.failure.test
    return Problem(
        Kind.FLAKY_TEST,
        (f"flaky:{name}",),
        f"{test} is flaky" if test else f"{watched.name} is flaky: {last.error}",
        f"It fails with no change to blame: {errors[0][0]}",
        tuple(_with_fix(watched, spell, seen) for spell in spells),
        "Look for a race, shared state or test order. Until then, `regreen quarantine add` it."
        if test
        else "Find what this step waits for or depends on, and make that reliable.",
        (
            Evidence(f"In {watched.name} it failed in {rate}."),
            *(Evidence(f"Also, {count} times: {error}") for error, count in errors[1:]),
            cite(f"Last in {describe(last.job)}{', and passed on a retry' * last.is_retry}.", last.job),
            Evidence(standing),
        ),
        tuple(map(watched.hit, seen)),
        tests=tuple(dict.fromkeys(each.failure.test for each in seen if each.failure.test)),
        files=tuple(dict.fromkeys(each.failure.file for each in seen if each.failure.file)),
    )


def _with_fix(watched: Watched, spell: Spell, seen: Sequence[Sighting]) -> Spell:
    """Nothing proves what cured a flake. The first commit since to touch its files is likeliest."""
    if not spell.ended:
        return spell
    last = [each for each in seen if each.job.started_at <= spell.ended][-1]
    for job in (run.job for run in watched.main if last.job.started_at < run.job.started_at <= spell.ended):
        if job.sha != last.job.sha and pointed_to(last.failure, watched.lineage.files(job)):
            fix = watched.change(job)
            return replace(spell, fix=fix, ending=f"{spell.ending} Probably fixed by {fix}.")
    return spell


def combine(parts: Sequence[Problem]) -> list[Problem]:
    """Tests that mostly fail in the same jobs have one cause."""
    flakes = by_keys(parts)
    jobs = [{hit.job_id for hit in each.hits} for each in flakes]
    in_job = defaultdict(list)
    for index, failed in enumerate(jobs):
        for job_id in failed:
            in_job[job_id].append(index)

    def companions(index: int) -> list[int]:
        shared = Counter(other for job_id in jobs[index] for other in in_job[job_id])
        return [other for other, count in shared.items() if count > 0.6 * len(jobs[index] | jobs[other])]

    found = [joined([flakes[index] for index in group]) for group in linked(range(len(flakes)), companions)]
    return [_counted(each) for each in found]


def _counted(problem: Problem) -> Problem:
    if (others := len(problem.tests) - 1) < 1:
        return problem
    return replace(problem, title=f"{problem.tests[0]} and {others} more are flaky")
