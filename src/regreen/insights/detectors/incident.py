"""Unrelated jobs or branches hit at once by something outside the code."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from regreen.insights.combining import by_keys, joined
from regreen.insights.watched import Watched
from regreen.records.failures import Evidence, VerdictKind
from regreen.records.history import Conclusion
from regreen.records.insights import Kind, Problem, Spell
from regreen.verdicts.infra import sounds_remote
from regreen.verdicts.trail import cite, describe

_AT_ONCE = timedelta(minutes=10)
_LONGEST_LULL = timedelta(hours=3)
_FAMILIES = {
    "network": "The network or a remote service is failing",
    "disk": "Runners' disks are full",
    "memory": "Jobs are running out of memory",
    "runner": "Runners are being lost",
    "timeout": "Jobs are running out of time",
}
_SERVER_SIDE = re.compile(r"(?i)service unavailable|bad gateway|gateway time-?out|too many requests")
_SUSPECT, _SHARED, _PRIVATE = "suspect", "shared", "private"


def detect(watched: Watched) -> Iterator[Problem]:
    """Each failure that may be an outage's. Only `combine` sees enough to say which are."""
    passes = [run.job for run in watched.runs if run.job.conclusion is Conclusion.SUCCESS]
    starts = [job.started_at for job in passes]
    for each in watched.sightings:
        job, is_infra = each.job, each.verdict is VerdictKind.INFRA
        family = "network" if sounds_remote(each.failure) else each.failure.outage or each.mark
        if family == "cancelled" or each.is_retry or not (is_infra or family == "network"):
            continue
        # When main is hit first, all that follows looks inherited. But no commit makes a server say this.
        is_infra |= each.verdict is VerdictKind.BASE_BROKEN and bool(
            _SERVER_SIDE.search(each.failure.message)
        )
        later = passes[bisect_right(starts, job.started_at) :][:1]
        ending = f"It passed again in {describe(later[0])}." if later else ""
        standing = _SUSPECT if not is_infra else _SHARED if watched.lineage.is_shared(job) else _PRIVATE
        yield Problem(
            Kind.INCIDENT,
            (f"incident:{each.mark}", family, standing),
            f"{_FAMILIES.get(family, 'Unrelated changes fail at once')}: {each.error}",
            f"Something outside the code: {each.error}",
            (Spell(job.started_at, later[0].started_at if later else None, ending=ending),),
            "Check the service or the runners, then re-run the jobs that were hit.",
            (cite(f"Hit: {job.name} on {describe(job)}.", job),),
            (watched.hit(each),),
        )


def combine(parts: Sequence[Problem]) -> list[Problem]:
    families = defaultdict(list)
    for part in sorted(parts, key=lambda each: (each.spells[0].began, each.hits[0].job_id)):
        families[part.keys[1]].append(part)
    found = []
    for family in families.values():
        bursts = list(_bursts(family))
        # Where lone blips are common, two at once are chance.
        blips = sum(_jobs(burst) == 1 for burst in bursts)
        needed = 2 + (blips >= 3) + (blips >= 15) + (blips >= 60)
        found += [_incident(burst) for burst in bursts if _jobs(burst) >= needed and _is_widespread(burst)]
    return by_keys(found)


def _bursts(parts: Sequence[Problem]) -> Iterator[list[Problem]]:
    """A failure joins those before it unless their jobs have since recovered, or much time has passed."""
    burst: list[Problem] = []
    until = parts[0].spells[0].began
    for part in parts:
        (spell,) = part.spells
        goes_on = burst and not burst[-1].spells[0].ended and part.hits[0].job == burst[-1].hits[0].job
        if spell.began > until and not goes_on and not (burst and burst[-1].spells[0].ended == spell.ended):
            yield burst
            burst = []
        burst.append(part)
        lull = spell.began + _LONGEST_LULL
        until = max(until, spell.began + _AT_ONCE, min(spell.ended or lull, lull))
    yield burst


def _jobs(burst: Sequence[Problem]) -> int:
    return len({part.hits[0].job_id for part in burst})


def _is_widespread(burst: Sequence[Problem]) -> bool:
    standings = {part.keys[2] for part in burst}
    branches = {part.hits[0].branch for part in burst}
    return _SHARED in standings or (_PRIVATE in standings and len(branches) > 1)


def _incident(burst: Sequence[Problem]) -> Problem:
    whole = joined([replace(part, keys=part.keys[:1]) for part in burst])
    usual = Counter(part.keys[0] for part in burst).most_common(1)[0][0]
    lead = next(part for part in burst if part.keys[0] == usual)
    last_hit = burst[-1].spells[0].began
    recoveries = [part.spells[0] for part in burst if (part.spells[0].ended or last_hit) > last_hit]
    recovery = min(recoveries, key=lambda spell: spell.ended or last_hit, default=Spell(last_hit))
    branches, names = ({getattr(hit, name) for hit in whole.hits} for name in ("branch", "job"))
    where = f"{len(branches)} branch{'es' * (len(branches) > 1)}"
    reach = f"It hit {_jobs(burst)} jobs ({', '.join(sorted(names)[:5])}) on {where}."
    return replace(
        whole,
        title=lead.title,
        cause=lead.cause,
        spells=(replace(recovery, began=burst[0].spells[0].began),),
        evidence=(Evidence(reach), *dict.fromkeys((burst[0].evidence[0], burst[-1].evidence[0]))),
    )
