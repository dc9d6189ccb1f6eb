"""Failures tied to a runner, one of its labels, or its image."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from regreen.insights.chance import hypergeometric_tail, intermittent_spells
from regreen.insights.patterns import Group, groups, hits_of, is_significant
from regreen.insights.watched import Watched
from regreen.records.failures import Evidence
from regreen.records.insights import Kind, Problem
from regreen.verdicts.rates import Rate
from regreen.verdicts.trail import cite, describe

_FEWEST = 4
_TIMES_WORSE = 3


def detect(watched: Watched) -> Iterator[Problem]:
    if not (found := groups(watched, Kind.RUNNER)):
        return
    machines: dict[tuple[str, tuple[str, ...], str], list[str]] = defaultdict(list)
    for job in (run.job for run in watched.finished):
        machines[job.runner, job.runner_labels, watched.window.images.get(job.job_id, "")].append(job.job_id)
    having: dict[str, set[str]] = defaultdict(set)
    for machine, ids in machines.items():
        for trait in _traits(*machine):
            having[trait].update(ids)
    traits = {trait: jobs for trait, jobs in having.items() if _FEWEST <= len(jobs) < len(watched.finished)}
    taken: set[str] = set()
    tested = [(_test(group, jobs), trait, group) for group in found for trait, jobs in traits.items()]
    for (chance, with_it, without), trait, group in sorted(tested, key=lambda each: (each[0][0], each[1])):
        failed = {each.job.job_id for each in group.seen} & traits[trait]
        # A runner's name, labels and image may all point to the same failures.
        if (
            is_significant(watched, f"runner:{trait}", chance, len(tested))
            and len(failed & taken) < len(failed) / 2
        ):
            taken |= failed
            yield _problem(watched, trait, group, traits[trait], with_it, without)


def _traits(runner: str, labels: Sequence[str], image: str) -> Iterator[str]:
    if runner:
        yield f"runner {runner}"
    yield from (f"runners labelled {label}" for label in labels if label != runner)
    if image:
        yield f"runner image {image}"


def _test(group: Group, having: set[str]) -> tuple[float, Rate, Rate]:
    """Only from the first such failure to the last: before and after, the runners may have been others."""
    failed = {each.job.job_id for each in group.seen}
    if len(failed & having) < _FEWEST:
        return 1, Rate(0, 0), Rate(0, 0)
    first, last = group.seen[0].job.started_at, group.seen[-1].job.started_at
    runs = [job.job_id for job in group.runs if first <= job.started_at <= last]
    # A breakage fails many runs in a row, on whichever runners are in use then. It counts once.
    fresh = [each for before, each in pairwise(["", *runs]) if before not in failed]
    inside = [each for each in fresh if each in having]
    found, in_all = len(failed.intersection(inside)), len(failed.intersection(fresh))
    with_it = Rate(len(failed & having), len(having.intersection(runs)))
    without = Rate(len(failed - having), len(runs) - with_it.runs)
    if found < _FEWEST or with_it.share < _TIMES_WORSE * without.share:
        return 1, with_it, without
    return hypergeometric_tail(found, len(inside), in_all, len(fresh)), with_it, without


def _problem(
    watched: Watched, trait: str, group: Group, having: set[str], with_it: Rate, without: Rate
) -> Problem:
    seen = [each for each in group.seen if each.job.job_id in having]
    error = Counter(each.error for each in seen).most_common(1)[0][0]
    spells, _, standing = intermittent_spells(
        (each.job.started_at for each in seen), [job.started_at for job in group.runs]
    )
    return Problem(
        Kind.RUNNER,
        (f"runner:{trait}",),
        f"Jobs fail on {trait}: {error}",
        f"On {trait}, {watched.name} fails this way in {with_it.share:.0%} of runs, "
        f"and elsewhere in {without.share:.0%}.",
        tuple(spells),
        f"Take {trait} out of use, or find how it differs.",
        (
            Evidence(f"There: {with_it}. Elsewhere, over the same days: {without}."),
            cite(f"Last in {describe(seen[-1].job)}.", seen[-1].job),
            Evidence(standing),
        ),
        tuple(map(watched.hit, hits_of(watched, seen))),
        tests=tuple(dict.fromkeys(each.failure.test for each in seen if each.failure.test)),
    )
