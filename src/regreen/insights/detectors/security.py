"""Vulnerable dependencies, as the code host and the audit tools in the logs report them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from regreen.insights.watched import Watched
from regreen.logs.advisories import SIGNS, Advisory, advisories_in
from regreen.logs.redact import redact
from regreen.records.alerts import Alert
from regreen.records.facts import Execution
from regreen.records.failures import Category, Evidence
from regreen.records.history import Conclusion
from regreen.records.insights import Kind, Problem, Spell
from regreen.verdicts.trail import cite, describe

_RUNS_READ = 12
"""The latest on the default branch. A spell that began earlier keeps the start that was stored for it."""
_MOST_PACKAGES = 8
_SEVERITIES = ("", "low", "moderate", "medium", "high", "critical")


def detect(watched: Watched) -> Iterator[Problem]:
    runs = watched.main[-_RUNS_READ:]
    named: dict[str, dict[Execution, list[Advisory]]] = defaultdict(dict)
    for run, advisories in zip(runs, _advisories(watched, runs), strict=True):
        # An image scan names hundreds, and they are mended together.
        is_flood = len({each.package for each in advisories}) > _MOST_PACKAGES
        for each in advisories:
            subject = f"in {watched.id}" if is_flood else each.package.lower() or "npm's packages"
            named[subject].setdefault(run, []).append(each)
    for subject, seen in named.items():
        yield _from_logs(watched, runs, subject, seen)


def _advisories(watched: Watched, runs: Sequence[Execution]) -> list[list[Advisory]]:
    new = [run.job for run in runs if f"audit {run.job.job_id}" not in watched.memo.old]
    signs = watched.window.lines(new, SIGNS) if new else {}

    def read(run: Execution) -> list[Advisory]:
        lines = signs.get(run.job.job_id, [])
        if any(sign in line for line in lines for sign in SIGNS[:5]):
            lines = watched.window.log(run.job)
        return advisories_in(lines)

    remembered = (watched.memo(f"audit {run.job.job_id}", partial(read, run)) for run in runs)
    return [[Advisory(*each) for each in found] for found in remembered]


def _from_logs(
    watched: Watched, runs: Sequence[Execution], subject: str, seen: dict[Execution, list[Advisory]]
) -> Problem:
    (first, *_), (*_, last) = seen, seen
    latest, job = seen[last], last.job
    packages = tuple(dict.fromkeys(each.package for each in latest if each.package))
    later = (run.job for run in runs[runs.index(last) + 1 :] if run.job.name == job.name)
    spell = Spell(first.job.started_at)
    if clean := next((each for each in later if each.conclusion is Conclusion.SUCCESS), None):
        fix, words = watched.blame(job, clean)
        spell = Spell(
            first.job.started_at, clean.completed_at, fix=fix, ending=f"No longer reported, after {words}."
        )
    ids = list(dict.fromkeys(each.id for each in latest))
    grade = max(
        (each.severity for each in latest if each.severity in _SEVERITIES), key=_SEVERITIES.index, default=""
    )
    failed = [each for each in watched.sightings if each.failure.category is Category.SECURITY]
    marks = {each.mark for each in failed if each.run in seen}
    what = packages[0] if len(packages) == 1 else f"{len(packages)} packages in {watched.name}"
    return Problem(
        Kind.SECURITY_ALERT,
        (f"security:{subject}",),
        _title(what, grade, ids) if packages else f"npm reports {ids[0]}",
        f"An audit in {watched.name} reports it on {job.branch}.",
        (spell,),
        f"Upgrade {', '.join(packages[:5])}."
        if packages
        else "Run `npm audit` to see which packages to upgrade.",
        (cite(f"Reported in {describe(job)}: {', '.join(ids[:8])}.", job),),
        tuple(watched.hit(each) for each in failed if each.mark in marks),
        packages=packages[:50],
        horizon=runs[0].job.started_at if len(watched.main) > len(runs) else None,
    )


def from_alerts(alerts: Sequence[Alert]) -> Iterator[Problem]:
    """One for each alert. Those of one package share a key."""
    for alert in alerts:
        upgrade = f"Upgrade {alert.package} to {alert.fixed_version} in {alert.manifest}."
        ended: datetime | None = None if alert.state == "open" else alert.closed_at or alert.created_at
        yield Problem(
            Kind.SECURITY_ALERT,
            (f"security:{alert.package.lower()}",),
            redact(_title(alert.package, alert.severity, [alert.advisory])),
            redact(alert.summary),
            (Spell(alert.created_at, ended, ending=f"The alert was {alert.state}." if ended else ""),),
            redact(
                upgrade
                if alert.fixed_version
                else f"No fixed version exists yet. Replace {alert.package}, or wait."
            ),
            (Evidence(f"The code host's alert {alert.id}, on {alert.manifest}.", alert.url),),
            files=(alert.manifest,),
            packages=(alert.package,),
        )


def _title(what: str, severity: str, ids: Sequence[str]) -> str:
    more = f" and {len(ids) - 1} more" if ids[1:] else ""
    return f"Vulnerable: {what} ({severity + ', ' if severity else ''}{ids[0]}{more})"
