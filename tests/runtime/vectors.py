"""The choices that both loaders must make."""

from clkiln.bundle.model import Comparison, Condition, Image, Method, Rank, Scope, ValueType
from tests.bundle.samples import SOURCE, machine_code
from tests.fake_driver import script as fake
from tests.fake_driver.script import amd, intel, nvidia

EQUAL, AT_LEAST, HAS_WORD, CONTAINS, BEFORE_COLON, VERSION = Comparison


def text(query, comparison, *values, scope=Scope.DEVICE):
    return Condition(query, ValueType.STRING, comparison, values, scope)


def number(query, comparison, *values, type=ValueType.UINT32):
    return Condition(query, type, comparison, values)


def cubin(major, minor):
    conditions = number(fake.NV_MAJOR, EQUAL, major), number(fake.NV_MINOR, AT_LEAST, minor)
    return machine_code(f"sm_{major}{minor}", *conditions, rank=Rank.COMPATIBLE - minor)


def gfx(target, *names, rank=Rank.EXACT):
    return machine_code(target, text(fake.NAME, BEFORE_COLON, *(names or [target])), rank=rank)


ARC = 12 << 22 | 55 << 14 | 8
PTX = Image(
    "compute_75",
    "ptx",
    Rank.VENDOR_IL,
    Method.BINARY,
    (number(fake.NV_MAJOR, AT_LEAST, 7), text(fake.DRIVER_VERSION, VERSION, "525")),
)
SPIRV = Image(
    "spirv", "spirv", Rank.SPIRV, Method.IL, (text(fake.IL_VERSION, VERSION, "SPIR-V_1.2"),)
)
SPIR = Image(
    "spir",
    "spir",
    Rank.SPIR,
    Method.BINARY,
    (text(fake.EXTENSIONS, HAS_WORD, "cl_khr_spir"),),
    "-x spir",
)
# Out of order, since the ranks must decide.
IMAGES = [
    SOURCE,
    SPIR,
    SPIRV,
    PTX,
    gfx("gfx11-generic", "gfx1100", "gfx1101", "gfx1151", rank=Rank.COMPATIBLE),
    cubin(8, 0),
    cubin(8, 6),
    cubin(9, 0),
    gfx("gfx1100"),
    gfx("gfx90a"),
    machine_code("intel-acm-g10", number(fake.INTEL_IP_VERSION, EQUAL, ARC)),
]

RADEON, FUTURE_INTEL = amd("gfx1100"), intel(ARC + 1)
WITH_SPIR = {fake.EXTENSIONS: "cl_khr_fp64 cl_khr_spir"}

# The devices of a context, and the target that each takes from IMAGES.
CHOICES = {
    "exact before generic": ([RADEON], ["gfx1100"]),
    "generic": ([amd("gfx1151")], ["gfx11-generic"]),
    "features after a colon": ([amd("gfx90a:sramecc+:xnack-")], ["gfx90a"]),
    "a longer name is another device": ([amd("gfx11000")], ["source"]),
    "exact cubin": ([nvidia(9, 0)], ["sm_90"]),
    "nearest cubin below": ([nvidia(8, 9)], ["sm_86"]),
    "no cubin from above": ([nvidia(8, 5)], ["sm_80"]),
    "PTX for a newer GPU": ([nvidia(13, 0)], ["compute_75"]),
    "no PTX for an old driver": ([nvidia(7, 5, "470.600.1")], ["source"]),
    "Intel binary": ([intel(ARC)], ["intel-acm-g10"]),
    "SPIR-V before SPIR": ([FUTURE_INTEL.answering(WITH_SPIR)], ["spirv"]),
    "SPIR when SPIR-V is too old": ([intel(1, "SPIR-V_1.1").answering(WITH_SPIR)], ["spir"]),
    "an unknown vendor": ([fake.device("new")], ["source"]),
    "refused at creation": ([nvidia(9, 0).failing("create", "sm_90", -42)], ["compute_75"]),
    "refused at build": ([RADEON.failing("build", "gfx1100", -11)], ["gfx11-generic"]),
    "refused at clCreateKernel": ([RADEON.failing("kernel", "<gfx", -6)], ["source"]),
    "holds none of the kernels": ([RADEON.failing("kernel", "<gfx1100", -46)], ["gfx11-generic"]),
    "an #if left one kernel out": ([RADEON.failing("kernel", "other", -46)], ["gfx1100"]),
    "twins": ([RADEON, RADEON], ["gfx1100", "gfx1100"]),
    "different machine code": (
        [RADEON, nvidia(8, 6), intel(ARC)],
        ["gfx1100", "sm_86", "intel-acm-g10"],
    ),
    "machine code, PTX, IL and source": (
        [RADEON, nvidia(13, 0), FUTURE_INTEL, fake.device("new")],
        ["gfx1100", "compute_75", "spirv", "source"],
    ),
    "one of two fails at clCreateKernel": (
        [nvidia(9, 0), RADEON.failing("kernel", "<gfx1100", -6)],
        ["sm_90", "gfx11-generic"],
    ),
}

