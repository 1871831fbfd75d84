"""The builtins that are not functions of their arguments, and what the host sees of a kernel."""

import ctypes

import numpy as np
import pyopencl as cl

from conformance.cases import captured_stdout
from conformance.isolation import Outcome
from conformance.launch import Buffer, Launch, Local, run_once

# Global size, local size and offset.
_RANGES = [
    ((512,), (256,), None),
    ((210,), (70,), (1000,)),
    ((20, 21), (5, 7), (3, 70000)),
    ((12, 6, 10), (4, 3, 5), (1, 2, 3)),
]
# More groups in y than one launch of the hardware holds, so that the driver cuts the range up.
_CUT_RANGE = ((2, 140000), (1, 2), (5, 9))


def _outcome(faults: list[str], **figures: int) -> Outcome:
    return Outcome("fail" if faults else "pass", "\n".join(faults), figures)


def _compare(queue, ours, theirs, launch: Launch) -> list[str]:
    (got,), (wanted,) = (run_once(queue, program, launch) for program in (ours, theirs))
    if wanted.any() and np.array_equal(got, wanted):
        return []
    at = int(np.argmax(got != wanted))
    return [f"{launch.kernel} on {launch.global_size}: [{at}] is {got[at]}, not {wanted[at]}"]


def check_kernels(queue: cl.CommandQueue, ours: cl.Program, theirs: cl.Program) -> Outcome:
    """Every TEST of kernels/common.h gives the driver's results on every range."""
    faults, launches = [], 0
    for name in theirs.kernel_names.split(";"):
        for size, group, offset in _RANGES + [_CUT_RANGE] * name.endswith(("dimensions", "ids")):
            count = max(int(np.prod(size)), 1024)
            bits = np.frombuffer(np.random.default_rng(0).bytes(8 * count + 8), np.int64)
            out = Buffer(np.zeros(32 * count, np.int64), output=True)
            arguments = [out, Buffer(bits), Buffer(np.zeros_like(bits))]
            faults += _compare(queue, ours, theirs, Launch(name, size, group, arguments, offset))
            launches += 1
    return _outcome(faults, launches=launches)


def _answers(kernel: cl.Kernel, device: cl.Device) -> dict[str, object]:
    queries = "WORK_GROUP_SIZE COMPILE_WORK_GROUP_SIZE LOCAL_MEM_SIZE PRIVATE_MEM_SIZE"
    answers = {
        query: kernel.get_work_group_info(getattr(cl.kernel_work_group_info, query), device)
        for query in [*queries.split(), "PREFERRED_WORK_GROUP_SIZE_MULTIPLE"]
    }
    return {**answers, "NUM_ARGS": kernel.num_args, "ATTRIBUTES": sorted(kernel.attributes.split())}


def check_arguments(queue: cl.CommandQueue, ours: cl.Program, theirs: cl.Program) -> Outcome:
    random = np.random.default_rng(0)
    values = [random.integers(0, 256, n, np.uint8) for n in (1, 32, 1, 16, 2, 4, 128, 2, 16, 8, 8)]
    out = Buffer(np.zeros(16, np.int64), output=True)
    faults = []
    for name, arguments in {
        "values": [*values, Buffer(np.int32([5, 60]))],
        "locals": [Local(size) for size in (3, 128, 1, 4)],
    }.items():
        faults += _compare(queue, ours, theirs, Launch(name, (1,), None, [out, *arguments]))
    for name in theirs.kernel_names.split(";"):
        got, wanted = (_answers(cl.Kernel(p, name), queue.device) for p in (ours, theirs))
        faults += [
            f"{query} of {name} is {got[query]}, not {wanted[query]}"
            for query in wanted
            if got[query] != wanted[query]
        ]
    return _outcome(faults, launches=2)


_SIXTEEN = ", ".join(map(str, range(16)))
_LISTED = _SIXTEEN.replace(" ", "")
# The driver's own printf garbles vectors, so the texts are those of the specification. `one` is 1.
_PRINTED = {
    '"plain 100%%"': "plain 100%",
    '"%d %i %u %x %X %o %c", -one, 2, 3u, 255, 255, 8, 65': "-1 2 3 ff FF 10 A",
    '"%hhd %hhu %hd %hu", 255 * one, -one, 65535, -1': "-1 255 -1 65535",
    '"%ld %d %lu %lx", -5000000000L * one, 7, ULONG_MAX, 1L << 40':
        f"-5000000000 7 {2**64 - 1} 10000000000",
    '"%f %.2e %g %G %lf", 1.5f * one, 1234.5, 1e-5f, 1e20, 2.0':
        "1.500000 1.23e+03 1e-05 1E+20 2.000000",
    '"%.1a %F %f", 1.5f * one, INFINITY, -INFINITY': "0x1.8p+0 INF -inf",
    '"[%5d][%-5d][%05d][%+d][% d][%#x]", one, 2, 3, 4, 5, 6': "[    1][2    ][00003][+4][ 5][0x6]",
    '"%s [%6s] [%.2s] %s", "text", "pad", "cut", "whole" + 2': "text [   pad] [cu] ole",
    '"%s %s %s", one ? "yes" : "no", names[one], names[0] + one': "yes second irst",
    'one ? "picked %d" : "other %d", 5': "picked 5",
    '"%v4hld|%v2hhd|%v3hu", (int4)(one, 2, 3, -4), (char2)(-1, 2), (ushort3)(65535)':
        "1,2,3,-4|-1,2|65535,65535,65535",
    '"%.1v3hlf %4.1v2lf %#v2lx", (float3)(one), (double2)(2, 3), (ulong2)(1, 255)':
        "1.0,1.0,1.0  2.0, 3.0 0x1,0xff",
    f'"%v16hld;%v16hhu;%v16ld", (int16)({_SIXTEEN}), (uchar16)({_SIXTEEN}), (long16)({_SIXTEEN})':
        ";".join([_LISTED] * 3),
    '"%d", one, 2, 3.0': "1",
}  # fmt: skip


def printf_text() -> str:
    calls = "".join(f'    *out |= printf({call}) | printf("\\n");\n' for call in _PRINTED)
    return f"""constant char *constant names[] = {{"first", "second"}};
kernel void print(global int *out, int one, constant int *unused)
{{
    *out = 0;
{calls}}}
"""


def check_printf(queue: cl.CommandQueue, ours: cl.Program) -> Outcome:
    arguments = [Buffer(np.int32([7]), output=True), np.int32(1), Buffer(np.int32([0]))]
    with captured_stdout() as file:
        (status,) = run_once(queue, ours, Launch("print", (1,), None, arguments))
        queue.finish()
        ctypes.CDLL(None).fflush(None)
        file.seek(0)
        lines = file.read().decode(errors="replace").splitlines()
    faults = [f"printf returned {status[0]}"] if status[0] else []
    for (call, wanted), got in zip(_PRINTED.items(), lines + [""] * len(_PRINTED), strict=False):
        if got != wanted:
            faults.append(f"printf({call}) printed {got!r}, not {wanted!r}")
    return _outcome(faults, printfs=len(_PRINTED))
