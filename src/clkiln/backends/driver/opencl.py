"""The OpenCL calls that compiling needs beyond the loader's. Only the child process uses them."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from clkiln.runtime.driver import Device, DriverError

_ALL_DEVICES = c_uint64(0xFFFFFFFF)
_PLATFORM_EXTENSIONS = 0x0904
_CONTEXT_DEVICES, _CONTEXT_PLATFORM, _CONTEXT_OFFLINE_DEVICES_AMD = 0x1081, 0x1084, 0x403F
_BUILD_STATUS, _BUILD_LOG = 0x1181, 0x1183
_COMPILE_WORK_GROUP_SIZE = 0x11B1
_LINK_PROGRAM_FAILURE = -17


@functools.cache
def _library() -> ctypes.CDLL:
    from pyopencl import _cl  # its OpenCL library, so that devices come in the loader's order

    return ctypes.CDLL(_cl.__file__)


def _call(name: str, *arguments: object) -> int:
    return int(getattr(_library(), name)(*arguments))


def _create(name: str, *arguments: object) -> c_void_p:
    function: Any = getattr(_library(), name)
    function.restype, code = c_void_p, c_int32()
    made = function(*arguments, byref(code))
    if not made or code.value not in (0, _LINK_PROGRAM_FAILURE):  # that one has a log to read
        raise DriverError(name, code.value)
    return c_void_p(made)


def _list(name: str, *subject: object) -> list[int]:
    count = c_uint32()
    if _call(name, *subject, 0, None, byref(count)) or not count.value:
        return []
    handles = (c_void_p * count.value)()
    if code := _call(name, *subject, count, handles, None):
        raise DriverError(name, code)
    return list(handles)


def ask(name: str, *subject: object) -> bytes | None:
    size = c_size_t()
    if _call(name, *subject, c_size_t(0), None, byref(size)):
        return None
    answer = ctypes.create_string_buffer(size.value)
    return None if size.value and _call(name, *subject, size, answer, None) else answer.raw


def text(answer: bytes | None) -> str:
    return (answer or b"").partition(b"\0")[0].decode(errors="replace")


def devices(*, offline: bool) -> list[tuple[Device, c_void_p | None]]:
    """The real devices, and then the virtual ones with the only context that they exist in."""
    platforms = [c_void_p(handle) for handle in _list("clGetPlatformIDs")]
    real = [handle for one in platforms for handle in _list("clGetDeviceIDs", one, _ALL_DEVICES)]
    found: list[tuple[Device, c_void_p | None]] = [(Device(handle), None) for handle in real]
    for platform in platforms if offline else ():
        extensions = text(ask("clGetPlatformInfo", platform, _PLATFORM_EXTENSIONS))
        if "cl_amd_offline_devices" in extensions.split():
            settings = _properties(platform.value, _CONTEXT_OFFLINE_DEVICES_AMD, 1)
            context = _create("clCreateContextFromType", settings, _ALL_DEVICES, None, None)
            listed = memoryview(ask("clGetContextInfo", context, _CONTEXT_DEVICES) or b"").cast("P")
            found += [(Device(handle), context) for handle in listed if handle not in real]
    return found


def _properties(platform: int | None, *more: int) -> object:
    values = (_CONTEXT_PLATFORM, platform, *more, 0)
    return (c_void_p * len(values))(*values)


def _one(device: Device) -> tuple[object, ...]:
    return 1, (c_void_p * 1)(device.handle)


def context_of(device: Device) -> c_void_p:
    return _create("clCreateContext", _properties(device.platform), *_one(device), None, None)


def build(
    context: c_void_p, device: Device, sources: Sequence[bytes], options: bytes
) -> tuple[c_void_p, str]:
    """The program and the driver's log. Several sources are compiled apart, and linked."""
    call = "clBuildProgram" if len(sources) == 1 else "clCompileProgram"
    no_headers = (0, None, None) * (len(sources) > 1)
    programs, log = [], ""
    for source in sources:
        given = byref(c_char_p(source)), byref(c_size_t(len(source)))
        programs.append(_create("clCreateProgramWithSource", context, 1, *given))
        code = _call(call, programs[-1], *_one(device), options, *no_headers, None, None)
        log += _log(programs[-1], device)
        if code:
            raise DriverError(call, code, log)
    if len(programs) == 1:
        return programs[0], log
    parts = (c_void_p * len(programs))(*programs)
    linked = _create("clLinkProgram", context, *_one(device), b"", len(parts), parts, None, None)
    status = ask("clGetProgramBuildInfo", linked, c_void_p(device.handle), _BUILD_STATUS)
    if any(status or b""):
        raise DriverError("clLinkProgram", _LINK_PROGRAM_FAILURE, log + _log(linked, device))
    return linked, log


def _log(program: c_void_p, device: Device) -> str:
    return text(ask("clGetProgramBuildInfo", program, c_void_p(device.handle), _BUILD_LOG)) + "\n"


def kernels(program: c_void_p) -> list[c_void_p]:
    count = c_uint32()
    code = _call("clCreateKernelsInProgram", program, 0, None, byref(count))
    handles = (c_void_p * count.value)()
    if code or (
        handles and (code := _call("clCreateKernelsInProgram", program, count, handles, None))
    ):
        raise DriverError("clCreateKernelsInProgram", code)
    return [c_void_p(handle) for handle in handles]


def required_size(kernel: c_void_p, device: Device) -> tuple[int, int, int] | None:
    size = (c_size_t * 3)()
    subject = kernel, c_void_p(device.handle), _COMPILE_WORK_GROUP_SIZE
    _call("clGetKernelWorkGroupInfo", *subject, c_size_t(ctypes.sizeof(size)), size, None)
    return (size[0], size[1], size[2]) if size[0] else None
