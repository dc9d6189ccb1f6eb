import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

_SERVICE_VARIABLES = (
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GITHUB_API_URL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "GEMINI_API_KEY",
    "GOOGLE_GEMINI_BASE_URL",
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's credentials, data or terminal settings."""
    ours = [name for name in os.environ if name.startswith("REGREEN_")]
    for name in (*_SERVICE_VARIABLES, *ours, "NO_COLOR", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    # Or a machine without bubblewrap would fall through to an image registry.
    monkeypatch.setenv("REGREEN_SANDBOX", "bubblewrap")
    monkeypatch.setenv("REGREEN_HOME", str(tmp_path_factory.mktemp("home")))
