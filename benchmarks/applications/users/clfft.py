"""clFFT's transforms of one to three dimensions, in both precisions, through its C API."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pyopencl as cl

from benchmarks.applications.users import REPEATS, sample, save, started

PRECISIONS, OUT_OF_PLACE, FORWARD = {np.complex64: 1, np.complex128: 2}, 2, -1

queue, shrink = started()
library, results, handle = ctypes.CDLL("libclFFT.so.2"), {}, c_void_p(queue.int_ptr)


def call(name, *arguments):
    if status := getattr(library, f"clfft{name}")(*arguments):
        raise SystemExit(f"clfft{name} gave {status}")


call("Setup", None)
for kind, precision in PRECISIONS.items():
    for shape in ((1024,), (1000,), (343,), (1 << 18,), (512, 384), (64, 64, 64)):
        batch, plan = max(1, (1 << 23) // shrink**2 // int(np.prod(shape))), c_size_t()
        given = np.random.default_rng(0).random((batch, *shape, 2)).view(complex).astype(kind)
        source = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=given)
        target = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, given.nbytes)
        context, lengths = c_void_p(queue.context.int_ptr), (c_size_t * len(shape))(*shape)
        call("CreateDefaultPlan", byref(plan), context, len(shape), lengths)
        call("SetPlanPrecision", plan, precision)
        call("SetPlanBatchSize", plan, c_size_t(batch))
        call("SetResultLocation", plan, OUT_OF_PLACE)
        buffers = [byref(c_void_p(one.int_ptr)) for one in (source, target)]
        for _ in range(REPEATS):
            call("EnqueueTransform", plan, FORWARD, 1, byref(handle), 0, None, None, *buffers, None)
        cl.enqueue_copy(queue, output := np.empty_like(given), target)
        results[f"{kind.__name__}_{'x'.join(map(str, shape))}"] = sample(output)
call("Teardown")
save(results)
