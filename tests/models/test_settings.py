import subprocess
import sys
from decimal import Decimal

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regreen.errors import RegreenError
from regreen.models import Models, choose, configured
from regreen.models.choosing import PROVIDERS
from regreen.models.endpoints import locate
from regreen.models.prices import parse_prices, rates
from regreen.records.models import DOLLAR, Quote, Tier, Usage, user_message
from tests.models.samples import opening

KEYS = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o", "GEMINI_API_KEY": "g"}
SERVER = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(("skipped", "provider"), [(0, "anthropic"), (1, "openai"), (2, "gemini")])
def test_the_first_key_gives_three_priced_defaults(skipped, provider):
    environment = dict([*KEYS.items()][skipped:])
    chosen = choose(environment=environment)
    assert [*chosen.values()] == [f"{provider}:{name}" for name in PROVIDERS[provider].defaults]
    prices = [Models(environment).quote(opening(chosen[tier])).per_output_token for tier in Tier]
    assert 0 < prices[0] < prices[1] < prices[2]


def test_an_agent_outranks_a_variable_which_outranks_a_default():
    environment = KEYS | {"REGREEN_MODEL_SMALL": " local:qwen3:8b\n", "REGREEN_MODEL_TOP": "openai:gpt-6-sol"}
    chosen = choose({Tier.TOP: "gemini:gemini-4-hydrogen"}, environment)
    assert [*chosen.values()] == ["local:qwen3:8b", "anthropic:claude-sonnet-5-6", "gemini:gemini-4-hydrogen"]


def test_one_local_model_serves_every_tier():
    assert choose(environment={"REGREEN_MODEL_TOP": "local:qwen3"}) == dict.fromkeys(Tier, "local:qwen3")


def test_blank_variables_configure_nothing():
    blank = {"ANTHROPIC_API_KEY": " ", "REGREEN_MODEL_TOP": "", "OPENAI_BASE_URL": SERVER}
    assert (configured(blank), configured(KEYS), configured({"REGREEN_MODEL_TOP": "x"})) == (
        False,
        True,
        True,
    )
    with pytest.raises(RegreenError, match="No model is configured"):
        choose(environment=blank)


def test_asking_whether_a_model_is_configured_loads_no_sdk():
    code = "import sys, regreen.models as m; m.configured(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"anthropic", "openai", "pydantic", "genai_prices", "httpx2"} & set(loaded)


@pytest.mark.parametrize(
    "name", ["claude-opus-5-5", "claude:opus", "anthropic:", "openai:a b", "local:\x1b[2J"]
)
def test_a_malformed_name_is_refused_with_its_source(name):
    with pytest.raises(RegreenError, match="REGREEN_MODEL_TOP must be PROVIDER:ID"):
        choose(environment={"REGREEN_MODEL_TOP": name})


@pytest.mark.parametrize(
    ("model", "environment", "said"),
    [
        ("gemini:gemini-3.8-flash", {}, "needs GEMINI_API_KEY"),
        ("local:qwen3", KEYS, "needs REGREEN_LOCAL_BASE_URL"),
        ("openai:gpt-6-luna", {"OPENAI_API_KEY": "“secret”"}, "OPENAI_API_KEY holds a character"),
        ("openai:gpt-6-luna", {"OPENAI_BASE_URL": "localhost:8080"}, "OPENAI_BASE_URL must look like"),
        ("openai:gpt-6-luna", {"OPENAI_BASE_URL": "http://me:1/secret@host"}, "must look like"),
        ("anthropic:claude-next", KEYS, "price of anthropic:claude-next is unknown"),
        ("gemini:gemma-3", KEYS, "is unknown"),
        ("local:gpt-6-luna", {"REGREEN_LOCAL_BASE_URL": SERVER}, "or 0/0 if it is free"),
        *(
            ("local:x", {"REGREEN_MODEL_PRICES": bad}, "takes")
            for bad in ("local:x=0", "local:x=-1/2", "free")
        ),
        *(("local:x", {"REGREEN_MODEL_TIMEOUT_SECONDS": bad}, "whole number") for bad in ("0", "10m")),
        ("local:x", {"REGREEN_MODEL_PRICES": "x=1/2"}, "A model in REGREEN_MODEL_PRICES must be"),
    ],
)
def test_what_is_missing_is_named_before_anything_is_sent(model, environment, said):
    with pytest.raises(RegreenError, match=said) as raised:
        Models(environment).check(model)
    assert "secret" not in str(raised.value)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(RegreenError, match=r"pip install 'regreen\[openai\]'"):
        Models(KEYS).check("openai:gpt-6-luna")


def test_a_key_goes_only_to_its_own_server():
    own = locate("local:qwen3", KEYS | {"REGREEN_LOCAL_BASE_URL": SERVER})
    borrowed = locate("openai:qwen3", KEYS | {"OPENAI_BASE_URL": SERVER})
    assert (own.key, own.protocol, borrowed.key, borrowed.protocol, borrowed.url) == (
        "",
        "chat",
        "o",
        "chat",
        SERVER,
    )


@pytest.mark.parametrize("model", ["anthropic:claude-haiku-5-5", "openai:gpt-6.2-sol"])
@pytest.mark.parametrize("prompt", [5000, 100_000, 100_001, 272_001])
def test_costs_agree_with_genai_prices_across_tiers(model, prompt):
    usage = genai_prices.Usage(
        input_tokens=prompt, output_tokens=70, cache_read_tokens=3000, cache_write_tokens=999
    )
    expected = genai_prices.calc_price(usage, model.partition(":")[2]).total_price * DOLLAR
    assert rates(model, prompt, {}).cost(Usage(prompt, 70, 3000, 999)) == expected


def test_a_prompt_that_may_pass_a_tier_is_quoted_above_it_as_a_cache_write():
    quote = Models(KEYS).quote(opening("anthropic:claude-haiku-5-5", messages=[user_message("x" * 100_000)]))
    assert quote.per_output_token == 2500
    assert quote.prompt > 100_000 * 625


def test_the_user_sets_prices_and_only_the_user_makes_a_model_free():
    prices = parse_prices("anthropic:claude-opus-5-5=8/40/0.5, local:a/b:8b=0/0\n")
    opus = rates("anthropic:claude-opus-5-5", 0, prices)
    assert (opus.output, opus.cache_read, opus.cache_write) == (40, Decimal("0.5"), 10)
    assert rates("local:a/b:8b", 0, prices).cost(Usage(1000, 1000)) == 0


@given(st.integers(0, 1000), st.integers(0, 50), st.integers(1, 100), st.integers(0, 7000))
def test_the_largest_output_fits_and_one_more_token_would_not(prompt, each, limit, amount):
    quote = Quote("any", prompt, each, limit)
    output = quote.largest_output(amount)
    assert output == max((n for n in range(limit + 1) if quote.worst_case(n) <= amount), default=0)
