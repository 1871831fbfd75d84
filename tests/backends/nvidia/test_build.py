"""What the options do to the code, and what is refused."""

import re
from pathlib import Path

import pytest

import clkiln
from clkiln.bundle.errors import Error
from clkiln.bundle.reader import Bundle

DIVIDE = "kernel void k(global float *o) { o[0] = o[1] / (o[2] + sqrt(o[3]) * o[4]); }"
IMAGE = "const sampler_t s = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP;"


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", ["div.full.f32", "sqrt.approx.f32", "fma.rn.f32"]),
        ("-cl-mad-enable", ["fma.rn.f32"]),
        ("-cl-fp32-correctly-rounded-divide-sqrt", ["div.rn.f32", "sqrt.rn.f32"]),
        ("-cl-denorms-are-zero", ["div.full.ftz.f32", "fma.rn.ftz.f32"]),
        ("-cl-fast-relaxed-math", ["rcp.approx.ftz.f32", "sqrt.approx.ftz.f32"]),
        ("-g", [".loc"]),
        ("-g -cl-opt-disable", [", debug", ".debug_info"]),
    ],
)
def test_options_choose_instructions(build, options, wanted):
    text = build(DIVIDE, options=options).ptx
    assert [word for word in wanted if word not in text] == []


def test_contraction_can_be_switched_off(build):
    text = build(f"#pragma OPENCL FP_CONTRACT OFF\n{DIVIDE}").ptx
    assert "fma" not in text
    assert "mul.rn.f32" in text  # without .rn, ptxas would fuse it


def test_registers_are_limited_and_reported(cli, tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global float16 *o) { float16 a = o[0], b = o[1], c = o[2], d = o[3];"
        " barrier(CLK_GLOBAL_MEM_FENCE); o[0] = a * b + c * d; }"
    )
    command = "build", "k.cl", "-t", "sm_90", "-cl-nv-verbose", "--emit", "usage,sass"
    assert int(re.search(r"k on sm_90 uses (\d+)", cli(*command).stderr)[1]) > 32
    assert "uses 32 registers" in cli(*command, "-cl-nv-maxrregcount=32").stderr
    assert "Used 32 registers" in (tmp_path / "k.sm_90.usage").read_text()
    assert "STL" in (tmp_path / "k.sm_90.sass").read_text()


def test_the_listing_has_source_lines(cli, tmp_path):
    (tmp_path / "k.cl").write_text(f"\n\n{DIVIDE}")
    cli("build", "k.cl", "-t", "sm_86", "-gline-tables-only", "--emit", "sass")
    assert re.search(r'File ".*k\.cl", line 3', (tmp_path / "k.sm_86.sass").read_text())


def test_the_group_gets_cubins_with_ptx_behind_them(tmp_path):
    (tmp_path / "k.cl").write_text(DIVIDE)
    clkiln.build([tmp_path / "k.cl"], output=tmp_path / "k.clbin", targets=["nvidia"])
    with Bundle.open(tmp_path / "k.clbin") as bundle:
        images = sorted((s.image for s in bundle.program().images), key=lambda i: i.rank)
    assert [image.target for image in images if image.kind == "ptx"] == ["compute_70", "compute_50"]
    assert {"sm_50", "sm_75", "sm_90", "sm_120"} <= {image.target for image in images[:-2]}


def test_attributes_reach_the_driver(build):
    text = build(
        "__attribute__((reqd_work_group_size(8, 4, 1), vec_type_hint(uint4)))" + DIVIDE
    ).ptx
    assert ".reqntid 8, 4, 1" in text
    assert '"k", "vec_type_hint(uint4) reqd_work_group_size(8,4,1)"' in text


def test_inline_ptx_gets_the_oldest_version_that_has_it(build):
    source = 'kernel void k(global int *o) { asm("redux.sync.add.s32 %0, 1, -1;" : "=r"(*o)); }'
    assert ".version 7.0\n.target sm_80" in build(source, "sm_80").ptx
    with pytest.raises(Error, match=r"redux.* requires \.target sm_80"):
        build(source, "sm_75")


