"""References for the math functions that NumPy lacks or defines differently, in long double."""

import ctypes
import ctypes.util
from fractions import Fraction

import numpy as np

from conformance.builtins.values import EXACT, PI

_LIBM = ctypes.CDLL(ctypes.util.find_library("m") or "libm.so.6")


class _LongDouble(ctypes.c_longdouble):
    """ctypes would round a plain c_longdouble result to a Python float."""


def _remembered(function):
    """A function of scalars over arrays. Each width repeats the inputs, so results are kept."""
    known = {}

    def one(*arguments):
        key = tuple(float(argument).hex() for argument in arguments)
        if key not in known:
            known[key] = function(*map(float, arguments))
        return known[key]

    return np.vectorize(one, otypes=[EXACT])


def libm(name: str, arity: int = 1):
    function = ctypes.CFUNCTYPE(_LongDouble, *[ctypes.c_longdouble] * arity)((name + "l", _LIBM))
    return _remembered(lambda *arguments: np.frombuffer(function(*arguments), EXACT)[0])


def _half_turns(x):
    """x as a whole number and a rest of at most a half, both exact; and (-1) to that number."""
    whole = np.rint(x)
    return x - whole, np.where(np.fmod(whole, 2) == 0, 1, -1)


def sinpi(x):
    rest, sign = _half_turns(x)
    return np.where(rest == 0, np.copysign(EXACT(0), x), sign * np.sin(PI * rest))


def cospi(x):
    rest, sign = _half_turns(x)
    return np.where(abs(rest) == 0.5, 0, sign * np.sin(PI * (0.5 - abs(rest))))


def power(x, y):
    """glibc's powl has pow(-inf, -2**63) wrong."""
    return np.where(np.fmod(y, 2) == 0, abs(x), x) ** y


def powr(x, y):
    undefined = (x < 0) | np.isnan(x) | np.isnan(y)
    undefined |= ((y == 0) & ((x == 0) | np.isinf(x))) | ((x == 1) & np.isinf(y))
    return np.where(undefined, np.nan, abs(x) ** y)


def rootn(x, n):
    n = n.astype(EXACT)
    root, odd = abs(x) ** (1 / n), np.fmod(n, 2) != 0
    return np.where((n == 0) | ((x < 0) & ~odd), np.nan, np.where(odd, np.copysign(root, x), root))


def fract(x, type):
    below_one = np.nextafter(type(1), type(0))
    rest = np.minimum((x - np.floor(x)).astype(type), below_one)
    return np.where(np.isinf(x) | (x == 0), np.copysign(EXACT(0), x), rest)


def ilogb(x):
    special = np.where(np.isinf(x), 2**31 - 1, -(2**31))
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, special)


def gamma_sign(x):
    below = np.floor(x)
    return np.where(x > 0, 1, np.where(x == below, 0, np.where(np.fmod(below, 2) == 0, 1, -1)))


def by_magnitude(x, y, larger: bool):
    tie = np.fmax(x, y) if larger else np.fmin(x, y)
    first, second = (x, y) if larger else (y, x)
    return np.where(abs(x) > abs(y), first, np.where(abs(y) > abs(x), second, tie))


@_remembered
def quotient_bits(x, y):
    if not (np.isfinite(x) and np.isfinite(y) and y):
        return 0
    quotient = round(Fraction(x) / Fraction(y))
    return abs(quotient) % 128 * (-1 if quotient < 0 else 1)


def rounded(x, dtype, mode: str):
    """x in a narrower float type, rounded as the suffix of a conversion says."""
    nearest = x.astype(np.float64 if dtype == np.float16 else EXACT).astype(dtype)
    down = np.where(nearest > x, np.nextafter(nearest, dtype(-np.inf)), nearest)
    up = np.where(nearest < x, np.nextafter(nearest, dtype(np.inf)), nearest)
    return {"_rtn": down, "_rtp": up, "_rtz": np.where(x < 0, up, down)}.get(mode, nearest)
