from concurrent.futures import ThreadPoolExecutor

import pytest

from regreen.errors import RegreenError
from regreen.records.investigations import Ending, Entry, Feedback, Outcome, Trigger
from regreen.state.investigations import Investigations


def test_an_investigation_is_kept_whole_until_its_repository_is_forgotten(state):
    store, shop = Investigations(state), state.register_path("acme/shop")
    trigger = Trigger("why", "job", run_id="7", subject={"text": "a\0b"})
    id = store.open("key", trigger, "triage", [shop], log=b"\0log")
    assert store.open("key", trigger, "triage", [shop]) == id
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: store.append(id, Entry(str(n), "tool", 1.5, 0.25, {"result": "\0"})), range(8))
        )
    ending, feedback = Ending(Outcome.BUDGET, done=("sql",)), Feedback(False, "No.", "flaky", ("race",))
    store.close(id, ending)
    store.give_feedback(id, feedback)
    [found] = store.under("key")
    assert (found.trigger, found.ending, found.feedback, store.log(id)) == (
        trigger,
        ending,
        feedback,
        b"\0log",
    )
    assert [each.number for each in store.entries(id)] == list(range(1, 9))
    second = store.open("key", trigger, "triage", [shop])
    assert (store.stop(None), store.stop(second), store.must_stop(second)) == ([second], [], True)
    assert (store.forget(shop, ["77"]), store.forget(shop, ["7"]), store.entries(id)) == (0, 2, [])
    with pytest.raises(RegreenError, match="forgotten"):
        store.append(id, Entry("late", "tool", 0, 0, {}))
