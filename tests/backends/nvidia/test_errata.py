"""What shows of LLVM's and ptxas's faults with no GPU. tests/faults has the runs."""

import re
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import clkiln
from conformance.devices import open_queue
from tests.backends.nvidia import families

FAULTS = Path(__file__).parents[2] / "faults"
ALIGNED_ARGUMENT = """
typedef struct { long values[8]; long16 aligned; } record;
kernel void k(global long *out, record given) {
    out[get_global_id(0)] = given.values[get_global_id(0) % 8];
}
"""
# Beside a constant pointer, the program's own constants are in global memory.
COPIED_CONSTANT = """
typedef union { ulong4 words; uchar bytes[32]; } block;
kernel void k(global block *out, constant uchar *index) {
    block own = {(ulong4)(1, 2, 3, 4)};
    uchar picked = own.bytes[*index % 32];
    out[0] = own;
    out[1].words = picked;
}
"""


def emitted(cli, folder, text, stage):
    (folder / "k.cl").write_text(text)
    cli("build", "k.cl", "-t", "sm_90", "-cl-std=CL2.0", "--emit", stage)
    return (folder / f"k.sm_90.{stage}").read_text()


def test_a_3_vector_has_four_lanes_in_a_table(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "tables_of_3_vectors.cl").read_text(), "ptx")
    assert "bytes$[16] = {1, 2, 3, 0, 0, 0, 0, 0, 4, 5, 6, 0, 7, 8, 9};" in text


def listings(cli, folder, family, stage, target="sm_90", level="-O3"):
    """Of each kernel."""
    (folder / "k.cl").write_text(family.text)
    cli("build", "k.cl", "-t", target, "-cl-std=CL2.0", "-w", level, "--emit", stage)
    text = (folder / f"k.{target}.{stage}").read_text()
    _, *parts = re.split(rf"(?m)^(?:\.entry |\.text\.)({family.name}_\w+)", text)
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    assert set(found) == set(family.kernels)
    return found


def test_low_bits_are_stored_and_not_converted(cli, tmp_path):
    found = listings(cli, tmp_path, families.low_bits(), "sass")
    assert not [name for name, text in found.items() if "F2I" in text]


def test_no_float_is_converted_as_a_truth_value(cli, tmp_path):
    found = listings(cli, tmp_path, families.truths(), "sass")
    ones = r"SEL R\d+, RZ, (1|1\.875|0x3c00),"
    assert not [name for name, text in found.items() if re.search(ones, text)]


@pytest.mark.parametrize("target", ["sm_90", pytest.param("sm_50", marks=pytest.mark.slow)])
def test_no_unsigned_integer_is_converted_as_signed(target, cli, tmp_path):
    found = listings(cli, tmp_path, families.signs(), "sass", target)
    assert not [name for name, text in found.items() if re.search(r"I2F\S*\.S(8|16)", text)]


def test_a_computed_float_is_converted_as_it_is(cli, tmp_path):
    source = "kernel void k(global float *x, global double *y) { *y = x[1] > 0 ? x[2] * 3 : 0; }"
    assert "not.b32" not in emitted(cli, tmp_path, source, "ptx")


def test_no_short_is_negated_in_16_bits(cli, tmp_path):
    text = "".join(listings(cli, tmp_path, families.shorts(), "ptx").values())
    assert "neg.s32" in text
    assert not re.findall(r"(?:neg|abs|sub)\.s16", text)


def test_a_compared_minimum_is_taken_in_32_bits(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "short_maximum_compared.cl").read_text(), "ptx")
    assert set(re.findall(r"min\.[su]\d+", text)) == {"min.u32"}


def test_a_vote_takes_a_test_against_zero(cli, tmp_path):
    source = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n"
    source += "kernel void k(global int2 *x) { x[1] = sub_group_any(any(*x == (int2)(3, 5))); }"
    text = emitted(cli, tmp_path, source, "ptx")
    assert text.count("vote.") == len(re.findall(r"setp\.ne\.s32 .*, 0;\s*vote\.", text)) > 0


def test_a_helper_takes_the_address_of_no_argument(cli, tmp_path):
    text = emitted(cli, tmp_path, families.structs().text, "ptx")
    assert "call.uni" in text
    assert not re.search(r"mov\.b64.*\$_param", text)


