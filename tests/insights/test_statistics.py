from datetime import timedelta
from random import Random

import pytest

from regreen.insights.chance import clean_runs_needed, hypergeometric_tail, intermittent_spells
from regreen.insights.levels import levels
from regreen.logs.advisories import advisories_in
from tests.history.samples import START


def test_a_flake_needs_more_clean_runs_the_rarer_and_the_less_known_it_is():
    assert 0.95 ** clean_runs_needed(50, 1000) < 0.01
    assert clean_runs_needed(30, 100) < clean_runs_needed(5, 100) < clean_runs_needed(2, 40)


def test_a_live_flake_seldom_closes():
    rng, runs = Random(1), [START + timedelta(hours=number) for number in range(300)]
    flaps = sum(
        len(intermittent_spells([at for at in runs if rng.random() < 0.05], runs)[0]) > 1 for _ in range(200)
    )
    assert flaps <= 20


def test_fishers_test_gives_the_tea_tasters_odds():
    assert hypergeometric_tail(4, 4, 4, 8) == pytest.approx(1 / 70)


def test_a_step_is_found_within_ten_runs_and_outliers_are_no_step():
    for seed in range(20):
        rng = Random(seed)
        series = [300 * rng.lognormvariate(0, 0.06) * (3 if rng.random() < 0.03 else 1) for _ in range(200)]
        assert len(levels(series)) == 1
        _, slow = levels(series[:40] + [1.3 * each for each in series[40:50]])
        assert abs(slow.start - 40) <= 2


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Name  Version ID  Fix Versions\nflask 0.5  PYSEC-2019-179 1.0", [("flask", "PYSEC-2019-179", "")]),
        (
            "left-pad  <=1.2.0\nSeverity: high\nBad padding - https://github.com/advisories/GHSA-aaaa-bbbb-cccc\n\n"
            "1 high severity vulnerability",
            [("left-pad", "GHSA-aaaa-bbbb-cccc", "high")],
        ),
        (
            "Crate:     time\nVersion:   0.1.45\nID:        RUSTSEC-2020-0071",
            [("time", "RUSTSEC-2020-0071", "")],
        ),
        (
            "Vulnerability #1: GO-2024-2687\n  Module: example.com/net\n    Found in: example.com/net@v0.1.0",
            [("example.com/net", "GO-2024-2687", "")],
        ),
        ("│ libssl3 │ CVE-2024-5535 │ CRITICAL │ fixed │", [("libssl3", "CVE-2024-5535", "critical")]),
        ("3 vulnerabilities (1 low, 2 high)", [("", "3 vulnerabilities (1 low, 2 high)", "high")]),
        ("2 vulnerabilities (1 low, 1 moderate)\nfound 0 vulnerabilities", []),
        ("HEAD is now at 1234567 Fix CVE-2024-5535\ntests/test_cve.py::test[CVE-2024-5535] PASSED", []),
    ],
)
def test_audit_tools_are_read_and_mere_mentions_are_not(text, found):
    assert advisories_in(text.split("\n")) == found
