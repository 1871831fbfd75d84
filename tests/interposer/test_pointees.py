"""A recorded kernel's table says which numbers its pointers lead to, for a check."""

import subprocess
from struct import Struct

import pytest

from clkiln.bundle import records
from clkiln.bundle.reader import Bundle
from tests.interposer.conftest import HERE, run_clkiln

pytestmark = pytest.mark.xdist_group("pointees")

START = """
typedef float real;
typedef uint place;
typedef struct { float2 a; float b[2]; } reals;
typedef struct { float a; int b; } mixed;
typedef union { float a; int b; } either;
void set(global float *to, int i) { to[i] = 1; }
global uchar *next(global uchar *p) { return p + 4; }
"""
# The type of `p`, what is done with it, and what the table says.
CASES = {
    "named": ("real", "p[i] *= 2", "float*"),
    "unused": ("double2", "", "double*"),
    "integers": ("place", "p[i] = i * .5f", "uint*"),
    "padded": ("float3", "p[i] = i", "float3*"),
    "bits": ("real", "atomic_xchg((global int *)p, i)", "float*"),
    "cast": ("uchar", "*(global double *)(i ? p + i : p) += 1", "double*"),
    "passed": ("void", "set(p, i)", "float*"),
    "vectors": ("uchar", "vstore3(vload3(i, (global float *)p), 0, (global float *)p)", "float*"),
    "halves": ("ushort", "vstore_half(i * .3f, 0, (global half *)p)", "half*"),
    "both": ("uchar", "*(global float *)p = p[i]", "uchar*"),
    "escapes": ("uchar", "*(global float *)p = 1; *next(p) = 1", "uchar*"),
    "copied": ("reals", "p[i] = p[1]", "float*"),
    "members": ("mixed", "p[i].a = p[i].b", ""),
    "whole": ("mixed", "p[i] = p[1]", ""),
    "overlaid": ("either", "p[i] = p[1]", ""),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, app):
    folder = tmp_path_factory.mktemp("pointees")
    kernels = [
        f"kernel void {name}(global {type_} *p, int i) {{ {body}; }}\n"
        for name, (type_, body, _) in CASES.items()
    ]
    (folder / "k.cl").write_text(START + "".join(kernels))
    compile_ = ["cc", HERE / "checked.c", "-o", folder / "checked", "-lOpenCL", "-pthread"]
    subprocess.run(compile_, check=True)
    run_clkiln(folder, "record", "-o", "r", "--", "./checked", "k.cl", "")
    return folder


def told(folder, *words):
    run_clkiln(folder, "build", "r/clkiln.toml", *words, "-o", "k.clbin")
    with Bundle.open(folder / "k.clbin") as bundle:
        rows = records.Cursor(bundle.programs[0].kernel_table).string_list()
    found = {}
    for row in map(records.Cursor, rows):
        name = row.text()
        row.numbers(Struct("<3I")), row.string_list(), row.string(), row.numbers(Struct("<I"))
        found[name] = [] if row.at_end else [one.decode() for one in row.string_list()]
    return found


@pytest.mark.parametrize(
    "target", ["spirv", *(pytest.param(t, marks=pytest.mark.slow) for t in ("sm_90", "gfx1100"))]
)
def test_it_sees_behind_names_and_casts(folder, target):
    expected = {name: [pointee, ""] for name, (_, _, pointee) in CASES.items()}
    assert told(folder, "-t", target) == expected


@pytest.mark.slow
def test_a_stripped_bundle_says_the_same_and_an_encrypted_one_nothing_openly(folder):
    assert told(folder, "-t", "spirv", "--strip") == told(folder, "-t", "spirv")
    run_clkiln(folder, "keygen", "key")
    assert not any(told(folder, "-t", "spirv", "--encrypt", "key").values())
