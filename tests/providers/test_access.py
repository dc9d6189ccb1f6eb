import os
import subprocess

import pytest

from regreen.errors import RegreenError
from regreen.providers.github.access import Endpoint, find_endpoint, find_token
from regreen.providers.protocol import Target
from regreen.providers.targets import current_checkout, parse_remote, parse_target

PUBLIC = Endpoint("https://api.github.com", "github.com", configured=True)
SERVER = "https://ghe.example/api/v3"


@pytest.mark.parametrize(
    ("host", "api_url", "expected"),
    [
        (None, "", PUBLIC),
        ("www.GitHub.com", "", PUBLIC),
        ("ghe.example", "", Endpoint(SERVER, "ghe.example", False)),
        ("acme.ghe.com", "", Endpoint("https://api.acme.ghe.com", "acme.ghe.com", False)),
        (
            "github.com.example",
            "",
            Endpoint("https://github.com.example/api/v3", "github.com.example", False),
        ),
        (None, SERVER + "/", Endpoint(SERVER, "ghe.example", True)),
        ("github.com", SERVER, Endpoint(SERVER, "ghe.example", True)),
        ("ghe.example:8443", SERVER, Endpoint(SERVER, "ghe.example", True)),
        ("other.example", SERVER, Endpoint("https://other.example/api/v3", "other.example", False)),
        (
            "acme.ghe.com",
            "https://api.acme.ghe.com",
            Endpoint("https://api.acme.ghe.com", "acme.ghe.com", True),
        ),
    ],
)
def test_the_api_follows_from_the_host_and_the_setting(host, api_url, expected):
    assert find_endpoint(host, {"GITHUB_API_URL": api_url}) == expected


@pytest.mark.parametrize(
    "url", ["ghe.example", "ftp://ghe.example", "https://me:hunter2@ghe.example", "http://x:y"]
)
def test_a_malformed_api_setting_is_named_but_not_printed(url):
    with pytest.raises(RegreenError, match="GITHUB_API_URL must look like") as caught:
        find_endpoint(None, {"GITHUB_API_URL": url})
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def with_gh(tmp_path):
    """Like the real one, this `gh` prefers a token in its environment, whatever the host."""
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "${GH_ENTERPRISE_TOKEN:-${GITHUB_TOKEN:-login-for-$4}}"\n')
    gh.chmod(0o755)
    return {"PATH": str(tmp_path)}


def test_the_token_comes_from_either_variable_and_then_from_gh(with_gh):
    assert find_token(PUBLIC, with_gh | {"GITHUB_TOKEN": "a\n", "GH_TOKEN": "b"}) == ("a", "GITHUB_TOKEN")
    assert find_token(PUBLIC, with_gh | {"GITHUB_TOKEN": "", "GH_TOKEN": "b"}) == ("b", "GH_TOKEN")
    assert find_token(PUBLIC, with_gh)[0] == "login-for-github.com"


def test_a_foreign_host_gets_only_its_own_login(with_gh):
    environ = with_gh | {"GITHUB_TOKEN": "ours", "GH_ENTERPRISE_TOKEN": "ours too"}
    assert find_token(find_endpoint("other.example", environ), environ)[0] == "login-for-other.example"


@pytest.mark.parametrize(
    ("host", "environ", "advice"),
    [
        (None, {}, "Set GITHUB_TOKEN, or run `gh auth login`"),
        ("other.example", {"GITHUB_TOKEN": "ours"}, "GITHUB_API_URL=https://other.example/api/v3"),
        (None, {"GITHUB_TOKEN": "ours\nand more"}, "GITHUB_TOKEN holds spaces"),
    ],
)
def test_a_missing_or_broken_token_says_what_to_do(tmp_path, host, environ, advice):
    with pytest.raises(RegreenError) as caught:
        find_token(find_endpoint(host, environ), environ | {"PATH": str(tmp_path)})
    assert advice in str(caught.value)
    assert "ours" not in str(caught.value)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("/actions/runs/12?pr=3", {"run_id": "12"}),
        ("/actions/runs/12/attempts/2", {"run_id": "12", "attempt": 2}),
        ("/actions/runs/12/job/34#step:5:10", {"run_id": "12", "job_id": "34"}),
        ("/actions/runs/12/workflow", {"run_id": "12"}),
        ("/runs/34?check_suite_focus=true", {"job_id": "34"}),
        ("/pull/7/files", {"pull_request": 7}),
        ("/pull/7/checks?check_run_id=34", {"pull_request": 7, "job_id": "34"}),
        (".git", {}),
    ],
)
def test_pasted_addresses_are_understood(page, expected):
    assert parse_target(f"https://github.com/acme/shop.js{page}") == Target(
        "acme/shop.js", "github.com", **expected
    )


@pytest.mark.parametrize(
    "text",
    [
        "shop",
        "../..",
        "a/b/c",
        "https://github.com/acme/shop/issues/1",
        "https://[/a/b",
        "https://github.com/a/../pull/1",
    ],
)
def test_other_targets_are_refused_with_the_form_to_use(text):
    with pytest.raises(RegreenError, match="OWNER/REPO"):
        parse_target(text)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/shop.git",
        "https://me:secret@github.com/acme/shop/",
        "git@github.com:acme/shop.git",
        "git@github.com-work:acme/shop",
        "ssh://git@ssh.github.com:443/acme/shop.git",
    ],
)
def test_every_form_of_remote_names_the_repository(url):
    assert parse_remote(url) == Target("acme/shop", "github.com")


def test_a_clone_of_a_fork_looks_for_its_runs_upstream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    assert current_checkout() is None
    subprocess.run(["git", "init", "-q", "-b", "totals"], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@github.com:bob/shop.git"], check=True)
    assert current_checkout() == Target("bob/shop", "github.com", branch="totals")
    subprocess.run(["git", "remote", "add", "upstream", "git@github.com:acme/shop.git"], check=True)
    assert current_checkout() == Target("acme/shop", "github.com", branch="bob:totals")
