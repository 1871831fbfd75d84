"""The forms, grouped into programs."""

from dataclasses import dataclass

from conformance.builtins import floats, integers
from conformance.builtins.form import Form
from conformance.builtins.values import DTYPES, FLOATS, INTEGERS


@dataclass(frozen=True)
class Program:
    forms: list[Form]
    options: tuple[str, ...] = ()


_FAMILIES = {
    floats.math: FLOATS,
    floats.two_results: FLOATS,
    floats.common: FLOATS,
    floats.geometric: FLOATS,
    integers.integer: INTEGERS,
    integers.relational: DTYPES,
    integers.conversions: DTYPES,
    integers.vector_data: DTYPES,
    integers.shuffles: DTYPES,
}
_LONG = (floats.math, floats.two_results)


def _in_parts(name: str, forms: list[Form], size: int) -> dict[str, Program]:
    """The driver's time grows faster than a program does."""
    parts = [forms[start : start + size] for start in range(0, len(forms), size)]
    return {name + f"-{n}" * (len(parts) > 1): Program(part) for n, part in enumerate(parts, 1)}


# These need nothing of the GPU but what machine.h declares.
PORTABLE = {
    **{
        name: program
        for family, types in _FAMILIES.items()
        for T in types
        for name, program in _in_parts(
            f"{family.__name__}/{T}", list(family(T)), 12 if family in _LONG else 100
        ).items()
    },
    "vector_data/half": Program(list(integers.halves())),
    "math/approximate": Program(list(floats.approximate())),
}

PROGRAMS = {
    **PORTABLE,
    "options/relaxed": Program(list(floats.relaxed()), ("-cl-fast-relaxed-math",)),
    "options/flushed": Program(list(floats.flushed()), ("-cl-denorms-are-zero",)),
    "options/rounded": Program(
        list(floats.correctly_rounded()), ("-cl-fp32-correctly-rounded-divide-sqrt",)
    ),
    "options/unoptimised": Program(
        [*floats.common("float"), *floats.geometric("float"), *integers.integer("short")],
        ("-cl-opt-disable", "-g"),
    ),
}
