"""Finds the labelled logs. The corpus is other people's data, so it lives outside the project."""

import json
import subprocess
import sys
from pathlib import Path

_UNPACKED = Path(__file__).parent.parent / ".corpus"


def unpacked(corpus: Path) -> Path:
    """The corpus as plain files: the folder itself, or a copy made once by its `unpack` script."""
    if not any(corpus.glob("*/SOURCE.md")):
        sys.exit(f"There is no corpus in {corpus}. Name its folder: make eval CORPUS=FOLDER")
    if not any(corpus.glob("*/data.tar.zst")):
        return corpus
    stamp = _UNPACKED / ".from"
    contents = str(sorted((str(path.resolve()), path.stat().st_size) for path in corpus.glob("*/*")))
    if not stamp.exists() or stamp.read_text() != contents:
        subprocess.run(["bash", corpus / "unpack", _UNPACKED], check=True)
        stamp.write_text(contents)
    return _UNPACKED


def labels(corpus: Path, name: str) -> list[dict]:
    """One set's labels, with `log` made into a path. None if the corpus lacks the set."""
    file = corpus / name / "labels.jsonl"
    rows = (
        [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()] if file.exists() else []
    )
    return [row | {"log": corpus / name / row["log"]} for row in rows]
