"""A seed's kernel, its facts and its launches, and which of those launches each fact suits."""

import math
import struct
from dataclasses import dataclass, replace
from random import Random

from clkiln.compiler.facts import Facts, Group
from conformance.launches import grids, sums
from conformance.random import generator
from conformance.random.execution import Launch, launch_of
from conformance.random.tree import GLOBAL_SIZE, GROUP_SIZE, space_of
from conformance.random.values import Features

MOST_OFFSET = 2

_FORMATS = {"char": "b", "short": "h", "int": "i", "long": "q"}
_FORMATS |= {f"u{name}": letter.upper() for name, letter in _FORMATS.items()}


@dataclass(frozen=True)
class Call:
    """What varies between a kernel's launches."""

    n: int
    m: int
    buffers: tuple[int, ...] = (0, 1, 2)  # which of three each of x, y and z is
    group: tuple[int, ...] | None = (GROUP_SIZE,)
    offset: int = 0
    size: tuple[int, ...] = (GLOBAL_SIZE,)


@dataclass(frozen=True)
class Trial:
    launch: Launch  # the arguments that follow those of `sums`
    tables: tuple[Facts, ...]
    calls: tuple[Call, ...]


def options_of(seed: int, features: Features, target: str) -> list[str]:
    """Only such as leave a kernel its versions."""
    level, standard = generator.options_of(seed, features)
    is_relaxed = target.startswith("sm_") and seed // generator.PROGRAM_SIZE % 4 == 3
    return [level.replace("-O0", "-O3"), standard, *["-cl-fast-relaxed-math"] * is_relaxed]


