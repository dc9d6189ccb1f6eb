import socket

import pytest

from regreen.models import Models
from regreen.records.models import FaultKind
from tests.fake_models import Fail, Hold, Say
from tests.models.samples import CLAUDE, MODELS, opening

every_model = pytest.mark.parametrize("model", MODELS.values())
FREE = ("rate_limited", "overloaded", "context_overflow", "quota", "bad_key", "unknown_model", "rejected")
BILLED = ("cut_off", "malformed", "refused", "empty")
MAYBE_BILLED = ("timeout", "unreachable", "garbage")
NAMES = {"garbage": "malformed", "empty": "malformed", "server_error": "overloaded"}


@every_model
@pytest.mark.parametrize("injected", [*FREE, "server_error", *BILLED, *MAYBE_BILLED])
def test_each_fault_has_its_name_and_its_cost_and_is_not_retried(fake_models, models, model, injected):
    fake_models.script(Fail(injected))
    fault, worst = models.call(opening(model)), models.quote(opening(model)).worst_case(8192)
    assert (fault.kind, fault.message, len(fake_models.requests)) == (NAMES.get(injected, injected), None, 1)
    assert fault.detail.startswith(f"{model} ")
    assert fault.estimated == (injected in MAYBE_BILLED) == (fault.cost == worst)
    assert (0 < fault.cost < worst) == (injected in BILLED)


@every_model
def test_a_rate_limit_brings_its_delay(fake_models, models, model):
    fake_models.script(Fail("rate_limited", retry_after=17), Fail("rate_limited"))
    assert [models.call(opening(model)).retry_after for _ in range(2)] == [17, None]


def test_a_spend_limit_that_the_user_set_is_a_quota(fake_models, models):
    fake_models.script(Fail("spend_limit"))
    assert models.call(opening()).kind is FaultKind.QUOTA


@every_model
def test_a_reply_past_the_limit_is_cut_off_there(fake_models, models, model):
    fake_models.script(Say("Well…", output_tokens=5000))
    fault = models.call(opening(model, max_output=600))
    assert (fault.kind, fault.usage.output) == (FaultKind.CUT_OFF, 600)


def test_silence_is_a_timeout_that_may_be_billed(fake_models, environment):
    hold, fault = Hold(), None
    fake_models.script(hold, repeat=True)
    # On a busy machine the time may run out before the request has left.
    for timeout in ("1", "20"):
        if fault is None or not fault.estimated:
            fault = Models(environment | {"REGREEN_MODEL_TIMEOUT_SECONDS": timeout}).call(opening())
    assert (fault.kind, fault.estimated) == (FaultKind.TIMEOUT, True)


@every_model
def test_a_server_that_is_down_costs_nothing_and_its_password_stays_hidden(fake_models, environment, model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        moved = {
            key: value.replace(fake_models.url, f"http://me:hunter2@{place}")
            for key, value in environment.items()
        }
        fault = Models(moved).call(opening(model))
    assert (fault.kind, fault.cost, fault.estimated) == (FaultKind.UNREACHABLE, 0, False)
    assert f"http://{place}" in fault.detail
    assert "hunter2" not in fault.detail


@pytest.mark.parametrize("model", [CLAUDE, MODELS["responses"]])
def test_a_wrong_key_is_named_and_never_repeated(environment, model):
    variable = f"{model.partition(':')[0].upper()}_API_KEY"
    fault = Models(environment | {variable: "plainwordsofakey"}).call(opening(model))
    assert fault.kind is FaultKind.BAD_KEY
    assert variable in fault.detail
    assert "plainwords" not in fault.detail
