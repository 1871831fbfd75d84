"""The OpenCL calls that compiling needs beyond the loader's. Only the child process uses them."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int32, c_size_t, c_void_p

from clkiln.bundle.model import Method, Query
from clkiln.runtime import driver
from clkiln.runtime.driver import Device, bound, call_failed, decode, get_info

_CONTEXT_DEVICES, _CONTEXT_PLATFORM, _CONTEXT_OFFLINE_DEVICES_AMD = 0x1081, 0x1084, 0x403F
_AMD_PLATFORM = "AMD Accelerated Parallel Processing"
_BUILD_STATUS = 0x1181
_COMPILE_WORK_GROUP_SIZE = 0x11B1
_LINK_PROGRAM_FAILURE = -17


def _create(call: str, *arguments: object) -> int:
    code = c_int32()
    made: int = bound(call)(*arguments, byref(code))
    if not made or code.value not in (0, _LINK_PROGRAM_FAILURE):  # that one has a log to read
        raise call_failed(call, code.value)
    return made


def devices(*, offline: bool) -> list[tuple[Device, int | None]]:
    """The real devices, and then the virtual ones with the only context that they exist in."""
    real = [device.handle for device in driver.installed_devices()]
    found: list[tuple[Device, int | None]] = [(Device(handle), None) for handle in real]
    if not offline:
        return found
    for platform in driver.platforms():
        # ROCm has the devices, and does not list the extension.
        extensions = decode(get_info("clGetPlatformInfo", platform, Query.PLATFORM_EXTENSIONS))
        name = decode(get_info("clGetPlatformInfo", platform, Query.PLATFORM_NAME))
        if "cl_amd_offline_devices" in extensions.split() or name == _AMD_PLATFORM:
            settings = _array(_CONTEXT_PLATFORM, platform, _CONTEXT_OFFLINE_DEVICES_AMD, 1, 0)
            types = driver.ALL_DEVICE_TYPES
            context = _create("clCreateContextFromType", settings, types, None, None)
            listed = memoryview(get_info("clGetContextInfo", context, _CONTEXT_DEVICES) or b"")
            found += [(Device(one), context) for one in listed.cast("P") if one not in real]
    return found


def _array(*values: int) -> object:
    return (c_void_p * len(values))(*values)


def context_of(device: Device) -> int:
    settings = _array(_CONTEXT_PLATFORM, device.platform, 0)
    return _create("clCreateContext", settings, 1, _array(device.handle), None, None)


def build(
    context: int, device: Device, sources: Sequence[bytes], options: bytes
) -> tuple[int, str]:
    """The program and the driver's log. Several sources are compiled apart, and linked."""
    call = "clBuildProgram" if len(sources) == 1 else "clCompileProgram"
    no_headers = () if len(sources) == 1 else (0, None, None)
    device_list = 1, _array(device.handle)
    programs, log = [], ""
    for source in sources:
        programs.append(driver.create(context, [device], Method.SOURCE, source))
        code = bound(call)(programs[-1], *device_list, options, *no_headers, None, None)
        log += driver.build_log(programs[-1], device) + "\n"
        if code:
            raise call_failed(call, code, log)
    if len(programs) == 1:
        return programs[0], log
    parts = len(programs), _array(*programs)
    linked = _create("clLinkProgram", context, *device_list, b"", *parts, None, None)
    if any(get_info("clGetProgramBuildInfo", linked, device.handle, _BUILD_STATUS) or b""):
        log += driver.build_log(linked, device)
        raise call_failed("clLinkProgram", _LINK_PROGRAM_FAILURE, log)
    return linked, log


def kernels(program: int) -> list[int]:
    return driver.get_handles("clCreateKernelsInProgram", program)


def required_size(kernel: int, device: Device) -> tuple[int, int, int] | None:
    size = (c_size_t * 3)()
    query = bound("clGetKernelWorkGroupInfo")
    query(kernel, device.handle, _COMPILE_WORK_GROUP_SIZE, ctypes.sizeof(size), size, None)
    return (size[0], size[1], size[2]) if size[0] else None
