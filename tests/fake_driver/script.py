"""Describe platforms and devices for driver.c, and install them as the only OpenCL driver."""

import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

SOURCE = Path(__file__).with_name("driver.c")

PLATFORM_VERSION, PLATFORM_NAME, PLATFORM_EXTENSIONS, ICD_SUFFIX = 0x901, 0x902, 0x904, 0x920
TYPE, VENDOR_ID, ADDRESS_BITS, IMAGE_SUPPORT, MEMORY = 0x1000, 0x1001, 0x100D, 0x1016, 0x101F
NAME, VENDOR, DRIVER_VERSION, VERSION, EXTENSIONS = 0x102B, 0x102C, 0x102D, 0x102F, 0x1030
IL_VERSION, NV_MAJOR, NV_MINOR, INTEL_IP_VERSION = 0x105B, 0x4000, 0x4001, 0x4250
AVAILABLE, COMPILER_AVAILABLE = 0x1027, 0x1028
LOCAL_MEMORY, LANGUAGE_VERSION = 0x1023, 0x103D
LIVE_OBJECTS, LATE_CODE = 0x7F00, 0x7F01
_WIDE = {TYPE, MEMORY, LOCAL_MEMORY}


@dataclass(frozen=True)
class Part:
    """A platform or a device: its answers to queries, and its rules."""

    kind: str
    answers: dict = field(default_factory=dict)
    rules: tuple = ()

    def answering(self, answers):
        return replace(self, answers=self.answers | answers)

    def on(self, call, text, action, number):
        return replace(self, rules=(*self.rules, (call, text, action, number)))

    def failing(self, call, text, code):
        return self.on(call, text, "fail", code)

    def lines(self):
        yield (self.kind,)
        for query, value in self.answers.items():
            kind = "string" if isinstance(value, str) else "ulong" if query in _WIDE else "uint"
            yield kind, query, value
        for rule in self.rules:
            yield "on", *rule


def platform(version="3.0", extensions=""):
    return Part(
        "platform",
        {
            PLATFORM_NAME: "Fake",
            PLATFORM_VERSION: f"OpenCL {version} Fake",
            PLATFORM_EXTENSIONS: f"cl_khr_icd {extensions}",
            ICD_SUFFIX: "FAKE",
        },
    )


def device(name, vendor="Unheard Of", vendor_id=0xABCD):
    return Part(
        "device",
        {
            TYPE: 4,
            NAME: name,
            VENDOR: vendor,
            VENDOR_ID: vendor_id,
            VERSION: "OpenCL 3.0 Fake",
            DRIVER_VERSION: "1.0",
            ADDRESS_BITS: 64,
            IMAGE_SUPPORT: 1,
            MEMORY: 8 << 30,
            EXTENSIONS: "cl_khr_fp64 cl_khr_byte_addressable_store",
        },
    )


def amd(name):
    return device(name, "Advanced Micro Devices, Inc.", 0x1002)


def amd_offline(name):
    return amd(name).answering({AVAILABLE: 0})


def nvidia(major, minor, driver="580.65.06"):
    answers = {NV_MAJOR: major, NV_MINOR: minor, DRIVER_VERSION: driver, IL_VERSION: ""}
    return device(f"GeForce {major}.{minor}", "NVIDIA Corporation", 0x10DE).answering(answers)


def intel(ip_version, il="SPIR-V_1.2 "):
    answers = {INTEL_IP_VERSION: ip_version, IL_VERSION: il}
    return device("Intel(R) Graphics", "Intel(R) Corporation", 0x8086).answering(answers)


def build_icd(folder):
    """Compile the driver into a folder that OCL_ICD_VENDORS can name."""
    library = folder / "libfake_opencl.so"
    flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-Wall", "-Werror"]
    subprocess.run(["gcc", *flags, "-o", library, SOURCE], check=True)
    (folder / "fake.icd").write_text(f"{library}\n")
    return folder


def write_script(path, parts):
    """Each platform is followed by its devices. A list of devices alone gets a platform."""
    parts = parts if parts and parts[0].kind == "platform" else [platform(), *parts]
    lines = ("\t".join(map(str, line)) for part in parts for line in part.lines())
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
