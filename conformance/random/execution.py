"""The work of a child process: writing kernels, building them, and running them on a device."""

import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyopencl as cl

import clkiln
from conformance import forms
from conformance.devices import build_online, faults_explained, mark_padding, open_queue
from conformance.images import load_image
from conformance.producers import NoModule
from conformance.random.datatypes import value_mask
from conformance.random.generator import PROGRAM_SIZE, generate
from conformance.random.printing import PREAMBLE, kernel_text
from conformance.random.reference import evaluate
from conformance.random.tree import GLOBAL_SIZE, GROUP_SIZE, Kernel, space_of
from conformance.random.values import Features

Output = list[bytes]  # each global buffer, with its padding cleared

# PoCL has the generic address space only in OpenCL C 3.0, and NVIDIA's compiler only in 2.0.
_STAND_INS = {"-cl-std=CL2.0": ["-cl-std=CL3.0"], "-cl-std=CL3.0": ["-cl-std=CL2.0"]}
_MACROS = {
    "doubles": "cl_khr_fp64",
    "generic": "__opencl_c_generic_address_space",
    "long_atomics": "cl_khr_int64_base_atomics",
}


@dataclass(frozen=True)
class Launch:
    """All that running a kernel takes. It is much cheaper to send than the kernel's tree."""

    name: str
    text: str
    arguments: list[tuple[bytes, str]]  # with the address space; private is by value
    masks: dict[int, bytes]  # for each argument that is a global buffer

    def without_padding(self, buffers: Sequence[bytes]) -> Output:
        return [
            (np.frombuffer(data, np.uint8) & np.frombuffer(mask, np.uint8)).tobytes()
            for data, mask in zip(buffers, self.masks.values(), strict=True)
        ]


@dataclass(frozen=True)
class Failure:
    verdict: str  # refused, crash, timeout, or no module from another compiler
    detail: str


def launch_of(kernel: Kernel) -> Launch:
    arguments = [(data, space_of(x)) for x, data in kernel.arguments]
    masks = {
        index: value_mask(x.type)
        for index, (x, _) in enumerate(kernel.arguments)
        if space_of(x) == "global"
    }
    return Launch(kernel.name, kernel_text(kernel), arguments, masks)


_generated = functools.lru_cache(PROGRAM_SIZE)(generate)  # a kernel is launched, then judged


def launches_of(seeds: Sequence[int], features: Features) -> list[Launch]:
    return [launch_of(_generated(seed, features)) for seed in seeds]


def expected_output(kernel: Kernel) -> Output:
    return launch_of(kernel).without_padding(evaluate(kernel))


def expected_of_seed(seed: int, features: Features) -> Output:
    return expected_output(_generated(seed, features))


def program_text(launches: Sequence[Launch]) -> str:
    return "\n".join([PREAMBLE, *(launch.text for launch in launches)])


@contextmanager
def _bundle(text: str, options: Sequence[str], target: str) -> Iterator[Path]:
    logging.getLogger("clkiln").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "random.cl")
        source.write_text(text)
        output = source.with_suffix(".clbin")
        yield forms.build(source, output, target, [*options, "-w"], jobs=1, cache=False)


def common_features(targets: Sequence[str], extensions: Sequence[str] = ()) -> Features:
    """What all these targets have, by the macros that they define."""
    probe = "".join(f"#ifndef {m}\n#error lacks {m}\n#endif\n" for m in _MACROS.values())
    complaints = ""
    for target in targets:
        try:
            with _bundle(probe + "kernel void k() {}\n", ["-cl-std=CL3.0"], target):
                pass
        except clkiln.BuildError as error:
            if "lacks" not in str(error):
                raise
            complaints += str(error)
    found = {name: f"lacks {macro}" not in complaints for name, macro in _MACROS.items()}
    # Clang loses the whole expression around such a quotient, and only clkiln brings it back.
    found["constant_quotients"] = not any("+ocloc" in t or "+clang" in t for t in targets)
    return Features(**found, extensions=tuple(extensions))


def run_ours(
    launches: Sequence[Launch], options: Sequence[str], target: str, platform: str | None
) -> list[Output] | Failure:
    """Build with clkiln and run. With no platform, only build."""
    try:
        with _bundle(program_text(launches), options, target) as bundle:
            if platform is None:
                return [[] for _ in launches]
            program = load_image(open_queue(platform).context, bundle, target)
    except clkiln.Error as error:
        is_invalid = "+ocloc" in target and "invalid SPIR-V" in str(error)
        has_none = is_invalid or isinstance(error, NoModule)
        return Failure("no module" if has_none else "refused", str(error))
    return run_program(open_queue(platform), program, launches)


def run_drivers(
    launches: Sequence[Launch], options: Sequence[str], platform: str
) -> list[Output] | Failure:
    """Build with the driver's own compiler and run."""
    level, standard = options
    queue = open_queue(platform)
    flags = ["-w", "-cl-opt-disable"] if level == "-O0" else ["-w"]
    for tried in (standard, *_STAND_INS.get(standard, ())):
        try:
            program = build_online(queue.context, program_text(launches), [*flags, tried])
        except cl.Error as error:
            refusal = Failure("refused", str(error))
        else:
            return run_program(queue, program, launches)
    return refusal


def _argument(context: cl.Context, data: bytes, space: str) -> bytes | cl.LocalMemory | cl.Buffer:
    if space == "private":
        return data
    if space == "local":
        return cl.LocalMemory(len(data))
    return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=data)


@faults_explained()
def run_program(
    queue: cl.CommandQueue, program: cl.Program, launches: Sequence[Launch]
) -> list[Output]:
    outputs, in_use, events = [], [], []
    for launch in launches:
        kernel = cl.Kernel(program, launch.name)
        arguments = [_argument(queue.context, data, space) for data, space in launch.arguments]
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        for index, mask in launch.masks.items():
            mark_padding(arguments[index], mask)
        events.append(cl.enqueue_nd_range_kernel(queue, kernel, (GLOBAL_SIZE,), (GROUP_SIZE,)))
        outputs.append([bytearray(len(mask)) for mask in launch.masks.values()])
        events += [
            cl.enqueue_copy(queue, data, arguments[index], is_blocking=False)
            for index, data in zip(launch.masks, outputs[-1], strict=True)
        ]
        in_use.append((kernel, arguments))
    cl.wait_for_events(events)  # unlike `finish`, this reports a kernel that failed
    return [x.without_padding(output) for x, output in zip(launches, outputs, strict=True)]
