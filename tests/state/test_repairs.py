from concurrent.futures import ThreadPoolExecutor

import pytest

from regreen.errors import RegreenError
from regreen.records.investigations import Trigger
from regreen.state.investigations import Investigations
from regreen.state.repairs import Repairs


def test_those_who_ask_at_once_share_one_repair_which_goes_with_its_repository(state):
    shop, other = state.register_path("acme/shop"), state.register_path("acme/other")
    store = Repairs(state, shop)

    def add(id):
        Investigations(state).open(id, Trigger("fix", "lint"), "fix", [shop], id=id)
        return store.add(
            {"id": id, "asked": id, "branch": "main", "failure": "f", "status": "fixing"}, busy=True
        )

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(add, "abcd")
    assert others == [first] * 3

    store.save(first | {"status": "green"}, busy=False)
    assert add("e")["id"] == "e"
    assert [each["id"] for each in store.find(branch="main", status="green")] == [first["id"]]
    assert Repairs(state, other).find() == []

    state.forget(shop)
    with pytest.raises(RegreenError, match="forgotten"):
        store.save(first, busy=False)
