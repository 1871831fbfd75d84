"""A program with a late value of every type, and random sets of values for it."""

import math
import random
import struct
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

import clkiln
from clkiln.bundle.late import TYPES
from conformance.devices import build_online
from conformance.launch import Buffer, Launch, run_once

# Halves are left out, as NVIDIA's and PoCL's compilers have none.
NAMES = {f"V_{name.upper()}": name for name in TYPES if name != "half"}
LATE = [f"{name}:{type_}" for name, type_ in NAMES.items()]
SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
long mixed(long x) { return V_BOOL ? (ulong)x * V_SHORT + V_UINT : x >> (V_UCHAR & 31); }
kernel void k(global long *out)
{
    *out++ = V_CHAR, *out++ = V_UCHAR, *out++ = V_SHORT, *out++ = V_USHORT, *out++ = V_INT;
    *out++ = V_UINT, *out++ = V_LONG, *out++ = V_ULONG, *out++ = V_BOOL;
    *out++ = as_uint(V_FLOAT), *out++ = as_long(V_DOUBLE), *out++ = sizeof(V_SHORT);
    *out++ = mixed(V_LONG), *out++ = V_ULONG / (V_USHORT | 1), *out++ = V_FLOAT < V_DOUBLE;
    for (int i = 0; i < (V_UCHAR & 7); i++)
        *out += V_INT ^ i;
}
"""


def random_sets(count: int) -> Iterator[dict[str, int | float]]:
    """About half of the values are extremes."""
    chance = random.Random(0)

    def value(type_: str) -> int | float:
        if type_ == "bool":
            return chance.randint(0, 1)
        dtype = np.dtype(TYPES[type_])
        if dtype.kind == "f":
            limits = np.finfo(dtype)
            edges = [
                0.0,
                -0.0,
                math.nan,
                math.inf,
                -math.inf,
                limits.max,
                limits.smallest_subnormal,
            ]
            return float(chance.choice(edges) if chance.random() < 0.5 else chance.gauss(0, 1e6))
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        return chance.choice([least, most, 0, *(chance.randint(least, most) for _ in range(3))])

    for _ in range(count):
        yield {name: value(type_) for name, type_ in NAMES.items()}


def _literal(type_: str, value: float) -> str:
    if type_ not in ("float", "double"):
        return f"(({type_}){value % 2**64}ul)"
    bits = int.from_bytes(struct.pack(TYPES[type_], value), "little")
    return f"as_float({bits}u)" if type_ == "float" else f"as_double({bits}ul)"


def differences(queue: cl.CommandQueue, bundle: object, count: int, **loading: object) -> list[str]:
    """Beside the driver's builds from source with the same `-D`, all of which make one program."""
    sets, parts = list(random_sets(count)), []
    for number, values in enumerate(sets):
        macros = {name: _literal(NAMES[name], value) for name, value in values.items()}
        macros |= {"k": f"k{number}", "mixed": f"mixed{number}"}
        parts += [f"#undef {name}\n#define {name} {body}\n" for name, body in macros.items()]
        parts.append(SOURCE)
    theirs, found = build_online(queue.context, "".join(parts), []), []
    for number, values in enumerate(sets):
        ours = clkiln.load(queue.context, bundle, values=values, **loading)
        got, wanted = (
            run_once(queue, program, Launch(name, (1,), None, [Buffer(np.zeros(16, "i8"), True)]))[
                0
            ]
            for program, name in ((ours, "k"), (theirs, f"k{number}"))
        )
        if not np.array_equal(got, wanted):
            found.append(f"{values}: {got}, not {wanted}")
    return found
