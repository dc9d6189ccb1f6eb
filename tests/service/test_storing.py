from regreen.service.handlers import Handler
from tests.fake_github import Job, webhooks

FAILURE = "FAILED tests/test_cart.py::test_total - assert 1 == 2"


def listen(served, *kinds):
    """Handlers that never run, so that their tasks show what was announced."""
    served.only()
    served.service.handlers += [Handler(kind, kind, "running:describe") for kind in kinds]


def test_smoke(served, shop):
    served.use_app(shop)
    served.only('storing','reconciling','repairs')
    shop.commit({"a": "b"}, "x")
    run = shop.run(Job("lint"), Job("test", "failure", FAILURE), pull=shop.pull_request("x"))
    served.deliver(webhooks.job_ended(run.job("test")))
    served.deliver(webhooks.run_ended(run))
    print(served.drain(), [r.path for r in served.github.requests])
