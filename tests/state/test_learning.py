import pytest

from regreen.records.investigations import Ending, Outcome, Trigger
from regreen.service.learning.record import record_of
from regreen.state.investigations import Investigations
from regreen.state.learning import Judgement, Learning


def answered(state, repository, job_id, whose="own_change", version="v1"):
    store = Investigations(state)
    subject = {"job": {"job_id": job_id}, "diagnosis": {"category": "test"}}
    id = store.open(job_id, Trigger("why", "a job", subject=subject), "triage", [repository])
    store.set_version(id, version)
    store.close(id, Ending(Outcome.CONCLUDED, conclusion={"whose": whose}))
    return id


def test_each_person_has_one_standing_vote(state):
    shop, store = state.register_path("acme/shop"), Learning(state)
    id = answered(state, shop, "7")
    store.vote(None, "Alice", True, investigation=id)
    store.vote(shop, "alice", False, investigation=id, correction="The key ghp_" + "a1B2" * 9)
    store.vote(shop, "alice", False, investigation=id)
    for person, is_right in (("a", True), ("b", True), ("c", False)):
        store.vote(shop, person, is_right, investigation="expired", job_id="8", category="lint")

    record = record_of(state, shop)
    rows = [(row.category, row.version, row.answers.good, row.answers.bad) for row in record.rows]
    assert rows == [("lint", "", 1, 0), ("test", "v1", 0, 1)]
    assert [(each.investigation, each.correction) for each in record.bad] == [(id, "The key [REDACTED]")]
    assert Investigations(state).get(id).feedback.correction == "The key [REDACTED]"
    assert (store.model_verdicts(shop), store.fixes(shop, 0)) == ({"7": (id, "v1", "own_change")}, [])

    Investigations(state).forget(shop)
    assert [(each.investigation, each.job_id) for each in record_of(state, shop).bad] == [(None, "7")]
    state.forget(shop)
    assert store.judgements(shop) == store.judgements(None) == []


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("record", "earned"),
    [
        ([("", "", 5, 0)], None),
        ([("", "", 6, 0)], "draft"),
        ([("", "", 34, 0)], "draft"),
        ([("", "", 35, 0)], "push"),
        ([("", "", 35, 2)], "draft"),
        ([("", "v1", 35, 0), ("", "v2", 1, 0)], None),
        ([("alice", "", 15, 0)], None),
        ([("alice", "", 40, 0)], "draft"),
        ([("alice", "", 40, 0), ("", "", 1, 2)], None),
    ],
)
def test_autonomy_is_earned_by_the_lower_bound(state, record, earned):
    shop = state.register_path("acme/shop")
    for person, version, good, bad in record:
        for number in range(good + bad):
            about = {"subject": f"{person}{version}{number}", "person": person, "version": version}
            Learning(state).save(
                Judgement(**about, repository_id=shop.id, is_right=number < good, category="lint")
            )
    assert [each.way for each in record_of(state, shop).suggestions] == [earned] * bool(earned)
