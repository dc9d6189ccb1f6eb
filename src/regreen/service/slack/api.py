"""Slack's Web API, with its ways of saying no told apart."""

import logging
import os
import re
from http.client import HTTPException
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.error import URLError

from regreen.errors import RegreenError
from regreen.providers.errors import RateLimited, Refused, Unavailable, Unreachable

if TYPE_CHECKING:
    from slack_sdk import WebClient
    from slack_sdk.web import SlackResponse

BOT_TOKEN, APP_TOKEN, URL = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "REGREEN_SLACK_API_URL"
TIMEOUT_SECONDS = 10

# Slack says of these that the request may have been carried out in part.
_PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")
_BAD_TOKEN = "Copy the token again from the app's settings."
_MENDS = {
    "not_in_channel": "Type `/invite @regreen` in the channel.",
    "channel_not_found": "Check the id in the routing file, and type `/invite @regreen` in the channel.",
    "is_archived": "Take the channel out of the routing file.",
    "missing_scope": "Give the app the manifest that `regreen setup slack` prints, and install it again.",
    **dict.fromkeys(("invalid_auth", "token_revoked", "account_inactive", "token_expired"), _BAD_TOKEN),
}
_TOKENS = {
    BOT_TOKEN: ("xoxb-", "the Bot User OAuth Token, under OAuth & Permissions"),
    APP_TOKEN: ("xapp-", "an app-level token with connections:write, under Basic Information"),
}

# The SDK's own records quote whole payloads, and every failure is reported by its caller anyway.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL)


class Declined(Refused):
    """`ok: false`."""

    def __init__(self, method: str, channel: str | None, code: str) -> None:
        where = f" in {channel}" if channel else ""
        self.code, self.mend = code, _MENDS.get(code, "")
        self.fact = f"Slack refused {method}{where}: {code}."
        super().__init__(f"{self.fact} {self.mend}".strip(), 200)


def is_set(variable: str = BOT_TOKEN) -> bool:
    return bool(os.environ.get(variable, "").strip())


def token(variable: str) -> str:
    prefix, what = _TOKENS[variable]
    if not re.fullmatch(prefix + "[!-~]+", found := os.environ.get(variable, "").strip()):
        raise RegreenError(f"Set {variable} to {what} in the Slack app's settings. It begins with {prefix}.")
    return found


def client() -> "WebClient":
    if not find_spec("slack_bolt"):
        raise RegreenError("Slack needs an extra: pip install 'regreen[slack]'.")
    from slack_sdk import WebClient

    url = os.environ.get(URL, "").strip() or WebClient.BASE_URL
    if not re.match(r"https://|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/|$)", url):
        raise RegreenError(f"{URL} must begin with https://, unless it is on this machine.")
    # No retries: the SDK would post again after a lost reply.
    return WebClient(
        token(BOT_TOKEN), url.rstrip("/") + "/", TIMEOUT_SECONDS, logger=SILENT, retry_handlers=[]
    )


def call(method: str, **arguments: Any) -> "SlackResponse":
    """After `Unavailable` it may have been done. After `Unreachable` and the other errors it was not."""
    web = client()
    from slack_sdk.errors import SlackApiError

    try:
        response: SlackResponse = getattr(web, method.replace(".", "_"))(**arguments)
    except SlackApiError as error:
        raise _error(method, arguments.get("channel"), error.response) from None
    except (OSError, HTTPException, ValueError) as error:
        # urllib wraps only what fails before the request is out.
        kind = Unreachable if isinstance(error, URLError) else Unavailable
        raise kind(f"Slack did not answer {method}: {error}") from None
    return response


def _error(method: str, channel: str | None, response: "SlackResponse") -> RegreenError:
    code = str(response.data.get("error")) if isinstance(response.data, dict) else ""
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return RateLimited(f"Slack limits the rate of {method}.", int(wait) if wait.isdecimal() else 30)
    if response.status_code != 200 or code in _PASSING or not re.fullmatch(r"\w{1,60}", code):
        return Unavailable(f"Slack failed at {method} (HTTP {response.status_code}).")
    return Declined(method, channel, code)
