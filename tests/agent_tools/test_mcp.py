import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from regreen.cli.app import build_app
from regreen.errors import RegreenError
from regreen.mcp.server import Session, build
from regreen.records.history import Repository
from regreen.records.models import ToolCall
from tests.agent_tools.scene import ERROR_LINE


def test_the_real_client_uses_the_guarded_tools_while_others_use_the_history(scope, home, tmp_path):
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "regreen", "mcp", "--repo", "acme/shop"],
        env=os.environ | {"REGREEN_HOME": str(home)},
        cwd=tmp_path,
    )

    async def talk():
        async with Client(server) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.is_error, result.content[0].text

            tools = (await client.list_tools()).tools
            assert {"why", "sql", "read_log", "test_history"} <= {tool.name for tool in tools}
            assert all(tool.annotations.read_only_hint for tool in tools)
            failed, text = await call("why", job_id=48)
            assert not failed
            assert f"{ERROR_LINE}* E       assert 29 == 30" in text
            assert "Verdict: " in text

            # This process takes the embedded engine, which the server must give up and then take back.
            assert await asyncio.to_thread(scope.history.job, scope.repositories[0], "48")
            assert "repo\nacme/shop\n<" in (await call("sql", query="SELECT DISTINCT repo FROM jobs"))[1]
            assert "did not fail" in (await call("why", job_id="acme/shop/47"))[1]
            for name, arguments in [
                ("why", {"job_id": "900"}),
                ("sql", {"query": "TRUNCATE stored_jobs"}),
                ("add_note", {"insight": "1", "text": "x"}),
                ("conclude", {}),
            ]:
                assert (await call(name, **arguments))[0]

    asyncio.run(asyncio.wait_for(talk(), 240))


def test_tools_are_listed_before_anything_is_stored(scope, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = []

    async def talk():
        async with Client(build(Session(scope.state, scope.history, lambda: stored))) as client:
            assert "sql" in [tool.name for tool in (await client.list_tools()).tools]
            assert "regreen sync" in (await client.call_tool("sql", {"query": "SELECT 1"})).content[0].text
            stored.extend(scope.repositories)
            assert not (await client.call_tool("sql", {"query": "SELECT 1"})).is_error

    asyncio.run(talk())


def test_a_checkout_is_served_only_if_it_is_in_scope(scope, git, monkeypatch):
    git("Start", files={"cart.py": "committed words\n"})
    monkeypatch.chdir(git.root)
    for remote, served in (("acme/shop", True), ("acme/other", False)):
        git("config", "remote.origin.url", f"https://example.com/{remote}.git")
        session = Session(scope.state, scope.history, lambda: scope.repositories)
        assert (
            "committed words" in session.run(ToolCall("", "read_file", {"path": "cart.py"})).text
        ) == served


def test_a_pull_request_is_read_afresh_from_the_one_repository(scope, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop.commit({"cart.py": "x\n"}, "topic")
    pull = shop.pull_request("topic")
    session = Session(scope.state, scope.history, lambda: [Repository(7, "127.0.0.1", "acme/shop")])
    call = ToolCall("", "pull_request", {"number": pull.number})
    assert "\nopen\n" in session.run(call).text
    pull.merge()
    assert "\nmerged" in session.run(call).text


def test_an_unknown_repository_is_refused_at_the_start(scope, home, monkeypatch):
    monkeypatch.setenv("REGREEN_HOME", str(home))
    error = CliRunner().invoke(build_app("mcp"), ["mcp", "--repo", "acme/typo"]).exception
    assert isinstance(error, RegreenError)
    assert "acme/shop, acme/vault" in str(error)
