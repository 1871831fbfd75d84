"""Every sub-group function, in partial sub-groups, in 2D and 3D work-groups, and under divergence.

Each kernel also tells which sub-group a work-item is in, so the references suit any device.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clkiln.compiler.extensions import HALF, MORE_SUB_GROUPS, SUB_GROUPS
from conformance.builtins.integers import wrap
from conformance.builtins.values import ALL_FLOATS, DTYPES
from conformance.launch import Buffer, Launch

# Of work-groups. Two of them run, and the second has all its work-items take the branch.
SHAPES = ((128,), (70,), (5, 7), (16, 4), (4, 3, 6), (1,))
_IDS = ("id()", "local_id()", "size()", "max_sub_group_size()", "num_sub_groups()")
_CLUSTERS = (1, 4, 32)


@dataclass(frozen=True)
class SubGroup:
    """The work-items that reach a call, by their lanes."""

    x: dict[int, int | float]
    y: dict[int, int | float]  # for products, which must not overflow a half
    c: dict[int, int]  # random bits
    size: int
    largest: int

    def bits(self, test: Callable[[int], object]) -> int:
        return sum(1 << lane for lane in range(self.largest) if test(lane))

    def ballot(self, lane: int) -> int:
        """What `b` of the kernel is, less its bits for no lane."""
        return (self.c[lane] | (self.c[lane] ^ 0x5A5A5A5A) << 32) % 2**self.largest


# The value in one lane; None where the specification leaves it undefined.
Reference = Callable[[SubGroup, int], object]
Calls = dict[str, Reference]


def _operations(T: str) -> dict[str, tuple[Callable, object]]:
    is_float = T in ALL_FLOATS
    least, most = (-math.inf, math.inf) if is_float else _range(T)
    basic = {"add": (operator.add, 0), "min": (min, most), "max": (max, least)}
    bitwise = {"and": (operator.and_, -1), "or": (operator.or_, 0), "xor": (operator.xor, 0)}
    return {**basic, "mul": (operator.mul, 1), **({} if is_float else bitwise)}


def _range(T: str) -> tuple[int, int]:
    return np.iinfo(DTYPES[T]).min, np.iinfo(DTYPES[T]).max


def _collectives(name: str, operand: str, combine: Callable, identity: object, value) -> Calls:
    """With `@` where `non_uniform_` may stand."""

    def over(counts: Callable[[int, int], bool]) -> Reference:
        return lambda group, own: functools.reduce(
            combine, (value(group, lane) for lane in group.x if counts(lane, own)), identity
        )

    return {
        f"sub_group_@reduce_{name}({operand})": over(lambda *_: True),
        f"sub_group_@scan_inclusive_{name}({operand})": over(operator.le),
        f"sub_group_@scan_exclusive_{name}({operand})": over(operator.lt),
        **{
            f"sub_group_clustered_reduce_{name}({operand}, {size})": _within_size(
                size, over(lambda lane, own, size=size: lane // size == own // size)
            )
            for size in _CLUSTERS
        },
    }


def _within_size(size: int, reference: Reference) -> Reference:
    return lambda group, own: reference(group, own) if size <= group.largest else None


def _arithmetic(T: str) -> Calls:
    calls = {}
    for name, (combine, identity) in _operations(T).items():
        operand = "y" if name == "mul" else "x"
        calls |= _collectives(
            name, operand, combine, identity, lambda g, lane, o=operand: getattr(g, o)[lane]
        )
    return calls


def _broadcasts(function: str, T: str) -> Calls:
    return {
        f"{function}(x, size / 2)": lambda group, _: group.x.get(group.size // 2),
        f"{function}(({T}3)(0, 0, x), size - 1).z": lambda group, _: group.x.get(group.size - 1),
    }


def _uniform(T: str) -> Calls:
    basic = ("_add(x)", "_min(x)", "_max(x)")
    calls = {code.replace("@", ""): f for code, f in _arithmetic(T).items() if code.endswith(basic)}
    return calls | _broadcasts("sub_group_broadcast", T)


def _non_uniform(T: str) -> Calls:
    def read(source: Callable[[SubGroup, int], int]) -> Reference:
        return lambda group, own: group.x.get(source(group, own))

    return {
        **{code.replace("@", "non_uniform_"): f for code, f in _arithmetic(T).items()},
        **_broadcasts("sub_group_non_uniform_broadcast", T),
        "sub_group_broadcast_first(x)": read(lambda group, _: min(group.x)),
        "sub_group_shuffle(x, c / 8 % size)": read(lambda g, own: g.c[own] // 8 % g.size),
        "sub_group_shuffle_xor(x, c / 8 % 8)": read(lambda g, own: own ^ g.c[own] // 8 % 8),
        "sub_group_shuffle_up(x, c / 8 % 5)": read(lambda g, own: own - g.c[own] // 8 % 5),
        "sub_group_shuffle_down(x, c / 8 % 5)": read(lambda g, own: own + g.c[own] // 8 % 5),
        "sub_group_rotate(x, -3)": read(lambda group, own: (own - 3) % group.largest),
        "sub_group_clustered_rotate(x, 5, 4)": _within_size(
            4, read(lambda _, own: own // 4 * 4 + (own + 5) % 4)
        ),
        "!!sub_group_non_uniform_all_equal(x)": lambda group, _: len(set(group.x.values())) == 1,
        f"!!sub_group_non_uniform_all_equal(({T})size)": lambda *_: True,
    }


def _votes(prefix: str) -> Calls:
    return {
        f"!!sub_group_{prefix}any(c % 64 < 2)": lambda g, _: any(c % 64 < 2 for c in g.c.values()),
        f"!!sub_group_{prefix}all(c & 62)": lambda g, _: all(c & 62 for c in g.c.values()),
    }


def _ballots() -> Calls:
    def found(pick: Callable[[int], int]) -> Reference:
        return lambda group, own: pick(group.ballot(own)) if group.ballot(own) else None

    calls: Calls = {
        **_votes("non_uniform_"),
        "!!sub_group_elect()": lambda group, own: own == min(group.x),
        "BITS(sub_group_ballot(c & 2))": lambda g, _: g.bits(lambda lane: g.c.get(lane, 0) & 2),
        "!!sub_group_ballot_bit_extract(b, size - 1)": lambda g, own: (
            g.ballot(own) >> g.size - 1 & 1
        ),
        "!!sub_group_inverse_ballot((uint4)0x35353535)": lambda _, own: 0x35 >> own % 8 & 1,
        "sub_group_ballot_bit_count(b)": lambda group, own: group.ballot(own).bit_count(),
        "sub_group_ballot_inclusive_scan(b)": lambda g, own: (
            g.ballot(own) % (2 << own)
        ).bit_count(),
        "sub_group_ballot_exclusive_scan(b)": lambda g, own: (
            g.ballot(own) % (1 << own)
        ).bit_count(),
        "sub_group_ballot_find_lsb(b)": found(lambda bits: (bits & -bits).bit_length() - 1),
        "sub_group_ballot_find_msb(b)": found(lambda bits: bits.bit_length() - 1),
    }
    for name in ("eq", "lt", "le", "gt", "ge"):
        calls[f"BITS(get_sub_group_{name}_mask())"] = lambda group, own, name=name: group.bits(
            lambda lane: getattr(operator, name)(lane, own)
        )
    for name, (combine, identity) in list(_operations("int").items())[-3:]:
        logical = _collectives(
            f"logical_{name}", "c & 6", combine, identity & 1, lambda g, lane: g.c[lane] & 6 != 0
        )
        calls |= {"!!" + code.replace("@", "non_uniform_"): f for code, f in logical.items()}
    return calls


@dataclass(frozen=True)
class Family:
    """One kernel. Every work-item makes the `uniform` calls, and some the `divergent` ones."""

    type: str
    uniform: Calls
    divergent: Calls
    extensions: Sequence[str] = (HALF, SUB_GROUPS, *MORE_SUB_GROUPS)

    def text(self, name: str = "k") -> str:
        T = self.type
        pragmas = "".join(f"#pragma OPENCL EXTENSION {one} : enable\n" for one in self.extensions)
        ids = ", ".join(f"get_{'sub_group_' * ('sub' not in one)}{one}" for one in _IDS)
        calls = [f"    *out++ = {code};\n" for code in (*self.uniform, *self.divergent)]
        return f"""{pragmas}
