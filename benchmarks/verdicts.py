"""Scores verdicts on simulated histories and on `veloren`, and exits 1 if a target is missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import labels, unpacked
from benchmarks.simulator import VISIBLE_RATES, Truth, simulate
from regreen.explain.files import explain_target
from regreen.verdicts.lone import judge_alone

LEAST_RIGHT, LEAST_PRECISION, LEAST_RECALL = 0.95, 0.9, 0.6
_SERVICES = ("GITHUB_", "GH_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "REGREEN_")


class Answer(NamedTuple):
    kind: str
    culprit: str | None = None
    next_step: str | None = None
    """The baselines give none, and are not marked on it."""
    evidence: tuple[str, ...] = ()


class Score(NamedTuple):
    verdicts: float
    culprits: float
    excused: int


def flake_rates(corpus: Path) -> list[float]:
    with (corpus / "flakeflagger" / "labels.jsonl").open(encoding="utf-8") as file:
        flaky = [row for row in map(json.loads, file) if row["flaky"] and row["failing_runs"]]
    rates = [row["failing_runs"] / (row["failing_runs"] + row["passing_runs"]) for row in flaky]
    low, high = VISIBLE_RATES
    kept = [rate for rate in rates if low <= rate <= high]
    print(
        f"Flake rates: {len(kept)} of flakeflagger's {len(rates)}, those from {low:.0%} to {high:.0%}. "
        "Rarer flakes would not show in histories this short."
    )
    return kept


def ask_regreen(folder: Path, truths: list[Truth]) -> list[Answer]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_SERVICES)}
    environment["REGREEN_HOME"] = str(folder / "home")

    def regreen(*arguments: str) -> str:
        command = [sys.executable, "-m", "regreen", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            sys.exit(f"regreen {arguments[0]} exited with {done.returncode}:\n{done.stderr[-3000:]}")
        return done.stdout

    regreen("ingest", str(folder / "jobs.jsonl"))
    printed = regreen("why", "--json", "--no-model", *(f"job:{each.repo}/{each.job_id}" for each in truths))
    return [_answer(json.loads(line)["jobs"]) for line in printed.splitlines()]


def _answer(jobs: list[dict]) -> Answer:
    if not jobs:
        return Answer("nothing failed")
    verdict = jobs[0]["verdict"]
    evidence = tuple(each["text"] for each in verdict["evidence"])
    return Answer(verdict["kind"], verdict["culprit"], jobs[0]["next_step"] or "", evidence)


def passed_on_retry(job: dict, same_job: list[dict]) -> Answer:
    later = (row for row in same_job if row["sha"] == job["sha"] and row["started_at"] > job["started_at"])
    return Answer("flaky" if any(row["conclusion"] == "success" for row in later) else "own_change")


def also_failing_on_main(job: dict, same_job: list[dict]) -> Answer:
    """Blames the first of the failures on main in the day before."""
    now = datetime.fromisoformat(job["started_at"])
    for row in same_job:
        is_recent = now - timedelta(days=1) <= datetime.fromisoformat(row["started_at"]) < now
        if is_recent and row["branch"] == "main" and row["conclusion"] != "success":
            return Answer("base_broken", row["sha"])
    return Answer("own_change")


def ask_baseline(
    rule: Callable[[dict, list[dict]], Answer], folder: Path, truths: list[Truth]
) -> list[Answer]:
    by_id, by_job = {}, defaultdict(list)
    for row in map(json.loads, (folder / "jobs.jsonl").read_text(encoding="utf-8").splitlines()):
        if "job_id" in row:
            by_id[row["repo"], str(row["job_id"])] = row
            by_job[row["repo"], row["job"]].append(row)
    jobs = (by_id[truth.repo, truth.job_id] for truth in truths)
    return [rule(job, by_job[job["repo"], job["job"]]) for job in jobs]


def verdict_is_right(truth: Truth, answer: Answer) -> bool:
    names_setting = not truth.setting or answer.next_step is None or truth.setting in answer.next_step
    return answer.kind in {truth.kind, *truth.also_right} and names_setting


def culprit_is_right(truth: Truth, answer: Answer) -> bool:
    is_range = truth.only_range_known and answer.culprit is None
    return answer.kind == "base_broken" and (answer.culprit == truth.culprit or is_range)


def is_excused(truth: Truth, answer: Answer) -> bool:
    return truth.is_real_fault and answer.kind not in ("own_change", "unknown")


def score(truths: list[Truth], answers: list[Answer]) -> Score:
    pairs = list(zip(truths, answers, strict=True))
    culprits = [culprit_is_right(truth, answer) for truth, answer in pairs if truth.culprit]
    return Score(
        sum(verdict_is_right(*pair) for pair in pairs) / len(pairs),
        sum(culprits) / len(culprits) if culprits else 1,
        sum(is_excused(*pair) for pair in pairs),
    )


def miss(truth: Truth, answer: Answer) -> str | None:
    if answer.kind not in {truth.kind, *truth.also_right}:
        return f"{truth.kind} called {answer.kind}{' (EXCUSED)' * is_excused(truth, answer)}"
    if not verdict_is_right(truth, answer):
        return "next step does not name the setting"
    return "wrong culprit" if truth.culprit and not culprit_is_right(truth, answer) else None


def print_misses(truths: list[Truth], answers: list[Answer], in_full: bool) -> None:
    asked = Counter(truth.scenario for truth in truths)
    missed = [(truth, answer) for truth, answer in zip(truths, answers, strict=True) if miss(truth, answer)]
    if missed:
        print(f"\n{'scenario':34}{'missed':>10}  how")
    for (scenario, how), times in Counter((t.scenario, miss(t, a)) for t, a in missed).items():
        print(f"{scenario:34}{f'{times} of {asked[scenario]}':>10}  {how}")
    for truth, answer in missed if in_full else ():
        print(f"\njob:{truth.repo}/{truth.job_id}: {miss(truth, answer)}")
        if truth.culprit:
            print(f"  culprit {truth.culprit}, named {answer.culprit}")
        print(*(f"  {line}" for line in (*answer.evidence, answer.next_step)), sep="\n")


def meets_simulated(folder: Path, seed: int, rates: list[float] | None, show_wrong: bool) -> bool:
    truths = simulate(folder, seed, rates)
    answers = ask_regreen(folder, truths)
    ours = score(truths, answers)
    print(
        f"Seed {seed}: {len(truths)} failed jobs in {len({truth.repo for truth in truths})} repositories, "
        f"{sum(bool(truth.culprit) for truth in truths)} with a culprit, "
        f"{sum(truth.is_real_fault for truth in truths)} real faults.\n"
    )
    print(f"{'':22}{'verdicts':>10}{'culprits':>10}{'real faults excused':>21}")
    scores = {"regreen": ours}
    # The busy repositories hold most of the jobs, and would hide a staged rule that fails.
    for name, is_busy in (("  staged cases", False), ("  busy repositories", True)):
        part = [n for n, truth in enumerate(truths) if (truth.scenario == "busy") == is_busy]
        scores[name] = score([truths[n] for n in part], [answers[n] for n in part])
    for rule in (passed_on_retry, also_failing_on_main):
        scores[rule.__name__.replace("_", " ")] = score(truths, ask_baseline(rule, folder, truths))
    for name, each in scores.items():
        print(f"{name:22}{each.verdicts:>10.1%}{each.culprits:>10.1%}{each.excused:>21}")
    print_misses(truths, answers, show_wrong)
    return min(ours.verdicts, ours.culprits) >= LEAST_RIGHT and not ours.excused


def meets_veloren(corpus: Path) -> bool:
    counts: Counter[tuple[bool, bool]] = Counter()
    for label in labels(corpus, "veloren"):
        jobs = explain_target(str(label["log"])).jobs
        counts[bool(jobs) and judge_alone(jobs[0]).kind == "infra", label["intermittent"]] += 1
    found = counts[True, True]
    precision = found / max(1, found + counts[True, False])
    recall = found / max(1, found + counts[False, True])
    print(
        f"\nveloren, infra from {counts.total()} logs alone: precision {precision:.1%}, recall {recall:.1%}"
    )
    return precision >= LEAST_PRECISION and recall >= LEAST_RECALL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show-wrong", action="store_true", help="print each miss with its evidence")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the history and its store here")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already")
    corpus = arguments.corpus and unpacked(arguments.corpus)
    with tempfile.TemporaryDirectory() as scratch:
        folder, rates = arguments.keep or Path(scratch), corpus and flake_rates(corpus)
        met = [meets_simulated(folder, arguments.seed, rates, arguments.show_wrong)]
    if corpus:
        met.append(meets_veloren(corpus))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