def test_an_extreme_is_computed_whole(cli, tmp_path):
    found = listings(cli, tmp_path, families.low_halves(), "sass")
    assert not [name for name, text in found.items() if not re.search(r"DADD R\d+, .*-RZ", text)]


def test_an_extreme_that_is_used_whole_costs_nothing_more(cli, tmp_path):
    source = "kernel void k(global double *x) { x[0] = fabs(fmax(x[1], x[2])) * fmin(x[3], 1); }"
    assert "add.rn.f64" not in emitted(cli, tmp_path, source, "ptx")


def test_no_constant_is_read_by_its_name(cli, tmp_path):
    text = "".join(listings(cli, tmp_path, families.constants(), "ptx").values())
    assert "[%table" in text
    assert not re.search(r"ld\.const.*\[[^%]", text)


def test_a_constant_is_read_through_its_address(cli, tmp_path):
    text = emitted(cli, tmp_path, COPIED_CONSTANT, "sass")
    loads = re.findall(r"LDG\.E\.(?:64|128)\S*", text)
    assert loads and all(load.endswith(".CONSTANT") for load in loads)


@pytest.mark.parametrize("family", [families.retries, families.assembled_retries])
@pytest.mark.parametrize(
    "target",
    ["sm_90", *(pytest.param(f"sm_{n}", marks=pytest.mark.slow) for n in (50, 61, 75, 86, 120))],
)
def test_no_loop_of_retries_starts_where_another_does(family, target, cli, tmp_path):
    found = listings(cli, tmp_path, family(), "sass", target, "-O1")
    assert any("CAS" in text for text in found.values())
    for name, text in found.items():
        jumps = re.finditer(r"BRA\S* .*`\((\S+)\)", text)
        back = [jump[1] for jump in jumps if f"\n{jump[1]}:" in text[: jump.start()]]
        assert len(back) == len(set(back)), name


@pytest.mark.parametrize("family", [families.rings, families.names, families.recursion])
@pytest.mark.parametrize(
    "options", ["--strip -Werror", pytest.param("-O0 -g", marks=pytest.mark.slow)]
)
def test_the_siblings_assemble(family, options, cli, tmp_path):
    (tmp_path / "k.cl").write_text(family().text)
    built = cli("build", "k.cl", "-t", "sm_90", "-cl-std=CL2.0", *options.split())
    assert "extern" not in built.stderr


@pytest.mark.slow
@pytest.mark.parametrize("family", families.PORTABLE)
def test_the_siblings_are_right_on_amd_too(family, tmp_path):
    bundle = family().build(tmp_path, ["gfx1100"])
    assert not family().wrong(open_queue("interpreter:gfx1100"), bundle)


@pytest.mark.gpu
@pytest.mark.parametrize("family", families.FAMILIES)
def test_the_siblings_are_right_on_the_gpu(family, on_gpu):
    assert not family().wrong_on_gpu(on_gpu)


def test_an_argument_is_indexed_by_adding(cli, tmp_path):
    text = emitted(cli, tmp_path, ALIGNED_ARGUMENT, "ptx")
    assert ".param .align 128" in text
    assert "\tor.b64" not in text


@pytest.mark.gpu
@pytest.mark.parametrize("source", [ALIGNED_ARGUMENT, COPIED_CONSTANT], ids=["aligned", "copied"])
def test_arguments_and_constants_are_read_on_the_gpu(source, on_gpu):
    def build(folder):
        (folder / "k.cl").write_text(source)
        clkiln.build(folder / "k.cl", folder / "k.clbin", targets="sm_90")

    folder, queue = on_gpu(build)
    if source == ALIGNED_ARGUMENT:
        given, wanted = np.arange(1, 33, dtype=np.int64).tobytes(), [1, 2, 3, 4, 5, 6, 7, 8]
    else:
        given = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes([16]))
        wanted = [1, 2, 3, 4, 3, 3, 3, 3]
    out = np.zeros(8, np.int64)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, out.nbytes)
    kernel = cl.Kernel(clkiln.load(queue.context, folder / "k.clbin", cache=False), "k")
    kernel(queue, (8,), None, buffer, given)
    cl.enqueue_copy(queue, out, buffer)
    assert out.tolist() == wanted
