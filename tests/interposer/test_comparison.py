"""The rules by which a check tells rounding from a wrong result."""

import ctypes
import subprocess

import numpy as np
import pytest

from clkiln.bundle.model import KernelEffect
from clkiln.interposer import library

CALLER = """
#include "opencl.h"
#include "parts/bytes.c"
#include "lists.c"
#include "comparison.c"
__attribute__((visibility("default")))
int verdict(void *before, void *wanted, void *got, size_t size, char *type, unsigned effects) {
    const difference found = compare_memory(kiln_span_of(before, size), kiln_span_of(wanted, size),
        kiln_span_of(got, size), &(yardstick){element_named(type), effects, 1});
    return found.wrong ? 2 : !found.is_equal;
}
__attribute__((visibility("default")))
size_t nudged(void *memory, size_t size, char *type, unsigned round) {
    return nudge(memory, size, element_named(type), round);
}
"""
EQUAL, CLOSE, WRONG = range(3)
FLOATS, DOUBLES = KernelEffect.FLOATS, KernelEffect.DOUBLES
BOTH = FLOATS | DOUBLES
REALS = np.random.default_rng(0).normal(size=400)
PIXELS = np.random.default_rng(0).integers(1, 255, 400)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, app):
    folder = tmp_path_factory.mktemp("comparison")
    includes = [word for word in library.write_generated(folder) if str(word).startswith("-I")]
    (folder / "caller.c").write_text(CALLER)
    command = ["cc", "-shared", "-fPIC", "-w", *includes, "caller.c", "-o", "caller.so"]
    only_needed = ["-fvisibility=hidden", "-ffunction-sections", "-Wl,--gc-sections"]
    subprocess.run([*command, *only_needed], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "caller.so"))


@pytest.fixture
def verdict(compiled):
    def verdict(wanted, got, type_name, effects):
        memories = bytes(wanted.nbytes), wanted.tobytes(), got.astype(wanted.dtype).tobytes()
        return compiled.verdict(
            *memories, ctypes.c_size_t(wanted.nbytes), type_name.encode(), effects
        )

    return verdict


def changed(numbers, value, at=5):
    copy = numbers.copy()
    copy[at] = value
    return copy


