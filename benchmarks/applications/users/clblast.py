"""CLBlast's routines of all three levels, in single and double precision, through its C API."""

import ctypes

import numpy as np
import pyopencl as cl

from benchmarks.applications.users import REPEATS, sample, save, started

ROWS, COLUMNS, PLAIN, TRANSPOSED, UPPER, NON_UNIT, LEFT = 101, 102, 111, 112, 121, 131, 141

queue, shrink = started()
library, results = ctypes.CDLL("libclblast.so.1"), {}
side = max(32, 2048 // shrink)
length = side * side


def call(routine, kind, *arguments):
    """An array is passed as a buffer and an offset."""
    words, buffers = [], []
    for value in arguments:
        if isinstance(value, np.ndarray):
            buffers.append(cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value))
            words += [ctypes.c_void_p(buffers[-1].int_ptr), ctypes.c_size_t(0)]
        elif isinstance(value, float):
            words.append(np.ctypeslib.as_ctypes_type(kind)(value))
        else:
            words.append(ctypes.c_size_t(value))
    name = "CLBlast" + routine.replace("?", "S" if kind == np.float32 else "D")
    words += [ctypes.byref(ctypes.c_void_p(queue.int_ptr)), None]
    for _ in range(REPEATS):
        if status := getattr(library, name)(*words):
            raise SystemExit(f"{name} gave {status}")
    for buffer in buffers:  # any of them may be an output
        cl.enqueue_copy(queue, output := np.empty(buffer.size // kind().itemsize, kind), buffer)
        results[f"{len(results)}_{name}"] = sample(output)


for kind in (np.float32, np.float64):
    x, y, z = np.random.default_rng(0).random((3, length), kind)
    one, v, w, odd = np.zeros(1, kind), x[:side], y[:side], side - 3
    dominant = (x / side + np.eye(side, dtype=kind).ravel()).astype(kind)
    for count in (length, length - 3):  # a round size has kernels of its own
        call("?axpy", kind, count, 1.5, x, 1, y, 1)
        call("?scal", kind, count, 1.5, x, 1)
        call("?copy", kind, count, x, 1, y, 1)
        call("?swap", kind, count, x, 1, y, 1)
    call("?dot", kind, length, one, x, 1, y, 1)
    call("?nrm2", kind, length, one, x, 1)
    call("?asum", kind, length, one, x, 1)
    for layout, n in ((ROWS, side), (COLUMNS, side), (ROWS, odd)):
        call("?gemv", kind, layout, PLAIN, n, n, 1.5, x, side, v, 1, 0.5, w, 1)
    call("?ger", kind, ROWS, side, side, 1.5, v, 1, w, 1, x, side)
    call("?syr", kind, ROWS, UPPER, side, 1.5, v, 1, x, side)
    for form, n in ((PLAIN, side), (TRANSPOSED, odd), (PLAIN, side // 8)):
        call("?gemm", kind, ROWS, form, PLAIN, n, n, n, 1.5, x, side, y, side, 0.5, z, side)
    call("?symm", kind, ROWS, LEFT, UPPER, side, side, 1.5, x, side, y, side, 0.5, z, side)
    call("?syrk", kind, ROWS, UPPER, PLAIN, side, side, 1.5, x, side, 0.5, z, side)
    call(
        "?trsm", kind, ROWS, LEFT, UPPER, PLAIN, NON_UNIT, side, side, 1.5, dominant, side, y, side
    )
save(results)
