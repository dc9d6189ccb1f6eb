"""Telling a pattern from luck, and a cure from a quiet stretch."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from math import ceil, comb, log

from regreen.records.insights import Spell

FALSE_ALARM = 0.0005
"""Per job, detector and look. A month of looks by all detectors together has to stay under 0.01."""
STILL_BELIEVED = 0.02
"""A pattern that was reported is held to less, so that it does not come and go at the threshold."""

_LIVE_FLAKE_HIDES = 0.003
_UNSURE_FLAKE_HIDES = 0.01
_FEWEST_CLEAN, _MOST_FOR_DOUBT = 20, 300
_LEAD_IN = (10, 50)


def binomial_tail(successes: int, trials: int, share: float) -> float:
    return sum(comb(trials, k) * share**k * (1 - share) ** (trials - k) for k in range(successes, trials + 1))


def hypergeometric_tail(found: int, drawn: int, marked: int, total: int) -> float:
    """Fisher's exact test, one-sided."""
    ways = sum(comb(drawn, k) * comb(total - drawn, marked - k) for k in range(found, min(drawn, marked) + 1))
    return ways / comb(total, marked)


def clean_runs_needed(failures: int, runs: int) -> int:
    """So many that a live problem would hardly hide that long, even if it is rarer than it has looked."""
    at_its_rate = log(_LIVE_FLAKE_HIDES) / log(1 - min(failures / runs, 0.5))
    allowing_for_doubt = runs * (_UNSURE_FLAKE_HIDES ** (-1 / failures) - 1)
    return ceil(max(_FEWEST_CLEAN, at_its_rate, min(allowing_for_doubt, _MOST_FOR_DOUBT)))


def intermittent_spells(
    failures: Iterable[datetime], runs: Sequence[datetime]
) -> tuple[list[Spell], int, str]:
    """For a problem that shows only now and then: its spells, how many runs they span, and where it stands.

    Each spell is closed by what was known at the time, so later failures never rewrite an earlier ending.
    """
    moments = sorted(set(failures))
    places = [bisect_left(runs, moment) for moment in moments]
    spells: list[Spell] = []
    # Counting from the first failure would overstate the rate.
    spanned = min(max(places[0], _LEAD_IN[0]), _LEAD_IN[1])
    standing = ""
    for count, (moment, place, following) in enumerate(
        zip(moments, places, [*places[1:], len(runs)], strict=True), 1
    ):
        if not spells or spells[-1].ended:
            spells.append(Spell(moment))
        spanned += 1
        needed, clean = clean_runs_needed(count, spanned), max(0, following - place - 1)
        standing = f"It closes after {needed} clean runs in a row, and has had {clean}."
        if clean >= needed:
            standing = f"{needed} clean runs in a row: too many for luck, at its rate."
            spells[-1] = replace(spells[-1], ended=runs[place + needed], ending=standing)
        elif count < len(moments):
            spanned += clean
    return spells, spanned - max(0, _LEAD_IN[0] - places[0]), standing
