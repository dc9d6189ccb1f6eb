"""What was spent, summed for people to read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa

from regreen.records.history import Repository
from regreen.records.models import DOLLAR
from regreen.state.spend import DAY
from regreen.state.store import State
from regreen.state.tables.repositories import repositories
from regreen.state.tables.spend import charges


@dataclass(frozen=True, slots=True)
class Spent:
    day: date
    repo: str | None
    agent: str
    tier: str
    step: str
    model: str
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: int
    estimated: int
    """The part of `cost` that is a worst case: calls under way, and those whose bill never came."""

    def as_document(self) -> dict[str, Any]:
        fields: dict[str, Any] = asdict(self) | {"day": self.day.isoformat()}
        money = {f"{name}_usd": fields.pop(name) / DOLLAR for name in ("cost", "estimated")}
        return fields | money


def spent(state: State, days: int, now: int, only: Sequence[Repository] | None = None) -> list[Spent]:
    """Today and the days before it, in UTC. Without `only`, sessions that had no repository count too."""
    row = charges.c
    day = (row.at // DAY).label("day")
    keys = (day, repositories.c.path, row.agent, row.tier, row.step, row.model)
    sums = map(sa.func.sum, (row.input_tokens, row.cached_tokens, row.output_tokens, row.amount))
    query = (
        sa.select(*keys, sa.func.count(), *sums, sa.func.sum(row.amount).filter(row.status != "settled"))
        .select_from(charges.outerjoin(repositories))
        .where(row.at >= (now // DAY - days + 1) * DAY)
        .group_by(*keys)
        .order_by(day, repositories.c.path.nulls_first(), *keys[2:])
    )
    if only is not None:
        query = query.where(row.repository_id.in_([repository.id for repository in only]))
    with state.database.reading() as connection:
        return [
            Spent(
                date(1970, 1, 1) + timedelta(number),
                repo,
                agent,
                tier,
                step,
                model,
                *(int(n or 0) for n in rest),
            )
            for number, repo, agent, tier, step, model, *rest in connection.execute(query)
        ]
