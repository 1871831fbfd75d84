"""The math, common and geometric functions, with the bounds of the OpenCL C specification."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance.builtins import exact
from conformance.builtins.exact import libm
from conformance.builtins.form import VECTORS, Form, first, with_scalars
from conformance.builtins.values import DTYPES, EXACT, PI, unsigned

_UNARY = {
    "acos": (np.arccos, 4),
    "acosh": (np.arccosh, 4),
    "acospi": (lambda x: np.arccos(x) / PI, 5),
    "asin": (np.arcsin, 4),
    "asinh": (np.arcsinh, 4),
    "asinpi": (lambda x: np.arcsin(x) / PI, 5),
    "atan": (np.arctan, 5),
    "atanh": (np.arctanh, 5),
    "atanpi": (lambda x: np.arctan(x) / PI, 5),
    "cbrt": (np.cbrt, 2),
    "ceil": (np.ceil, 0),
    "cos": (np.cos, 4),
    "cosh": (np.cosh, 4),
    "cospi": (exact.cospi, 4),
    "degrees": (lambda x: x * 180 / PI, 2),
    "erf": (libm("erf"), 16),
    "erfc": (libm("erfc"), 16),
    "exp": (np.exp, 3),
    "exp10": (lambda x: 10**x, 3),
    "exp2": (np.exp2, 3),
    "expm1": (np.expm1, 3),
    "fabs": (np.abs, 0),
    "floor": (np.floor, 0),
    "log": (np.log, 3),
    "log10": (np.log10, 3),
    "log1p": (np.log1p, 2),
    "log2": (np.log2, 3),
    "logb": (libm("logb"), 0),
    "radians": (lambda x: x * PI / 180, 2),
    "rint": (np.rint, 0),
    "round": (libm("round"), 0),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "sign": (lambda x: np.where(np.isnan(x), 0, np.copysign(np.sign(x), x)), 0),
    "sin": (np.sin, 4),
    "sinh": (np.sinh, 4),
    "sinpi": (exact.sinpi, 4),
    "tan": (np.tan, 5),
    "tanh": (np.tanh, 5),
    "tanpi": (lambda x: exact.sinpi(x) / exact.cospi(x), 6),
    "tgamma": (libm("tgamma"), 16),
    "trunc": (np.trunc, 0),
}
_REMAINDER, _LGAMMA, _FMA = libm("remainder", 2), libm("lgamma"), libm("fma", 3)
_BINARY = {
    "atan2": (np.arctan2, 6),
    "atan2pi": (lambda y, x: np.arctan2(y, x) / PI, 6),
    "copysign": (np.copysign, 0),
    "fdim": (lambda x, y: np.where(x <= y, 0, x - y), 0.5),
    "fmod": (np.fmod, 0),
    "hypot": (np.hypot, 4),
    "pow": (exact.power, 16),
    "powr": (exact.powr, 16),
    "remainder": (_REMAINDER, 0),
}
_APPROXIMATE = {
    **{name: _UNARY[name][0] for name in ("cos", "exp", "exp10", "exp2", "log", "log10", "log2")},
    **{name: _UNARY[name][0] for name in ("rsqrt", "sin", "tan")},
    "sqrt": np.sqrt,
    "recip": np.reciprocal,
    "divide": np.divide,
    "powr": exact.powr,
}


def _all(test):
    return lambda *arguments: np.logical_and.reduce([test(argument) for argument in arguments])


def _between(low, high):
    return _all(lambda x: (low <= abs(x)) & (abs(x) <= high))


def math(T: str) -> Iterator[Form]:
    type = DTYPES[T].type
    for name, (reference, ulp) in _UNARY.items():
        yield Form(f"{name}(x)", T, [T], reference, ulp)
    for name, (reference, ulp) in _BINARY.items():
        yield Form(f"{name}(x, y)", T, [T, T], reference, ulp)
    yield Form("sqrt(x)", T, [T], np.sqrt, 3 if T == "float" else 0.5)
    yield Form("x / y", T, [T, T], np.divide, 2.5 if T == "float" else 0.5)
    yield Form("1 / x", T, [T], np.reciprocal, 2.5 if T == "float" else 0.5)

    def following(x, y):
        return np.where(x == y, y, np.nextafter(type(x), type(y)))  # NumPy's half would give x

    yield Form("nextafter(x, y)", T, [T, T], following)
    yield Form(f"pow(x, ({T}#)2)", T, [T], np.square, 16)
    yield Form("pown(x, y)", T, [T, "int"], lambda x, n: x ** n.astype(EXACT), 16)
    yield Form("rootn(x, y)", T, [T, "int"], exact.rootn, 16)
    yield Form("ilogb(x)", "int", [T], exact.ilogb)
    yield Form("nan(x)", T, [unsigned(T)], lambda x: np.nan)
    yield Form("lgamma(x)", T, [T], _LGAMMA, **_lgamma_bound(T))

    def ldexp(x, n):
        return np.ldexp(x, np.clip(n.astype(int), -3000, 3000)).astype(type)

    yield Form("ldexp(x, y)", T, [T, "int"], ldexp)
    yield Form("ldexp(x, y.s0)", T, [T, "int"], lambda x, n: ldexp(x, first(n)), widths=VECTORS)
    for name in ("fma", "mad"):
        yield Form(f"{name}(x, y, z)", T, [T] * 3, _FMA, 0.5)


def _lgamma_bound(T: str) -> dict:
    """The specification sets none. Near its zeros only an absolute bound makes sense."""
    return {"ulp": 16, "slack": lambda x: 64 * np.finfo(DTYPES[T]).eps, "signed_zero": False}


def two_results(T: str) -> Iterator[Form]:
    type = DTYPES[T].type
    finite = _all(np.isfinite)
    functions = {
        "fract(x": (T, partial(exact.fract, type=type), {}, np.floor, {}),
        "modf(x": (T, lambda x: np.modf(x)[0], {}, np.trunc, {}),
        "frexp(x": ("int", lambda x: np.frexp(x)[0], {}, lambda x: np.frexp(x)[1] * finite(x), {}),
        "sincos(x": (T, np.sin, {"ulp": 4}, np.cos, {"ulp": 4}),
        "lgamma_r(x": ("int", _LGAMMA, _lgamma_bound(T), exact.gamma_sign, {"domain": finite}),
        "remquo(x, y": ("int", _REMAINDER, {}, exact.quotient_bits, {}),
    }
    for start, (Out, result, result_bound, second, second_bound) in functions.items():
        arguments = [T] * (1 + start.count(","))
        for space in ("private", "local", "global"):
            out = f"({space} {Out}# *)in_{space}"
            yield Form(f"{start}, {out})", T, arguments, result, **result_bound)
            yield Form(f"({start}, {out}), *{out})", Out, arguments, second, **second_bound)


def approximate() -> Iterator[Form]:
    """native_ has no bounds. These are what programs expect of it on moderate arguments."""
    for name, reference in _APPROXIMATE.items():
        arguments = ["float"] * (2 if name in ("divide", "powr") else 1)
        call = f"{name}({', '.join('xy'[: len(arguments)])})"
        yield Form(f"half_{call}", "float", arguments, reference, 8192, domain=_between(0, 2**16))
        yield _coarse(f"native_{call}", arguments, reference)


def _coarse(code: str, arguments: list[str], reference) -> Form:
    moderate = _all(lambda x: (x > 2**-10) & (x < 1.5))
    return Form(
        code, "float", arguments, reference, 64, lambda *_: 2**-20, moderate, signed_zero=False
    )


def relaxed() -> Iterator[Form]:
    """For -cl-fast-relaxed-math. Like the driver's, the tests for NaN and infinity still work."""
    for name in ("cos", "exp", "exp10", "exp2", "log", "log10", "log2", "rsqrt", "sin", "tan"):
        yield _coarse(f"{name}(x)", ["float"], _APPROXIMATE[name])
    for code, reference in {"x / y": np.divide, "powr(x, y)": np.power}.items():
        yield _coarse(code, ["float"] * 2, reference)
    yield Form("pow(x, y)", "float", ["float"] * 2, np.power, 16, domain=_between(2**-4, 8))
    yield Form("isnan(x + 1) & 1", "int", ["float"], np.isnan)
    yield Form("isinf(x + 1) & 1", "int", ["float"], np.isinf)


