"""`regreen mcp`."""

import sys

from regreen.cli.output import warn
from regreen.cli.stores import NOTHING_STORED, Repos, chosen, open_stores


def mcp(repos: Repos = None) -> None:
    """Offer the read-only tools to a coding agent, as an MCP server on standard input and output."""
    from regreen.mcp.server import Session, serve

    with open_stores() as (state, history), history.staying_open():
        if not chosen(state, repos):
            warn(NOTHING_STORED)
        if sys.stdin.isatty():
            warn("this waits for an MCP client. To set one up: claude mcp add regreen -- regreen mcp")
        serve(Session(state, history, lambda: chosen(state, repos)))
