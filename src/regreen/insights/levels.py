"""Change points in a series of durations, found in the order in which they could have been seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import exp, log, sqrt
from statistics import fmean, median

from regreen.insights.chance import binomial_tail

_BASELINE = (10, 60)
_CONFIRMING = (10, 20, 40)
"""Runs after a change. A large change shows in the fewest, and a small one in a noisy job needs the most."""
REACH = _BASELINE[1] + _CONFIRMING[-1]
"""How many runs a look takes in."""
_SMALLEST = log(1.18)
_SURE = 3.5
"""Standard errors. Every run is another look, and all of a month's must make few false alarms together."""
_LEAST_NOISE = 0.01
_BY_LUCK = 0.00001


@dataclass(frozen=True, slots=True)
class Level:
    start: int
    seconds: float


def levels(durations: Sequence[float]) -> list[Level]:
    values = [log(max(each, 1)) for each in durations]
    # A quick first look, at means from which lone outliers are gone.
    padded = [*values[:2], *values, *values[-2:]] if len(values) > 1 else values * 5
    sums = [0, *accumulate(sorted(padded[at : at + 5])[2] for at in range(len(values)))]
    starts = [0]
    for end in range(len(values) + 1):
        for length in _CONFIRMING:
            split = end - length
            first = max(starts[-1], split - _BASELINE[1])
            if split - first < _BASELINE[0]:
                break
            shift = (sums[end] - sums[split]) / length - (sums[split] - sums[first]) / (split - first)
            if abs(shift) >= _SMALLEST and _has_moved(values[first:split], values[split:end]):
                # Later runs place the change better than the few that raised the alarm.
                starts.append(first + _best_split(values[first : end + 4], split - first, length))
                break
    found: list[Level] = []
    for start, end in pairwise([*starts, len(values)] if values else []):
        level = Level(start, exp(median(values[start : min(end, start + _BASELINE[1])])))
        # What has since shrunk to little was noise after all.
        if not found or abs(log(level.seconds / found[-1].seconds)) > _SMALLEST * 0.7:
            found.append(level)
    return found


def _has_moved(before: Sequence[float], after: Sequence[float]) -> bool:
    old, new = median(before), median(after)
    if abs(new - old) < _SMALLEST:
        return False
    # A cold cache or a slow machine makes outliers, which must neither raise an alarm nor hide one.
    reach = 4.5 * max(_LEAST_NOISE, median([*(abs(x - old) for x in before), *(abs(x - new) for x in after)]))
    rests = [max(-reach, min(x - old, reach)) for x in before]
    noise = sqrt(fmean(x * x for x in (*rests, *(min(abs(x - new), reach) for x in after))))
    moved = [x for x in after if abs(x - old) > abs(new - old) / 2 and (x > old) == (new > old)]
    usual = (1 + sum(abs(x - old) > abs(new - old) / 2 and (x > old) == (new > old) for x in before)) / (
        len(before) + 2
    )
    # Where runs like the new ones were always common, a few in a row are no change.
    if len(moved) < 0.8 * len(after) or binomial_tail(len(moved), len(after), usual) > _BY_LUCK:
        return False
    # Neighbouring runs share their weather, so each says less than a run of its own would.
    alike = sum(a * b for a, b in pairwise(rests)) / (sum(x * x for x in rests) or 1)
    alike = min(max(alike, 0), 0.8)
    error = max(noise, _LEAST_NOISE) * sqrt((1 + alike) / (1 - alike) * (1 / len(before) + 1 / len(after)))
    shift = fmean(max(new - reach, min(x, new + reach)) for x in after) - old - fmean(rests)
    # A quiet job never strays as far as `_SMALLEST` by chance. A noisy or a young one has to prove more.
    sure = (_SURE + 15 * max(0, noise - 0.07)) * (1 + (noise > 0.05) * 160 / len(before) ** 2)
    return abs(shift) / error >= sure


def _best_split(values: Sequence[float], near: int, length: int) -> int:
    old, new = median(values[:near]), median(values[near : near + length])
    gains = [abs(x - old) - abs(x - new) for x in values]
    after = [*accumulate(reversed(gains))][::-1]
    return max(range(max(1, near - length), near + length - 2), key=after.__getitem__)