def flushed() -> Iterator[Form]:
    """For -cl-denorms-are-zero."""

    def flush(x):
        return np.where(abs(x) < np.finfo(np.float32).smallest_normal, x * 0, x)

    def product(x, y):
        return flush(np.float32(flush(x) * flush(y)))

    yield Form(
        "x * y",
        "float",
        ["float"] * 2,
        product,
        slack=lambda x, y: (abs(x * y) > 2**-126 * 0.999) * 2**-126,
    )
    yield Form("x * y", "double", ["double"] * 2, np.multiply, 0.5)


def correctly_rounded() -> Iterator[Form]:
    """For -cl-fp32-correctly-rounded-divide-sqrt."""
    yield Form("x / y", "float", ["float"] * 2, lambda x, y: np.float32(x) / np.float32(y))
    yield Form("sqrt(x)", "float", ["float"], lambda x: np.sqrt(np.float32(x)))
    yield Form("1 / sqrt(x)", "float", ["float"], lambda x: 1 / np.sqrt(np.float32(x)))


def _smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def common(T: str) -> Iterator[Form]:
    moderate = _between(2**-10, 2**10) if T == "half" else _between(2**-20, 2**20)
    mixing = {"ulp": 2, "slack": lambda x, y, z: (abs(x) + abs(y)) * np.finfo(DTYPES[T]).eps}
    # Per function: the reference, the bounds, the domain, and the arguments that may be scalars.
    functions = {
        "fmax(x, y)": (np.fmax, {}, None, "y"),
        "fmin(x, y)": (np.fmin, {}, None, "y"),
        "max(x, y)": (np.fmax, {}, _all(np.isfinite), "y"),
        "min(x, y)": (np.fmin, {}, _all(np.isfinite), "y"),
        "maxmag(x, y)": (partial(exact.by_magnitude, larger=True), {}, None, ""),
        "minmag(x, y)": (partial(exact.by_magnitude, larger=False), {}, None, ""),
        "step(x, y)": (lambda edge, x: np.where(x < edge, 0, 1), {}, None, "x"),
        "clamp(x, y, z)": (
            lambda x, y, z: np.fmin(np.fmax(x, y), z), {}, lambda x, y, z: y <= z, "yz"),
        "mix(x, y, z)": (
            lambda x, y, z: x + (y - x) * z, mixing,
            lambda x, y, z: moderate(x, y) & (z >= 0) & (z <= 1), "z"),
        "smoothstep(x, y, z)": (
            _smoothstep, {"slack": lambda *_: 1e-5},
            lambda x, y, z: moderate(x, y, z) & (x < y), "xy"),
    }  # fmt: skip
    for code, (reference, bounds, domain, scalars) in functions.items():
        arguments = [T] * (1 + code.count(","))
        yield from with_scalars(
            Form(code, T, arguments, reference, domain=domain, signed_zero=False, **bounds), scalars
        )


