"""Runs saxpy from the bundle that the first argument names."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

import clkiln

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = clkiln.load(context, sys.argv[1])

x = cl.array.to_device(queue, np.arange(8, dtype=np.float32))
y = cl.array.to_device(queue, np.ones(8, dtype=np.float32))
program.saxpy(queue, x.shape, None, np.float32(2), x.data, y.data)
print(f"{queue.device.name}:", *(f"{value:g}" for value in y.get()))
