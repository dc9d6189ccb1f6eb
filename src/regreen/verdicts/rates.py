"""How often something fails, and how sure that is."""

from dataclasses import dataclass
from math import sqrt

_Z_95 = 1.96


@dataclass(frozen=True, slots=True)
class Rate:
    failures: int
    runs: int

    @property
    def share(self) -> float:
        return self.failures / self.runs if self.runs else 0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for few runs and for rates near zero."""
        if not self.runs:
            return 0, 1
        weight = _Z_95**2 / self.runs
        centre = (self.share + weight / 2) / (1 + weight)
        reach = sqrt(self.share * (1 - self.share) * weight + weight**2 / 4) / (1 + weight)
        return max(0, centre - reach), min(1, centre + reach)

    def __str__(self) -> str:
        low, high = map(_percent, self.interval)
        return f"{self.failures:,} of {self.runs:,} runs ({_percent(self.share)}, likely {low} to {high})"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.0095 else f"{share:.0%}"
