import time
from concurrent.futures import ThreadPoolExecutor

from regreen.state.posts import Claim, Posts


def test_racing_reruns_stay_within_the_cap_and_none_is_granted_twice(state):
    posts, others = (Posts(state, state.register_path(path)) for path in ("acme/shop", "acme/blog"))

    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda run: (run, posts.claim_rerun(run, 4, 10)), "aabbccdd"))

    granted = [run for run, claim in claims if claim is Claim.GRANTED]
    assert len(granted) == len(set(granted)) == 2
    assert others.claim_rerun("a", 10, 10) is Claim.GRANTED


def test_findings_go_with_their_run_and_only_a_closed_pull_requests_post_expires(state):
    repository = state.register_path("acme/shop")
    posts = Posts(state, repository)
    for job, run in (("1", "a"), ("2", "b")):
        posts.note(job, {"quote": job}, run_id=run)
    posts.change(1, lambda _: {"jobs": ["1"]})
    posts.change(2, lambda _: {"is_open": False})

    posts.forget_run("a")
    for job in "12":
        posts.note(job, {"fix": None})
    assert posts.findings(["1", "2"]) == {"2": {"quote": "2", "fix": None}}

    posts.expire(time.time() + 3 * 86_400)
    assert [each.number for each in posts.changed_since(0)] == [1]

    state.forget(repository)
    assert (posts.open(), posts.findings(["2"])) == ([], {})
