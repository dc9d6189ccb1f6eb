"""The app's manifest, and the check of a Slack set-up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import yaml

from regreen.errors import RegreenError
from regreen.service.slack import api
from regreen.service.slack.routes import read_routes, routes_file
from regreen.settings import Settings

STEPS = """\
1. At https://api.slack.com/apps choose Create New App, From a manifest, and paste this manifest.
2. Under Basic Information, generate an app-level token with connections:write. It is SLACK_APP_TOKEN.
3. Under Install App, install it. The Bot User OAuth Token is SLACK_BOT_TOKEN.
4. Start `regreen serve`, and mention @regreen in a channel. It says what to put in the routing file.
"""


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    ok: bool
    detail: str
    mend: str = ""


def manifest() -> str:
    return files("regreen.service.slack").joinpath("manifest.yml").read_text()


def check(settings: Settings) -> list[Finding]:
    """Nothing where Slack is not set up. It posts nothing, and opens no socket."""
    if not (api.is_set() or api.is_set(api.APP_TOKEN)):
        return []
    bot = _tried("Slack bot token", _bot)
    routing = _tried("Slack routing", partial(_routing, settings))
    if not bot.ok:
        return [bot, routing]
    ids = dict.fromkeys(each.id for each in read_routes(settings).channels) if routing.ok else {}
    channels = [_tried(f"Slack channel {id}", partial(_channel, id)) for id in ids]
    return [bot, _tried("Slack app token", _app), routing, *channels]


def _tried(name: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, look())
    except api.Declined as error:
        return Finding(name, False, error.fact, error.mend)
    except RegreenError as error:
        return Finding(name, False, str(error))


def _bot() -> str:
    reply = api.call("auth.test")
    granted = {name.lower(): value for name, value in reply.headers.items()}.get("x-oauth-scopes", "")
    # Without private channels, their scope is not needed. With one, its own check fails.
    wanted = set(yaml.safe_load(manifest())["oauth_config"]["scopes"]["bot"]) - {"groups:history"}
    if missing := wanted - set(granted.replace(" ", "").split(",")):
        raise RegreenError(f"It lacks {', '.join(sorted(missing))}. Add that, and install the app again.")
    return f"@{reply['user']} in {reply['team']}"


def _app() -> str:
    api.call("apps.connections.open", app_token=api.token(api.APP_TOKEN))
    return "Socket Mode is open to it"


def _routing(settings: Settings) -> str:
    if not read_routes(settings).channels:
        raise RegreenError(f"{routes_file(settings)} names no channel. Mention @regreen in one to learn how.")
    return str(routes_file(settings))


def _channel(id: str) -> str:
    api.call("conversations.history", channel=id, limit=1)
    return "the app is a member"
