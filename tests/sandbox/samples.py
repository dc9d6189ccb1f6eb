import os
from contextlib import contextmanager
from unittest import mock

from regreen.sandbox import open_sandbox
from regreen.sandbox.protocol import Blueprint


def make_files(folder, files):
    """A text that starts with `#!` is made executable."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    return folder


@contextmanager
def opened(folder, files=None, env=None, cache=None, **blueprint):
    """The tree is `folder/tree`, and the data folder `folder/data`."""
    tree = make_files(folder / "tree", files or {})
    opening = open_sandbox(Blueprint(tree, **blueprint), home=folder / "data", cache=cache)
    with mock.patch.dict(os.environ, env or {}), opening as box:
        yield box


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def said(box, script, **options):
    ran = box.run(script, **options)
    assert ran.exit_code == 0, ran.output
    return ran.output.strip()
