"""CPU time that a model call costs beside the bare SDK, and the ledger's time beside bare transactions.

python -m benchmarks.models
"""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import anthropic

from regreen.models import Models
from regreen.records.models import Request, Tier, ToolSpec, results_message, user_message
from regreen.settings import Settings
from regreen.state import open_state
from regreen.state.spend import Account, Ledger
from tests.fake_models import Call, FakeModels
from tests.fake_models.server import KEY

TURNS = 10
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}


def report(name, work, times=50):
    """This thread's time only: the stand-in runs on others."""
    samples = []
    for number in range(times):
        start = time.thread_time()
        work(number)
        samples.append(time.thread_time() - start)
    print(f"{name:<52}{statistics.median(samples) * 1000:6.1f} ms")


def main():
    tools = [ToolSpec(f"tool_{number}", "Reads. " * 30, SCHEMA) for number in range(15)]
    request = Request("anthropic:claude-sonnet-5-6", "Rules. " * 1000, tools, [user_message("Log. " * 5000)])
    with FakeModels() as fake, anthropic.Anthropic(api_key=KEY, base_url=fake.url) as sdk:
        fake.script(Call("tool_1", query="SELECT 1"), repeat=True)
        models = Models(fake.env)
        for _ in range(TURNS + 1):
            reply = models.call(last := request)
            results = results_message([(call, "row " * 500, False) for call in reply.calls])
            request = replace(request, messages=[*request.messages, reply.message, results])
        body = fake.requests[-1].body
        report("the bare SDK, on the same request", lambda _: sdk.messages.create(**body))
        report(f"a call after {TURNS} turns, with {len(tools)} tools", lambda _: models.call(last))
        report("its quote", lambda _: models.quote(last))
    quote = models.quote(last)
    with tempfile.TemporaryDirectory() as home, open_state(Settings(home=Path(home))) as state:
        ledger, repository = Ledger(state), state.register_path("acme/shop")

        def pay(number):
            account = Account(f"{time.time()} {number}", "triage", repository.id, 1, 10**6, 10**6)
            ledger.settle(ledger.reserve(account, "call", quote, tier=Tier.TOP, step="investigate"), reply)

        def two_writes(number):
            for _ in range(2):
                state.update_cursor(repository, "baseline", lambda _: number)

        report("two small transactions on SQLite", two_writes)
        report("reserve and settle", pay)
        for number in range(3000):
            pay(number)
        report("the same, after 3,000 calls today", pay)


if __name__ == "__main__":
    main()