@pytest.mark.parametrize(
    "source",
    [
        "constant int WARP_SZ[] = {3, 4}; kernel void exit(global int *o) { *o = WARP_SZ[*o]; }",
        "constant int größe[] = {3, 4}; kernel void add(global int *o) { *o = größe[*o]; }",
        IMAGE + "kernel void k(image2d_t a, image2d_t b, global float4 *o, int c)"
        "{ *o = c ? read_imagef(a, s, (int2)0) : read_imagef(b, s, (int2)0); }",
        IMAGE
        + "kernel void inner(image2d_t a, global float4 *o) { *o = read_imagef(a, s, (int2)0); }"
        "kernel void k(global float4 *o, image2d_t a) { inner(a, o); }",
    ],
)
@pytest.mark.parametrize("options", ["", "-O0 -g"])
def test_awkward_programs_assemble(build, source, options):
    assert build(source, options=options).cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("kernel void k(read_only pipe int p) {}", "the kernel k takes a pipe"),
        ("int f(void); kernel void k(global int *o) { *o = f(); }", "undefined function .* 'f'"),
        ('kernel void vprintf(int n) { printf("%d", n); }', "has a kernel's name"),
        (
            "int f(image2d_t i, int n) { return n ? f(i, n - 1) * f(i, n / 2) : get_image_width(i);"
            "} kernel void k(global int *o, image2d_t i) { *o = f(i, *o); }",
            "1:.*to a recursive function",
        ),
        (
            "#pragma OPENCL EXTENSION cl_khr_subgroup_non_uniform_vote : enable\n"
            "int f(int n) { return n ? f(n - 1) * 2 : sub_group_elect(); }"
            "kernel void k(global int *o) { *o = f(*o); }",
            "2:.*a recursive function cannot vote",
        ),
        (
            "kernel void k(global float4 *o) {\n*o = __builtin_elementwise_sin(*o); }",
            "2:.*lack this",
        ),
        ("kernel void k(global float *o) {\n*o = __builtin_lroundf(*o); }", "2:.*lack this"),
        ("kernel void WARP_SZ(global int *o) { *o = 1; }", "1:.*cannot name a kernel 'WARP_SZ'"),
        ("kernel void größe(global int *o) { *o = 1; }", "1:.*cannot name a kernel 'größe'"),
        (
            f'kernel void k(global int *o) {{ printf(*o ? "%d" : "%x"{", 1" * 33}); }}',
            "over 32 arguments need a format",
        ),
        (
            "constant int t[20000] = {1}; kernel void k(global int *o) { *o = t[*o]; }",
            "constants need 80000 bytes",
        ),
        (
            "kernel void k(global int *o) { local int t[20000]; t[*o] = 1; *o = t[o[1]]; }",
            "80000 bytes of local memory",
        ),
    ],
)
def test_refusals_name_the_file_and_the_cause(build, source, message):
    with pytest.raises(Error, match=rf"k\.cl:.*{message}"):
        build(source, options="-cl-std=CL2.0")


@pytest.mark.parametrize(("more", "calls"), [("", 1), (" %d", 2)])
def test_the_driver_is_given_32_values_at_a_time(build, more, calls):
    source = f'kernel void k(int16 v) {{ printf("%v16hld %% %v16hld{more}\\n", v, v, 7); }}'
    ptx = build(source, options="-w").ptx
    assert len(re.findall(r"call\S* \(\w+\),\s+vprintf", ptx)) == calls


def test_a_bounds_check_is_one_comparison_and_a_byte_a_field(build):
    ptx = build(
        "kernel void k(global uchar4 *in, global float4 *out, int x, int n)"
        "{ if (x >= 0 && x < n) *out = convert_float4(in[x]); }"
    ).ptx
    assert re.findall(r"setp\.\w+\.(\w+)|(max\.s32)", ptx) == [("", "max.s32"), ("u32", "")]
    assert set(re.findall(r"bfe\.u32.*, (\d+), 8;", ptx)) == {"8", "24"}


def test_a_pixel_is_converted_as_a_word_and_saturated_in_one_step(build):
    ptx = build("kernel void k(global uchar *x) { *x = convert_uchar_sat_rte(*x * 0.3f); }").ptx
    assert re.findall(r"cvt\.r\S+", ptx) == ["cvt.rn.f32.u32", "cvt.rni.sat.u8.f32"]


def test_divisions_by_one_value_share_one_reciprocal(build):
    ptx = build((Path(__file__).parents[2] / "faults/repeated_divisor.cl").read_text()).ptx
    assert re.findall(r"(?:div|rem)\.[su]32", ptx) == ["div.u32"] * 3


@pytest.mark.parametrize("options", ["-cl-denorms-are-zero", "-cl-fast-relaxed-math"])
@pytest.mark.parametrize("value", ["fabs({})", "-{}", "-fabs({})", "copysign({}, -1.f)"])
def test_a_sign_changes_alike_however_the_bits_are_used(build, options, value):
    """LLVM does it with integers in some places, and a version's need not be its kernel's."""
    one, four = value.format("f[1]"), value.format("v[1]").replace("-1.f", "(float4)-1")
    body = f"f[0] = {one}; f[2] = as_int(f[3] > 0 ? {one} : 1) | 1; v[0] = {four};"
    text = build(
        f"kernel void k(global float *f, global float4 *v) {{ {body} }}", options=options
    ).ptx
    assert "setp.gt.ftz.f32" in text and "abs.ftz" not in text and "neg.ftz" not in text
