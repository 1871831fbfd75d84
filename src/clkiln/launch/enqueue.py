"""Puts a launch's arguments on a device, runs the kernel, and reads its outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from clkiln.bundle.model import Argument
from clkiln.launch.arguments import Array, Buffer, ByValue, Given, Local, Picture, Sampler
from clkiln.launch.errors import LaunchError
from clkiln.launch.invocation import Bound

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


@dataclass(frozen=True)
class Finished:
    outputs: dict[str, Array]  # by the argument's name
    seconds: float


def launch(
    queue: cl.CommandQueue, program: cl.Program, bound: Bound, read: bool = True
) -> Finished:
    """Every launch starts from the same data. The queue must have profiling on."""
    parameters = bound.kernel.arguments
    try:
        kernel = cl.Kernel(program, bound.kernel.name)
        held = [
            _upload(queue.context, given, parameter)
            for given, parameter in zip(bound.arguments, parameters, strict=True)
        ]
        for index, value in enumerate(held):
            kernel.set_arg(index, value)
        # Some drivers copy a buffer only when a kernel first uses it, and count that time.
        if memory := [value for value in held if isinstance(value, cl.Buffer)]:
            cl.enqueue_migrate_mem_objects(queue, memory).wait()
        event = cl.enqueue_nd_range_kernel(
            queue, kernel, bound.global_size, bound.local_size, bound.offset
        )
        queue.finish()
        outputs = {
            parameter.name or f"arg{index + 1}": _download(queue, held[index], given.data)
            for index, (given, parameter) in enumerate(
                zip(bound.arguments, parameters, strict=True)
            )
            if read and isinstance(given, Buffer | Picture) and given.data is not None
            if _writable(parameter)
        }
        return Finished(outputs, (event.profile.end - event.profile.start) * 1e-9)
    except cl.Error as error:
        raise LaunchError(f"cannot run {bound.kernel.name}: {error}") from None


def _writable(parameter: Argument) -> bool:
    if parameter.kind == "image":
        return parameter.access != "read_only"
    return parameter.address_space == "global" and "const" not in parameter.qualifiers.split()


def _upload(context: cl.Context, given: Given, parameter: Argument) -> Any:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    match given:
        case ByValue(data):
            return data
        case Buffer(data):
            return None if data is None else cl.Buffer(context, flags, hostbuf=data)
        case Local(size):
            return cl.LocalMemory(size)
        case Sampler(normalized, addressing, linear):
            mode = getattr(cl.addressing_mode, addressing.upper())
            filtering = cl.filter_mode.LINEAR if linear else cl.filter_mode.NEAREST
            return cl.Sampler(context, normalized, mode, filtering)
        case Picture(data):
            return _image(context, flags, data, parameter)


def _image(context: cl.Context, flags: Any, data: Array, parameter: Argument) -> cl.Image:
    type_name = parameter.type_name or "image2d_t"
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
        getattr(cl.channel_order, _CHANNEL_ORDERS[channels]),
        getattr(cl.channel_type, _CHANNEL_TYPES[data.dtype.name]),
    )
    descriptor: Any = cl.ImageDescriptor()
    descriptor.image_type = getattr(cl.mem_object_type, kind)
    descriptor.shape = data.shape[layered:axes][::-1]
    descriptor.array_size = data.shape[0] if layered else 0
    descriptor.pitches = (0, 0)
    return cl.Image(context, flags, layout, desc=descriptor, hostbuf=data)


def _download(queue: cl.CommandQueue, memory: Any, like: Array) -> Array:
    found = np.empty_like(like)
    if isinstance(memory, cl.Image):
        extents = (memory.width, memory.height, memory.depth, memory.array_size)
        region = tuple(extent for extent in extents if extent)
        cl.enqueue_copy(queue, found, memory, origin=(0,) * len(region), region=region)
    else:
        cl.enqueue_copy(queue, found, memory)
    return found
