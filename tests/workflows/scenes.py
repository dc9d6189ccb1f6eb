"""A repository with some of everything, and ways to look at what a sync made of it."""

import os

from regreen.history import open_history
from regreen.history.views import VIEWS
from regreen.settings import Settings
from regreen.state import open_state
from tests.fake_github import Job

SECRET = "ghp_" + "s3cretT0ken" * 4
REPORT = '<testsuite><testcase classname="cart" name="total"/></testsuite>'
FAILURE = f"pushing with {SECRET}\nFAILED tests/test_cart.py::test_total - assert 1 == 2"


def script_busy_week(shop, runs=45):
    for index in range(runs):
        pull = None
        if index % 9 == 0:
            shop.commit({f"src/{index}.py": "x"}, message=f"Use {SECRET}")
        if index % 15 == 1:
            fork = "bob" if index == 1 else None
            shop.commit({"cart.py": str(index)}, f"change-{index}", fork=fork)
            pull = shop.pull_request(f"change-{index}", fork=fork)
        files = {"results": {"junit.xml": REPORT, "db.log": f"password={SECRET}"}}
        failed = Job("test", "failure", FAILURE, artifacts=files, annotations=[f"saw {SECRET}"])
        run = shop.run(Job("lint"), failed, pull=pull) if index % 5 == 1 else shop.run(Job("test"), pull=pull)
        if index % 10 == 1:
            run.rerun(Job("test", artifacts=files))


def sql(query, env=None):
    settings = Settings.from_environment(os.environ | (env or {}))
    with open_state(settings) as state, open_history(settings) as history:
        return history.sql(state.repositories(), query).rows


def every_row(env=None):
    settings = Settings.from_environment(os.environ | (env or {}))
    with open_state(settings) as state, open_history(settings) as history, history.turn():
        rows = {}
        for view in VIEWS:
            result = history.sql(state.repositories(), f"SELECT * EXCEPT stored_at FROM {view.name}")
            assert not result.truncated
            rows[view.name] = sorted(result.rows, key=repr)
        return rows


def files_holding(folder, *texts):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if any(text.encode() in path.read_bytes() for text in texts)]
