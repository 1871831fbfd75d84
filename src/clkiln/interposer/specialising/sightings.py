"""What the library has seen of a kernel's launches, and the facts that follow from that."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from clkiln.compiler.facts import ALIGNMENT, Facts, Group
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.interposer.running import Event

MODE = "_CLKILN_LAUNCHES"  # native/watching.h has its values
WATCH = "watch"

# A launch's numbers, as native/watching.c has them.
_HAS_OFFSET, _LOCAL_SIZES, _FIRST_ARGUMENT = 1, slice(2, 5), 5
_OVERLAPS = 256
_LARGEST_FACTOR = 16
_LEAST_SIZE, _VECTOR = 64, 4


class KernelOf(NamedTuple):
    program: str
    target: str
    kernel: str


@dataclass(frozen=True)
class Sighting:
    divisors: Group  # of the global sizes that came with no local size; zeros if there were none
    largest: Group  # the global size with the most work-items
    first: tuple[int, ...]
    changed: tuple[int, ...]  # the bits of each number that were not always the first's

    def joined(self, other: "Sighting") -> "Sighting":
        x, y, z = map(math.gcd, self.divisors, other.divisors)
        rows = zip(self.first, self.changed, other.first, other.changed, strict=False)
        changed = tuple(a ^ c | b | d for a, b, c, d in rows)
        largest = max(self.largest, other.largest, key=math.prod)
        return Sighting((x, y, z), largest, self.first, changed)

    @property
    def leaves_group_open(self) -> bool:
        return bool(self.divisors[0])


def kernel_of(event: Event) -> tuple[KernelOf, list[str]]:
    target, kernel, rest = event.detail.split("\t")
    return KernelOf(event.subject, target, kernel), rest.split()


def sightings_in(events: Iterable[Event]) -> dict[KernelOf, Sighting]:
    found: dict[KernelOf, Sighting] = {}
    for which, words in map(kernel_of, events):
        x, width, y, height, z, depth, *numbers = (int(word, 16) for word in words)
        first, changed = tuple(numbers[::2]), tuple(numbers[1::2])
        seen = Sighting((x, y, z), (width, height, depth), first, changed)
        found[which] = found.get(which, seen).joined(seen)
    return found


def facts_seen(kernel: str, seen: Sighting, traits: Traits) -> Facts:
    first, changed = seen.first[_FIRST_ARGUMENT:], seen.changed[_FIRST_ARGUMENT:]
    ever = [bits | others for bits, others in zip(first, changed, strict=True)]

    def named(places: dict[str, int]) -> dict[int, str]:
        by_place = {place: name for name, place in reversed(places.items())}  # a name comes first
        return {at: by_place[at] for at in sorted(by_place) if at in traits.used and at < len(ever)}

    def value(place: int) -> int:
        sign = 1 << 8 * traits.sizes[place] - 1 if place in traits.signed else 0
        return (first[place] ^ sign) - sign

    integers, buffers = named(traits.integers), named(traits.buffers)
    factors = ((name, _factor(ever[at])) for at, name in integers.items() if changed[at])
    x, y, z = seen.first[_LOCAL_SIZES]
    return Facts(
        kernel,
        tuple((name, value(at)) for at, name in integers.items() if not changed[at]),
        tuple(pair for pair in factors if pair[1] > 1),
        tuple(name for at, name in buffers.items() if not ever[at] & _OVERLAPS),
        tuple(name for at, name in buffers.items() if not ever[at] % ALIGNMENT),
        (x, y, z) if x and not any(seen.changed[_LOCAL_SIZES]) else None,
        not (seen.first[_HAS_OFFSET] or seen.changed[_HAS_OFFSET]),
        recorded=True,
    )


def _factor(number: int) -> int:
    return math.gcd(number, _LARGEST_FACTOR)


def in_common(one: Facts, other: Facts) -> Facts:
    values = tuple(pair for pair in one.values if pair in other.values)
    ours, theirs = (dict(facts.multiples + facts.values) for facts in (one, other))
    names = (name for name in ours if name in theirs and name not in dict(values))
    factors = ((name, _factor(math.gcd(ours[name], theirs[name]))) for name in names)
    return replace(
        one,
        values=values,
        multiples=tuple(pair for pair in factors if pair[1] > 1),
        distinct=tuple(name for name in one.distinct if name in other.distinct),
        aligned=tuple(name for name in one.aligned if name in other.aligned),
        group=one.group if one.group == other.group else None,
        zero_offset=one.zero_offset and other.zero_offset,
    )


def for_other_inputs(facts: Facts) -> Facts:
    """A size that was round is likely to stay a multiple of a vector's length."""
    sizes = [name for name, value in facts.values if value >= _LEAST_SIZE]
    numbers = dict(facts.values + facts.multiples)
    names = (*sizes, *dict(facts.multiples))
    factors = tuple((name, _VECTOR) for name in names if _factor(numbers[name]) == _LARGEST_FACTOR)
    own = replace(facts, values=(), multiples=factors)
    return own if facts.is_shaped else replace(own, group=None, zero_offset=False)


def tables_from(facts: Facts, traits: Traits, shapes: Sequence[Facts] = ()) -> list[Facts]:
    """Those with all the facts come first. A loop gains from its buffers' on other inputs too."""
    shaped = [facts.shaped_as(one) for one in shapes]
    loose = list(map(for_other_inputs, shaped)) if facts.values else []
    if not (traits.has_loop and facts.distinct and facts.values) or traits.shares_memory:
        return [*shaped, facts, *loose]
    return [*shaped, facts, *loose, for_other_inputs(facts)]
