"""The portable chapters of the library, compiled for this CPU and held to the exact references."""

import ctypes
import ctypes.util
import subprocess
from pathlib import Path

import numpy as np
import pytest

from clkiln.backends.nvidia import library, targets
from clkiln.compiler.clang import llvm_tool
from conformance.builtins.catalogue import PORTABLE
from conformance.launch import Buffer

CHAPTERS = [
    "common",
    "convert",
    "geometric",
    "integer",
    "math",
    "relational",
    "shuffle",
    "vector_data",
]
TRIPLE = "x86_64-linux-gnu"
FORMS = [form for program in PORTABLE.values() for form in program.forms]
NUMBERS = {id(form): number for number, form in enumerate(FORMS)}

pytestmark = pytest.mark.xdist_group("builtins_on_cpu")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtins")
    kernels = "".join(form.kernel(f"k{number}") for number, form in enumerate(FORMS))
    (folder / "kernels.cl").write_text(kernels.replace("kernel void", "void"))
    clang = [llvm_tool(targets.PROFILE.llvm, "clang"), "-cc1", "-triple", TRIPLE, "-x", "c"]
    opencl = library.compile_command(TRIPLE, ["-relaxed-aliasing", "-w"])
    sources = [file for file in library.sources("*.cl") if file.stem in CHAPTERS]
    commands = [[*opencl, source] for source in (*sources, folder / "kernels.cl")]
    commands.append([*clang, "-frounding-math", Path(__file__).with_name("machine_on_cpu.c")])
    objects = [folder / f"{number}.o" for number in range(len(commands))]
    for command, result in zip(commands, objects, strict=True):
        flags = ["-O0", "-pic-level", "2", "-mrelocation-model", "pic", "-emit-obj", "-o", result]
        subprocess.run([*command, *flags], check=True)
    linker = llvm_tool(targets.PROFILE.llvm, "clang").with_name("ld.lld")
    subprocess.run([linker, "-shared", *objects, "-o", folder / "builtins.so"], check=True)
    ctypes.CDLL(ctypes.util.find_library("m"), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(folder / "builtins.so")


def aligned(data):
    room = np.zeros(data.nbytes + 128, np.uint8)
    copy = room[-room.ctypes.data % 128 :][: data.nbytes].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


def run(compiled, form):
    launch = form.launch(f"k{NUMBERS[id(form)]}")
    arrays = [
        aligned(argument.data if isinstance(argument, Buffer) else np.zeros(argument.size, "u1"))
        for argument in launch.arguments
    ]
    pointers = (ctypes.c_void_p * 6)(*(array.ctypes.data for array in arrays))
    compiled.launch(compiled[launch.kernel], ctypes.c_ulong(launch.global_size[0]), pointers)
    return arrays[0]


@pytest.mark.parametrize("name", PORTABLE)
def test_results_are_within_the_specification(compiled, name):
    faults = [form.judge(run(compiled, form))[0].fault for form in PORTABLE[name].forms]
    assert not any(faults), "\n".join(filter(None, faults))


def test_the_judge_notices_a_few_ulp_too_many(compiled):
    form = next(form for form in FORMS if str(form) == "cbrt(x) of float")
    results = run(compiled, form)
    at = np.flatnonzero(np.isfinite(results[-1]) & (results[-1] > 1))[0]
    results.view(np.uint32)[-1, at] += 3
    assert "width 16" in form.judge(results)[0].fault
