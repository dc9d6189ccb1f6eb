"""Thumbs."""

from regreen.records.investigations import Feedback
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.slack.announcing import insight_of
from regreen.service.slack.posting import Channel
from regreen.state.investigations import Investigations


def count(service: Service, task: Task) -> None:
    """What a thumb is for comes from our own record of the message."""
    channel, member, is_right = (
        Channel(service, task.data["channel"]),
        task.data["member"],
        task.data["is_up"],
    )
    if not (said := channel.transcript.one(channel=channel.id, ts=task.data["ts"])):
        return
    store, thanks = Investigations(service.state), "Thanks, noted."
    if said.investigation and store.repositories(said.investigation):
        before = store.get(said.investigation).feedback
        # A thumb that agrees must not wipe out someone's correction.
        if not before or before.is_right != is_right:
            store.give_feedback(said.investigation, Feedback(is_right))
    elif (insight := insight_of(service, said)) and not is_right:
        thanks += f" `regreen insights dismiss {insight.id}` silences it."
    channel.whisper(member, thanks, said.thread)
