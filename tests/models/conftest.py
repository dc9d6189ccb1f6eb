import pytest

from regreen.models import Models
from tests.fake_models import fake_models  # noqa: F401


@pytest.fixture
def environment(fake_models):  # noqa: F811
    everyone = fake_models.variables("anthropic", "openai", "gemini", "local")
    return everyone | {"REGREEN_MODEL_PRICES": "local:qwen3:8b=1/2"}


@pytest.fixture
def models(environment):
    return Models(environment)
