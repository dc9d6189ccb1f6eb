from regreen.providers.protocol import Target
from regreen.service.pulls.serverless import tell_of_run
from tests.fake_github import Job
from tests.service.pulls.conftest import FAILING


def test_the_comment_needs_no_server(github, shop, no_stores):
    def tell(run):
        return tell_of_run(Target("acme/shop", run_id=str(run.id)))

    github.user.login = "github-actions[bot]"
    shop.commit({"cart.py": "x\n"}, "totals", fork="mallory")
    pull = shop.pull_request("totals", fork="mallory")
    assert (tell(shop.run(Job(), workflow="Lint", pull=pull)).url, shop.comments) == (None, [])

    told = tell(red := shop.run(Job("test", "failure", FAILING), pull=pull))
    [comment] = shop.comments
    assert comment.body.endswith(told.body)
    assert "test_totals" in told.body
    assert "@regreen" not in told.body

    shop.commit({"cart.py": "y\n"}, "totals", fork="mallory")
    tell(shop.run(Job(), pull=pull))
    assert tell(red).url is None
    assert [each.body for each in shop.comments] == [
        f"<!-- regreen:ci -->\n\n✅ CI passed on {pull.head_sha[:7]}."
    ]
