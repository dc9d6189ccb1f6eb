"""What people made of regreen's answers and fixes."""

import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from regreen.logs.clean import clean_text
from regreen.logs.redact import redact
from regreen.records.history import Repository
from regreen.records.investigations import Feedback, Summary
from regreen.state.investigations import Investigations
from regreen.state.store import State
from regreen.state.tables.investigations import investigations, scopes
from regreen.state.tables.learning import judgements
from regreen.state.tables.repairs import repairs

OUTCOMES = "outcomes"
"""The cursor under which a backtest leaves its grades by category and version."""

_LONGEST_CORRECTION = 4000


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    subject: str
    """The answer or the fix."""
    person: str = ""
    """Empty for a fix, which is right once it is merged."""
    repository_id: int | None
    is_right: bool
    category: str
    version: str = ""
    """Of the prompts and tools. Empty where no model took part."""
    job_id: str = ""
    investigation: str | None = None
    url: str = ""
    correction: str = ""
    at: float = field(default_factory=time.time)


class Learning:
    """Safe to share between threads."""

    def __init__(self, state: State) -> None:
        self._database, self._investigations = state.database, Investigations(state)

    def vote(
        self,
        repository: Repository | None,
        person: str,
        is_right: bool,
        *,
        investigation: str | None = None,
        job_id: str = "",
        insight: str = "",
        category: str = "other",
        url: str = "",
        correction: str = "",
    ) -> None:
        """On a model's answer, else on an insight, else on a job's verdict. It replaces that person's last.

        An investigation knows its own job and category, and takes the vote as its feedback.
        """
        owner = repository.id if repository else None
        vote = Judgement(
            subject=f"insight/{insight}" if insight else f"job/{owner}/{job_id}",
            person=person.lower(),
            repository_id=owner,
            is_right=is_right,
            category=category,
            job_id=job_id,
            url=url,
            correction=redact(clean_text(correction)).replace("\0", "")[:_LONGEST_CORRECTION],
        )
        if investigation and self._first(investigations.c.id, investigations.c.id == investigation):
            vote = self._on(self._investigations.get(investigation), vote)
        elif not (job_id or insight):
            return
        self.save(vote)

    def save(self, judgement: Judgement) -> None:
        same = (judgements.c.subject == judgement.subject) & (judgements.c.person == judgement.person)
        earlier = sa.select(judgements.c.correction).where(same, judgements.c.is_right == judgement.is_right)
        with self._database.writing() as connection:
            # A thumb that follows a correction does not take it back.
            correction = judgement.correction or connection.scalar(earlier) or ""
            connection.execute(judgements.delete().where(same))
            connection.execute(judgements.insert().values(asdict(judgement) | {"correction": correction}))

    def judgements(self, repository: Repository | None) -> list[Judgement]:
        """Oldest first."""
        own = judgements.c.repository_id == (repository.id if repository else None)
        with self._database.reading() as connection:
            rows = connection.execute(judgements.select().where(own).order_by(judgements.c.at))
            return [Judgement(**row._asdict()) for row in rows]

    def fixes(self, repository: Repository, since: float) -> list[tuple[dict[str, Any], str, bool]]:
        """Each repair's record, its version of the prompts, and whether its fate is known."""
        is_known = sa.exists().where(judgements.c.subject == "fix/" + repairs.c.id)
        query = (
            sa.select(repairs.c.record, investigations.c.version, is_known)
            .join_from(repairs, investigations)
            .where(repairs.c.repository_id == repository.id, repairs.c.updated_at >= int(since * 1000))
        )
        with self._database.reading() as connection:
            return [(record, version, bool(known)) for record, version, known in connection.execute(query)]

    def model_verdicts(self, repository: Repository) -> dict[str, tuple[str, str, str]]:
        """By job, the latest: the investigation, its version, and whose problem it said the failure was."""
        its = investigations.c
        job, whose = its.trigger["subject", "job", "job_id"], its.ending["conclusion", "whose"]
        query = (
            sa.select(job, its.id, its.version, whose)
            .join_from(investigations, scopes)
            .where(scopes.c.repository_id == repository.id, its.trigger["command"].as_string() == "why")
            .order_by(its.started_at)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query)
            return {str(job): (id, version, whose) for job, id, version, whose in rows if whose and version}

    def _on(self, summary: Summary, vote: Judgement) -> Judgement:
        before = summary.feedback
        if not (before and before.is_right == vote.is_right and vote.correction in ("", before.correction)):
            self._investigations.give_feedback(summary.id, Feedback(vote.is_right, vote.correction))
        subject, url = summary.trigger.subject, vote.url or summary.trigger.url or ""
        job, diagnosis = subject.get("job") or {}, subject.get("diagnosis")
        other = (
            "question" if summary.trigger.command == "ask" else f"{summary.trigger.command} {summary.agent}"
        )
        return replace(
            vote,
            subject=f"investigation/{summary.id}",
            repository_id=vote.repository_id
            or self._first(scopes.c.repository_id, scopes.c.investigation_id == summary.id),
            category=diagnosis["category"] if diagnosis else other,
            version=summary.version,
            job_id=job.get("job_id", vote.job_id),
            investigation=summary.id,
            url=url,
        )

    def _first(self, column: sa.Column[Any], chosen: sa.ColumnElement[bool]) -> Any:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(column).where(chosen).order_by(column).limit(1))
