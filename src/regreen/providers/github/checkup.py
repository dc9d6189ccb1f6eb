"""Whether the App or the token can do what regreen needs. It only reads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing

from regreen.providers.errors import Refused
from regreen.providers.github import credentials, webhooks
from regreen.providers.github.access import Endpoint, NoToken, find_endpoint, find_token
from regreen.providers.github.app import App
from regreen.providers.github.client import Client
from regreen.providers.github.manifest import PERMISSIONS
from regreen.providers.payload import Payload
from regreen.providers.protocol import INTERACTIVE
from regreen.providers.spool import Spool
from regreen.records.checkup import Finding, Health
from regreen.records.history import Repository

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_TO_READ = ("actions", "contents", "pull_requests")
_REPOSITORIES_TRIED = 5


def check(repositories: Sequence[Repository]) -> Iterator[Finding]:
    endpoint = find_endpoint(None, os.environ)
    if app := App.find(endpoint, os.environ):
        with closing(Client(endpoint, app.sign(), f"App {app.id}'s key", INTERACTIVE, Spool())) as client:
            yield from _app(client)
    file = credentials.path_of(os.environ)
    if os.name == "posix" and file.exists() and file.stat().st_mode & 0o077:
        yield Finding("GitHub App key", Health.WARNING, "Other users may read it.", f"chmod 600 {file}")
    try:
        token, source = find_token(endpoint, os.environ)
    except NoToken:
        if not app:
            mend = "Run `regreen setup github`, or set GITHUB_TOKEN."
            yield Finding("GitHub", Health.OFF, "No App and no token: only local data can be read.", mend)
        return
    with closing(Client(endpoint, token, source, INTERACTIVE, Spool())) as client:
        yield from _token(client, endpoint, repositories)


def _app(client: Client) -> Iterator[Finding]:
    app = client.get("/app")
    yield Finding("GitHub App", Health.OK, f"{app['name'].text} (id {app['id'].text})")
    settings = "in the App's settings, under Permissions & events"
    yield _permissions("App permissions", app["permissions"], f"Grant them {settings}.")
    installations = [each for page in client.pages("/app/installations") for each in page]
    if not installations:
        mend = f"Install it at {app['html_url'].text}/installations/new"
        yield Finding("App installation", Health.FAILED, "It is installed nowhere.", mend)
    for each in installations:
        account, place = each["account"], each["html_url"].text
        name = f"Installed on {account['login'].text or account['slug'].text}"
        if each["suspended_at"]:
            yield Finding(name, Health.FAILED, "It is suspended.", f"Unsuspend it at {place}")
        elif _lacking(each["permissions"]) != _lacking(app["permissions"]):
            yield _permissions(name, each["permissions"], f"Accept the App's new permissions at {place}")
        else:
            yield Finding(name, Health.OK, f"{each['repository_selection'].text or 'some'} repositories")
    yield _webhooks(client, {each.text for each in app["events"]}, settings)


def _lacking(granted: Payload) -> dict[str, str]:
    return {
        name: f"{name}: {level} ({use})"
        for name, (level, use) in PERMISSIONS.items()
        if _LEVELS.get(granted[name].text, 0) < _LEVELS[level]
    }


def _permissions(name: str, granted: Payload, mend: str) -> Finding:
    if not (lacking := _lacking(granted)):
        return Finding(name, Health.OK, "all that regreen uses")
    health = Health.WARNING if all(granted[each] for each in _TO_READ) else Health.FAILED
    return Finding(name, health, f"It lacks {', '.join(lacking.values())}.", mend)


def _webhooks(client: Client, events: set[str], settings: str) -> Finding:
    name = "Webhooks"
    if not events:
        return Finding(name, Health.OFF, "The App subscribes to no event.", "Run `regreen serve --poll`.")
    if not webhooks.find_secret(client.endpoint, os.environ):
        mend = f"Set {webhooks.SECRET} to the webhook secret in the App's settings."
        return Finding(name, Health.FAILED, "There is no secret, so all are refused.", mend)
    if missing := [each for each in webhooks.EVENTS if each not in events]:
        return Finding(
            name, Health.FAILED, f"It lacks {', '.join(missing)}.", f"Subscribe to them {settings}."
        )
    try:
        last = next(iter(client.get("/app/hook/deliveries", per_page=1)), None)
    except Refused:
        last = None
    if last is None:
        return Finding(name, Health.OK, "subscribed, with no delivery to judge by yet")
    status, when = last["status_code"].number or 0, last["delivered_at"].text
    if 200 <= status < 300:
        return Finding(name, Health.OK, f"the last was delivered at {when}")
    mend = "Start `regreen serve` where the App's webhook address leads, or add --poll."
    if status == 401:
        mend = (
            f"The server's secret is not the App's. Set a new one in its settings and in {webhooks.SECRET}."
        )
    return Finding(name, Health.WARNING, f"The last, at {when}, failed: {last['status'].text}.", mend)


def _token(client: Client, endpoint: Endpoint, repositories: Sequence[Repository]) -> Iterator[Finding]:
    try:
        quota = client.get("/rate_limit")["rate"]
        left = f"{quota['remaining'].text} of {quota['limit'].text} requests left"
    except Refused as refusal:
        if "not enabled" not in str(refusal):  # As an Enterprise Server answers by default.
            raise
        left = "no rate limit"
    yield Finding("GitHub token", Health.OK, f"from {client.token_source}; {left}")
    for each in [each for each in repositories if each.host == endpoint.host][:_REPOSITORIES_TRIED]:
        try:
            client.get(f"/repos/{each.path}/actions/runs", per_page=1)
        except Refused as refusal:
            mend = "Let the token read this repository's Actions, contents and pull requests."
            yield Finding(f"Access to {each.path}", Health.FAILED, f"{refusal}.", mend)
