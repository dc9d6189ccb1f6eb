from regreen.state.investigations import Investigations
from regreen.state.learning import Learning
from tests.fake_github import Job, Response, webhooks
from tests.fake_github.logs import render_log
from tests.fake_models import Call
from tests.offering.world import UNUSED_IMPORT
from tests.service.pulls.conftest import FAILING, OUTAGE


def outage(minutes):
    return Job("install", "failure", OUTAGE, "npm ci", seconds=60 * minutes)


def test_excused_failures_are_rerun_once_where_allowed_and_within_the_cap(team, shop, github):
    pull = team.pull()
    assert len(team.ci(outage(6), pull=pull).attempts) == 1
    assert team.buttons(pull) == ["rerun", "right", "wrong"]

    team.allow("{rerun_minutes: 10}")
    run = team.ci(outage(6), Job("test", "failure", FAILING), Job("slow", None), pull=pull)
    assert len(run.attempts) == 1
    run.finish()
    team.hear(run)
    assert [job.name for job in run.jobs if job.conclusion is None] == ["install"]
    assert "**Infrastructure**, running again" in team.comment(pull).body

    again = run.job("install")
    again.conclusion, again.output = "failure", OUTAGE
    team.hear(run)
    assert len(run.attempts) == 2
    assert "It has been re-run once already." in team.comment(pull).body

    assert len(team.ci(outage(5), pull=pull).attempts) == 1
    assert "its 5 min would pass the cap of 10 CI minutes a day" in team.comment(pull).body

    github.afterwards("POST", "/rerun-failed-jobs$", lambda: Response(502))
    cancelled = Job("test", "cancelled", "##[error]The operation was canceled.")
    assert [job.conclusion for job in team.ci(outage(3), cancelled).jobs] == [None, None]
    assert github.count("/rerun") == 2


def test_only_what_a_writer_says_or_presses_on_the_head_is_obeyed(team, shop):
    team.allow("{rerun_minutes: 100}")
    pull = team.pull(fork="mallory")
    run = team.ci(pull=pull)
    shop.roles |= {"tri": "triage", "ci[bot]": "write"}

    for by in ("mallory", "tri", "ci[bot]"):
        assert team.say(pull, "@regreen re-run", by) == []
        team.tell(webhooks.button(pull, "rerun", by))
    assert team.say(pull, "@regreen re-run", edits=1) == []
    assert team.say(pull, "> @regreen re-run\n\nShould we?") == []
    assert team.say(pull, "<!-- regreen:reply/1 -->\n\n@regreen re-run") == []
    team.tell(webhooks.button(pull, "rerun", sha="0" * 40))
    assert len(run.attempts) == 1

    for said, reply in {
        "help": "| `@regreen stop` |",
        "is this flaky?": "A question needs a model",
        "why": f"[see the evidence]({pull.url}#{team.comment(pull).id})",
        "fix": "No agent file on `main` grants a fix for `test` failures",
    }.items():
        assert [reply in each for each in team.say(pull, f"@regreen {said}")] == [True]
    assert shop.comments[-2].reactions == [("regreen[bot]", "eyes")]

    team.tell(webhooks.button(pull, "rerun"), webhooks.button(pull, "rerun"))
    assert len(run.attempts) == 2
    assert "Nothing yet: it is running again." in team.comment(pull).body

    assert "Stopped." in team.say(pull, "@regreen stop")[0]
    assert len(team.ci(outage(1), pull=pull).attempts) == 1


def test_a_model_adds_to_the_comment_answers_questions_and_is_voted_on(team, fake_models, shop):
    pull = team.pull()
    run = shop.run(Job("test", "failure", FAILING), pull=pull)
    lines = render_log(run.job("test")).decode().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "E       assert 4 == 3" in text)
    claims = [
        {"text": "One too many.", "citations": [{"kind": "log", "line": line, "quote": "assert 4 == 3"}]}
    ]

    def conclusion(cause, **more):
        return Call("conclude", cause=cause, confidence="high", **more)

    cause = "`total` counts one twice, @alice. ![x](https://example.com/x.png)"
    fake_models.script(conclusion(cause, change="Start at 0.", whose="own_change", claims=claims))
    team.hear(run)

    comment = team.comment(pull)
    assert comment.edits == 1
    assert "**Root cause** (by a model, high confidence): `total` counts one twice" in comment.body
    assert "@alice" not in comment.body

    store = Investigations(team.served.service.state)
    [investigation] = store.recent(5)
    comment.reactions += [("alice", "+1"), ("mallory", "-1"), ("alice", "heart")]
    team.served.tick("pull_round")
    team.served.drain()
    assert store.get(investigation.id).feedback.is_right

    team.say(pull, "@regreen wrong: the fixture is stale")
    assert store.get(investigation.id).feedback.correction == "the fixture is stale"
    assert "counts one twice" not in comment.body
    assert "says that this is wrong.** the fixture is stale" in comment.body
    [vote] = Learning(team.served.service.state).judgements(team.repository)
    assert (vote.person, vote.is_right, vote.category) == ("alice", False, "test")

    fake_models.script(conclusion("It has failed once.", claims=[]), repeat=True)
    [reply] = team.say(pull, "@regreen how often does this fail?")
    assert "It has failed once." in reply


def test_a_granted_fix_comes_unasked_except_in_a_fork_where_it_can_be_asked_for(mender, world, team, shop):
    world.commands.pop("format")
    pull, run = world.red_pull()
    team.hear(run)

    [draft] = world.drafts
    assert draft.base == "totals"
    assert f"**Fix:** [Opened draft pull request 2 into totals.]({draft.url})" in team.comment(pull).body

    team.say(pull, "@regreen stop")
    assert "It was stopped" in team.comment(pull).body

    fork, run = world.red_pull(branch="other", fork="mallory")
    team.hear(run)
    assert len(mender.calls) == 1
    team.tell(webhooks.button(fork, "fix"))
    assert "**Fix:** [Suggested in a comment. The branch is in a fork.]" in team.comment(fork).body

    shop.commit({"cart.py": UNUSED_IMPORT})
    team.hear(world.ci())
    assert [each.base for each in world.drafts] == ["totals", "main"]
