"""A 32-bit atomic on a 64-bit value is an error, though clang has only a warning for it."""

import pytest

import clkiln

POINTERS = '"-Wincompatible-pointer-types"'
ADD = "void add(global TYPE *o) { atomic_fetch_add(o, 1); }\n"
KERNEL = "kernel void k(global TYPE *o) { add(o); }\n"
# By name: a source, and its options.
CASES = {
    "option": (ADD + KERNEL, ["-Wno-incompatible-pointer-types"]),
    "option_for_all": (ADD + KERNEL, ["-Wno-everything", "-w"]),
    "pragma": (f"#pragma clang diagnostic ignored {POINTERS}\n{ADD}{KERNEL}", []),
    "operator_in_an_option": (
        f"#define DO(x) _Pragma(#x)\nQUIET({POINTERS})\n{ADD}{KERNEL}",
        ["-DQUIET(x)=DO(GCC diagnostic ignored x)"],
    ),
    "system_header": (f'#include "system.h"\n{KERNEL}', []),
    "array": ("kernel void k() { local TYPE a[2]; atomic_fetch_add(a, 1); }", []),
    "whole_array": ("kernel void k() { local TYPE a[2]; atomic_store(&a, 1); }", []),
}


@pytest.mark.parametrize("name", CASES)
def test_nothing_hides_it(tmp_path, name):
    source, options = CASES[name]
    (tmp_path / "system.h").write_text(f"#pragma GCC system_header\n{ADD}")
    (file := tmp_path / "k.cl").write_text(source)

    def build(type_):
        words = ["-cl-std=CL2.0", f"-DTYPE={type_}", *options]
        return clkiln.build(file, tmp_path / "k.clbin", targets="spirv", options=words)

    with pytest.raises(clkiln.BuildError, match="this atomic has 32 bits and the value 64"):
        build("long")
    if name == "pragma":
        assert build("int").exists()
