"""What a runtime says about a program's kernels."""

import sys

import pyopencl as cl

from clkiln.backends.driver import opencl, table
from clkiln.runtime import driver
from clkiln.runtime.driver import decode, get_info
from conformance.runtimes.gpus import Gpu

Answers = dict[str, dict[str, object]]  # by kernel, then by query

_ARGUMENT_COUNT, _ATTRIBUTES = 0x1191, 0x1195
_ARGUMENT_QUERIES = {
    "address space": 0x1196,
    "access": 0x1197,
    "type": 0x1198,
    "qualifiers": 0x1199,
    "name": 0x119A,
}
_GROUP_QUERIES = {
    "largest group": 0x11B0,
    "local memory": 0x11B2,
    "group multiple": 0x11B3,
    "private memory": 0x11B4,
}
_NOT_THE_PROGRAM_S = "Intel_Symbol_Table_Void_Program"


def of_program(gpu: Gpu, program: cl.Program) -> Answers:
    found, device = {}, driver.Device(gpu.open()[1].int_ptr)
    # Intel's 22.43 crashes if asked about the arguments of any zebin, even of its own ocloc's.
    of_arguments = {} if gpu.runtime_name == "intel-oldstable" else _ARGUMENT_QUERIES
    for kernel in opencl.kernels(program.int_ptr):
        if (name := table.name_of(kernel)) != _NOT_THE_PROGRAM_S:
            found[name] = _of_kernel(kernel, device, of_arguments)
        driver.bound("clReleaseKernel")(kernel)
    return found


def _of_kernel(
    kernel: int, device: driver.Device, of_arguments: dict[str, int]
) -> dict[str, object]:
    count = _number(get_info("clGetKernelInfo", kernel, _ARGUMENT_COUNT))
    attributes = decode(get_info("clGetKernelInfo", kernel, _ATTRIBUTES))
    found: dict[str, object] = {
        "argument count": count,
        "attributes": sorted(attributes.replace(", ", ",").split()),
        "required size": opencl.required_size(kernel, device),
    }
    for name, query in of_arguments.items():
        answers = [get_info("clGetKernelArgInfo", kernel, at, query) for at in range(count or 0)]
        read = decode if name in ("type", "name") else _number
        found[f"argument {name}"] = list(map(read, answers))
    for name, query in _GROUP_QUERIES.items():
        found[name] = _number(get_info("clGetKernelWorkGroupInfo", kernel, device.handle, query))
    return found


def _number(answer: bytes | None) -> int | None:
    return None if answer is None else int.from_bytes(answer, sys.byteorder)
