"""The weekly digest."""

from datetime import UTC, datetime, timedelta

from regreen.insights.digest import activity, digest
from regreen.records.history import Repository
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.handlers import DAY
from regreen.service.slack import api
from regreen.service.slack.announcing import known_repositories
from regreen.service.slack.mrkdwn import Message, from_markdown, line
from regreen.service.slack.posting import Channel
from regreen.service.slack.routes import read_routes
from regreen.state.insights import Insights
from regreen.state.slack import Transcript

_WEEK = timedelta(days=7)
_A_MONDAY_MORNING = datetime(2024, 1, 1, 8, tzinfo=UTC)
_TOO_LATE = timedelta(days=2)
_KEPT_SECONDS = 30 * DAY


def schedule(service: Service, task: Task) -> None:
    """Runs hourly, so that a server which was down on Monday morning still sends it."""
    periods = (service.settings.retention, service.settings.log_retention)
    kept = min([_KEPT_SECONDS, *(each.total_seconds() for each in periods if each)])
    # Never less than the time for which a task may be tried again.
    Transcript(service.state).prune(task.data["slot"] - max(kept, 4 * DAY))
    now = datetime.fromtimestamp(task.data["slot"], UTC)
    late = (now - _A_MONDAY_MORNING) % _WEEK
    if api.is_set() and late < _TOO_LATE:
        due = (now - late).isoformat()
        ids = {each.id for each in read_routes(service.settings).channels if each.digest}
        service.add(*(Task("slack_digest", f"{id}/{due}", None, {"channel": id, "due": due}) for id in ids))


def send(service: Service, task: Task) -> None:
    id, due = task.data["channel"], datetime.fromisoformat(task.data["due"])
    routes = [each for each in read_routes(service.settings).of(id) if each.digest]
    pages: dict[Repository, Message] = {}
    for repository in known_repositories(service):
        if any(each.sees(repository) for each in routes) and _has_a_week(service, repository, due):
            known = Insights(service.state).list([repository], everything=True)
            theirs = [insight for insight in known if any(each.takes(insight) for each in routes)]
            page = from_markdown(digest(service.history, repository, theirs, due, _WEEK.days))
            pages[repository] = Message(f"The week in CI: {line(repository.path)}", tuple(page))
    key, thread = f"digest/{due:%Y-%m-%d}", ""
    if len(pages) > 1:
        lead = Message(f"*The week in CI* for {len(pages)} repositories is in this thread.")
        thread = Channel(service, id).say(key, lead).ts
    for repository, message in pages.items():
        Channel(service, id, repository).say(f"{key}/{repository.id}", message, thread=thread)


def _has_a_week(service: Service, repository: Repository, due: datetime) -> bool:
    """One that came later may be half way through its backfill."""
    served = service.serving.get(repository)
    if served and served.since > due.timestamp():
        return False
    return activity(service.history, repository, due - _WEEK, due).jobs > 0
