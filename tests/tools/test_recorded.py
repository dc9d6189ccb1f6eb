"""Real output of real tools, beside the model-labelled answer that a developer would want."""

import json
from pathlib import Path

import pytest

from tests.support import explain, github_log

RECORDED = sorted(Path(__file__).with_name("recorded").glob("*.log"))

WRAPPERS = {
    "plain": lambda text: text,
    "padded": lambda text: text.replace("\n", "  \r\n"),
    "github": lambda text: github_log(("make check", text, 1)),
    "docker": lambda text: "".join(f"#9 1.{n:03} {line}\n" for n, line in enumerate(text.split("\n"))),
    "compose": lambda text: "".join(f"tests-1  | {line}\n" for line in text.split("\n")),
    "turborepo": lambda text: "".join(f"@shop/web:check: {line}\n" for line in text.split("\n")),
    "nx": lambda text: "".join(f"@shop/web: {line}\n" for line in text.split("\n")),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_each_tool_is_understood_however_it_is_wrapped(path, wrapper):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))

    diagnosis = explain(WRAPPERS[wrapper](path.read_bytes().decode()))

    assert any(wanted in diagnosis.headline.text for wanted in expected["headline"]), diagnosis.headline
    assert sorted(diagnosis.failed_tests) == sorted(expected["failed_tests"])
    assert diagnosis.category == expected["category"]
    first = diagnosis.failures[0]
    assert not first.signature.generic
    if expected["file"]:
        assert (first.file or "").endswith(expected["file"])
        assert first.line == expected["line"]
