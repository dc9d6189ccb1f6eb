"""Times a bubblewrap sandbox beside bare `bwrap true`, and exits 1 if a target is missed."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from regreen.sandbox import open_sandbox
from regreen.sandbox.protocol import Blueprint, SetupCache

ROUNDS, FILES = 30, 200
BARE, READY, RESUME = "bare `bwrap true`", "ready, and `true` has run", "resume, run `true`, suspend"
TARGETS = {READY: 125, RESUME: 25}
_BWRAP = ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")


def main() -> int:
    os.environ["REGREEN_SANDBOX"] = "bubblewrap"
    taken: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        taken[name].append((time.perf_counter() - started) * 1000)

    with tempfile.TemporaryDirectory() as folder:
        tree, home = Path(folder, "tree"), Path(folder, "home")
        for number in range(FILES):
            (tree / str(number % 10)).mkdir(parents=True, exist_ok=True)
            (tree / str(number % 10) / f"{number}.py").write_text("value = 1\n" * 400)
        cache = SetupCache(
            repository="benchmark", branch=None, recipe=f"mkdir deps; cd deps; touch $(seq {FILES})"
        )
        with open_sandbox(Blueprint(tree), home=home, cache=cache) as box:
            box.run(cache.recipe)
            box.end_setup()
        for _ in range(ROUNDS):
            with timed(BARE):
                subprocess.run(_BWRAP, check=True)
            with ExitStack() as endings:
                with timed(READY):
                    box = endings.enter_context(open_sandbox(Blueprint(tree), home=home))
                    assert box.run("true").exit_code == 0
                box.run("for n in 1 2 3 4 5; do sleep 300 & done")
                with timed(RESUME):
                    assert box.run("true").exit_code == 0
                with timed("destroy"):
                    box.destroy()
                with timed("ready, with set-up from the cache"):
                    assert endings.enter_context(
                        open_sandbox(Blueprint(tree), home=home, cache=cache)
                    ).restored
    print(f"A tree of {FILES} files; median and best of {ROUNDS} rounds, in ms")
    medians = {name: statistics.median(times) for name, times in taken.items()}
    missed = [name for name, target in TARGETS.items() if medians[name] > target]
    for name, times in taken.items():
        target = f"   target {TARGETS[name]}{'  MISSED' * (name in missed)}" if name in TARGETS else ""
        print(f"{name:36}{medians[name]:7.1f}{min(times):7.1f}{target}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
