"""Loads each program of a bundle with compiling forbidden, and prints what it took."""

import json
import sys

import pyopencl

from clkiln.bundle.reader import Bundle
from clkiln.runtime.errors import LoadError
from clkiln.runtime.loader import LoadSettings, load_program

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())


def launch_with_a_partial_group(program):
    buffer = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 4096)
    pyopencl.Kernel(program, "k")(pyopencl.CommandQueue(context), (20,), (16,), buffer)


taken = {}
with Bundle.open(sys.argv[1]) as bundle:
    for program in bundle.programs:
        try:
            loaded = load_program(context, program, LoadSettings(compile=False, cache=False))
        except LoadError as error:
            taken[program.name] = str(error)
            continue
        for kernel in program.kernels:
            assert pyopencl.Kernel(loaded.program, kernel.name).num_args == len(kernel.arguments)
        if program.name == "partial":
            launch_with_a_partial_group(loaded.program)
        taken[program.name] = loaded.choices[0].taken.image.target
json.dump(taken, sys.stdout)
