"""OpenCL's scalar types, inputs for them, and errors in ulp."""

import functools

import numpy as np

DTYPES = {
    name: np.dtype(code)
    for name, code in {
        "char": "i1",
        "uchar": "u1",
        "short": "i2",
        "ushort": "u2",
        "int": "i4",
        "uint": "u4",
        "long": "i8",
        "ulong": "u8",
        "float": "f4",
        "double": "f8",
        "half": "f2",
    }.items()
}
FLOATS = ("float", "double")
ALL_FLOATS = (*FLOATS, "half")
INTEGERS = tuple(name for name in DTYPES if name not in ALL_FLOATS)
CORE_TYPES = (*INTEGERS, *FLOATS)
COUNT = 6144  # values per argument; every vector width divides it
EXACT = np.longdouble  # on x86 it holds every value of every type, and 11 bits more than a double
PI = np.arccos(EXACT(-1))


def signed(name: str) -> str:
    return {1: "char", 2: "short", 4: "int", 8: "long"}[DTYPES[name].itemsize]


def unsigned(name: str) -> str:
    return "u" + signed(name)


def _integer_edges(dtype: np.dtype) -> np.ndarray:
    bits = 8 * dtype.itemsize
    sizes = [0, 1, 2, 3, 5, 31, 32, 33, 149, 1074]
    sizes += [2**n + step for n in (7, 15, 24, 31, 53, 63) if n < bits for step in (-1, 0, 1)]
    wrapped = [sign * size % 2**bits for size in sizes for sign in (1, -1)]
    return np.array(wrapped, f"u{dtype.itemsize}").view(dtype)


def _float_edges(dtype: np.dtype) -> np.ndarray:
    info = np.finfo(dtype)
    sizes = [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 127.5, 255.5, 32767.5, 65504, 65520, 2**-24, 2**-25]
    sizes += [2.0**n for n in (info.nmant, 31, 32, 63, 64)] + [np.pi, 1 - info.epsneg, 1 + info.eps]
    sizes += [info.smallest_subnormal, info.smallest_normal, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


@functools.cache
@np.errstate(over="ignore")  # of halves
def inputs(name: str, position: int) -> np.ndarray:
    """The first two arguments pair every edge value with every other; the rest is random."""
    dtype = DTYPES[name]
    random = np.random.default_rng([position, list(DTYPES).index(name)])
    any_bits = np.frombuffer(random.bytes(COUNT * dtype.itemsize), dtype)
    if name in ALL_FLOATS:
        edges = _float_edges(dtype)
        ordinary = random.uniform(-1, 1, COUNT) * 2.0 ** random.choice([0, 0, 2, 5, 8, 33], COUNT)
        ordinary = ordinary.astype(dtype)
        any_bits = np.where(np.isnan(any_bits), dtype.type(np.nan), any_bits)  # none signalling
    else:
        edges = _integer_edges(dtype)
        ordinary = any_bits >> random.integers(0, 8 * dtype.itemsize, COUNT).astype(dtype)
    values = np.where(random.random(COUNT) < 0.3, any_bits, ordinary)
    edges = np.resize(edges, 56)
    paired = [np.tile(edges, 56), np.repeat(edges, 56), random.choice(edges, 56 * 56)][position]
    values[: paired.size] = paired
    return values[np.random.default_rng(0).permutation(COUNT)]


def ulp_error(got: np.ndarray, exact: np.ndarray, slack: np.ndarray | float = 0) -> np.ndarray:
    """How far `got` is beyond `slack` from `exact`, in units of the last place of its type."""
    info = np.finfo(got.dtype)
    beyond = np.ldexp(EXACT(1), info.maxexp)  # where infinity would be
    near = np.clip(exact.astype(EXACT), -beyond, beyond)
    distance = np.abs(np.clip(got.astype(EXACT), -beyond, beyond) - near)
    size = np.clip(np.nan_to_num(np.abs(near)), info.smallest_normal, info.max)
    error = np.maximum(distance - slack, 0) / np.ldexp(EXACT(1), np.frexp(size)[1] - 1 - info.nmant)
    if got.dtype == np.float64:  # as in the Khronos suite, only a float may overflow early
        error = np.where(np.isinf(got) & (np.abs(near) + slack <= info.max), np.inf, error)
    special = np.isnan(got) | np.isnan(exact)
    return np.where(special, np.where(np.isnan(got) == np.isnan(exact), 0, np.inf), error)
