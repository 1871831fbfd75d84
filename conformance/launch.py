"""A kernel launch as plain data, so that several builds can be given the same one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl as cl


@dataclass(frozen=True)
class Buffer:
    data: np.ndarray
    output: bool = False


@dataclass(frozen=True)
class Picture:
    """A 2D image; `data` has the shape (height, width, channels)."""

    data: np.ndarray
    output: bool = False
    order: str = "RGBA"
    type: str = "FLOAT"


@dataclass(frozen=True)
class Sampler:
    normalized: bool
    addressing: str
    filter: str


@dataclass(frozen=True)
class Local:
    size: int


Argument = Buffer | Picture | Sampler | Local | np.ndarray | np.generic


@dataclass(frozen=True)
class Launch:
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: Sequence[Argument]
    offset: tuple[int, ...] | None = None


class Prepared:
    """A launch whose arguments are on the device."""

    def __init__(self, queue: cl.CommandQueue, program: cl.Program, launch: Launch) -> None:
        self._queue = queue
        self._launch = launch
        self._values = [_upload(queue.context, argument) for argument in launch.arguments]
        self._kernels: dict[int, cl.Kernel] = {}
        self.use(program)

    def use(self, program: cl.Program) -> None:
        """Run another build of the kernel on the same memory from now on."""
        if program.int_ptr not in self._kernels:
            kernel = self._kernels[program.int_ptr] = cl.Kernel(program, self._launch.kernel)
            for index, value in enumerate(self._values):
                kernel.set_arg(index, value)
        self._kernel = self._kernels[program.int_ptr]

    def run(self) -> cl.Event:
        launch = self._launch
        return cl.enqueue_nd_range_kernel(
            self._queue, self._kernel, launch.global_size, launch.local_size, launch.offset
        )

    def outputs(self) -> list[np.ndarray]:
        found = []
        for argument, value in zip(self._launch.arguments, self._values, strict=True):
            if isinstance(argument, Buffer | Picture) and argument.output:
                found.append(np.empty_like(argument.data))
                if isinstance(argument, Picture):
                    size = argument.data.shape[1::-1]
                    cl.enqueue_copy(self._queue, found[-1], value, origin=(0, 0), region=size)
                else:
                    cl.enqueue_copy(self._queue, found[-1], value)
        return found


def run_once(queue: cl.CommandQueue, program: cl.Program, launch: Launch) -> list[np.ndarray]:
    prepared = Prepared(queue, program, launch)
    prepared.run().wait()
    return prepared.outputs()


def _upload(context: cl.Context, argument: Argument) -> object:
    flags = cl.mem_flags
    match argument:
        case Buffer(data):
            return cl.Buffer(context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=data)
        case Picture(data, output, order, type):
            access = flags.WRITE_ONLY if output else flags.READ_ONLY
            format = cl.ImageFormat(
                getattr(cl.channel_order, order), getattr(cl.channel_type, type)
            )
            return cl.create_image(
                context, access | flags.COPY_HOST_PTR, format, data.shape[1::-1], hostbuf=data
            )
        case Sampler(normalized, addressing, filter):
            mode = getattr(cl.addressing_mode, addressing)
            return cl.Sampler(context, normalized, mode, getattr(cl.filter_mode, filter))
        case Local(size):
            return cl.LocalMemory(size)
    return argument.tobytes()


def difference(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    """The largest difference between two runs' outputs; infinite where integers differ at all.

    A float's difference is relative to its size plus the mean size in its output, since results
    near zero come from cancellation. A NaN is an infinite difference.
    """
    worst = 0.0
    for got, wanted in zip(ours, theirs, strict=True):
        if np.array_equal(got, wanted):
            continue
        if wanted.dtype.kind != "f" or not (np.isfinite(got).all() and np.isfinite(wanted).all()):
            return np.inf
        size = np.abs(wanted)
        scale = size + (float(size.mean(dtype=np.float64)) or 1.0)
        worst = max(worst, float((np.abs(got - wanted) / scale).max()))
    return worst


def compare_builds(
    queue: cl.CommandQueue, ours: cl.Program, theirs: cl.Program, launch: Launch
) -> float:
    """The `difference` between two builds, on a launch that is able to show one."""
    wanted = run_once(queue, theirs, launch)
    if not any(output.min() < output.max() for output in wanted):
        raise ValueError(f"{launch.kernel} gives a blank or NaN output from source")
    return difference(run_once(queue, ours, launch), wanted)
