"""Figures from a zebin's description of its kernels."""

from typing import Any

from clkiln.backends.intel import elf, zebin
from clkiln.compiler.resources import Resources


def resources(image: bytes) -> dict[str, Resources]:
    binary = elf.read(image)
    return {
        name: _resources(kernel, binary.section(zebin.CODE_PREFIX + name))
        for name, kernel in zebin.kernel_info(binary).items()
    }


def _resources(kernel: dict[str, Any], code: elf.ZebinSection | None) -> Resources:
    settings = kernel["execution_env"]
    registers = int(settings["grf_count"])  # what each thread is given, not what it uses
    lanes = int(settings["simd_size"])  # work-items in one thread
    local_memory = int(settings.get("slm_size", 0))
    thread_bytes = {"private_space": 0, "spill_fill_space": 0, "single_space": 0}
    for buffer in kernel.get("per_thread_memory_buffers", ()):
        copies = lanes if buffer.get("is_simt_thread") == "true" else 1
        thread_bytes[buffer["usage"]] += int(buffer["size"]) * copies
    # Newer compilers put both kinds in one space, and give the spills' share apart.
    spill_bytes = int(settings.get("spill_size", thread_bytes["spill_fill_space"]))
    return Resources(
        registers=registers,
        spills=-(-spill_bytes // (4 * lanes)),
        private_memory=-(-sum(thread_bytes.values()) // lanes),
        local_memory=local_memory,
        code_size=zebin.code_size(code) if code else 0,
        wave_size=lanes,
        details={
            "grf_count": registers,
            "simd_size": lanes,
            "spill_size": spill_bytes,
            "slm_size": local_memory,
        },
    )
