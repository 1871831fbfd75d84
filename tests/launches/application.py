"""An application that launches one kernel in many ways. It prints a digest of each result."""

import hashlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void rows(global const float *a, global const float *b, global float *c, int n, float w) {
    int i = get_global_id(0);
    for (int k = 0; k < n; k++) c[16 * i] += w * a[16 * i + k] * b[16 * i + k % 2];
}
kernel void paint(write_only image1d_buffer_t image, global const int *in, global int *out) {
    int before = in[0];
    write_imagei(image, 0, (int4)(before + 1));
    *out = before;
}
"""
SIZE = 64 * 16 * 4  # bytes that a launch may touch in each buffer

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
flags = cl.mem_flags


def numbers(size=SIZE):
    return np.random.default_rng(size).uniform(-1, 1, size // 4).astype(np.float32)


def buffer(size=SIZE):
    return cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=numbers(size))


def on_host(start):
    """Two calls give buffers over one array."""
    first = (-HOST.ctypes.data % 128 + start) // 4
    HOST[first : first + SIZE // 4] = numbers()
    return cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=HOST[first : first + SIZE // 4])


HOST = numbers(8 * SIZE)


def run(kernel, c, group=(8,), offset=None, size=32):
    cl.enqueue_nd_range_kernel(queue, kernel, (size,), group, offset).wait()
    cl.enqueue_copy(queue, result := np.empty(SIZE // 4, np.float32), c)
    return hashlib.sha256(result.tobytes()).hexdigest()


def launch(kernel, a=None, b=None, c=None, n=8, **geometry):
    a, b, c = (buffer() if one is None else one for one in (a, b, c))
    kernel.set_args(a, b, c, np.int32(n), np.float32(0.3))
    return run(kernel, c, **geometry)


def every_way(program):
    kernel, same, whole = cl.Kernel(program, "rows"), buffer(), buffer(4 * SIZE)
    yield "as recorded", launch(kernel)
    yield "another number", launch(kernel, n=7)
    yield "the number again", launch(kernel)
    yield "another group", launch(kernel, group=(4,))
    yield "the driver's group", launch(kernel, group=None)
    yield "an offset", launch(kernel, offset=(8,))
    yield "an offset of zero", launch(kernel, offset=(0,))
    yield "another global size", launch(kernel, size=16)
    yield "one buffer twice", launch(kernel, b=same, c=same)
    yield "one of the two replaced", launch(kernel, c=same)
    parts = [whole.get_sub_region(start, SIZE) for start in (0, 0, SIZE // 2, SIZE, 2 * SIZE)]
    yield "sub-buffers apart", launch(kernel, parts[0], parts[3], parts[4])
    yield "equal sub-buffers", launch(kernel, b=parts[0], c=parts[1])
    yield "sub-buffers that overlap", launch(kernel, b=parts[0], c=parts[2])
    yield "a buffer and its part", launch(kernel, b=whole, c=parts[0])
    yield "host memory apart", launch(kernel, b=on_host(0), c=on_host(SIZE))
    yield "host memory twice", launch(kernel, b=on_host(2 * SIZE), c=on_host(2 * SIZE))
    yield "host memory off its alignment", launch(kernel, a=on_host(4 * SIZE + 4))
    shared = cl.csvm_empty(context, SIZE // 4, np.float32)
    cl.enqueue_copy(queue, cl.SVM(shared), numbers())
    yield "an SVM pointer", launch(kernel, a=cl.SVM(shared))
    a, b, c = buffer(), buffer(), buffer()
    yield "a buffer in its place", launch(kernel, a, b, c)
    clone = kernel.clone()
    kernel.set_arg(1, c)
    yield "a clone", run(clone, c)
    yield "the original, changed since", run(kernel, c)
    del kernel
    clone.set_arg(3, np.int32(3))
    yield "the clone, changed", run(clone, c)
    yield "one of all kernels", launch(next(k for k in program.all_kernels() if k.num_args == 5))
    paint, pixels, out = cl.Kernel(program, "paint"), buffer(), buffer()
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
    image = cl.create_image(context, flags.READ_WRITE, form, shape=(4,), buffer=pixels)
    for name, read in {"an image apart": a, "an image of a buffer argument": pixels}.items():
        paint.set_args(image, read, out)
        yield name, run(paint, out, (1,), size=1)


def in_threads(program):
    def work(number):
        kernel, same = cl.Kernel(program, "rows"), buffer()
        return [launch(kernel, b=same if turn % 2 else None, c=same) for turn in range(10)]

    with ThreadPoolExecutor(4) as pool:
        yield "threads", list(pool.map(work, range(4)))


def queries(program):
    kernel, info = cl.Kernel(program, "rows"), cl.kernel_work_group_info
    yield "names", [sorted(program.kernel_names.split(";")), program.num_kernels]
    yield "kernels", sorted(one.function_name for one in program.all_kernels())
    yield "group", kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, context.devices[0])
    try:
        cl.Kernel(program, "rows__version1")
    except cl.Error as error:
        yield "a version by its name", error.code
    try:
        launch(kernel, size=30)
    except cl.Error as error:
        yield "a group that does not divide", error.code


def simply(program, n="8", group="8", size="32"):
    geometry = {"group": (int(group),) if int(group) else None, "size": int(size)}
    yield "result", [launch(cl.Kernel(program, "rows"), n=int(n), **geometry) for _ in range(2)]


if __name__ == "__main__":
    origin, ways, *words = sys.argv[1:]
    if origin in ("source", "binary"):
        built = cl.Program(context, SOURCE).build(cache_dir=False)
        if origin == "binary":
            built = cl.Program(context, context.devices, built.binaries).build()
    else:
        import clkiln

        built = clkiln.load(context, origin)
    print(json.dumps([row for way in ways.split(",") for row in globals()[way](built, *words)]))