def _norm(x):
    return np.sqrt((x * x).sum(axis=1, keepdims=True))


def _normalize(x):
    infinite = np.isinf(x).any(axis=1, keepdims=True)
    x = np.where(infinite, np.where(np.isinf(x), np.sign(x), x * 0), x)
    return np.where(_norm(x) == 0, x, x / _norm(x))


def _cross(x, y):
    return np.pad(np.cross(x[:, :3], y[:, :3]), [(0, 0), (0, x.shape[1] - 3)])


def geometric(T: str) -> Iterator[Form]:
    form = partial(Form, result=T, widths=(1, 2, 3, 4), signed_zero=False)

    def moderate(*arguments):
        return _between(2**-40, 2**40)(*arguments).all(axis=1, keepdims=True)

    def cancellation(x, y):
        return 4 * np.finfo(DTYPES[T]).eps * _norm(x) * _norm(y)

    def dot(x, y):
        return (x * y).sum(axis=1, keepdims=True)

    products = {"arguments": [T, T], "slack": cancellation, "domain": moderate}
    yield form("dot(x, y)", reference=dot, lanes=1, **products)
    yield form("cross(x, y)", reference=_cross, widths=(3, 4), **products)
    variants = {"": {"ulp": 3}}
    if T == "float":
        variants["fast_"] = {"ulp": 8192, "domain": moderate}
    for prefix, bound in variants.items():
        yield form(f"{prefix}length(x)", arguments=[T], reference=_norm, lanes=1, **bound)
        yield form(f"{prefix}normalize(x)", arguments=[T], reference=_normalize, **bound)
        yield form(
            f"{prefix}distance(x, y)",
            arguments=[T, T],
            reference=lambda x, y: _norm(x - y),
            lanes=1,
            **bound,
        )