#define BITS(ballot) upsample((ballot).y, (ballot).x)
kernel void {name}(global {T} *out, global uint8 *ids, global const {T} *xs, global const {T} *ys,
                   global const uint *cs)
{{
    uint i = get_group_id(0);
    for (int d = 2; d >= 0; d--)
        i = i * get_local_size(d) + get_local_id(d);
    {T} x = xs[i], y = ys[i];
    uint c = cs[i], size = get_sub_group_size();
    uint4 b = (uint4)(c, c ^ 0x5A5A5A5A, ~0u, ~0u);
    ids[i] = (uint8)({ids}, 0, 0, 0);
    out += i * {len(calls)};
    // The work-items part ways first, and must have met again for the calls.
    for (uint turn = 0; turn < c / 64 % 5; turn++)
        ((volatile global uint *)(ids + i))[7]++;
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
{"".join(calls[: len(self.uniform)])}    if (c & 1) {{
{"".join(calls[len(self.uniform) :])}    }}
}}
"""

    def faults(self, run: Callable[[Launch], Sequence[np.ndarray]], name: str = "k") -> list[str]:
        found = (fault for shape in SHAPES for fault in self._faults(run, name, shape))
        return list({fault.partition(" in ")[0]: fault for fault in found}.values())

    def _faults(self, run: Callable, name: str, shape: tuple[int, ...]) -> Iterator[str]:
        each, dtype, chance = math.prod(shape), DTYPES[self.type], np.random.default_rng(shape)
        if self.type in ALL_FLOATS:  # small and whole, so that any order gives one sum
            x = chance.integers(-20, 20, 2 * each).astype(dtype)
            y = chance.choice([1, -1], 2 * each) * np.where(np.arange(2 * each) % 9, 1, 2)
        else:
            x = np.frombuffer(chance.bytes(2 * each * dtype.itemsize), dtype)
            y = x | 1
        c = chance.integers(0, 2**32, 2 * each, np.uint32)
        c[each:] |= 1
        out = np.zeros((2 * each, len(self.uniform) + len(self.divergent)), dtype)
        outputs = [Buffer(one, output=True) for one in (out, np.zeros((2 * each, 8), np.uint32))]
        inputs = [x, y.astype(dtype), c]
        size = (2 * shape[0], *shape[1:])
        out, ids = run(Launch(name, size, shape, [*outputs, *map(Buffer, inputs)]))
        groups: dict[tuple[int, int], dict[int, int]] = {}
        for item, (number, lane, *_) in enumerate(ids.tolist()):
            groups.setdefault((item // each, number), {})[lane] = item
        for members in groups.values():
            size, largest, count = ids[members.get(0, 0), 2:5].tolist()
            is_sound = sorted(members) == list(range(size)) and 2 * count == len(groups)
            if not is_sound or size > largest or sum(map(len, groups.values())) != 2 * each:
                yield f"the sub-groups' ids and sizes do not add up in {shape}"
            else:
                yield from self._judge(out, inputs, members, largest, shape)

    def _judge(self, out, inputs, members: dict[int, int], largest: int, shape) -> Iterator[str]:
        taking = {lane: item for lane, item in members.items() if inputs[2][item] & 1}
        parts = (self.uniform, members, 0), (self.divergent, taking, len(self.uniform))
        for calls, items, first in parts:
            values = ({lane: one[item].item() for lane, item in items.items()} for one in inputs)
            group = SubGroup(*values, len(members), largest)
            for column, (code, reference) in enumerate(calls.items(), first):
                for lane, item in items.items():
                    wanted, got = reference(group, lane), out[item, column].item()
                    if wanted is not None and self.type not in ALL_FLOATS:
                        wanted = wrap(wanted, self.type)
                    if wanted is not None and got != wanted:
                        place = f"lane {lane} of {len(members)}, {len(items)} active, of {shape}"
                        yield f"{code} of {self.type} in {place}: {got}, not {wanted}"


FAMILIES = {
    **{T: Family(T, _uniform(T), _non_uniform(T)) for T in DTYPES},
    "votes": Family("ulong", _votes(""), _ballots()),
}
