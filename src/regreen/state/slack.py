"""The record of what was said in Slack: it keeps us from saying a thing twice, and gives threads a memory."""

from dataclasses import asdict, dataclass
from enum import StrEnum

import sqlalchemy as sa

from regreen.state.store import State
from regreen.state.tables.slack import said


class Fate(StrEnum):
    UNSURE = "unsure"
    """It was handed to Slack, and no answer has been recorded."""
    SENT = "sent"
    WITHHELD = "withheld"
    HEARD = "heard"
    """A person's."""


@dataclass(frozen=True, slots=True)
class Said:
    channel: str
    key: str
    """A second message with this key in this channel is the same message."""
    repository_id: int | None = None
    thread: str = ""
    """The `ts` of the message that it replies to."""
    insight: str = ""
    investigation: str = ""
    mark: str = ""
    """The state of its insight that it tells of."""
    look: str = ""
    """For the head of a thread: what it shows since it was last edited."""
    words: str = ""
    """A person's, redacted."""
    status: str = Fate.UNSURE
    ts: str = ""
    """Slack's id for it, where that is known."""
    at: float = 0


class Transcript:
    def __init__(self, state: State) -> None:
        self._database = state.database

    def find(self, **equal: object) -> list[Said]:
        """Oldest first."""
        query = said.select().filter_by(**equal).order_by(said.c.at, said.c.key)
        with self._database.reading() as connection:
            return [Said(**row) for row in connection.execute(query).mappings()]

    def one(self, **equal: object) -> Said | None:
        return next(iter(self.find(**equal)), None)

    def is_our_thread(self, channel: str, ts: str) -> bool:
        """One that we began, or were called into."""
        query = sa.select(said.c.key).where(
            said.c.channel == channel, (said.c.ts == ts) | (said.c.thread == ts)
        )
        with self._database.reading() as connection:
            return connection.scalar(query.limit(1)) is not None

    def save(self, message: Said) -> Said:
        with self._database.writing() as connection:
            connection.execute(said.delete().filter_by(channel=message.channel, key=message.key))
            connection.execute(said.insert().values(asdict(message)))
        return message

    def drop(self, message: Said) -> None:
        with self._database.writing() as connection:
            connection.execute(said.delete().filter_by(channel=message.channel, key=message.key))

    def prune(self, before: float) -> None:
        """An insight may come back at any time, so what was said of it stays."""
        with self._database.writing() as connection:
            connection.execute(said.delete().where(said.c.at < before, said.c.insight == ""))
