"""The ways in for the command line and for MCP clients."""

from functools import cache
from inspect import isfunction
from typing import Any, get_type_hints

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import TypeAdapter, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from regreen import __version__
from regreen.server.api_requests import Do, Repos, only_text
from regreen.service.operations import Operations

router = APIRouter(include_in_schema=False)
_OPERATIONS = {name: each for name, each in vars(Operations).items() if isfunction(each) and name[0] != "_"}


@router.post("/api/command-line/{name}", dependencies=[Depends(only_text)])
def operate(do: Do, name: str, arguments: dict[str, Any]) -> Response:
    """No part of the API: it answers with regreen's own records, which the command line then prints."""
    if name not in _OPERATIONS:
        raise HTTPException(404, f"This server, regreen {__version__}, has no such operation. Upgrade it.")
    checked, answers = _typed(name)
    return Response(answers.dump_json(checked(do, **arguments)), media_type="application/json")


@cache
def _typed(name: str) -> tuple[Any, TypeAdapter[Any]]:
    return validate_call(_OPERATIONS[name]), TypeAdapter(get_type_hints(_OPERATIONS[name])["return"])


@router.post("/mcp")
async def mcp(do: Do, request: Request, repos: Repos = None) -> Response:
    """Streamable HTTP without sessions, so that each request may have its own caller and repositories."""
    await run_in_threadpool(do.repositories, repos)
    return _Relay(await run_in_threadpool(_responder, do, repos))


def _responder(do: Operations, repos: list[str] | None) -> Any:
    from regreen.mcp.server import Session, over_http  # A second to import, which most servers never need.

    return over_http(Session(do.state, do.history(), lambda: do.repositories(repos), with_code=False))


class _Relay(Response):
    def __init__(self, responder: Any) -> None:
        super().__init__()
        self._responder = responder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._responder(scope, receive, send)
