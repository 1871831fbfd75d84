"""Ways to lay a launch's work-items on a GPU: those that `tune` tries, and those that are safe."""

import itertools
import math
from dataclasses import replace

from clkiln.compiler.facts import MOST_RESIDENT, Facts, Group
from clkiln.compiler.ir.versions.traits import Traits

_WARP, _USUAL_GROUP, _THREADS_OF_A_UNIT = 32, 256, 2048
_FEW = 1 << 15  # work-items: in groups of one warp they do not fill a large GPU
_SOME = 1 << 18  # they do in groups of any size
_MANY = 1_500_000  # at four to a thread, they still do
_DEEPEST_GROUP = 64
_ONE = 1, 1, 1

_ITEMS_IN_A_ROW = (2, 1, 1), (4, 1, 1)
_ITEMS_IN_A_PLANE = (1, 2, 1), (1, 4, 1), (1, 8, 1), (2, 2, 1), (4, 2, 1), (1, 1, 4)
_MOST_ITEMS = 16
_GROUP_SIZES, _GROUP_WIDTHS, _MOST_GROUPS = (32, 64, 128, 256), (1, 8, 32, 128), 10


def groups_for(sizes: Group) -> list[Group]:
    """Some shapes that divide the global sizes, each the nearest to one of the usual ones."""
    most = max(_GROUP_SIZES)
    divisors = [[n for n in range(1, most + 1) if size % n == 0] for size in sizes]
    possible = [
        (x, y, z)
        for x, y, z in itertools.product(*divisors[:2], divisors[2][:3])
        if _WARP // 2 <= x * y * z <= most
    ]

    def nearest(items: int, width: int) -> Group:
        def distance(group: Group) -> float:
            is_ragged = math.prod(group) % _WARP > 0
            apart = 2 * abs(math.log2(math.prod(group) / items)) + abs(math.log2(group[0] / width))
            return apart + is_ragged + group[2] / 100

        return min(possible, key=distance)

    usual = [(items, width) for width in _GROUP_WIDTHS for items in _GROUP_SIZES if width <= items]
    usual.sort(key=lambda pair: (pair[1] != _WARP, -pair[0]))
    found = dict.fromkeys(nearest(*pair) for pair in usual if possible)
    return list(found)[:_MOST_GROUPS]


def _can_share(facts: Facts, traits: Traits) -> bool:
    return (
        traits.keeps_to_itself and facts.zero_offset and bool(facts.group or traits.ignores_group)
    )


def _shared(
    facts: Facts,
    size: Group,
    threads: int,
    width: int,
    items: Group = _ONE,
    are_apart: bool = False,
) -> list[Facts]:
    """With a group of about so many threads and so wide, if one fits into the launch."""
    room = [1 << (whole // own).bit_length() >> 1 for whole, own in zip(size, items, strict=True)]
    if not all(room):
        return []
    x = min(width, threads, room[0])
    y = min(threads // x, room[1])
    z = min(threads // (x * y), room[2], _DEEPEST_GROUP)
    x = min(threads // (y * z), room[0])
    return [replace(facts, choose_group=(x, y, z), items=items, items_apart=are_apart)]


def safe_for(facts: Facts, traits: Traits, size: Group) -> list[Facts]:
    """What wins without having been timed. A warp's work-items lie as the application has them."""
    width, count = min(facts.group[0], 2 * _WARP) if facts.group else 2 * _WARP, math.prod(size)
    width = 1 << (width - 1).bit_length()
    if count <= _FEW and traits.has_loop:  # each thread waits alone, so registers are free
        few = replace(facts, resident_groups=1, most_size=_FEW)
        if _can_share(facts, traits):
            return _shared(few, size, _WARP, width)
        return [few] if facts.group else []
    if not _can_share(facts, traits):
        return []
    writes_image = not set(traits.written) <= set(traits.buffers.values())
    if count >= _MANY and not writes_image:
        many = replace(facts, least_size=_MANY)
        if min(size[0], size[1] // 4, width) >= _WARP // 2:
            return _shared(many, size, _USUAL_GROUP, width, (1, 4, 1))
        if size[0] == count and not traits.has_loop:
            return _shared(many, size, _USUAL_GROUP, _USUAL_GROUP, (4, 1, 1), are_apart=True)
    is_small = facts.group and math.prod(facts.group) <= _WARP
    return _merged(replace(facts, least_size=_SOME), size) if is_small and count >= _SOME else []


def _merged(facts: Facts, size: Group) -> list[Facts]:
    """A compute unit holds too few groups to be filled by small ones."""
    group = list(facts.group or ())
    for axis in reversed(range(3)) if math.prod(group) > _WARP // 2 else range(3):
        limit = min(size[axis], _DEEPEST_GROUP if axis == 2 else _USUAL_GROUP)
        while 2 * math.prod(group) <= _USUAL_GROUP // 2 and 2 * group[axis] <= limit:
            group[axis] *= 2
    x, y, z = group
    return [replace(facts, choose_group=(x, y, z), items=_ONE)] if (x, y, z) != facts.group else []


def first_to_try(facts: Facts, traits: Traits, size: Group) -> list[Facts]:
    found: list[Facts] = []
    if facts.group:
        most = min(_THREADS_OF_A_UNIT // max(math.prod(facts.group), _WARP), MOST_RESIDENT)
        found += (replace(facts, resident_groups=count) for count in (1, max(most, 1)))
    if not _can_share(facts, traits):
        return found
    found += _merged(facts, size) if facts.group else []
    count, wide = math.prod(size), 2 * _WARP
    for threads in (8, _WARP, 2 * _WARP) * (count <= _SOME):
        found += _shared(replace(facts, resident_groups=1), size, threads, threads)
    for width in (wide, 16, 4, 1):
        found += _shared(facts, size, _USUAL_GROUP // (1 + (count <= _FEW)), width)
    if count > _FEW:
        for items in (*_ITEMS_IN_A_ROW, *_ITEMS_IN_A_PLANE):
            found += _shared(facts, size, _USUAL_GROUP, wide, items)
        for items in _ITEMS_IN_A_ROW:
            found += _shared(facts, size, _USUAL_GROUP, wide, items, are_apart=True)
    return found


def near(best: Facts, size: Group) -> list[Facts]:
    """Each differs from the best so far in one respect."""
    if not (best.items and best.choose_group):
        return []
    threads, width, (x, y, z) = math.prod(best.choose_group), best.choose_group[0], best.items
    changes = [
        *((other, width, best.items) for other in (threads // 2, threads * 2)),
        *((threads, other, best.items) for other in (width // 2, width * 2)),
        *((threads, width, items) for items in ((2 * x, y, z), (x, 2 * y, z), (x, y, 2 * z))),
    ]
    found = [replace(best, resident_groups=int(not best.resident_groups))]
    for threads, width, items in changes:
        if threads and width and math.prod(items) <= _MOST_ITEMS:
            found += _shared(best, size, threads, width, items, best.items_apart)
    return found
