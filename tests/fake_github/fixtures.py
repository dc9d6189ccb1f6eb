"""Fixtures for a `conftest.py` to import. With them, nothing reaches a real service or data folder."""

import os

import pytest

from tests.fake_github import FakeGitHub

_OUTSIDE = ("GITHUB_", "GH_", "REGREEN_", "DBOS_", "ANTHROPIC_", "OPENAI_", "GEMINI_")


@pytest.fixture
def github(tmp_path, monkeypatch, request):
    """Parametrise it indirectly with the keywords of `FakeGitHub`."""
    fake = FakeGitHub(tmp_path / "github", **getattr(request, "param", {}))
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        monkeypatch.delenv(name)
    scratch = {"REGREEN_HOME": str(tmp_path / "home"), "GH_CONFIG_DIR": str(tmp_path / "gh")}
    for name, value in (fake.environment | scratch | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    yield fake
    fake.close()


@pytest.fixture
def shop(github):
    return github.repository("acme/shop")
