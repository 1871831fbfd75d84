"""The rewrites that are for speed alone: when they apply, and their results on a GPU."""

import re

import numpy as np
import pytest

import clkiln
from conformance.images import load_image
from conformance.launch import Buffer, Launch, run_once

LOOP_START = re.compile(r':\s+\.pragma "nounroll"')
ENTRIES = np.arange(64, dtype=np.int32) ** 3
TABLES = f"""
typedef struct {{ char tag; int2 pair[2]; }} row;
constant int table[] = {{{", ".join(map(str, ENTRIES))}}}, few[] = {{3, 1, 4, 1}};
constant row rows[] = {{{", ".join(f"{{1, {{0, (int2)(0, {one})}}}}" for one in ENTRIES)}}};
constant int *constant places[8] = {{table, few, table + 5}};
"""
LOOKUP = "kernel void k(global int *x, int n) { int own = get_global_id(0); x[own] = VALUE; }"
BY_MODE = """
kernel void k(global int *x, int mode, int n) {
    int own = get_global_id(0), sum = 0;
    _Pragma("unroll 1") for (int i = 0; i < n; i++)
        if (TEST) sum += x[64 + i]; else x[own] ^= i;
    x[own] += sum;
}"""
DIVISIONS = """
kernel void k(global float *x, global float *y, global float *alone, global float *looped, int n) {
    int own = get_global_id(0);
    float divisor = y[own];
    _Pragma("unroll 1") for (int i = 0; i < n; i++) {
        looped[own * n + i] = x[i] / divisor;
        alone[own * n + i] = x[i] / ((volatile global float *)y)[own];
    }
}"""


@pytest.mark.parametrize(
    ("value", "spaces"),
    [
        ("table[own]", {"global"}),
        ("rows[own / 2].pair[1].y", {"global"}),
        ("table[n]", {"const"}),
        ("table[get_group_id(0)]", {"const"}),
        ("table[n] + table[own]", {"const", "global"}),
        ("few[own]", {"const"}),
        ("*places[own]", {"const"}),
    ],
)
def test_a_table_leaves_constant_memory_where_threads_scatter_over_it(build, value, spaces):
    kernel = LOOKUP.replace("VALUE", value)
    assert set(re.findall(r"ld\.(const|global)", build(TABLES + kernel).ptx)) == spaces


@pytest.mark.parametrize(("test", "loops"), [("mode", 2), ("own < mode", 1)])
def test_a_loop_is_split_only_by_a_test_that_a_warp_agrees_on(build, test, loops):
    ptx = build(BY_MODE.replace("TEST", test)).ptx
    assert len(LOOP_START.findall(ptx)) == loops
    assert "hidden" not in ptx


@pytest.mark.parametrize(
    ("options", "before", "inside"),
    [
        ("", ["rcp.approx.ftz"], ["div.full"]),
        ("-cl-fp32-correctly-rounded-divide-sqrt", [], ["div.rn"] * 2),
        ("-cl-denorms-are-zero", [], ["div.full.ftz"] * 2),
    ],
)
def test_a_divisor_is_inverted_before_its_loop(build, options, before, inside):
    parts = LOOP_START.split(build(DIVISIONS, options=options).ptx)
    assert [re.findall(r"((?:div|rcp)\S*)\.f32", part) for part in parts] == [before, inside]


def test_a_sine_needs_no_stack(build):
    ptx = build("kernel void k(global float *x) { *x = sin(x[0]) * cos(x[1]); }").ptx
    assert ".local" not in ptx


@pytest.fixture(params=["sm_90", "compute_50"])
def run(request, on_gpu):
    def launch(text, *arguments):
        def build(folder):
            (folder / "k.cl").write_text(text)
            clkiln.build(folder / "k.cl", folder / "k.clbin", targets=request.param, strip=True)

        folder, queue = on_gpu(build)
        program = load_image(queue.context, folder / "k.clbin", request.param)
        return run_once(queue, program, Launch("k", (64,), (32,), list(arguments)))

    return launch


@pytest.mark.gpu
def test_tables_keep_their_values(run):
    value = "table[63 - own] + rows[own].pair[1].y * 2 + table[n] + places[own % 3][1]"
    kernel = LOOKUP.replace("VALUE", value)
    (got,) = run(TABLES + kernel, Buffer(np.zeros(64, np.int32), True), np.int32(9))
    assert np.array_equal(got, ENTRIES[::-1] + ENTRIES * 2 + 9**3 + np.resize([1, 1, 6**3], 64))


@pytest.mark.gpu
@pytest.mark.parametrize(("mode", "added"), [(0, 0 ^ 1 ^ 2 ^ 3 ^ 4), (1, 5 * 7)])
def test_each_copy_of_a_loop_does_its_own_work(run, mode, added):
    memory = Buffer(np.repeat(np.int32([0, 7]), 64), True)
    (got,) = run(BY_MODE.replace("TEST", "mode"), memory, np.int32(mode), np.int32(5))
    assert got.tolist() == [added] * 64 + [7] * 64


@pytest.mark.gpu
def test_a_shared_reciprocal_gives_the_bits_of_a_division(run):
    edges = np.float32([0, 1e-45, 1e-39, 2.0**-126, 1, 3, 2.0**126, 1e38, 3.4e38, np.inf, np.nan])
    others = np.random.default_rng(0).integers(0, 2**32, 1002, np.uint32).view(np.float32)
    values = np.concatenate([edges, -edges, others])
    results = [Buffer(np.zeros(64 * 1024, np.float32), True) for _ in range(2)]
    alone, looped = run(DIVISIONS, Buffer(values), Buffer(values), *results, np.int32(1024))
    assert np.array_equal(alone.view(np.uint32), looped.view(np.uint32))
    assert looped[5 * 1024 + 4] == pytest.approx(1 / 3)


def test_a_rows_elements_are_constants_apart_however_many_terms_lead_to_it(build):
    text = """kernel void k(global float *x, int n, int a, int b) {
        float sum = 0;
        for (int i = 0; i < n; i++) sum += x[a * (int)get_global_id(0) + i + b + n];
        *x = sum;
    }"""
    assert re.search(r"ld\.global\.\w+\s+%\w+, \[%\w+\+60\]", build(text).ptx)


def test_a_window_is_unrolled_only_along_its_rows_and_only_a_little(build):
    text = """kernel void k(global float *x, int n, int m) {
        float sum = 0;
        int own = get_global_id(0), first = own + m >= n ? own + m + 1 - n : 0;
        for (int j = 0; j < n; j++)
            for (int i = first; i < m; i++) sum += x[j * n + i];
        *x = sum;
    }"""
    assert build(text).ptx.count("ld.global") == 4 + 3


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("f[1] / f[2] + f[3]", ["rcp.approx.ftz.f32", "fma.rn.ftz.f32"]),
        ("f[1] / sqrt(f[2])", ["rsqrt.approx.ftz.f32", "mul.rn.ftz.f32"]),
        ("f[1] * 3 * 5 + f[2]", ["fma.rn.ftz.f32"]),
        ("(d[1] = d[2] / d[0], d[3] = d[4] / d[0], 0)", None),
    ],
)
def test_relaxed_mathematics_leaves_ptxas_no_choice(build, value, wanted):
    text = f"kernel void k(global float *f, global double *restrict d) {{ *f = {value}; }}"
    ptx = build(text, options="-cl-fast-relaxed-math").ptx
    found = re.findall(r"\b(?:rcp|rsqrt|div|fma|mul|add)\S*\.f\d+", ptx)
    assert found == (wanted or ["rcp.rn.f64", "mul.rn.f64", "mul.rn.f64"])
