"""Loops whose loads are batched, and long copies: their code, and their results on a GPU."""

import itertools
import re

import numpy as np
import pyopencl as cl
import pytest

import clkiln

GRID = "for (int i = get_global_id(0); i < n; i += get_global_size(0))"
TYPES = {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}
# Each has the indices FIRST, FIRST + step, ... in C, and how many it makes.
LOOPS = {
    "up": "for (int i = FIRST; i < FIRST + count * step; i += step)",
    "wide": "for (size_t i = FIRST; i != FIRST + count * step; i += step)",
    "counted": "for (int i = FIRST, left = count; left > 0; left--, i += step)",
}
FIRST, SIZE = 32, 4096


def loop_kernel(read, written, loop):
    """`from` and `to` are places in one buffer. It loads both before and after its store."""
    return f"""
    kernel void {read}_{written}_{loop}(
        global ulong *all, int from, int to, int step, int count, global ulong *last)
    {{
        global {read} *in = (global {read} *)all + from;
        global {written} *out = (global {written} *)all + to;
        ulong sum = 1, before = 0;
        {LOOPS[loop].replace("FIRST", str(FIRST))} {{
            before = sum;
            out[i] = sum = sum * 3 + in[i];
            sum ^= in[i + 1];
        }}
        *last = sum - before;
    }}"""


def loop_result(memory, read, written, source, target, step, count):
    given, out = memory.view(TYPES[read])[source:], memory.view(TYPES[written])[target:]
    total, before = 1, 0
    for index in range(FIRST, FIRST + count * step, step):
        before, total = total, (total * 3 + int(given[index])) % 2**64
        out[index] = total % 256**out.itemsize
        total ^= int(given[index + 1])
    return (total - before) % 2**64


def copy_kernel(name, length):
    """A fill, copies through the stack, an overlapping copy, and a written argument."""
    return f"""
    typedef struct {{ {name} x[{length}]; }} {name}{length}s;
    kernel void copy_{name}{length}(global {name}{length}s *all, {name}{length}s given, int at)
    {{
        {name}{length}s blank = {{0}}, own = all[1];
        blank.x[at] = 7, own.x[at] = 8, given.x[at] = 9;
        all[0] = blank, all[2] = own, all[3] = given;
        {name}{length}s moved = all[at + 1];
        *(global {name}{length}s *)(all[4].x + at) = moved;
    }}"""


COPIES = [("uchar", 131), ("ushort", 256), ("uint", 65), ("ulong", 300)]


def loads_in_a_row(ptx):
    accesses = "".join(word[0] for word in re.findall(r"\b(ld|st)\.global", ptx))
    return max(map(len, accesses.split("s")))


@pytest.mark.parametrize(
    ("body", "loads"),
    [
        (f"{GRID} y[i] += x[i];", 8),
        (f"float sum = 0; {GRID} sum += x[i]; y[0] = sum;", 5),
        (f'_Pragma("unroll 1") {GRID} y[i] += x[i];', 2),
        (f"{GRID} y[i] += ((volatile global float *)x)[i] + x[i + 1];", 2),
        (f"{GRID} {{ y[i] += x[i]; barrier(CLK_GLOBAL_MEM_FENCE); }}", 2),
        (f"{GRID} y[(int)x[i]] = 1;", 1),
        (f"local int bins[99]; {GRID} atomic_inc(bins + (int)x[i]); *y = bins[n];", 5),
        (f"local int bins[99]; float sum = 0; {GRID} sum += atomic_inc(bins) * x[i]; *y = sum;", 1),
        (f"{GRID} atomic_inc((global int *)y + (int)x[i]);", 1),
    ],
)
def test_loads_start_together_only_where_no_store_or_barrier_forbids_it(build, body, loads):
    source = f"kernel void k(global float *x, global float *y, int n) {{ {body} }}"
    assert loads_in_a_row(build(source).ptx) == loads


def test_a_struct_is_not_copied_by_bytes(build):
    ptx = build(copy_kernel("uint", 65) + copy_kernel("ulong", 300)).ptx
    assert ".local .align 16" in ptx
    assert not re.search(r"\b(ld|st)\.\S*[bu]8\b", ptx)


def test_a_long_chain_of_addresses_stays_read_only(build):
    ptx = build(
        "kernel void k(global const float *restrict x, global float *y, int step) { float sum = 0;"
        '_Pragma("unroll") for (int i = 0; i < 40; i++) sum += x[i * step]; *y = sum; }'
    ).ptx
    assert ptx.count("ld.global.nc") == ptx.count("ld.global") == 40


@pytest.mark.parametrize(("name", "is_on_the_stack"), [("int", False), ("float", True)])
def test_a_volatile_variable_is_in_memory_if_that_can_show(build, name, is_on_the_stack):
    ptx = build(f"kernel void k(global {name} *x) {{ volatile {name} own = *x * 3; *x += own; }}")
    assert (".local" in ptx.ptx) == is_on_the_stack


def _program(on_gpu, text):
    def build(folder):
        (folder / "k.cl").write_text(text)
        clkiln.build(folder / "k.cl", folder / "k.clbin", targets="sm_90,compute_50")

    folder, queue = on_gpu(build)
    return queue, clkiln.load(queue.context, folder / "k.clbin", cache=False)


def _run(queue, kernel, memory, *arguments):
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=memory)
    kernel(queue, (1,), None, buffer, *arguments)
    cl.enqueue_copy(queue, after := np.empty_like(memory), buffer)
    return after


@pytest.mark.gpu
def test_batched_loops_see_their_own_stores(on_gpu):
    kinds = list(itertools.product(TYPES, TYPES, LOOPS))
    queue, program = _program(on_gpu, "".join(itertools.starmap(loop_kernel, kinds)))
    chance, last = np.random.default_rng(0), cl.Buffer(queue.context, 0, 8)
    for read, written, loop in kinds:
        kernel = cl.Kernel(program, f"{read}_{written}_{loop}")
        sizes = [np.dtype(TYPES[name]).itemsize for name in (read, written)]
        for _ in range(40):
            step, count, apart = map(int, chance.integers((1, 0, -8), (4, 14, 9)))
            # The first store lies within a few elements of the first load.
            source, target = 1024 // sizes[0] - FIRST, 1024 // sizes[1] - FIRST + apart
            memory = chance.integers(0, 256, SIZE, np.uint8)
            values = source, target, step, count
            got = _run(queue, kernel, memory, *map(np.int32, values), last)
            cl.enqueue_copy(queue, got_last := np.empty(1, np.uint64), last)
            assert got_last[0] == loop_result(memory, read, written, *values)
            assert np.array_equal(got, memory), (kernel.function_name, values)


@pytest.mark.gpu
def test_long_copies_move_every_byte(on_gpu):
    queue, program = _program(on_gpu, "".join(itertools.starmap(copy_kernel, COPIES)))
    for name, length in COPIES:
        rows = np.random.default_rng(0).integers(10, 256, (7, length)).astype(TYPES[name])
        given = rows[6] + 1
        got = _run(queue, cl.Kernel(program, f"copy_{name}{length}"), rows, given, np.int32(3))
        rows[0], rows[2], rows[3] = 0, rows[1], given
        rows[[0, 2, 3], 3] = 7, 8, 9
        rows.reshape(-1)[4 * length + 3 :][:length] = rows[4].copy()
        assert np.array_equal(got, rows), name
