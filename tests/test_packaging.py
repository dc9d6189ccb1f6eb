import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import regreen.cli, sys; assert 'site/regreen' in regreen.__file__; regreen.cli.main()"

    done = subprocess.run(
        [sys.executable, "-c", script, "why", "--json", "-"],
        input=b"KeyError: 'plum'\n",
        cwd=tmp_path / "site",
        capture_output=True,
        check=True,
    )

    assert json.loads(done.stdout)["jobs"][0]["headline"]["text"] == "KeyError: 'plum'"


def test_dependencies_are_locked_by_name_and_version_alone():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert lines
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
