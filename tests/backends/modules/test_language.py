"""A module keeps the language's rules, and the constants that its producer assumed."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

import clkiln
from clkiln.compiler.formats import spirv
from conformance.random.execution import common_features
from conformance.random.judging import Judge
from tests.backends.modules.making import (
    AMD,
    IDS,
    NEEDS_OCLOC,
    OPTIONS,
    compiled,
    image,
    operated,
    run,
)
from tests.faults import forgiven

INT_MIN, INT_MAX = -(2**31), 2**31 - 1
OCLOC = pytest.param("ocloc", marks=[NEEDS_OCLOC, pytest.mark.slow])

FORGIVEN = """int pick(int unset, int use) { return use ? unset : 4; }
#define BODY \\
    int zero = out[63], most = INT_MAX + zero, unset; \\
    if (get_global_id(0)) return; \\
    out[0] = most + 1 > most; out[1] = 0 * (7 / zero) + (zero == 0); out[2] = pick(unset, zero); \\
    out[3] = ((int2)0 ? (int2)most % 0 : (int2)5).y; out[4] = most / 0 & 0 | 6;
kernel void k(global int *out) { BODY }
kernel void called(global int *out) { BODY }
kernel void caller(global int *out) { called(out); }"""


def check_forgiven(queue, bundle):
    for kernel in ("k", "called", "caller"):
        assert run(queue, bundle, kernel)[:5] == [0, 1, 4, 5, 6], kernel


@pytest.mark.parametrize("producer", ["clang", OCLOC])
@pytest.mark.parametrize("level", ["-O3", pytest.param("-O0 -g", marks=pytest.mark.slow)])
def test_a_module_is_forgiven_as_source_is(interpreter, tmp_path, producer, level):
    path = compiled(tmp_path, "k", FORGIVEN, producer)
    check_forgiven(interpreter, clkiln.build(path, tmp_path / "k", targets=AMD, options=level))


def test_a_value_that_is_dropped_takes_nothing_with_it(interpreter, tmp_path):
    """Operands may be constants that no producer saw, once they are specialised."""
    divisions = [f"Op{name} %int {{}} %none" for name in ("UDiv", "SDiv", "UMod", "SRem", "SMod")]
    shifts = ("LeftLogical", "RightLogical", "RightArithmetic")
    forms = [*divisions, *(f"OpShift{name} %int {{}} %far" for name in shifts)]
    values = [form.format(first) for form in forms for first in ("%x", "%sub")]
    values += ["OpUDiv %int %x %same", "OpSDiv %int %least %minus", "OpConvertFToS %int %huge"]
    types = """%none = OpSpecConstant %int 0 %far = OpSpecConstant %int 40
        %least = OpConstant %int 0x80000000 %minus = OpConstant %int 0xffffffff
        %huge = OpConstant %float 1e20"""
    lines = ["%same = OpISub %int %x %x %sum0 = OpIAdd %int %x %zero"]
    lines += (
        f"%v{at} = {value} %no{at} = OpBitwiseAnd %int %v{at} %zero "
        f"%one{at} = OpBitwiseOr %int %no{at} %one %sum{at + 1} = OpIAdd %int %sum{at} %one{at}"
        for at, value in enumerate(values)
    )
    lines.append(f"%y = OpIAdd %int %sum{len(values)} %zero")
    got = operated(interpreter, tmp_path, IDS, "\n".join(lines), types=types)
    assert got == (IDS + len(values)).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("family", forgiven.FAMILIES, ids=lambda family: family.name)
def test_the_rules_hold_for_what_clang_leaves_in_a_module(interpreter, tmp_path, family):
    kernels = dict(family.kernels)
    kernels.pop("memory_true_byte", None)  # the module itself tests the lowest bit
    family, options = replace(family, kernels=kernels), [*family.options.split(), "-w"]
    path = compiled(tmp_path, "k", family.text, options=options)
    built = clkiln.build(path, tmp_path / "k.clbin", targets=AMD, options=options)
    assert not family.wrong(interpreter, built)


@pytest.mark.slow
@pytest.mark.parametrize("producer", ["clang", OCLOC])
def test_no_random_kernel_asks_another_producer_for_a_quotient_of_constants(producer):
    def verdict(features):
        with closing(Judge(features, f"interpreter:{AMD}", timeout=300)) as judge:
            (finding,) = judge.judge([2197], [target], with_driver=False)
        return finding.verdict

    features = common_features([target := f"{AMD}+{producer}"], ["sub_groups"])
    assert verdict(features) == "right"
    assert verdict(replace(features, constant_quotients=True)) == "wrong"


def exponents():
    """Stores the header's two values, and then `ilogb` of 0, a NaN and 8 in each type."""
    lanes = {"": "", "2": ".y", "3": ".z", "4": ".w", "8": ".s7", "16": ".sf"}
    values = ["FP_ILOGB0", "FP_ILOGBNAN"] + [
        f"ilogb(({type_}{width}){x}){lanes[width]}"
        for type_ in ("half", "float", "double")
        for width in lanes
        for x in ("zero", "nan", "eight")
    ]
    stores = "".join(f"out[{at}] = {value};\n" for at, value in enumerate(values))
    return f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global int *out) {{
        if (get_global_id(0)) return;
        float zero = out[63], nan = as_float(out[63] | 0x7fc00000), eight = zero + 8;
        {stores} }}"""


EXPONENTS = exponents()


def as_sycl(path):
    """DPC++ states this language, and on Linux it has INT_MIN for both values."""
    data = path.read_bytes()
    stated = spirv.Op.SOURCE, [spirv.OPENCL_CPP, 100000]
    body = (stated if one[0] == spirv.Op.SOURCE else one for one in spirv.instructions(data))
    (other := path.with_stem("sycl")).write_bytes(spirv.encode(data, body))
    return other


def check_exponents(queue, bundle, of_nan=INT_MAX):
    assert run(queue, bundle)[:56] == [INT_MIN, INT_MAX, *[INT_MIN, of_nan, 3] * 18]


@pytest.mark.parametrize(
    "producer", ["clang", pytest.param("spirv", marks=pytest.mark.slow), OCLOC]
)
def test_ilogb_gives_what_the_producers_header_says(interpreter, tmp_path, producer):
    path = compiled(tmp_path, "k", EXPONENTS, producer, OPTIONS)
    check_exponents(interpreter, clkiln.build(path, tmp_path / "k", targets=AMD))


@pytest.mark.slow
def test_ilogb_gives_sycl_its_own_value(interpreter, tmp_path):
    path = as_sycl(compiled(tmp_path, "k", EXPONENTS))
    check_exponents(interpreter, clkiln.build(path, tmp_path / "k", targets=AMD), INT_MIN)


def test_nvidias_own_ilogb_does_not_show(tmp_path):
    text = "kernel void k(global int *o) { *o = 70 + (ilogb((double2)NAN).y == FP_ILOGBNAN); }"
    path = compiled(tmp_path, "k", text)
    for module, stored in ((path, b"71"), (as_sycl(path), b"70")):
        built = clkiln.build(module, tmp_path / "k", targets="compute_70")
        assert re.findall(rb" (7[01]);", image(built, "compute_70")) == [stored]


@pytest.mark.gpu
def test_the_same_holds_on_nvidia(on_gpu):
    def build(folder):
        exponent = compiled(folder, "exponents", EXPONENTS)
        for path in (compiled(folder, "forgiven", FORGIVEN), exponent, as_sycl(exponent)):
            clkiln.build(path, path.with_suffix(".clbin"), targets="sm_90")

    folder, queue = on_gpu(build)
    check_forgiven(queue, folder / "forgiven.clbin")
    check_exponents(queue, folder / "exponents.clbin")
    check_exponents(queue, folder / "sycl.clbin", INT_MIN)
