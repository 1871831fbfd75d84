"""Puts a launch's arguments on a device, runs the kernel, and reads its outputs."""

from typing import Any

import numpy as np
import pyopencl as cl

from clkiln.launch.arguments import Array, Buffer, Given, ImageArgument, Local, Sampler, is_output
from clkiln.launch.errors import LaunchError
from clkiln.launch.invocation import Launch

_FLAGS: Any = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
# For each image type: how many axes it has, and whether the first of them counts layers.
_IMAGE_TYPES = {
    "image1d_t": ("IMAGE1D", 1, False),
    "image1d_array_t": ("IMAGE1D_ARRAY", 2, True),
    "image2d_t": ("IMAGE2D", 2, False),
    "image2d_array_t": ("IMAGE2D_ARRAY", 3, True),
    "image3d_t": ("IMAGE3D", 3, False),
}
_CHANNEL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNEL_TYPES = {
    "float32": "FLOAT",
    "float16": "HALF_FLOAT",
    **{f"int{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"uint{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
}


class Prepared:
    """A launch whose arguments are on the device."""

    def __init__(self, queue: cl.CommandQueue, program: cl.Program, launch: Launch) -> None:
        self._queue, self._launch = queue, launch
        self.values = [_upload(queue.context, given) for given in launch.arguments]
        self._kernels: dict[int, cl.Kernel] = {}
        self.use(program)

    def use(self, program: cl.Program) -> None:
        """Runs another build of the kernel on the same memory from now on."""
        if program.int_ptr not in self._kernels:
            kernel = self._kernels[program.int_ptr] = cl.Kernel(program, self._launch.kernel)
            for index, value in enumerate(self.values):
                kernel.set_arg(index, value)
        self._kernel = self._kernels[program.int_ptr]

    def run(self) -> cl.Event:
        launch = self._launch
        return cl.enqueue_nd_range_kernel(
            self._queue, self._kernel, launch.global_size, launch.local_size, launch.offset
        )

    def outputs(self) -> list[Array]:
        pairs = zip(self._launch.arguments, self.values, strict=True)
        return [_download(self._queue, held, one.data) for one, held in pairs if is_output(one)]


def run_kernel(
    context: cl.Context, program: cl.Program, launch: Launch, read: bool = True
) -> tuple[dict[str, Array], float]:
    """Runs once, on fresh data. Returns the outputs by name, and the kernel's time in seconds."""
    try:
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        prepared = Prepared(queue, program, launch)
        # Some drivers copy a buffer only when a kernel first uses it, and count that time.
        if memory := [value for value in prepared.values if isinstance(value, cl.Buffer)]:
            cl.enqueue_migrate_mem_objects(queue, memory).wait()
        event = prepared.run()
        queue.finish()
        outputs = dict(zip(launch.output_names, prepared.outputs(), strict=True)) if read else {}
        return outputs, (event.profile.end - event.profile.start) * 1e-9
    except cl.Error as error:
        raise LaunchError(f"cannot run {launch.kernel}: {error}") from None


def _upload(context: cl.Context, given: Given) -> Any:
    match given:
        case Buffer(data):
            return cl.Buffer(context, _FLAGS, hostbuf=data)
        case ImageArgument():
            return _image(context, given)
        case Local(size):
            return cl.LocalMemory(size)
        case Sampler(normalized, addressing, linear):
            mode = getattr(cl.addressing_mode, addressing.upper())
            filtering = cl.filter_mode.LINEAR if linear else cl.filter_mode.NEAREST
            return cl.Sampler(context, normalized, mode, filtering)
        case np.ndarray() | np.generic():
            return given.tobytes()
    return given


def _image(context: cl.Context, image: ImageArgument) -> cl.Image:
    data, type_name = image.data, image.type_name
    if type_name not in _IMAGE_TYPES:
        raise LaunchError(f"the command line cannot make an {type_name}")
    kind, axes, layered = _IMAGE_TYPES[type_name]
    channels = data.shape[-1] if data.ndim == axes + 1 else int(data.ndim == axes)
    if channels not in _CHANNEL_ORDERS or data.dtype.name not in _CHANNEL_TYPES:
        raise LaunchError(
            f"an {type_name} has {axes} axes and 1, 2 or 4 channels of at most 32 bits, "
            f"not the shape {data.shape} of {data.dtype.name}"
        )
    layout = cl.ImageFormat(
        getattr(cl.channel_order, image.order or _CHANNEL_ORDERS[channels]),
        getattr(cl.channel_type, image.channel_type or _CHANNEL_TYPES[data.dtype.name]),
    )
    descriptor: Any = cl.ImageDescriptor()
    descriptor.image_type = getattr(cl.mem_object_type, kind)
    descriptor.shape = data.shape[layered:axes][::-1]
    descriptor.array_size = data.shape[0] if layered else 0
    descriptor.pitches = (0, 0)
    return cl.Image(context, _FLAGS, layout, desc=descriptor, hostbuf=data)


def _download(queue: cl.CommandQueue, memory: Any, like: Array) -> Array:
    found = np.empty_like(like)
    if isinstance(memory, cl.Image):
        extents = (memory.width, memory.height, memory.depth, memory.array_size)
        region = tuple(extent for extent in extents if extent)
        cl.enqueue_copy(queue, found, memory, origin=(0,) * len(region), region=region)
    else:
        cl.enqueue_copy(queue, found, memory)
    return found
