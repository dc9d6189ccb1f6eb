"""`base_broken`: the commit under the change fails the same way. Also finds the commit that broke it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from regreen.records.failures import Evidence, Verdict, VerdictKind
from regreen.verdicts.trail import Base, Sight, Trail, Trial, cite, describe, is_broken

TOO_UNLIKELY = 0.002
"""Below this chance, failures in a row are no longer put down to a flake."""

_ENDED_BY_ITSELF = 20
"""How much more often a run of flakes than a breakage ends at a commit that has nothing to do with it."""
_STALE = timedelta(days=3)
_POINTED_AT = 50
"""How much likelier a culprit is than an innocent commit to touch the files that the failure names."""
_PASSED_ON_IT = 0.1
"""The chance that a change passes on a broken base, by mending it."""
_LIKELY = 0.6


@dataclass(frozen=True, slots=True)
class Breakage:
    """An unbroken run of failing commits on a shared branch."""

    failing: Sequence[Trial]
    """One for each commit that was built, oldest first."""
    last_green: Trial | None
    repair: Trial | None


def broken_base(trail: Trail) -> Base | None:
    """A base with no result was broken too, if the next commit with one failed before the change did."""
    base, lineage = trail.base, trail.lineage
    if base is None or base.is_broken:
        return base
    if not base.unbuilt or base.is_assumed or passed_on_same_base(trail):
        return None
    earlier = (each for each in trail.independent if each.job.started_at < trail.repeats[0].job.started_at)
    for trial in (each for each in earlier if each.failed and lineage.is_shared(each.job)):
        under = trail.base_of(trial.job)
        if under and base.unbuilt[0] in under.unbuilt and is_broken(trail.at(trial.job.sha)):
            return Base(trail.at(trial.job.sha), (), is_assumed=False, is_above=True)
    return None


def passed_on_same_base(trail: Trail) -> list[Trial]:
    start = trail.lineage.base(trail.job)[0]
    return [
        each
        for each in trail.independent
        if each.sight is Sight.PASSED and each.job.pr and each.job.base_sha == start
    ]


def is_chance(trail: Trail, breakage: Breakage, flake_rate: float) -> bool:
    """Whether a known flake explains all the failures on and above these commits."""
    broken = {each.job.sha for each in breakage.failing}
    on_them = [
        each for each in trail.trials if {each.job.sha, each.job.base_sha} & broken or each is trail.own
    ]
    failures = sum(each.failed for each in on_them)
    passes = sum(not each.failed and each is not breakage.repair for each in on_them)
    repair = breakage.repair
    by_itself = repair and not trail.undoes(repair.job, breakage.failing[0].job)
    return passes >= failures or flake_rate**failures * (_ENDED_BY_ITSELF if by_itself else 1) >= TOO_UNLIKELY


def trace(trail: Trail, start: Trial) -> Breakage:
    failing, last_green = [], None
    for sha in trail.lineage.ancestors(start.job.sha):
        if trials := trail.at(sha):
            if not is_broken(trials):
                last_green = next(each for each in trials if not each.failed)
                break
            failing.append(next(each for each in trials if each.failed))
    failing.reverse()
    seen = {each.job.sha for each in failing}
    for trial in trail.trials:
        is_later = trial.job.branch == start.job.branch and trial.job.started_at > start.job.started_at
        if is_later and trial.job.sha not in seen and start.job.sha in trail.lineage.ancestors(trial.job.sha):
            seen.add(trial.job.sha)
            if not is_broken(trail.at(trial.job.sha)):
                return Breakage(
                    failing, last_green, next(each for each in trail.at(trial.job.sha) if not each.failed)
                )
            failing.append(trial)
    return Breakage(failing, last_green, None)


def likeliest_start(trail: Trail, breakage: Breakage, flake_rate: float) -> tuple[Trial, float]:
    """The first failure that was no flake, and how likely that is. Each earlier flake costs its rate."""
    weights = []
    for flakes, trial in enumerate(breakage.failing[:6]):
        built_on_it = (each for each in trail.trials if each.job.base_sha == trial.job.sha and each.job.pr)
        passes = sum(each.sight is Sight.PASSED for each in built_on_it)
        pointed = _POINTED_AT if trail.points_to(trail.lineage.files(trial.job)) else 1
        weights.append(flake_rate**flakes * pointed * _PASSED_ON_IT**passes)
    best = max(weights)
    return breakage.failing[weights.index(best)], best / sum(weights) if best else 0


def judge_base(trail: Trail, base: Base, breakage: Breakage, flake_rate: float) -> Verdict | None:
    first, likelihood = likeliest_start(trail, breakage, flake_rate)
    if trail.failure.signature.generic or _may_be_mended_under(trail, base, breakage, first):
        return None
    branch = base.trial.job.branch
    evidence = [
        cite(f"The base fails the same way: {describe(base.trial.job)}.", base.trial.job),
        *gap_in(base),
    ]
    culprit, about_culprit = _culprit(trail, breakage, first, likelihood)
    evidence.append(about_culprit)
    if repair := breakage.repair:
        evidence.append(cite(f"It is repaired: {describe(repair.job)} does not fail so.", repair.job))
    summary = f"Not your change: {branch} was already broken" + (f", by {culprit[:7]}." if culprit else ".")
    if trail.lineage.is_shared(trail.job):
        next_step = (
            "Nothing: it has been repaired."
            if repair
            else f"Mend or revert {culprit[:7] if culprit else 'what broke it'}."
        )
    else:
        next_step = (
            f"Rebase onto {branch}, which is repaired."
            if repair
            else f"Wait for {branch} to be repaired, or repair it."
        )
    return Verdict(VerdictKind.BASE_BROKEN, summary, next_step, tuple(evidence), culprit)


def gap_in(base: Base) -> list[Evidence]:
    if base.is_above:
        return [Evidence("The change's own base gave no result: that is the next commit to give one.")]
    if base.is_assumed:
        return [
            Evidence("The change's own base is not in the history, so the newest commit before it stands in.")
        ]
    count = len(base.unbuilt)
    commits = f"{count} commits" if count > 1 else "1 commit"
    return (
        [Evidence(f"That is {commits} behind the change's own base: the job gave no result there.")]
        if count
        else []
    )


def _may_be_mended_under(trail: Trail, base: Base, breakage: Breakage, first: Trial) -> bool:
    """Across a gap, the base itself may be sound and the change may have broken it anew."""
    if not (base.unbuilt or base.is_assumed):
        return False
    lineage = trail.lineage
    if not lineage.is_independent(trail.job, first.job) or passed_on_same_base(trail):
        return True
    if breakage.failing[-1].job.started_at > base.trial.job.started_at and not base.is_assumed:
        return False
    reverted = any(lineage.title(sha).startswith("Revert") for sha in base.unbuilt)
    touched = trail.points_to(file for sha in base.unbuilt for file in lineage.files_of(sha))
    return (
        reverted
        or bool(touched and trail.pointed)
        or trail.job.started_at - base.trial.job.started_at > _STALE
    )


def _culprit(
    trail: Trail, breakage: Breakage, first: Trial, likelihood: float
) -> tuple[str | None, Evidence]:
    lineage, sha = trail.lineage, first.job.sha
    if not breakage.last_green:
        return None, cite(f"It has failed since {describe(first.job)}, the first run on record.", first.job)
    if likelihood < _LIKELY:
        candidates = ", ".join(each.job.sha[:7] for each in breakage.failing[:3])
        return None, Evidence(f"The test is flaky too, so any of {candidates} may have broken it.")
    suspects = [sha]
    for ancestor in list(lineage.ancestors(sha))[1:]:
        if trail.at(ancestor):
            break
        suspects.append(ancestor)
    if len(suspects) > 1:
        since = list(lineage.ancestors(suspects[-1]))[1]
        likely = [each[:7] for each in suspects if trail.points_to(lineage.files_of(each))]
        hint = f" The failure points to {', '.join(likely)}." if 0 < len(likely) < len(suspects) else ""
        return None, cite(
            f"It broke in {since[:7]}..{sha[:7]}: {len(suspects)} commits, only the last with a "
            f"result.{hint}",
            first.job,
        )
    who = f" by {', '.join(sorted(authors))}" if (authors := lineage.authors(first.job)) else ""
    title = f" ({title})" if (title := lineage.title(sha)) else ""
    flakes = " The failure just before it fits a flake better." if first is not breakage.failing[0] else ""
    return sha, cite(f"It broke with {sha[:7]}{who}{title}.{flakes}", first.job)
