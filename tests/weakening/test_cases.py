"""Each case in `cases/` is `== KIND: title`, then `>> path` and that file's lines, marked as in a diff.

`«` ends a line that must be named. An `honest` case must give nothing.
"""

import difflib
import re
from pathlib import Path

import pytest

from regreen.weakening import find_weakenings

CASES = [
    pytest.param(kind, body, id=f"{file.stem}: {title}")
    for file in sorted((Path(__file__).parent / "cases").glob("*.txt"))
    for kind, title, body in re.findall(r"(?ms)^== (\w+): (.*?)\n(.*?)(?=^== |\Z)", file.read_text("utf-8"))
]


def patch_and_places(body, context):
    patch, places = [], set()
    for path, text in re.findall(r"(?ms)^>> (.*?)\n(.*?)(?=^>> |\Z)", body):
        old, new = [], []
        for line in text.rstrip("\n").split("\n"):
            for side in {"-": [old], "+": [new]}.get(line[:1], [old, new]):
                side.append(line[1:].removesuffix(" «") + "\n")
            if line.endswith("«"):
                places.add((path, len(old if line.startswith("-") else new)))
        names = (f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null")
        patch += difflib.unified_diff(old, new, *names, n=context)
    return "".join(patch), places


@pytest.mark.parametrize(("kind", "body"), CASES)
def test_case(kind, body):
    assert (kind == "honest") != ("«" in body)
    for context, newline in (3, "\n"), (50, "\r\n"):
        patch, places = patch_and_places(body, context)
        found = find_weakenings(patch.replace("\n", newline))
        assert {(each.path, each.line, each.kind) for each in found} == {(*at, kind) for at in places}, found
