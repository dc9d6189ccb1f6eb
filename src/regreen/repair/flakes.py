"""Making a flaky test fail, and how many clean runs then show that it no longer does."""

import math
import shlex
from collections import Counter
from itertools import cycle, islice

from regreen.repair.results import Expected, Runs
from regreen.repair.seen import Seen
from regreen.repair.site import Site
from regreen.verdicts.rates import Rate

MOST_RUNS = 200
MOST_SECONDS = 1800
"""For provoking the failure, and again for the clean runs."""
_MOST_TRIES = 90
_ENOUGH_FAILURES = 4
_DOUBT = 0.01

_FOLDER = "/tmp/regreen-shuffle"
_PYTEST = """import os, random, pytest
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    random.Random(os.environ["SHUFFLE_SEED"]).shuffle(items)
"""
_NODE = """const runner = /\\b(jest|vitest)(\\.m?js)?$/.exec(process.argv[1] || "");
if (runner) process.argv.push(runner[1] === "jest" ? "--randomize" : "--sequence.shuffle");
"""
# Go would otherwise repeat a cached pass.
_AGAIN = 'export GOFLAGS="${GOFLAGS:-} -count=1"'
STRESSES = {
    "by repetition": _AGAIN,
    "in shuffled order": f"""{_AGAIN}" -shuffle=on" SPEC_OPTS="${{SPEC_OPTS:-}} --order rand"
mkdir -p {_FOLDER}
printf %s {shlex.quote(_PYTEST)} >{_FOLDER}/regreen_shuffle.py
printf %s {shlex.quote(_NODE)} >{_FOLDER}/shuffle.cjs
export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{_FOLDER}"
export PYTEST_ADDOPTS="${{PYTEST_ADDOPTS:-}} -p regreen_shuffle"
export NODE_OPTIONS="${{NODE_OPTIONS:-}} --require {_FOLDER}/shuffle.cjs"
""",
    "under CPU pressure": f"""{_AGAIN}
for each in $(seq $(( $(nproc) * 2 ))); do (while kill -0 $$; do :; done) >/dev/null 2>&1 & done
""",
}


def under(site: Site, stress: str, number: int) -> Seen:
    return site.check(f"export SHUFFLE_SEED={number}\n{STRESSES[stress]}")


def provoke(site: Site, expected: Expected, *, any_test: bool = False) -> tuple[Runs, float]:
    """The runs under whichever stress worked best, and the seconds that one takes."""
    runs, failures, seconds = Counter[str](), Counter[str](), dict.fromkeys(STRESSES, 0.0)
    failed = None
    tests = None
    for number, stress in enumerate(islice(cycle(STRESSES), _MOST_TRIES)):
        seen = under(site, stress, number)
        runs[stress] += 1
        seconds[stress] += seen.ran.seconds
        tests = max(tests or 0, seen.tests or 0) or None
        if seen.fails_like(expected) or (any_test and not seen.passed):
            failures[stress] += 1
            failed = seen.failure
        if failures[stress] >= _ENOUGH_FAILURES or sum(seconds.values()) > MOST_SECONDS:
            break
    best = max(runs, key=lambda each: Rate(failures[each], runs[each]).interval[0])
    count = runs[best] if failed else runs.total()
    found = Runs(runs=count, failures=failures[best], tests=tests, failure=failed, stress=best)
    return found, seconds[best] / runs[best]


def clean_runs_needed(before: Runs) -> int:
    """An unmended test would pass so many once in a hundred times, at its lowest likely rate."""
    lowest, _ = Rate(before.failures, before.runs).interval
    return math.ceil(math.log(_DOUBT) / math.log(1 - lowest))
