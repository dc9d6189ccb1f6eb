import pytest

from regreen.sandbox import cache
from regreen.sandbox.protocol import SandboxError, SetupCache
from tests.sandbox.samples import opened, said

pytestmark = pytest.mark.usefixtures("bubblewrap")
FILES = {"uv.lock": "1", "app.py": "old", "copied.py": "old", "listed/a": "", "dropped": ""}
SETUP = (
    "mkdir -p deps ~/.cache/pip; cp copied.py deps; ls listed > ~/list; rm dropped; echo x >> ~/.cache/pip/n"
)


def key(branch=None, repository="o/r", recipe=SETUP):
    return SetupCache(repository=repository, branch=branch, recipe=recipe)


def prepare(folder, setup, files=None, look="true"):
    """Whether set-up came from the cache, and what `look` then says."""
    with opened(folder, FILES | (files or {}), cache=setup) as box:
        if not box.restored:
            box.run(setup.recipe)
        box.end_setup()
        return box.restored, said(box, look).split()


def test_sources_never_come_stale_from_the_cache(tmp_path):
    look = "cat app.py deps/copied.py; test ! -e dropped; echo; wc -l < ~/.cache/pip/n"
    assert prepare(tmp_path, key(), {}, look) == (False, ["oldold", "1"])
    assert prepare(tmp_path, key(), {"app.py": "new", "more.py": ""}, look) == (True, ["newold", "1"])
    assert prepare(tmp_path, key(), {"copied.py": "new"}, look) == (False, ["oldnew", "2"])
    assert prepare(tmp_path, key(), {"listed/b": ""}, "cat ~/list") == (False, ["a", "b"])
    assert prepare(tmp_path, key(), {"deps/mine": "kept"}, "cat deps/mine") == (False, ["kept"])


def test_entries_flow_only_from_the_default_branch(tmp_path):
    assert not prepare(tmp_path, key("fork"))[0]
    assert prepare(tmp_path, key("fork"))[0]
    for branch in ("other", None):
        assert prepare(tmp_path, key(branch), look="wc -l < ~/.cache/pip/n") == (False, ["1"])
    assert prepare(tmp_path, key("third"))[0]


def test_another_repository_recipe_lock_file_or_day_sets_up_anew(tmp_path, monkeypatch):
    prepare(tmp_path, key())
    assert not prepare(tmp_path, key(repository="o/other"))[0]
    assert not prepare(tmp_path, key(recipe="touch x"))[0]
    assert not prepare(tmp_path, key(), {"uv.lock": "2"})[0]
    monkeypatch.setattr(cache, "FRESH_SECONDS", 0)
    assert not prepare(tmp_path, key())[0]


@pytest.mark.parametrize("recipe", ["touch x; false", "touch x; sleep 300 &"])
def test_a_set_up_that_failed_or_left_a_server_is_not_kept(tmp_path, recipe):
    prepare(tmp_path, key(recipe=recipe))
    assert not (tmp_path / "data/setup-cache").exists()


def test_the_least_recently_used_goes_when_it_is_full_and_all_when_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 15_000)
    for branch in ("a", "b"):
        prepare(tmp_path, key(branch))
    assert len(list(tmp_path.rglob("*.tar"))) == 1
    assert prepare(tmp_path, key("b"))[0]
    cache.forget(tmp_path / "data", "o/r")
    assert not list(tmp_path.rglob("*.tar"))


def test_a_damaged_entry_is_reported_and_deleted(tmp_path):
    prepare(tmp_path, key())
    next(tmp_path.rglob("*.tar")).write_bytes(b"damaged" * 999)
    with pytest.raises(SandboxError, match="try again"):
        prepare(tmp_path, key())
    assert not prepare(tmp_path, key())[0]
