"""What a model has been sent. It only grows: to change the model, the tools or the size, it begins afresh."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from regreen.agent import wording
from regreen.agent.guards.marking import harmless
from regreen.agent.investigation import Investigation
from regreen.agent.record import Made
from regreen.agent.tooling import Assignment, Exchange
from regreen.models import choose
from regreen.records.investigations import Ending, Entry, Outcome
from regreen.records.models import Message, Reply, Request, Tier, ToolSpec, results_message, user_message

_MAX_OUTPUT = 8192
_MOST_WORDS = 4000
_BEST_FIRST = (Tier.TOP, Tier.MIDDLE, Tier.SMALL)


@dataclass(frozen=True, slots=True)
class Thrift:
    name: str
    due_at: float
    """The fraction of a budget that is used."""
    tiers_down: int
    summary_size: int
    only_essential: bool = False


THRIFT = (
    Thrift("full", 0, 0, 48_000),
    Thrift("a cheaper model", 0.5, 1, 48_000),
    Thrift("compressed context", 0.7, 1, 8_000),
    Thrift("essential tools only", 0.85, 2, 8_000, only_essential=True),
)


def thrift_at(used: float) -> int:
    return max(level for level, each in enumerate(THRIFT) if used >= each.due_at)


class Conversation:
    """Everything here follows from the record, so a resumed run rebuilds it by reading that back."""

    def __init__(self, investigation: Investigation, name: str, assignment: Assignment, past: str) -> None:
        self.investigation, self.name = investigation, name
        self.turn = 0
        self.earlier: list[Exchange] = []
        self.words = ""
        self.findings: list[dict[str, Any]] = []
        self.strikes: Counter[str] = Counter()
        self.paused = 0.0
        self.max_output = _MAX_OUTPUT
        self.ruled_out: set[str] = set()
        self.halvings = 0
        self.level = 0
        self._is_changed = False
        self._unsent: list[str] = []
        self._first = investigation.record.once(f"{name}/prompt", lambda: self._open(assignment, past)).data
        self._take(self._first)
        self.economise(thrift_at(self._first["used"]))

    @property
    def key(self) -> str:
        return f"{self.name}/{self.turn}"

    @property
    def model(self) -> str:
        return str(self._prompt["model"])

    @property
    def patience(self) -> float:
        return float(self._first["patience"])

    @property
    def tools(self) -> list[ToolSpec]:
        return [ToolSpec(**each) for each in self._prompt["tools"]]

    def ask(self) -> Entry:
        self.turn += 1
        self._follow_change()
        entry = self.investigation.record.once(self.key, self._call)
        # As recorded, since an upgrade may have changed our wording.
        self._messages += map(user_message, entry.data["sent"])
        self._unsent = []
        return entry

    def tell(self, text: str) -> None:
        self._unsent.append(text)

    def append(self, message: Message) -> None:
        self._messages.append(message)

    def hear(self, reply: Reply, exchanges: Sequence[Exchange]) -> None:
        self.words = harmless(reply.text).strip()[:_MOST_WORDS] or self.words
        self.append(reply.message)
        if exchanges:
            self.append(results_message([(call, each.text, each.is_error) for call, each in exchanges]))

    def economise(self, level: int) -> None:
        if level > self.level:
            self.level = level
            self.begin_afresh(f"budget: {THRIFT[level].name}")

    def candidates(self) -> list[tuple[Tier, str]]:
        """The models that may take over, the best that the budget allows first."""
        start = min(_BEST_FIRST.index(self._first["tier"]) + THRIFT[self.level].tiers_down, 2)
        lineup = [(tier, self._first["models"][tier]) for tier in _BEST_FIRST]
        in_order = lineup[start:] + lineup[:start][::-1]
        return [(tier, model) for tier, model in in_order if model not in self.ruled_out]

    def begin_afresh(self, why: str) -> None:
        key = f"{self.key}/prompt-{self.level}-{self.halvings}-{len(self.ruled_out)}"
        self._take(self.investigation.record.once(key, lambda: self._from_summary(why)).data)

    def end(self, outcome: Outcome, reason: str = "", conclusion: dict[str, Any] | None = None) -> Ending:
        done = tuple(wording.brief(call) for call, each in self.earlier if not each.conclusion)
        return Ending(outcome, reason, conclusion, self.words, done, tuple(self.findings))

    def _open(self, assignment: Assignment, past: str) -> Made:
        investigation = self.investigation
        models = choose(investigation.agent.models)
        return "prompt", {
            "tier": assignment.tier,
            "model": models[assignment.tier],
            "system": assignment.system,
            "opening": f"{assignment.opening}\n\n{past}".strip(),
            "tools": [asdict(each) for each in assignment.toolbox.specs()],
            "models": models,
            "patience": investigation.patience,
            "used": investigation.ledger.fraction_used(investigation.account),
        }

    def _from_summary(self, why: str) -> Made:
        thrift, opening = THRIFT[self.level], self._first["opening"]
        tier, model = self.candidates()[0]
        parts = [
            wording.shortened(opening, len(opening) >> max(0, self.halvings - 1)),
            wording.summary(self.earlier, self.words, thrift.summary_size >> 2 * self.halvings),
            wording.SHORT_OF_MONEY if thrift.only_essential else "",
        ]
        return "prompt", {
            "why": why,
            "tier": tier,
            "model": model,
            "system": self._first["system"],
            "opening": "\n\n".join(filter(None, parts)),
            "tools": [
                each for each in self._first["tools"] if each["essential"] or not thrift.only_essential
            ],
        }

    def _take(self, prompt: dict[str, Any]) -> None:
        self._prompt = prompt
        self._messages = [user_message(prompt["opening"])]
        self._unsent = []

    def _follow_change(self) -> None:
        """A replay goes on with another model or prompt from where its record ends."""
        record, change, key = self.investigation.record, self.investigation.change, f"{self.key}/change"
        is_due = change and self._first["tier"] == Tier.TOP and not self._is_changed
        if key in record.entries or (is_due and self.key not in record.entries):
            self._is_changed = key not in record.entries
            self._prompt = record.once(
                key, lambda: ("prompt", self._prompt | change | {"why": "replay"})
            ).data
            models = self._first["models"] | {self._prompt["tier"]: self.model}
            self._first = self._first | {"system": self._prompt["system"], "models": models}

    def _call(self) -> Made:
        messages = [*self._messages, *map(user_message, self._unsent)]
        request = Request(self.model, self._prompt["system"], self.tools, messages, self.max_output)
        purpose = self.name.rpartition("/")[2].partition("-")[0]
        kind, data = self.investigation.call(self.key, request, Tier(self._prompt["tier"]), purpose)
        return kind, data | {"sent": self._unsent}
