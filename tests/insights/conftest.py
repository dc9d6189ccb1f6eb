from contextlib import closing
from itertools import count

import pytest

from regreen.history import open_history
from regreen.history.database import connect
from regreen.settings import Settings
from regreen.state import open_state
from tests.insights.pipeline import Pipeline

_NUMBERS = count(1)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    with open_state(settings) as state, open_history(settings) as history:
        yield settings, state, history


@pytest.fixture
def shop(stores, monkeypatch):
    settings, state, history = stores
    monkeypatch.setenv("REGREEN_HOME", str(settings.home))
    with closing(connect(settings)) as engine, engine.turn():
        yield Pipeline(history, state, state.register_path(f"acme/shop{next(_NUMBERS)}"))
