"""The builtins whose results are exact: integer, relational, conversions, loads and shuffles."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from conformance.builtins.exact import rounded
from conformance.builtins.form import VECTORS, Form, with_scalars
from conformance.builtins.values import (
    ALL_FLOATS,
    CORE_TYPES,
    DTYPES,
    EXACT,
    FLOATS,
    INTEGERS,
    signed,
    unsigned,
)

_ROUNDINGS = {"": np.trunc, "_rte": np.rint, "_rtz": np.trunc, "_rtp": np.ceil, "_rtn": np.floor}
_SPACES = ("private", "local", "global")


def wrap(x, T: str):
    info = np.iinfo(DTYPES[T])
    return (x - info.min) % 2**info.bits + info.min


def saturate(x, T: str):
    info = np.iinfo(DTYPES[T])
    return np.minimum(np.maximum(x, info.min), info.max)


def integer(T: str) -> Iterator[Form]:
    U, bits = unsigned(T), 8 * DTYPES[T].itemsize
    wrapped, saturated = partial(wrap, T=T), partial(saturate, T=T)

    def of_bits(function):
        return lambda x: np.frompyfunc(function, 1, 1)(x % 2**bits)

    functions = {
        "add_sat(x, y)": lambda x, y: saturated(x + y),
        "sub_sat(x, y)": lambda x, y: saturated(x - y),
        "hadd(x, y)": lambda x, y: (x + y) >> 1,
        "rhadd(x, y)": lambda x, y: (x + y + 1) >> 1,
        "mul_hi(x, y)": lambda x, y: x * y >> bits,
        "mad_hi(x, y, z)": lambda x, y, z: wrapped((x * y >> bits) + z),
        "mad_sat(x, y, z)": lambda x, y, z: saturated(x * y + z),
        "rotate(x, y)": lambda x, y: wrapped((x % 2**bits * (2**bits + 1) << y % bits) >> bits),
        "clz(x)": of_bits(lambda x: bits - x.bit_length()),
        "ctz(x)": of_bits(lambda x: (x & -x).bit_length() - 1 if x else bits),
        "popcount(x)": of_bits(int.bit_count),
    }
    for code, reference in functions.items():
        yield Form(code, T, [T] * (1 + code.count(",")), reference)
    yield Form("abs(x)", U, [T], np.abs)
    yield Form("abs_diff(x, y)", U, [T, T], lambda x, y: abs(x - y))
    yield from with_scalars(Form("max(x, y)", T, [T, T], np.maximum), "y")
    yield from with_scalars(Form("min(x, y)", T, [T, T], np.minimum), "y")
    clamp = Form("clamp(x, y, z)", T, [T] * 3, np.clip, domain=lambda x, y, z: y <= z)
    yield from with_scalars(clamp, "yz")
    if bits < 64:
        wide = INTEGERS[INTEGERS.index(T) + 2]
        yield Form("upsample(x, y)", wide, [T, U], lambda x, y: x << bits | y)
    if bits == 32:
        low = "(x >> 8), (y >> 8)"
        yield Form(f"mul24({low})", T, [T, T], lambda x, y: wrapped((x >> 8) * (y >> 8)))
        yield Form(f"mad24({low}, z)", T, [T] * 3, lambda x, y, z: wrapped((x >> 8) * (y >> 8) + z))


def _comparisons(T: str) -> Iterator[Form]:
    smallest = np.finfo(DTYPES[T]).smallest_normal
    tests = {
        "isequal(x, y)": np.equal,
        "isnotequal(x, y)": np.not_equal,
        "isgreater(x, y)": np.greater,
        "isgreaterequal(x, y)": np.greater_equal,
        "isless(x, y)": np.less,
        "islessequal(x, y)": np.less_equal,
        "islessgreater(x, y)": lambda x, y: (x < y) | (x > y),
        "isordered(x, y)": lambda x, y: ~(np.isnan(x) | np.isnan(y)),
        "isunordered(x, y)": lambda x, y: np.isnan(x) | np.isnan(y),
        "isnan(x)": np.isnan,
        "isinf(x)": np.isinf,
        "isfinite(x)": np.isfinite,
        "isnormal(x)": lambda x: np.isfinite(x) & (abs(x) >= smallest),
        "signbit(x)": np.signbit,
    }

    def truth(test, *arguments):
        return test(*arguments) * (1 if arguments[0].shape[1] == 1 else -1)

    for code, test in tests.items():
        yield Form(code, signed(T), [T] * (1 + code.count(",")), partial(truth, test))


def relational(T: str) -> Iterator[Form]:
    S, U = signed(T), unsigned(T)

    def select(x, y, z):
        return np.where(z != 0 if z.shape[1] == 1 else wrap(z, S) < 0, y, x)

    yield Form("select(x, y, z)", T, [T, T, S], select)
    yield Form("select(x, y, z)", T, [T, T, U], select)
    bitselect = f"as_{U}#(bitselect(as_{T}#(x), as_{T}#(y), as_{T}#(z)))"
    yield Form(bitselect, U, [U] * 3, lambda x, y, z: x & ~z | y & z)
    if T in ALL_FLOATS:
        yield from _comparisons(T)
    if T == S:
        yield Form("any(x)", "int", [T], lambda x: (x < 0).any(axis=1, keepdims=True), lanes=1)
        yield Form("all(x)", "int", [T], lambda x: (x < 0).all(axis=1, keepdims=True), lanes=1)


def conversions(To: str, sources: Sequence[str] = CORE_TYPES) -> Iterator[Form]:
    for From, (mode, to_whole) in product(sources, _ROUNDINGS.items()):
        plain, saturated = (f"convert_{To}#{sat}{mode}(x)" for sat in ("", "_sat"))
        if To in ALL_FLOATS:
            yield Form(plain, To, [From], partial(_to_float, To=To, mode=mode))
        elif From in ALL_FLOATS:
            reference = partial(_to_integer, To=To, to_whole=to_whole)
            in_range = partial(_in_range, To=To, to_whole=to_whole)
            yield Form(plain, To, [From], reference, domain=in_range)
            yield Form(saturated, To, [From], reference)
        else:
            yield Form(plain, To, [From], partial(wrap, T=To))
            yield Form(saturated, To, [From], partial(saturate, T=To))


def _to_float(x, To, mode):
    return rounded(x.astype(EXACT), DTYPES[To].type, mode)


def _to_integer(x, To, to_whole):
    info = np.iinfo(DTYPES[To])
    return np.clip(np.nan_to_num(to_whole(x)), EXACT(info.min), EXACT(info.max))


def _in_range(x, To, to_whole):
    return _to_integer(x.astype(EXACT), To, to_whole) == to_whole(x)


def vector_data(T: str) -> Iterator[Form]:
    """Every form uses the global ones. These are the other spaces, off the vector's alignment."""
    yield Form("x", T, [T], lambda x: x, widths=VECTORS, space="constant")
    widths = VECTORS[:-1] if DTYPES[T].itemsize == 8 else VECTORS  # one element in, it must fit
    for space in _SPACES:
        p = f"({space} {T} *)in_{space} + 1"
        yield Form(f"(vstore#(x, 0, {p}), vload#(0, {p}))", T, [T], lambda x: x, widths=widths)


