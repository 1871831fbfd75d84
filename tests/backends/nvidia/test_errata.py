"""What shows of LLVM's and ptxas's faults with no GPU. tests/faults has the runs."""

import re
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import clkiln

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
    assert "bytes[16] = {1, 2, 3, 0, 0, 0, 0, 0, 4, 5, 6, 0, 7, 8, 9};" in text


@pytest.mark.parametrize("name", ["byte_by_pointer", "low_bits_of_double", "narrow_stores"])
def test_low_bits_are_stored_and_not_converted(name, cli, tmp_path):
    assert "F2I" not in emitted(cli, tmp_path, (FAULTS / f"{name}.cl").read_text(), "sass")


def test_a_short_is_negated_in_32_bits(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "negated_short.cl").read_text(), "ptx")
    assert set(re.findall(r"(?:neg|abs)\.s\d+", text)) == {"neg.s32", "abs.s32"}


def test_a_compared_minimum_is_taken_in_32_bits(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "short_maximum_compared.cl").read_text(), "ptx")
    assert set(re.findall(r"min\.[su]\d+", text)) == {"min.u32"}


def test_a_helper_takes_the_address_of_no_argument(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "struct_in_helper.cl").read_text(), "ptx")
    assert "call.uni" in text
    assert not re.search(r"mov\.b64.*spread_param", text)


def test_a_maximum_is_computed_whole(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "low_half_of_maximum.cl").read_text(), "sass")
    assert re.search(r"DADD R\d+, .*-RZ", text)


def test_a_constant_is_read_through_its_address(cli, tmp_path):
    text = emitted(cli, tmp_path, COPIED_CONSTANT, "sass")
    loads = re.findall(r"LDG\.E\.(?:64|128)\S*", text)
    assert loads and all(load.endswith(".CONSTANT") for load in loads)


def test_an_atomic_keeps_its_own_loop(cli, tmp_path):
    text = emitted(cli, tmp_path, (FAULTS / "local_atomic_in_loop.cl").read_text(), "sass")
    assert len(set(re.findall(r"@!?P\d BRA `\((\S+)\)", text))) == 2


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


def test_a_wrapping_index_is_widened_after_each_step(cli, tmp_path):
    source = "kernel void k(global int *x, short step) { short a = *x + step, b = a + step;"
    text = emitted(cli, tmp_path, source + "*x = x[a] + x[b] + x[(short)(b + step)]; }", "ptx")
    assert len(re.findall(r"add\.s64 \t%rd\d+, %rd1,", text)) == 3  # each from the table's start
