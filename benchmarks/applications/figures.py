"""From rounds of times to ratios."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import inf
from statistics import geometric_mean

LIMIT = 1.15
LONG = 50_000  # nanoseconds a launch, beside which cold caches count for little

Times = Mapping[str, Sequence[int]]  # of each launch, by kernel


@dataclass(frozen=True)
class Figure:
    """Nanoseconds. The driver's build is timed before and after ours, which shows the noise."""

    before: float
    ours: float
    after: float
    launches: int = field(default=1, compare=False)

    @property
    def driver(self) -> float:
        return geometric_mean((self.before, self.after))

    @property
    def ratio(self) -> float:
        return self.ours / self.driver

    @property
    def noise(self) -> float:
        return max(self.before / self.after, self.after / self.before)


def _total(rounds: Iterable[Sequence[int]]) -> int:
    """Each launch counts by its best round, since a disturbance only ever adds time."""
    return sum(map(min, zip_longest(*rounds, fillvalue=inf)))


def of_rounds(rounds: Sequence[Sequence[Times]]) -> tuple[dict[str, Figure], set[str]]:
    """Each round has three sides' times. Also gives the kernels that some side did not launch."""
    names = [set(side) for sides in rounds for side in sides]
    common = set.intersection(*names)
    by_side = list(zip(*rounds, strict=True))
    figures = {
        name: Figure(
            *(_total(times[name] for times in side) for side in by_side), len(rounds[0][0][name])
        )
        for name in sorted(common)
    }
    return figures, set.union(*names) - common


def table(title: str, figures: Mapping[str, Figure]) -> str:
    lines = [f"{title:56}{'ours, ms':>10}{'driver, ms':>12}{'ratio':>8}{'noise':>8}"]
    for name, one in sorted(figures.items(), key=lambda row: -row[1].ratio):
        times = f"{one.ours / 1e6:10.4f}{one.driver / 1e6:12.4f}"
        lines.append(f"{name:56}{times}{one.ratio:8.3f}{one.noise:8.3f}")
    return "\n".join(lines)


def summary(title: str, figures: Mapping[str, Figure], limit: float = LIMIT) -> str:
    mean = geometric_mean(one.ratio for one in figures.values())
    slow = [name for name, one in figures.items() if one.ratio > limit * one.noise]
    counts = f"geometric mean of {len(figures)}: {mean:.3f}"
    if long := [one.ratio for one in figures.values() if one.driver >= LONG * one.launches]:
        counts += f", and of the {len(long)} long ones: {geometric_mean(long):.3f}"
    return f"{title}: {counts}; above {limit} beyond the noise: {', '.join(slow) or 'none'}"
