"""From the times of a kernel's launches to the versions that `tune` keeps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

from clkiln.compiler.facts import MOST_SIZE, Facts
from clkiln.interposer.specialising.sightings import in_common

WINS = 0.97  # of the general kernel's time, at most

_REACH = 4  # a shape is trusted for launches so many times smaller or larger than those timed
_FULL_GROUP = 128  # threads, with which no launch is too large


class Heat(NamedTuple):
    """One launch, with the nanoseconds of the general kernel and of the versions that took it."""

    size: int
    general: int
    times: dict[Facts, int]


def ratios_in(heats: Sequence[Heat]) -> dict[Facts, float]:
    """Each over the launches that it can take. A shape is held to the sizes at which it gains."""
    ratios = {}
    for facts in dict.fromkeys(facts for heat in heats for facts in heat.times):
        taken = [heat for heat in heats if facts in heat.times]
        is_open = facts.is_shaped and not (facts.least_size or facts.most_size)
        own = _at_best_sizes(facts, taken) if is_open else facts
        ratios[own] = 1 - _gain(facts, taken, *own.sizes) / sum(heat.general for heat in taken)
    return ratios


def _gain(facts: Facts, heats: Sequence[Heat], least: int, most: int) -> int:
    return sum(heat.general - heat.times[facts] for heat in heats if least <= heat.size <= most)


def _at_best_sizes(facts: Facts, heats: Sequence[Heat]) -> Facts:
    sizes = sorted({heat.size for heat in heats})
    spans = combinations_with_replacement(sizes, 2)
    least, most = max(spans, key=lambda span: _gain(facts, heats, *span))
    threads = math.prod(facts.choose_group or ())
    is_for_few = facts.resident_groups == 1 or (facts.items and threads < _FULL_GROUP)
    above = [size - 1 for size in sizes if size > most] + [most * _REACH] * bool(is_for_few)
    below = [size + 1 for size in sizes if size < least] + [least // _REACH]
    bounds = max(below), min(above, default=0)
    return replace(facts, least_size=min(bounds[0], MOST_SIZE), most_size=min(bounds[1], MOST_SIZE))


def among(ratios: Mapping[Facts, float]) -> list[Facts]:
    """Fastest first. One is left out if a faster takes all its launches, or one as fast more."""
    kept: list[Facts] = []
    for one in sorted((one for one in ratios if ratios[one] <= WINS), key=ratios.__getitem__):
        shaped = [other.unshaped for other in kept if other != other.unshaped]
        is_second_shape = one != one.unshaped and one.unshaped in shaped
        if not is_second_shape and not any(_covers(other, one) for other in kept):
            kept = [k for k in kept if not _covers(one, k) or ratios[k] <= WINS * ratios[one]]
            kept.append(one)
    return kept


def _covers(one: Facts, other: Facts) -> bool:
    """Whether it takes every launch that the other does."""
    if one.choose_group and not one.group:
        is_alike = one.items or one.choose_group == other.choose_group
        if other.group or not (other.choose_group and is_alike):
            return False
    own = replace(one.unshaped, group=None)
    common = in_common(own, other)
    factors = dict(other.multiples + other.values)
    divides = all(name in factors and factors[name] % factor == 0 for name, factor in one.multiples)
    is_implied = replace(common, multiples=()) == replace(own, multiples=())
    is_within = one.sizes[0] <= other.sizes[0] and other.sizes[1] <= one.sizes[1]
    return is_implied and divides and is_within and one.group in (None, other.group)
