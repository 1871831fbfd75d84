"""A program's kernel table, as the driver describes it."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from clkiln.backends.driver import opencl
from clkiln.bundle.model import Argument, Kernel, Query
from clkiln.compiler.kernels import argument_kind
from clkiln.runtime.driver import Device, DriverError, decode, get_info

_FUNCTION_NAME, _NUM_ARGS = 0x1190, 0x1191
_ADDRESS, _ACCESS, _TYPE_NAME, _TYPE_QUALIFIER, _NAME = range(0x1196, 0x119B)
_SPACES = {0x119B: "global", 0x119C: "local", 0x119D: "constant", 0x119E: "private"}
_ACCESSES = {0x11A0: "read_only", 0x11A1: "write_only", 0x11A2: "read_write"}
_QUALIFIERS = {2: "restrict", 1: "const", 4: "volatile"}  # in clang's order
_PIPE = 8
_SIZES = {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}
_BUILTIN_TYPE = re.compile(rf"(?:u|unsigned )?({'|'.join(_SIZES)})(2|3|4|8|16)?")
_PROBE = "clkiln_size_of_"
_UNKNOWN = Argument("", "", "unknown", "private")


def name_of(kernel: int) -> str:
    return decode(get_info("clGetKernelInfo", kernel, _FUNCTION_NAME))


def describe(kernel: int, device: Device) -> Kernel:
    count = _number(get_info("clGetKernelInfo", kernel, _NUM_ARGS))
    described = has_argument_info(device)
    arguments = (_argument(kernel, index) if described else _UNKNOWN for index in range(count))
    return Kernel(name_of(kernel), tuple(arguments), opencl.required_size(kernel, device))


def has_argument_info(device: Device) -> bool:
    return not re.match(r"OpenCL 1\.[01]", device.text(Query.DEVICE_VERSION) or "")


def _number(answer: bytes | None) -> int:
    return int.from_bytes(answer or b"", sys.byteorder)


def _argument(kernel: int, index: int) -> Argument:
    def ask(query: int) -> bytes | None:
        return get_info("clGetKernelArgInfo", kernel, index, query)

    space, type_name = _SPACES.get(_number(ask(_ADDRESS))), decode(ask(_TYPE_NAME))
    access, bits = _ACCESSES.get(_number(ask(_ACCESS)), "none"), _number(ask(_TYPE_QUALIFIER))
    if space is None:
        return _UNKNOWN
    kind = argument_kind(type_name, space, access, is_pipe=bool(bits & _PIPE))
    size = 0
    if builtin := _BUILTIN_TYPE.fullmatch(type_name):
        size = _SIZES[builtin[1]] * (4 if builtin[2] == "3" else int(builtin[2] or 1))
    qualifiers = " ".join(word for bit, word in _QUALIFIERS.items() if bits & bit)
    return Argument(decode(ask(_NAME)), type_name, kind, space, access, qualifiers, size)


def with_sizes(
    kernels: Sequence[Kernel], device: Device, build_with: Callable[[bytes], int]
) -> list[Kernel]:
    """Adds the sizes of the user's own types.

    No query gives them, so a second build has each as a kernel's required work-group size.
    """
    values = [a for kernel in kernels for a in kernel.arguments if a.kind == "value"]
    types = sorted({argument.type_name for argument in values if not argument.size})
    if not types:
        return list(kernels)
    sizes = {}
    probes = "".join(
        f"\nkernel __attribute__((reqd_work_group_size(sizeof({name}), 1, 1))) "
        f"void {_PROBE}{index}(global int *o) {{ *o = 0; }}"  # NVIDIA fails on an empty one
        for index, name in enumerate(types)
    )
    with suppress(DriverError):  # the sizes then stay unknown
        for probe in opencl.kernels(build_with(probes.encode())):
            before, _, index = name_of(probe).partition(_PROBE)
            if not before and (size := opencl.required_size(probe, device)):
                sizes[types[int(index)]] = size[0]
    return [
        replace(
            kernel,
            arguments=tuple(
                replace(a, size=a.size or sizes.get(a.type_name, 0)) for a in kernel.arguments
            ),
        )
        for kernel in kernels
    ]
