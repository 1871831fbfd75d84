"""The forms of the extensions that clkiln supplies: halves, bit fields, dot products, atomics."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product

import numpy as np

from conformance.builtins import floats, integers
from conformance.builtins.form import Form, with_scalars
from conformance.builtins.values import (
    ALL_FLOATS,
    CORE_TYPES,
    DTYPES,
    INTEGERS,
    signed,
    unsigned,
)


def _in_half(form: Form) -> Form:
    """The specification allows an inexact function 1 to 4 ulp. All of ours keep within one."""
    return replace(form, ulp=1) if form.ulp > 0.5 or form.slack or "mad" in form.code else form


def half_math() -> Iterator[Form]:
    families = floats.math, floats.two_results, floats.common, floats.geometric
    return (_in_half(form) for family in families for form in family("half"))


def every_half() -> Iterator[Form]:
    """Each function of one half, over all 65,536."""
    conversions = (form for To in CORE_TYPES for form in integers.conversions(To, ["half"]))
    for form in chain(half_math(), integers.relational("half"), conversions):
        is_repeat = "in_local" in form.code or "in_global" in form.code
        if list(form.arguments) == ["half"] and 16 in form.widths and not is_repeat:
            yield replace(form, exhaustive=True, widths=(2,))


def half_data() -> Iterator[Form]:
    yield from integers.conversions("half", list(DTYPES))
    for To in CORE_TYPES:
        yield from integers.conversions(To, ["half"])
    for family in (integers.relational, integers.vector_data, integers.shuffles):
        yield from family("half")


def bit_fields() -> Iterator[Form]:
    for T in INTEGERS:
        yield from _bit_fields(T, 8 * DTYPES[T].itemsize)


def _bit_fields(T: str, bits: int) -> Iterator[Form]:
    def place(z):
        offset = z % (bits + 1)
        return offset, z // 128 % (bits + 1 - offset)

    def field(x, z):
        offset, count = place(z)
        return (x >> offset) % 2**count

    def signed_field(x, z):
        size = 2 ** place(z)[1]
        return field(x, z) - np.where(2 * field(x, z) >= size, size, 0)

    def inserted(x, y, z):
        offset, count = place(z)
        return integers.wrap(x + (y % 2**count - field(x, z) << offset), T)

    def reversed_(x):
        flipped = np.frompyfunc(lambda n: int(f"{n % 2**bits:0{bits}b}"[::-1], 2), 1, 1)
        return integers.wrap(flipped(x), T)

    where = f"@ % {bits + 1}, @ / 128 % ({bits + 1} - @ % {bits + 1})"
    forms = {
        "bitfield_extract_unsigned(x": (unsigned(T), [T], field, "y"),
        "bitfield_extract_signed(x": (signed(T), [T], signed_field, "y"),
        "bitfield_insert(x, y": (T, [T, T], inserted, "z"),
    }
    for start, (result, arguments, reference, last) in forms.items():
        code = f"{start}, {where.replace('@', last)})"
        yield from with_scalars(
            Form(code, result, [*arguments, "uint"], reference, widths=(1,)), last
        )
    yield Form("bit_reverse(x)", T, [T], reversed_)


def dot_products() -> Iterator[Form]:
    for signs in ("uu", "ss", "us", "su"):
        yield from _dot_products(signs, "uint" if signs == "uu" else "int")


def _dot_products(signs: str, R: str) -> Iterator[Form]:
    A, B = ({"u": "uchar", "s": "char"}[sign] for sign in signs)

    def dot(x, y):
        return sum(integers.wrap(x >> at, A) * integers.wrap(y >> at, B) for at in (0, 8, 16, 24))

    for name, operands in (("", f"as_{A}4(x), as_{B}4(y)"), (f"_4x8packed_{signs}_{R}", "x, y")):
        types = ["uint", "uint", R]
        yield Form(f"dot{name}({operands})", R, types[:2], dot, widths=(1,))
        references = {
            f"as_{R}((uint)z + dot{name}({operands}))": integers.wrap,
            f"dot_acc_sat{name}({operands}, z)": integers.saturate,
        }
        for code, fit in references.items():
            yield Form(code, R, types, lambda x, y, z, fit=fit: fit(dot(x, y) + z, R), widths=(1,))


def float_atomics() -> Iterator[Form]:
    """One work-item's update of its own number. A GPU's atomic addition may flush denormals."""
    operations = {"add": np.add, "sub": np.subtract, "min": np.fmin, "max": np.fmax}

    def normal(x, y):
        return (abs(x) > 2**-13) & (abs(y) > 2**-13)

    for T, space, (name, reference) in product(ALL_FLOATS, ("global", "local"), operations.items()):
        own = f"(({space} {T} *)in_{space} + i % 2)"
        update = f"(*{own} = x, atomic_fetch_{name}((volatile {space} atomic_{T} *){own}, y)"
        bounds = {"domain": normal, "widths": (1,), "signed_zero": False}
        yield Form(f"{update}, *{own})", T, [T, T], reference, 0.5, **bounds)
        yield Form(f"{update})", T, [T, T], lambda x, y: x, **bounds)
    own = "((volatile global atomic_half *)in_global + i % 2)"
    exchange = f"(atomic_store({own}, x), atomic_exchange({own}, y)"
    yield Form(f"{exchange})", "half", ["half"] * 2, lambda x, y: x, widths=(1,))
    yield Form(
        f"{exchange}, atomic_load({own}))", "half", ["half"] * 2, lambda x, y: y, widths=(1,)
    )
