"""A stateful stand-in for GitHub, on loopback HTTP, with real git repositories behind it.

    shop = github.repository("acme/shop")
    shop.commit({"cart.py": "..."}, "totals")
    run = shop.run(Job("lint"), Job("test", "failure", "E  assert 1 == 2"), pull=shop.pull_request("totals"))
    run.rerun(Job("test"))
    github.fail("/annotations$", 403)

A new route goes into `routes`; `extract_openapi` then brings in its description.
"""

from tests.fake_github.loopback import Response
from tests.fake_github.model import Alert, Job, ago, zipped
from tests.fake_github.server import FakeGitHub

__all__ = ["Alert", "FakeGitHub", "Job", "Response", "ago", "zipped"]
