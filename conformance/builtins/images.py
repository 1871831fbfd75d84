"""Image reads, writes and queries over every format of the device, bit for bit as the driver's."""

import numpy as np
import pyopencl as cl

from conformance.builtins.image_kernels import POINTS, SAMPLERS, SHAPES, Shape
from conformance.isolation import Outcome

_DEPTH = 0x10BD
_CHANNELS = {0x10B0: 1, 0x10B1: 1, 0x10B2: 2, 0x10B3: 2, 0x10B8: 1, 0x10B9: 1, _DEPTH: 1}  # else 4


class _Trial:
    """One image type in one format."""

    def __init__(self, queue: cl.CommandQueue, shape: Shape, format: cl.ImageFormat) -> None:
        self.queue, self.shape, self.format = queue, shape, format
        self.random = np.random.default_rng([format.channel_order, format.channel_data_type])
        self.type = cl.channel_type.to_string(format.channel_data_type)
        self.suffix = {"SIGNED": "i", "UNSIGNED": "ui"}.get(self.type.split("_")[0], "f")
        count = np.prod(shape.size) * _CHANNELS.get(format.channel_order, 4)
        if "FLOAT" in self.type:
            self.pixels = self.random.normal(size=count).astype(
                "f2" if "HALF" in self.type else "f4"
            )
        else:
            self.pixels = self.random.integers(0, 256, count * format.dtype_size, np.uint8)
        self.texels = np.zeros((np.prod(shape.size), 4), np.float32)
        self.texels[:, : len(shape.size)] = list(np.ndindex(shape.size))
        reach = np.resize(shape.size, 4) + 3
        self.points = self.random.uniform(-3, reach, (POINTS, 4)).astype(np.float32)
        self.points[::2] = np.rint(self.points[::2] * 2) / 2  # centres and borders of texels
        self.colors = self.random.uniform(-1.2, 1.2, self.texels.shape).astype(np.float32)
        if self.suffix != "f":
            self.colors = self.colors.view(np.int32) >> self.random.integers(
                0, 32, self.texels.shape, np.int32
            )

    def _buffer(self, data: np.ndarray) -> cl.Buffer:
        return cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)

    def _image(self, flags: int) -> cl.Image:
        description = cl.ImageDescriptor()
        description.image_type = getattr(cl.mem_object_type, self.shape.type)
        description.shape, description.pitches = self.shape.size, (0, 0)
        if "ARRAY" in self.shape.type:
            description.shape = self.shape.size[:-1]
            description.array_size = self.shape.size[-1]
        description.num_mip_levels = description.num_samples = 0
        if "BUFFER" in self.shape.type:
            description.buffer = backing = self._buffer(self.pixels)
            image = cl.Image(self.queue.context, flags, self.format, desc=description, hostbuf=None)
            self._backing = backing
            return image
        flags |= cl.mem_flags.COPY_HOST_PTR
        return cl.Image(
            self.queue.context, flags, self.format, desc=description, hostbuf=self.pixels
        )

    def run(self, kernel: cl.Kernel, samplers: list[cl.Sampler]) -> np.ndarray:
        name = kernel.function_name
        access = (
            "READ_WRITE"
            if name.endswith("_rw")
            else "WRITE_ONLY"
            if "write" in name
            else "READ_ONLY"
        )
        image = self._image(getattr(cl.mem_flags, access))
        points = self.points if "samplers" in name else self.texels
        writes = name.startswith("write")
        rows = 2 * len(SAMPLERS) * POINTS if "samplers" in name else len(points)
        result = self.colors.copy() if writes else np.zeros((rows, 4), np.uint32)
        arguments = [image, self._buffer(result), self._buffer(points)]
        kernel.set_args(*arguments, *samplers[: kernel.num_args - 3])
        cl.enqueue_nd_range_kernel(self.queue, kernel, (len(points),), None)
        if not writes:
            cl.enqueue_copy(self.queue, result, arguments[1])
            return result
        written = np.empty_like(self.pixels)
        # enqueue_copy takes only 2D and 3D images.
        cl._cl._enqueue_read_image(self.queue, image, (0,), self.shape.size, written)
        return written.view(np.uint8)


def check(queue: cl.CommandQueue, ours: cl.Program, theirs: cl.Program, image: str) -> Outcome:
    context, shape = queue.context, SHAPES[image]
    samplers = [
        cl.Sampler(
            context, normalized, getattr(cl.addressing_mode, mode), getattr(cl.filter_mode, filter)
        )
        for normalized, mode, filter in SAMPLERS
    ]
    type = getattr(cl.mem_object_type, shape.type)
    readable = cl.get_supported_image_formats(context, cl.mem_flags.READ_ONLY, type)
    writable = cl.get_supported_image_formats(context, cl.mem_flags.WRITE_ONLY, type)
    formats = [f for f in readable if (f.channel_order == _DEPTH) == ("depth" in image)]
    if not formats:
        return Outcome("skip", "the device has no format for it")
    references = {kernel.function_name: kernel for kernel in theirs.all_kernels()}
    kernels = {kernel.function_name: kernel for kernel in ours.all_kernels()}
    faults, compared = [], 0
    for format in formats:
        trial = _Trial(queue, shape, format)
        for name, kernel in kernels.items():
            suffix = name.removesuffix("_rw").rpartition("_")[2]
            if suffix not in (trial.suffix, "only"):
                continue
            if ("write" in name or name.endswith("_rw")) and format not in writable:
                continue
            got = trial.run(kernel, samplers)
            wanted = trial.run(references[name.removesuffix("_rw")], samplers)
            compared += 1
            if name == "read_f_rw":  # decoded in software; the specification allows 1.5 ulp
                same = np.isclose(got.view("f4"), wanted.view("f4"), rtol=2**-22, atol=0)
            else:
                same = got == wanted
            if not wanted.any() or not same.all():
                at = np.argmin(same)
                faults.append(
                    f"{name} of {format}: [{at}] is {got.flat[at]:#x}, not {wanted.flat[at]:#x}"
                )
    figures = {"image formats": len(formats), "image launches": compared}
    return Outcome("fail" if faults else "pass", "\n".join(faults), figures)
