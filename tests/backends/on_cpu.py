"""Builtins that are written in OpenCL C, as a library for this CPU."""

import ctypes
import ctypes.util
import subprocess
from pathlib import Path

import numpy as np

import clkiln.backends
from clkiln.compiler.clang import llvm_tool

BACKENDS = Path(clkiln.backends.__file__).parent
TRIPLE = "x86_64-linux-gnu"


def shared_library(folder, commands, others=()):
    objects = [folder / f"{number}.o" for number in range(len(commands))]
    for command, result in zip(commands, objects, strict=True):
        flags = ["-O0", "-pic-level", "2", "-mrelocation-model", "pic", "-emit-obj", "-o", result]
        subprocess.run([*command, *flags], check=True)
    linker = llvm_tool(22, "clang").with_name("ld.lld")
    inputs = ["--allow-multiple-definition", *objects, *others]
    subprocess.run([linker, "-shared", *inputs, "-o", folder / "builtins.so"], check=True)
    for name in ("m", "gcc_s"):  # the second converts halves
        ctypes.CDLL(ctypes.util.find_library(name), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(folder / "builtins.so")


def aligned(data):
    room = np.zeros(data.nbytes + 128, np.uint8)
    copy = room[-room.ctypes.data % 128 :][: data.nbytes].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy
