"""A repository's record by category and version of the prompts, and the autonomy that it earns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from regreen.agentfiles.finding import CURSOR, remembered
from regreen.records.failures import Category
from regreen.records.history import Repository
from regreen.state import State
from regreen.state.learning import OUTCOMES, Judgement, Learning
from regreen.verdicts.rates import Rate

_LADDER = (None, "comment", "draft", "push")
_NOT_FOR_PATCHES = (Category.INFRA, Category.OTHER)
_MOST_LISTED = 20
# The way, what it is judged on, and the least that the lower end of the 95% interval must reach.
_BARS = (("push", "fixes", 0.9), ("draft", "fixes", 0.6), ("draft", "answers", 0.8))


@dataclass(frozen=True, slots=True)
class Score:
    good: int = 0
    bad: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.good + other.good, self.bad + other.bad)

    @property
    def total(self) -> int:
        return self.good + self.bad

    @property
    def at_least(self) -> float:
        return Rate(self.good, self.total).interval[0]


@dataclass(frozen=True, slots=True)
class Row:
    category: str
    version: str
    answers: Score
    """Each counts once however many voted, and is good when most say so."""
    fixes: Score
    outcomes: Score


@dataclass(frozen=True, slots=True)
class Bad:
    kind: str
    """`voted_down`, `fix_not_merged` or `refuted`."""
    category: str
    version: str
    job_id: str
    investigation: str | None
    at: float
    url: str = ""
    detail: str = ""
    correction: str = ""
    whose: str | None = None
    """The verdict that events bore out instead."""


@dataclass(frozen=True, slots=True)
class Suggestion:
    category: str
    granted: str | None
    way: str
    basis: str
    score: Score


@dataclass(frozen=True, slots=True)
class Record:
    rows: Sequence[Row]
    bad: Sequence[Bad]
    suggestions: Sequence[Suggestion]


def record_of(state: State, repository: Repository | None) -> Record:
    """Without a repository, that of lone logs."""
    judgements = Learning(state).judgements(repository)
    graded: dict[str, Any] = (repository and state.cursor(repository, OUTCOMES)) or {}
    scores: defaultdict[tuple[str, str], defaultdict[str, Score]] = defaultdict(lambda: defaultdict(Score))
    for category, version, borne_out, refuted in graded.get("counts", ()):
        scores[category, version]["outcomes"] = Score(borne_out, refuted)
    bad = [Bad("refuted", **each) for each in graded.get("refuted", ())]
    for said in _by_subject(judgements):
        last, against = said[-1], [each for each in said if not each.is_right]
        is_good = 2 * len(against) < len(said)
        scores[last.category, last.version]["answers" if last.person else "fixes"] += Score(
            int(is_good), int(not is_good)
        )
        if not is_good:
            bad.append(_bad(max(against, key=lambda each: (bool(each.correction), each.at))))
    rows = [Row(*key, its["answers"], its["fixes"], its["outcomes"]) for key, its in sorted(scores.items())]
    bad.sort(key=lambda each: (each.kind == "refuted", -each.at))
    granted = _granted(state, repository) if repository else None
    suggestions = [] if granted is None else list(_suggestions(rows, judgements, granted))
    return Record(rows, bad[:_MOST_LISTED], suggestions)


def _by_subject(judgements: Sequence[Judgement]) -> list[list[Judgement]]:
    grouped = defaultdict(list)
    for each in judgements:
        grouped[each.subject].append(each)
    return list(grouped.values())


def _bad(said: Judgement) -> Bad:
    kind = "voted_down" if said.person else "fix_not_merged"
    place = (said.category, said.version, said.job_id, said.investigation)
    return Bad(kind, *place, said.at, said.url, correction=said.correction)


def _granted(state: State, repository: Repository) -> dict[str, int]:
    highest: Counter[str] = Counter()
    for agent in remembered(state.cursor(repository, CURSOR)):
        highest |= Counter({name: _LADDER.index(way) for name, way in agent.permissions.fix.items()})
    return highest


def _suggestions(
    rows: Sequence[Row], judgements: Sequence[Judgement], granted: dict[str, int]
) -> Iterator[Suggestion]:
    for category in (each for each in Category if each not in _NOT_FOR_PATCHES):
        own = [each for each in rows if each.category == category]
        # What an earlier prompt did well says little of the present one.
        versions = [each.version for each in judgements if each.category == category and each.version]
        present = [each for each in own if each.version in ("", *versions[-1:])]
        scores = {
            name: sum((getattr(each, name) for each in present), Score())
            for name in ("answers", "fixes", "outcomes")
        }
        # One good record does not outweigh a poor one.
        if any(4 * each.bad > each.total for each in scores.values()):
            continue
        for way, basis, bar in _BARS:
            if scores[basis].at_least >= bar and _LADDER.index(way) > granted[category]:
                yield Suggestion(category, _LADDER[granted[category]], way, basis, scores[basis])
                break
