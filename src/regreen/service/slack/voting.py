"""Thumbs."""

from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.slack.announcing import insight_of
from regreen.service.slack.posting import Channel
from regreen.state.investigations import Investigations
from regreen.state.learning import Learning


def count(service: Service, task: Task) -> None:
    """What a thumb is for comes from our own record of the message."""
    channel, member, is_up = Channel(service, task.data["channel"]), task.data["member"], task.data["is_up"]
    said = channel.transcript.one(channel=channel.id, ts=task.data["ts"])
    learning, person, thanks = Learning(service.state), f"slack:{member}", "Thanks, noted."
    if said and Investigations(service.state).repositories(said.investigation):
        learning.vote(None, person, is_up, investigation=said.investigation)
    elif said and (insight := insight_of(service, said)):
        learning.vote(insight.repository, person, is_up, insight=insight.id, category=insight.problem.kind)
        thanks += "" if is_up else f" `regreen insights dismiss {insight.id}` silences it."
    else:
        thanks = "This is no longer on record, so the thumb is not counted."
    channel.whisper(member, thanks, said.thread if said else "")
