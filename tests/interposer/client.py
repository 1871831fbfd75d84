"""An application that asks a device what it has, and runs programs of source or SPIR-V on it.

    client.py PLATFORM JOB...

Each job is JSON, and so is its line of output. A program's kernel `k` fills 40 ints in one group.
"""

import ctypes
import json
import struct
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

cl = ctypes.CDLL("libOpenCL.so.1")
ITEMS = 40
TEXTS = {"extensions": 0x1030, "il": 0x105B, "version": 0x102F, "language": 0x103D}
NAMED = {"versioned": 0x1060, "ils": 0x1061, "features": 0x106F}
NUMBERS = {
    "half": 0x1033,
    "half_width": 0x1034,
    "sub_groups": 0x105C,
    "progress": 0x105D,
    "dots": 0x1073,
    "fast_dots": 0x1074,
    "c++": 0x4230,
    "atomics": 0x4231,
    "numeric": 0x105E,
}


class Refused(Exception):
    pass


def make(function, *arguments):
    function.restype, error = c_void_p, c_int()
    made = c_void_p(function(*arguments, byref(error)))
    if not made:
        raise Refused(error.value)
    return made


def ask(function, *arguments):
    size = c_size_t()
    if function(*arguments, c_size_t(0), None, byref(size)):
        return None
    answer = ctypes.create_string_buffer(size.value)
    if size.value:  # a driver may refuse a buffer with no room, even for an empty answer
        assert not (error := function(*arguments, size, answer, None)), (error, arguments, size)
    return answer.raw


def text(answer):
    return (answer or b"").partition(b"\0")[0].decode()


def by_address(name, result):
    cl.clGetExtensionFunctionAddressForPlatform.restype = c_void_p
    address = cl.clGetExtensionFunctionAddressForPlatform(platform, name.encode())
    return ctypes.cast(address, ctypes.CFUNCTYPE(result)) if address else None


def report():
    def of(query):
        return ask(cl.clGetDeviceInfo, device, query)

    def named(answer):
        rows = struct.iter_unpack("<I64s", answer or b"")
        return [f"{text(name)} {version >> 22}.{version >> 12 & 1023}" for version, name in rows]

    functions = ("clGetKernelSubGroupInfoKHR", "clCreateProgramWithILKHR")
    return {
        **{name: text(of(query)).split() for name, query in TEXTS.items()},
        **{name: named(of(query)) for name, query in NAMED.items()},
        **{
            name: of(query) and int.from_bytes(of(query), "little")
            for name, query in NUMBERS.items()
        },
        "platform": text(ask(cl.clGetPlatformInfo, platform, 0x0904)).split(),
        "functions": [name for name in functions if by_address(name, c_int)],
    }


def create(file, constants=(), khr=False):
    data = Path(file).read_bytes()
    if not file.endswith(".spv"):
        return make(cl.clCreateProgramWithSource, context, 1, byref(c_char_p(data)), None)
    function = by_address("clCreateProgramWithILKHR", c_void_p) if khr else cl.clCreateProgramWithIL
    program = make(function, context, data, c_size_t(len(data)))
    for id_, digits in constants:
        value = bytes.fromhex(digits)
        if error := cl.clSetProgramSpecializationConstant(
            program, id_, c_size_t(len(value)), value
        ):
            raise Refused(error)
    return program


def check(error, program):
    if error:
        raise Refused(text(ask(cl.clGetProgramBuildInfo, program, device, 0x1183)) or error)


def sub_groups(kernel):
    def of(query, given, count=1, function=cl.clGetKernelSubGroupInfo):
        given, answer = (c_size_t * len(given))(*given), (c_size_t * count)()
        sizes = [c_size_t(ctypes.sizeof(one)) for one in (given, answer)]
        error = function(kernel, None, query, sizes[0], given or None, sizes[1], answer, None)
        return error or list(answer)

    khr = by_address("clGetKernelSubGroupInfoKHR", c_int)
    return {
        "size": of(0x2033, [ITEMS]),
        "count": of(0x2034, [ITEMS // 2, 2], function=khr),
        "for three": of(0x11B8, [3], 2),
        "for too many": of(0x11B8, [1 << 60], 3),
        "required": of(0x11BA, []),
        "no input": of(0x2033, []),
    }


def launch(kernel):
    queue = make(cl.clCreateCommandQueue, context, device, c_uint64(0))
    results, size = (c_int * ITEMS)(), c_size_t(4 * ITEMS)
    buffer = make(cl.clCreateBuffer, context, c_uint64(32), size, results)
    items, rest = byref(c_size_t(ITEMS)), (0, None, None)
    assert not cl.clSetKernelArg(kernel, 0, c_size_t(8), byref(buffer))
    assert not cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, items, items, *rest)
    assert not cl.clEnqueueReadBuffer(queue, buffer, 1, c_size_t(0), size, results, *rest)
    return list(results)


def run(file=None, link=(), options="", asks="results", **more):
    if file:
        program = create(file, **more)
        check(cl.clBuildProgram(program, 0, None, options.encode(), None, None), program)
    else:
        parts = [create(**one) for one in link]
        for part in parts:
            words = (options.encode(), 0, None, None, None, None)
            check(cl.clCompileProgram(part, 0, None, *words), part)
        inputs, error = (c_void_p * len(parts))(*parts), c_int()
        cl.clLinkProgram.restype = c_void_p
        words = (b"", len(parts), inputs, None, None, byref(error))
        program = c_void_p(cl.clLinkProgram(context, 0, None, *words))
        check(error.value, program)
    if asks == "nothing":
        return "built"
    if asks == "binary":
        return any(ask(cl.clGetProgramInfo, program, 0x1165))
    if asks == "origin":
        il, source = (ask(cl.clGetProgramInfo, program, query) for query in (0x1169, 0x1164))
        return [il == Path(file).read_bytes(), text(source)]
    kernel = make(cl.clCreateKernel, program, b"k")
    return sub_groups(kernel) if asks == "sub-groups" else launch(kernel)


platforms, count, device = (c_void_p * 16)(), c_int(), c_void_p()
assert not cl.clGetPlatformIDs(16, platforms, byref(count))
every = map(c_void_p, platforms[: count.value])
platform = next(one for one in every if sys.argv[1] in text(ask(cl.clGetPlatformInfo, one, 0x0902)))
assert not cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
context = make(cl.clCreateContext, None, 1, byref(device), None, None)
for job in map(json.loads, sys.argv[2:]):
    try:
        print(json.dumps(run(**job) if job else report()))
    except Refused as refusal:
        print(json.dumps(refusal.args[0]))