F32, F16, U8, I32 = (
    REALS.astype("f4"),
    REALS.astype("f2"),
    PIXELS.astype("u1"),
    PIXELS.astype("i4"),
)
MIXED = np.where(np.arange(400) % 2, I32, F32.view("i4"))  # as a struct of a float and an int
TINY = np.float32(REALS * 1e-43)
MARKED = changed(F32, 3e38, slice(100, None))
CASES = {
    "the same": (F32, F32, "float*", FLOATS, EQUAL),
    "rounding": (F32, F32 * 1.000001, "float4*", FLOATS, CLOSE),
    "one float": (F32, changed(F32, F32[5] + 0.003), "float*", FLOATS, WRONG),
    "a few a little": (F32, changed(F32, F32[5] + 0.0005), "float*", FLOATS, CLOSE),
    "all a little": (F32, F32 * 1.0005, "float*", FLOATS, WRONG),
    "cancellation": (changed(F32, 0), changed(F32, 1e-7), "float*", FLOATS, CLOSE),
    "beside markers": (MARKED, changed(MARKED, 9), "float*", FLOATS, WRONG),
    "a NaN": (F32, changed(F32, np.nan), "float*", FLOATS, WRONG),
    "two NaNs": (changed(F32, np.nan), changed(F32, -np.nan), "real*", FLOATS, CLOSE),
    "infinities": (changed(F32, np.inf), changed(F32, -np.inf), "float*", FLOATS, WRONG),
    "tiny": (F32 * 1e-30, F32 * 1.000001e-30, "float*", FLOATS, CLOSE),
    "huge": (REALS * 1e300, REALS * 1.0000000000001e300, "double*", DOUBLES, CLOSE),
    "subnormal": (TINY, np.nextafter(TINY, 1), "float*", FLOATS, CLOSE),
    "subnormal signs": (TINY * 1e4, TINY * -1e4, "float*", FLOATS, WRONG),
    "subnormal, or ints": (TINY, np.nextafter(TINY, 1), "item*", FLOATS, WRONG),
    "padding": (F32, changed(F32, 9, at=7), "float3*", FLOATS, EQUAL),
    "halves": (F16, F16 * 1.001, "half*", FLOATS, CLOSE),
    "halves by another name": (F16, F16 * 1.001, "real*", KernelEffect.HALVES, CLOSE),
    "wrong halves": (F16, F16 * 1.02, "half*", FLOATS, WRONG),
    "doubles": (REALS, REALS * (1 + 1e-13), "real*", DOUBLES, CLOSE),
    "doubles as coarse as floats": (REALS, REALS.astype("f4"), "double*", DOUBLES, WRONG),
    "doubles among floats": (REALS, REALS * (1 + 1e-7), "uchar*", BOTH, CLOSE),
    "real parts": (F32, F32 * np.tile([1.01, 1], 200), "real2*", BOTH, WRONG),
    "no arithmetic": (F32, F32 * 1.000001, "uchar*", 0, WRONG),
    "an int": (I32 + 10**9, changed(I32, I32[5] + 1) + 10**9, "int*", FLOATS, WRONG),
    "a small int": (MIXED, changed(MIXED, MIXED[5] + 2), "item*", FLOATS, WRONG),
    "a negative int": (changed(MIXED, -5), changed(MIXED, -9), "item*", FLOATS, WRONG),
    "one int of a struct": (MIXED, changed(MIXED, MIXED[5] + 1), "item*", FLOATS, WRONG),
    "the float of a struct": (MIXED, changed(MIXED, MIXED[4] + 3, at=4), "item*", FLOATS, CLOSE),
    "a pixel's step": (U8, changed(U8, U8[5] + 1), "uchar*", FLOATS, CLOSE),
    "a pixel's two steps": (U8, changed(U8, U8[5] - 2), "uchar*", FLOATS, WRONG),
    "all pixels' steps": (U8, U8 + 1, "uchar*", FLOATS, WRONG),
    "a pixel that wraps": (changed(U8, 255), changed(U8, 0), "uchar*", FLOATS, WRONG),
    "a step with no floats": (U8, changed(U8, U8[5] + 1), "uchar*", 0, WRONG),
    "the last byte": (U8[:7], changed(U8[:7], 0, at=6), "float*", FLOATS, WRONG),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_rounding_passes_and_nothing_else(verdict, name):
    *given, expected = CASES[name]
    assert verdict(*given) == expected


@pytest.mark.parametrize(
    ("numbers", "name"), [(F16, b"half*"), (F32, b"float*"), (REALS, b"double*")]
)
def test_a_nudge_is_small_and_spares_what_may_be_no_measurement(compiled, numbers, name):
    limits = np.finfo(numbers.dtype)
    spared = [
        0,
        1,
        -37,
        1001,
        2**limits.nmant - 3,
        0.25,
        limits.max,
        limits.smallest_subnormal * 5,
        np.inf,
        np.nan,
    ]
    given = np.concatenate([numbers, -numbers, spared]).astype(numbers.dtype)

    def steps(round_, name=name):
        copy = given.copy()
        compiled.nudged(copy.ctypes, ctypes.c_size_t(copy.nbytes), name, round_)
        return copy.view(f"i{copy.itemsize}") - given.view(f"i{copy.itemsize}")

    first = steps(0)
    assert abs(first).max() <= 16 and (first > 0).sum() > 200 < (first < 0).sum()
    assert not first[800:].any() and (first[:400] == first[400:800]).all()
    assert (steps(1) == -first).all() and (steps(2) != first).any()
    assert not steps(0, b"int*").any() and not steps(0, b"item*").any()