def halves() -> Iterator[Form]:
    def from_bits(x):
        return x.astype(np.uint16).view(np.float16)

    def to_bits(x, mode):
        return rounded(x, np.float16, mode).view(np.uint16)

    constant = partial(
        Form, result="float", arguments=["ushort"], reference=from_bits, space="constant"
    )
    yield constant("vload_half#(i, (constant half *)xs)")
    yield constant("vloada_half#(i, (constant half *)xs)", widths=(2, 4, 8, 16))
    for space, (a, widths) in product(_SPACES, {"": (1, *VECTORS), "a": VECTORS}.items()):
        p = f"({space} half *)in_{space}"
        # An aligned 3-vector takes the room of four, like a ushort3; for the rest it is the same.
        offset = 1 if a else 0
        bits = f"(({space} ushort# *)in_{space})[{offset}]"
        load = f"({bits} = x, vload{a}_half#({offset}, {p}))"
        yield Form(load, "float", ["ushort"], from_bits, widths=widths)
        for T, mode in product(FLOATS, _ROUNDINGS):
            store = f"(vstore{a}_half#{mode}(x, {offset}, {p}), {bits})"
            reference = partial(to_bits, mode=mode)
            yield Form(store, "ushort", [T], reference, domain=lambda x: x == x, widths=widths)


def shuffles(T: str) -> Iterator[Form]:
    U, widths = unsigned(T), (2, 4, 8, 16)

    def pick(lanes, *arguments):
        table = np.hstack(arguments[:-1])
        mask = np.tile(arguments[-1][:, :2], lanes // 2) + np.arange(lanes)
        return np.take_along_axis(table, (mask % table.shape[1]).astype(int), axis=1)

    for lanes in widths:
        steps = ", ".join(map(str, range(lanes)))
        mask = f"({U}{lanes})({', '.join(['@.s01'] * (lanes // 2))}) + ({U}{lanes})({steps})"
        form = partial(Form, reference=partial(pick, lanes), widths=widths, lanes=lanes)
        yield form(f"shuffle(x, {mask.replace('@', 'y')})", T, [T, U])
        yield form(f"shuffle2(x, y, {mask.replace('@', 'z')})", T, [T, T, U])
