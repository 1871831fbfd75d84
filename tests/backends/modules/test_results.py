"""What a module computes on AMD and NVIDIA, and what its images keep."""

import json
import re
import shutil
import struct

import numpy as np
import pyopencl as cl
import pytest

import clkiln
from conformance.cases import captured_stdout
from conformance.launch import Buffer, Launch, Local, run_once
from conformance.producers import by_clkiln
from tests.backends.modules.making import (
    AMD,
    CONSTANTS,
    HERE,
    IDS,
    NEEDS_OCLOC,
    OPTIONS,
    compiled,
    image,
    operated,
    run,
    written,
)

EXPECTED = {
    "pointers": 41033 + (IDS ^ 15) + np.where(IDS & 1, 1000, IDS & 48),
    "variables": 5 * np.array([2, 3, 5, 7])[IDS % 4],
    "atomics": np.array([2016, 0, -63, 9, 0, 255] + [0] * 58),
    "groups": (IDS // 16 * 256 + 120) * 100 + (IDS ^ 1),
    "halves": (np.maximum(IDS / 2, 3).astype(np.float16) + np.float16(2048)).astype(int),
}


def check_everything(queue, bundle):
    for kernel, expected in EXPECTED.items():
        assert run(queue, bundle, kernel) == expected.tolist(), kernel
    record = np.frombuffer(struct.pack("<b7xd3h2x", -3, 5000.5, 100, 200, 300), np.uint8)
    table, three = Buffer(np.int32([0, 40000])), np.float32([0, 0, 20, 0])
    got = run(queue, bundle, "arguments", record, Local(64), table, np.int8([-7]), three)
    assert got == (45110 + IDS % 3 * 100).tolist()
    with captured_stdout() as printed:
        run(queue, bundle, "prints")
        queue.finish()
        printed.seek(0)
        assert printed.read() == b"5 ok 2.50 1,5\n"


def test_a_module_gives_its_results(interpreter, bundle):
    check_everything(interpreter, bundle)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("producer", ["spirv", "clang", pytest.param("ocloc", marks=NEEDS_OCLOC)])
def test_so_does_each_producers(interpreter, tmp_path, producer, level):
    path = compiled(
        tmp_path, "k", (HERE / "everything.cl").read_text(), producer, [*OPTIONS, level]
    )
    built = clkiln.build(path, tmp_path / "k.clbin", targets=[AMD, "sm_50"], options=level)
    check_everything(interpreter, built)


@pytest.mark.gpu
def test_modules_run_on_nvidia(on_gpu, module):
    def build(folder):
        clkiln.build(module, folder / "k.clbin", targets="nvidia")
        clkiln.build(CONSTANTS, folder / "late.clbin", targets="nvidia", late=LATE)

    folder, queue = on_gpu(build)
    check_everything(queue, folder / "k.clbin")
    assert run(queue, folder / "late.clbin", values=VALUES)[:4] == [-4, 99, 8, 6]
    pixels = np.arange(256, dtype=np.float32).reshape(8, 8, 4)
    source, target = (cl.image_from_array(queue.context, pixels, 4, mode) for mode in "rw")
    sampler = cl.Sampler(queue.context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
    out, got = cl.Buffer(queue.context, 0, 256), np.zeros(64, np.int32)
    kernel = cl.Kernel(clkiln.load(queue.context, folder / "k.clbin"), "images")
    kernel(queue, (64,), (16,), out, source, sampler, target)
    cl.enqueue_copy(queue, got, out)
    assert got.tolist() == (4 * IDS + 8).tolist()


def test_nvidias_kernels_have_the_parameters_and_accesses_of_source(bundle, tmp_path):
    source = clkiln.build(HERE / "everything.cl", tmp_path / "k", targets="sm_90", options=OPTIONS)
    theirs, ours = (image(one, "compute_80").decode() for one in (source, bundle))
    for pattern in (r"\.entry[^{]*", r"\b(?:tex|sust|txq|atom|membar)\.[\w.]+"):
        assert sorted(re.findall(pattern, ours)) == sorted(re.findall(pattern, theirs)) != []


def test_a_plain_build_names_no_helper(module, bundle):
    assert b"secret_helper" in module.read_bytes()
    for target in (AMD, "sm_90", "compute_80"):
        assert not re.search(rb"secret|__clkiln", image(bundle, target))
    assert b"secret" not in bundle.read_bytes()


@pytest.mark.slow
def test_strip_takes_the_arguments_names_too(module, bundle, tmp_path):
    stripped = clkiln.build(module, tmp_path / "k.clbin", targets=[AMD, "sm_90"], strip=True)
    for name in (b"three", b"record"):
        assert name in bundle.read_bytes()
        assert name not in stripped.read_bytes()


@pytest.mark.slow
def test_processors_that_share_work_get_their_own_code(module, tmp_path):
    together = clkiln.build(module, tmp_path / "all", targets="gfx906,gfx1030,gfx1031,gfx1101")
    alone = clkiln.build(module, tmp_path / "one", targets="gfx1031")
    assert image(together, "gfx1031") == image(alone, "gfx1031")


def test_analyze_has_the_lines_of_a_module_with_debug_data(cli, tmp_path):
    text = "kernel void k(global int *out)\n{\n    out[get_global_id(0)] *= 77;\n}\n"
    by_clkiln(written(tmp_path, "k.cl", text), tmp_path / "k.spv", ["-g"])
    shown = cli("analyze", "k.spv", "-t", AMD, "--listing", "--json").stdout
    assert '"line": 3' in json.dumps(json.loads(shown))


LATE = ["SPEC_1:int", "SPEC_2:float", "SPEC_3:bool", "SPEC_4:ulong"]
VALUES = {"SPEC_1": -5, "SPEC_2": 99.5, "SPEC_3": False, "SPEC_4": 6 << 32}


def test_variants_set_specialization_constants(interpreter, tmp_path):
    shutil.copy(CONSTANTS, tmp_path / "k.spvasm")
    project = f"""sources = "k.spvasm"
        targets = "{AMD}"
        options = "-DSPEC_2=bytes:0000c742"
        variants = {{ SPEC_1 = [-5, 4000000000], SPEC_3 = [false] }}"""
    built = clkiln.build(written(tmp_path, "clkiln.toml", project), tmp_path / "k.clbin")
    assert run(interpreter, built, variant="SPEC_1=-5,SPEC_3=0")[:4] == [-4, 99, 8, 3]
    assert run(interpreter, built, variant="SPEC_1=4000000000,SPEC_3=0")[0] == 4000000001 - 2**32


@pytest.mark.parametrize("target", [AMD, pytest.param("spirv", marks=pytest.mark.slow)])
def test_specialization_constants_can_be_late(request, tmp_path, target):
    queue = request.getfixturevalue("interpreter" if target == AMD else "pocl")
    built = clkiln.build(CONSTANTS, tmp_path / "k.clbin", targets=[target, "sm_90"], late=LATE)
    assert run(queue, built, values=VALUES)[:4] == [-4, 99, 8, 6]


def test_contraction_off_holds_on_nvidia(tmp_path):
    kernel = "kernel void {}(global float *p) {{ {} p[0] = p[1] * p[2] + p[3]; }}\n"
    text = kernel.format("exact", "\n#pragma OPENCL FP_CONTRACT OFF\n")
    text += kernel.format("fused", "\n#pragma clang fp contract(fast)\n")
    built = clkiln.build(compiled(tmp_path, "k", text), tmp_path / "k", targets="compute_70")
    _, exact, fused = image(built, "compute_70").decode().split(".entry")
    assert "mul.rn.f32" in exact
    assert "fma" not in exact
    assert "mul.rn.f32" not in fused


@pytest.mark.slow
def test_intels_shuffles_and_blocks_run_anywhere(interpreter, tmp_path):
    text = """#pragma OPENCL EXTENSION cl_intel_subgroups : enable
    kernel void k(global uint *out) {
        uint id = get_global_id(0), down = intel_sub_group_shuffle_down(id, id + 100, 3);
        uint up = intel_sub_group_shuffle_up(id + 200, id, 2);
        up = intel_sub_group_shuffle_xor((uint2)up, 1).y;
        intel_sub_group_block_write2(out, (uint2)(down, up));
        out[id] += intel_sub_group_block_read2(out).y * 1000; }"""
    built = clkiln.build(compiled(tmp_path, "k", text, "spirv"), tmp_path / "k", targets=AMD)
    launch = Launch("k", (32,), (32,), [Buffer(np.zeros(64, np.int32), output=True)])
    (got,) = run_once(interpreter, clkiln.load(interpreter.context, built), launch)
    up = np.r_[230, 231, 0:30][IDS[:32] ^ 1]
    assert got.tolist() == [*(np.r_[3:32, 100:103] + up * 1000), *up]


GIVEN = np.where(IDS % 11 == 7, IDS % 3 + 2, 1)
COLLECTIVES = (
    'OpCapability GroupUniformArithmeticKHR OpExtension "SPV_KHR_uniform_group_instructions"'
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("%y = OpGroupIMulKHR %int %work InclusiveScan %x", GIVEN.cumprod()),
        ("%y = OpGroupBitwiseXorKHR %int %work Reduce %x", [np.bitwise_xor.reduce(GIVEN)] * 64),
        ("%y = OpGroupIMulKHR %int %sub Reduce %x", GIVEN.reshape(2, 32).prod(1).repeat(32)),
        (
            "%f = OpConvertSToF %float %x %g = OpGroupFMulKHR %float %work ExclusiveScan %f "
            "%y = OpConvertFToS %int %g",
            GIVEN.cumprod() // GIVEN,
        ),
        (
            "%b = OpIEqual %bool %x %one %g = OpGroupLogicalAndKHR %bool %work ExclusiveScan %b "
            "%y = OpSelect %int %g %one %zero",
            IDS <= 7,
        ),
        (  # two ways to one block have one value in SPIR-V, and two in LLVM
            "OpSwitch %x %other 2 %end 3 %end %other = OpLabel OpBranch %end %end = OpLabel "
            "%y = OpPhi %int %zero %entry %x %other",
            np.where(np.isin(GIVEN, [2, 3]), 0, GIVEN),
        ),
        ("%n = OpISub %int %zero %x %y = OpSMod %int %n %sub", -GIVEN % 3),
        ("%u = OpShiftLeftLogical %int %x %unset %y = OpBitwiseAnd %int %u %zero", [0] * 64),
    ],
    ids=range(8),
)
def test_what_only_spirv_can_say(interpreter, tmp_path, operation, expected):
    capabilities = COLLECTIVES * ("KHR" in operation)
    got = operated(interpreter, tmp_path, GIVEN, operation, capabilities)
    assert got == list(map(int, expected))


ANY_WIDTH = (
    "OpCapability ArbitraryPrecisionIntegersINTEL "
    'OpExtension "SPV_INTEL_arbitrary_precision_integers"'
)


@pytest.mark.parametrize(
    ("bits", "literal"), [(33, "29"), pytest.param(128, "!29 !0 !0 !0", marks=pytest.mark.slow)]
)
def test_integers_may_have_any_width(interpreter, tmp_path, bits, literal):
    types = f"%wide = OpTypeInt {bits} 0 %far = OpConstant %wide {literal}"
    operation = """%w = OpUConvert %wide %x %up = OpShiftLeftLogical %wide %w %far
        %down = OpShiftRightLogical %wide %up %far %y = OpUConvert %int %down"""
    got = operated(interpreter, tmp_path, IDS, operation, ANY_WIDTH, types)
    assert got == [one % 2 ** (bits - 29) for one in range(64)]


@pytest.mark.slow
@NEEDS_OCLOC
def test_a_constant_of_128_bits_survives_the_assembly(interpreter, cli, tmp_path):
    text = "kernel void k(global int *o) { *o = (o[1] + 9) * 0x9E3779B97F4A7C15ULL >> 60; }"
    compiled(tmp_path, "k", text, "ocloc")
    cli("build", "k.spv", "-t", "spirv", "--emit", "spvasm")
    built = clkiln.build(tmp_path / "k.spirv.spvasm", tmp_path / "k", targets=[AMD, "sm_90"])
    assert run(interpreter, built)[0] == 9 * 0x9E3779B97F4A7C15 >> 60


def test_what_producers_are_known_to_leave_is_passed_over(interpreter, tmp_path):
    """A capability without its extension, and debug instructions that refer ahead."""
    start = """OpCapability FPFastMathModeINTEL OpExtension "SPV_KHR_non_semantic_info"
        %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.200\""""
    types = "%member = OpExtInst %void %debug 10 %whole %whole = OpExtInst %void %debug 0"
    got = operated(interpreter, tmp_path, IDS, "%y = OpIAdd %int %x %one", start, types)
    assert got == (IDS + 1).tolist()


def test_source_beside_a_module_is_still_what_a_gpu_gets(tmp_path):
    source = written(tmp_path, "constants.cl", "kernel void k(global int4 *out) { *out = 4242; }")
    built = clkiln.build([source, CONSTANTS], tmp_path / "k.clbin", targets="compute_70,spirv")
    assert b"4242" in image(built, "compute_70")
    assert struct.pack("<f", 2.5) in image(built, "spirv")
