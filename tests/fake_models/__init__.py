"""A scripted stand-in for model providers, over real HTTP, that enforces their documented rules."""

import pytest

from tests.fake_models.script import Call, Fail, Hold, Say, Seen
from tests.fake_models.server import FakeModels

__all__ = ["Call", "Fail", "FakeModels", "Hold", "Say", "Seen", "fake_models"]


@pytest.fixture
def fake_models(monkeypatch):
    """Anthropic is configured. The test fails if a rule was broken or a script ran out."""
    with FakeModels() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake
    assert not fake.violations