def trial_of(seed: int, features: Features) -> Trial:
    """Most kernels go on into one of `conformance.random`'s, if the launch suits that."""
    random, name = Random(f"launches {seed}"), f"k{seed}"
    if seed % 3 == 2:
        return grid_trial(seed, is_plain=random.random() < 0.5)
    heading = f"kernel void {name}({sums.PARAMETERS}"
    start = f"{name}_sums(x, y, z, n, m, w);"
    numbers, buffers = {}, []
    if is_plain := random.random() < 0.3:
        launch = Launch(name, f"{heading}) {{ {start} }}\n", [], {})
    else:
        launch = launch_of(kernel := generator.generate(seed, features))
        before, _, rest = launch.text.partition(f"kernel void {name}(")
        parameters, _, body = rest.partition(" {\n")
        guard = f"if (get_local_size(0) != {GROUP_SIZE} || get_global_offset(0)) return;"
        text = f"{before}{heading}, {parameters} {{\n    {start}\n    {guard}\n{body}"
        launch = replace(launch, text=text)
        for argument, data in kernel.arguments:
            if space_of(argument) in ("global", "constant"):
                buffers.append(argument.detail[0])
            elif letter := _FORMATS.get(getattr(argument.type, "name", "")):
                (numbers[argument.detail[0]],) = struct.unpack(letter, data)
    usual = Call(random.choice((0, 1, 2, 4, 7, 8, 12, 16, 20)), random.choice((0, 1, 3, 4, 16)))
    usual = replace(usual, group=None) if is_plain and random.random() < 0.5 else usual
    tables = [
        _facts(random, name, usual, numbers, buffers) for _ in range(random.choice((1, 1, 2)))
    ]
    if tables[0].group and random.random() < 0.5:
        tables.insert(0, replace(tables[0], resident_groups=1))
    others = [
        replace(usual, n=random.choice((usual.n + 1, 4, 8))),
        replace(usual, m=random.randint(0, 8)),
        replace(usual, buffers=tuple(random.choices(range(3), k=3))),
        replace(usual, buffers=random.choice(((0, 0, 2), (0, 1, 0), (0, 1, 1)))),
        replace(usual, group=(random.choice((GROUP_SIZE // 2, GLOBAL_SIZE)),)),
        replace(usual, offset=MOST_OFFSET),
    ]
    launch = replace(launch, text=sums.function(f"{name}_sums", random) + launch.text)
    return Trial(launch, tuple(tables), (usual, *random.sample(others, 3)))


def grid_trial(seed: int, is_plain: bool) -> Trial:
    """Its first table has threads do several work-items."""
    random, name = Random(f"grids {seed}"), f"k{seed}"
    dimensions, sees_group = random.choice((1, 2, 2, 3)), random.random() < 0.4
    group = tuple(map(random.choice, ((4, 8, 11, 16), (1, 2, 3), (1,))))[:dimensions]
    has_group = sees_group or random.random() < 0.3

    def size() -> tuple[int, ...]:
        pairs = zip(group if has_group else (1,) * dimensions, grids.LARGEST, strict=False)
        return tuple(step * random.randint(1, most // step) for step, most in pairs)

    def shape(times: Group, *choices: tuple[int, ...]) -> Group:
        rows = zip(in_space(usual.size), times, choices, strict=True)
        return in_space(
            tuple(
                random.choice([n for n in own if _fits(whole, n, factor)])
                for whole, factor, own in rows
            )
        )

    numbers = random.choice(grids.PITCHES), random.randint(0, 5)
    usual = Call(*numbers, group=group if has_group else None, size=size())
    items = shape((1, 1, 1), (1, 2, 3, 4, 4), (1, 1, 2, 3), (1, 1, 2))
    shared = replace(
        _facts(random, name, usual, {}, []),
        group=in_space(group) if has_group else None,
        choose_group=shape(items, (1, 2, 4, 8, 32), (1, 1, 2), (1, 2)),
        items=items,
        resident_groups=random.choice((0, 0, 1, 16)),
        items_apart=random.random() < 0.3,
        least_size=random.choice((0, 0, 0, math.prod(usual.size))),
        most_size=random.choice((0, 0, 0, math.prod(usual.size))),
    )
    plain = replace(_facts(random, name, usual, {}, []), choose_group=None)
    others = [
        replace(usual, n=49),
        replace(usual, m=random.randint(0, 5)),
        replace(usual, buffers=(0, 0, 2)),
        replace(usual, group=(1,) * dimensions),
        replace(usual, offset=MOST_OFFSET),
    ]
    calls = usual, replace(usual, size=size()), *random.sample(others, 2)
    text = grids.kernel(name, random, sees_group, is_plain)
    return Trial(Launch(name, text, [], {}), (shared, plain), calls)


def in_space(sizes: tuple[int, ...]) -> Group:
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _facts(
    random: Random, name: str, call: Call, numbers: dict[str, int], buffers: list[str]
) -> Facts:
    def some(items):
        share = random.choice((0.3, 0.7, 1, 1))
        return tuple(item for item in items if random.random() < share)

    values = some([("n", call.n), ("m", call.m), *numbers.items()])
    factors = [(one, 4) for one in "nm" if not getattr(call, one) % 4 and one not in dict(values)]
    has_group = random.random() < 0.5
    return Facts(
        name,
        values,
        some(factors),
        some([*sums.BUFFERS, *buffers]),
        some([*sums.BUFFERS, *buffers]) or ("x",),
        in_space(call.group) if call.group and has_group else None,
        random.random() < 0.5,
        (random.choice((2, 8, 16)), 1, 1) if has_group and not call.group else None,
    )


def holds(facts: Facts, call: Call) -> bool:
    """Written apart from the library's check. The other arguments never change."""
    numbers, buffers = (
        {"n": call.n, "m": call.m},
        dict(zip(sums.BUFFERS, call.buffers, strict=True)),
    )
    return (
        all(numbers.get(name, value) == value for name, value in facts.values)
        and all(numbers[name] % factor == 0 for name, factor in facts.multiples)
        and all(call.buffers.count(buffers[one]) == 1 for one in facts.distinct if one in buffers)
        and facts.group in (None, call.group and in_space(call.group))
        and not (facts.choose_group and call.group and not facts.group)
        and not ((facts.zero_offset or facts.items) and call.offset)
        and facts.sizes[0] <= math.prod(call.size) <= facts.sizes[1]
        and (
            not facts.items or all(map(_fits, in_space(call.size), facts.items, facts.choose_group))
        )
    )


def _fits(size: int, items: int, threads: int) -> bool:
    return items * threads <= size
