"""Figures from a zebin's description of its kernels."""

import contextlib
from dataclasses import replace
from typing import Any

from clkiln.backends.intel import elf, targets, zebin
from clkiln.compiler.errors import BuildError
from clkiln.compiler.resources import (
    GROUPS,
    LOCAL_MEMORY,
    REGISTERS,
    ComputeUnit,
    Measured,
    Resources,
)
from clkiln.compiler.work import Work

_USUAL_REGISTERS, _MOST_THREADS_IN_GROUP = 128, 64


def measure(work: Work, image: bytes) -> dict[str, Measured]:
    from clkiln.backends.intel import liveness

    binary, core = elf.read(image), targets.gpu_of(work.target.name).generation.core
    found = {}
    for name, kernel in zebin.kernel_info(binary).items():
        code = binary.section(zebin.CODE_PREFIX + name)
        own = _resources(kernel, code)
        with contextlib.suppress(BuildError):  # without iga64 the other figures still stand
            own = replace(own, registers=liveness.most_live(work, code) if code else None)
        barriers = int(kernel["execution_env"].get("barrier_count", 0))
        found[name] = Measured(own, core and _compute_unit(core, own.details, barriers))
    return found


def _compute_unit(core: targets.Core, details: dict[str, int], barriers: int) -> ComputeUnit:
    lanes = details["simd_size"]
    resident = core.threads * _USUAL_REGISTERS // max(details["grf_count"], _USUAL_REGISTERS)

    def group_limits(threads: int, local_memory: int) -> dict[str, int]:
        limits = {REGISTERS: resident // threads}
        if needed := details["slm_size"] + local_memory:
            given = next((kib for kib in core.local_steps if kib * 1024 >= needed), None)
            limits[LOCAL_MEMORY] = core.local_kib // given if given else 0
        if barriers:
            limits[GROUPS] = core.barriers // barriers
        return limits

    largest = min(core.largest_group, min(resident, _MOST_THREADS_IN_GROUP) * lanes)
    return ComputeUnit(lanes, core.threads, largest, group_limits)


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