# A condition, the device's answer to its query, and why it does not hold, if it does not.
Q, WIDE = 0x4FFF, ValueType.UINT64
NEWER = "it needs a newer loader"
CONDITIONS = [
    (text(Q, EQUAL, "a", "b c"), "b c", None),
    (text(Q, EQUAL, "a", "b"), "B", "device query 0x4FFF is 'B', not 'a' or 'b'"),
    (text(Q, EQUAL, "ab"), "a", "is 'a', not 'ab'"),
    (text(Q, EQUAL, ""), "", None),
    (text(Q, EQUAL, ""), None, "the driver has no answer for device query 0x4FFF"),
    (text(Q, EQUAL), "", "not"),
    (text(Q, EQUAL, "größe"), "größe", None),
    (text(Q, HAS_WORD, "fp64"), "fp64 x", None),
    (text(Q, HAS_WORD, "fp64"), "fp64x  fp64", None),
    (text(Q, HAS_WORD, "fp64"), "xfp64 fp64x", "is 'xfp64 fp64x', without 'fp64'"),
    (text(Q, HAS_WORD, "fp64"), "word " * 30, "0x4FFF lacks 'fp64'"),
    (text(Q, CONTAINS, "avx2"), "cpu-avx2-x", None),
    (text(Q, CONTAINS, "avx2"), "avx", "without 'avx2'"),
    (text(Q, BEFORE_COLON, "a"), "a:b:c", None),
    (text(Q, BEFORE_COLON, "a:b"), "a:b", "not 'a:b'"),
    (text(Q, VERSION, "SPIR-V_1.0"), "SPIR-V_1.2", None),
    (text(Q, VERSION, "SPIR-V_1.2"), "SPIR-V_1.0 SPIR-V_1.2 SPIR-V_1.1", None),
    (text(Q, VERSION, "SPIR-V_1.2"), "SPIR-V_1.10", None),
    (text(Q, VERSION, "SPIR-V_1.2"), "SPIR-V_2", None),
    (text(Q, VERSION, "SPIR-V_1.2"), "SPIR-V_1.1.9 Other_3.0", "older than 'SPIR-V_1.2'"),
    (text(Q, VERSION, "SPIR-V_1.2"), "NOT-SPIR-V_1.2 SPIR-V_", "older than"),
    (text(Q, VERSION, "OpenCL 2.0.0"), "OpenCL 2 CUDA", None),
    (text(Q, VERSION, "OpenCL 2.0"), "OpenCL 1.2 CUDA 12.0", "older than"),
    (text(Q, VERSION, "525.60"), "525.105.17", None),
    (text(Q, VERSION, "525.60"), "525.08", "older than"),
    (text(Q, VERSION, "7"), "9" * 50, None),
    (number(Q, EQUAL, 1, 8), 8, None),
    (number(Q, EQUAL, 8 + (1 << 32)), 8, "is 8, not 4294967304"),
    (number(Q, AT_LEAST, 6), 6, None),
    (number(Q, AT_LEAST, 6), 0xFFFFFFFF, None),
    (number(Q, AT_LEAST, 6), 5, "is 5, less than 6"),
    (number(Q, AT_LEAST, 0), None, "no answer"),
    (number(Q, AT_LEAST, 0), "not a number", "no answer"),
    (number(fake.MEMORY, AT_LEAST, 5 << 30, type=WIDE), None, None),
    (number(fake.MEMORY, AT_LEAST, 9 << 30, type=WIDE), None, "is 8589934592, less than"),
    (text(fake.PLATFORM_NAME, EQUAL, "Fake", scope=Scope.PLATFORM), None, None),
    (
        text(fake.PLATFORM_NAME, EQUAL, "x", scope=Scope.PLATFORM),
        None,
        "CL_PLATFORM_NAME is 'Fake'",
    ),
    (text(fake.DRIVER_VERSION, VERSION, "2"), None, "CL_DRIVER_VERSION is '1.0', older than '2'"),
    (text(Q, Comparison(99), "a"), "a", NEWER),
    (text(Q, AT_LEAST, "a"), "a", NEWER),
    (text(Q, EQUAL, "a", scope=Scope(2)), "a", NEWER),
    (number(Q, CONTAINS, 1), 1, NEWER),
    (number(Q, EQUAL, 1, type=ValueType(9)), 1, NEWER),
]
