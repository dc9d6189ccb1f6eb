"""One investigation: its record, its models and its purse. Budgets and the kill switch act here, below the
loop, which cannot reach a model in any other way."""

import hashlib
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from regreen.agent import steps as stepping
from regreen.agent.record import Made, Record, redacted, without_secrets
from regreen.agentfiles.form import Agent
from regreen.errors import RegreenError
from regreen.models import Models
from regreen.records.investigations import Ending
from regreen.records.models import DOLLAR, Fault, FaultKind, Outcome, Request, Tier, outcome_to_json
from regreen.state import State
from regreen.state.investigations import Investigations
from regreen.state.spend import Account, Ledger, Refusal, Reservation

PATIENCE_SECONDS = 60.0
_LOOK_SECONDS = 0.2


class Interrupted(Exception):
    """The process is ending. The investigation is left as it is, to be resumed."""


@dataclass
class Investigation:
    id: str
    agent: Agent
    store: Investigations
    record: Record
    ledger: Ledger
    account: Account
    models: Models
    patience: float
    """How long one conversation may pause in all."""
    change: dict[str, str] = field(default_factory=dict)
    """For a replay: the `model` or `system` that the top tier takes where the record ends."""
    interrupted: threading.Event = field(default_factory=threading.Event)
    on_pause: Callable[[float, str], None] = lambda seconds, why: None

    def cost(self) -> float:
        return self.ledger.cost(self.id) / DOLLAR

    def note(self, name: str, facts: dict[str, Any]) -> None:
        self.record.once(f"note/{name}", lambda: ("note", redacted(facts)))

    def close(self, ending: Ending) -> None:
        self.ledger.close(self.id)
        cleaned = filter(None, map(without_secrets, self.record.entries.values()))
        self.store.close(self.id, ending, list(cleaned))

    def must_stop(self) -> bool:
        if self.interrupted.is_set():
            raise Interrupted
        return self.store.must_stop(self.id)

    def pause(self, until: float, why: str) -> Made:
        if (seconds := until - time.time()) > 0:
            self.on_pause(seconds, why)
        while (left := until - time.time()) > 0 and not self.must_stop():
            self.interrupted.wait(min(left, _LOOK_SECONDS))
        return "pause", {"why": why, "until": until}

    def call(self, key: str, request: Request, tier: Tier, purpose: str) -> Made:
        """A `model` entry, or the `budget` or `stop` that stood in its way."""
        try:
            got = self._pay_and_call(key, request, tier, purpose)
        except RegreenError as error:
            got = Fault(FaultKind.REJECTED, str(error))
        if got is None:
            return "stop", {}
        if isinstance(got, Refusal):
            return "budget", asdict(got)
        used = self.ledger.fraction_used(self.account)
        return "model", {"model": request.model, "tier": tier, "outcome": outcome_to_json(got), "used": used}

    def _pay_and_call(self, key: str, request: Request, tier: Tier, purpose: str) -> Outcome | Refusal | None:
        if not self.account.session_cap:  # Even a model that costs nothing.
            return Refusal("session", False, "The budget is $0, so no model was asked.")
        quote, deadline = self.models.quote(request), time.monotonic() + self.patience
        while not self.must_stop():
            got = self.ledger.reserve(self.account, key, quote, tier=tier, step=purpose)
            if isinstance(got, Reservation):
                return self._call(got, replace(request, max_output=got.max_output))
            if not (isinstance(got, Refusal) and got.held) or time.monotonic() > deadline:
                return got
            self.interrupted.wait(_LOOK_SECONDS)
        return None

    def _call(self, reservation: Reservation, request: Request) -> Outcome | None:
        """A stop does not wait for the answer, which then counts at its worst case."""
        answer = stepping.begin(partial(self.models.call, request))
        while not wait([answer], _LOOK_SECONDS).done:
            if self.must_stop():
                return None
        self.ledger.settle(reservation, answer.result())
        return answer.result()


def begin(
    state: State,
    steps: stepping.Steps,
    id: str,
    agent: Agent,
    budget: float | None = None,
    *,
    patience: float = PATIENCE_SECONDS,
    models: Models | None = None,
    offline: bool = False,
) -> Investigation:
    """For an id that `Investigations.open` gave. `budget` is the session's, in place of the agent's."""
    store, caps = Investigations(state), agent.budget
    repositories = store.repositories(id)
    payer = repositories[0].id if len(repositories) == 1 else None
    account = Account(id, agent.name, payer, caps.session if budget is None else budget, caps.day, caps.week)
    if not offline:
        store.set_version(id, version(agent))
    record = Record(store, id, steps, offline=offline)
    return Investigation(id, agent, store, record, Ledger(state), account, models or Models(), patience)


def version(agent: Agent) -> str:
    """One hash of the prompts and tools that this agent works with."""
    from regreen.agent import briefing, wording

    parts = [briefing.version(), wording.ALL, agent.instructions, agent.tools]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
