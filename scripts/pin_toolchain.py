"""Solves each toolchain component anew and rewrites its pins. Name components to do only those."""

import asyncio
import json
import sys
from pathlib import Path

import rattler
from rattler.package import BuildString

ROOT = Path(__file__).parent.parent
PINS = ROOT / "src/clkiln/toolchain/pins.json"
TEST_PINS = ROOT / "conformance/amd/pins.json"
OLDEST_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}

# name: (file, purpose, what to solve for, prefixes of the solved packages that are not needed)
COMPONENTS = {
    "llvm22": (
        PINS,
        "clang, lld and LLVM 22, for AMD and NVIDIA",
        ["clang-22=22.1.5", "lld=22", "llvm-tools-22"],
        ("compiler-rt",),
    ),
    "amd-libs": (
        PINS,
        "AMD's builtin library",
        ["rocm-device-libs=6.4.3"],
        ("lib", "_", "icu", "zstd"),
    ),
    "llvm19": (
        PINS,
        "clang 19 and the SPIR-V tools, for the portable, CPU and Intel targets",
        ["clang-19", "llvm-tools-19", "llvm-spirv-19", "spirv-tools"],
        (),
    ),
    "pocl": (
        PINS,
        "the embedded CPU OpenCL runtime",
        ["pocl-cpu=7.1", "ocl-icd", "ld_impl_linux-64"],
        (),
    ),
    "llvm15": (PINS, "the SPIR-V to SPIR translator", ["llvm-spirv-15"], ()),
    "nvdisasm": (PINS, "NVIDIA's disassembler", ["cuda-nvdisasm=12.9"], ()),
    "gdb": (PINS, "the debugger, where PATH has none", ["gdb"], ()),
    "c-linux": (
        PINS,
        "the headers and libraries that the interposer is built with",
        ["sysroot_linux-64=2.17", "opencl-headers", "libsodium", "zstd"],
        ("_", "libg", "libstdc", "libzlib", "tzdata"),
    ),
    "c-windows": (
        PINS,
        "the same for the interposer's DLL",
        ["mingw-w64-ucrt-x86_64-crt-git", "mingw-w64-ucrt-x86_64-headers-git", "libsodium", "zstd"],
        ("_", "libzlib", "ucrt", "vc", "vs"),
    ),
    "comgr": (TEST_PINS, "AMD's code object reader, a test oracle", ["rocm-comgr=6.3.3"], ()),
}


async def solve(
    specs: list[str], unneeded: tuple[str, ...], platform: str
) -> list[dict[str, object]]:
    host = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), BuildString("0")
        )
        for name, version in OLDEST_HOST.items()
    ]
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=host
    )
    return [
        {
            "file": record.file_name,
            "subdir": record.subdir,
            "sha256": record.sha256.hex(),
            "size": record.size,
            **({"noarch": "python"} if record.noarch.python else {}),
        }
        for record in sorted(records, key=lambda record: record.file_name)
        if not record.file_name.startswith(unneeded)
    ]


def main() -> None:
    for name in sys.argv[1:] or COMPONENTS:
        file, purpose, specs, unneeded = COMPONENTS[name]
        pins = json.loads(file.read_text()) if file.exists() else {}
        platform = "win-64" if name == "c-windows" else "linux-64"
        pins[name] = {"purpose": purpose, "packages": asyncio.run(solve(specs, unneeded, platform))}
        file.write_text(json.dumps(pins, indent=1) + "\n")


if __name__ == "__main__":
    main()
