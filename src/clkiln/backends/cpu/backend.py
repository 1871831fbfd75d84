"""The CPU back end: SPIR-V, compiled on by the embedded PoCL for one instruction-set level."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clkiln.backends import queries
from clkiln.backends.spirv import module
from clkiln.backends.spirv.backend import FromSpirv, driver_options
from clkiln.backends.spirv.steps import LLVM, SPV
from clkiln.backends.spirv.targets import PROFILE, SPIRV
from clkiln.bundle.model import Image, Method, Rank, Scope
from clkiln.compiler import checks
from clkiln.compiler.backend import Step
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.options import BackendOption, Options
from clkiln.compiler.target import Target
from clkiln.compiler.work import Work
from clkiln.toolchain.opencl import POCL, runtime_environment
from clkiln.toolchain.process import python_command, python_environment

BINARY = "pocl"
LOCAL_SIZE = "--local-size"

_REPORT = "report.json"
# PoCL's levels and the CPU flags that each needs. On a machine, it takes the last that fits.
_LEVELS = {
    "sse2": "sse2",
    "ssse3": "ssse3 cx16",
    "sse41": "sse4_1 cx16",
    "avx": "avx cx16 popcnt",
    "avx_f16c": "avx cx16 popcnt f16c",
    "avx_fma4": "avx cx16 popcnt xop fma4",
    "avx2": "avx avx2 cx16 popcnt abm f16c fma bmi1 bmi2",
    "avx512": "avx512f",
}


def _target(level: str) -> Target:
    description = f"x86-64 with {level.upper().replace('_', ' and ')}, on the embedded PoCL"
    return Target(f"cpu-{level}", "cpu", PROFILE, description, traits=(("level", level),))


def host_level() -> str:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return [level for level, needs in _LEVELS.items() if flags >= set(needs.split())][-1]


def _work_group_shapes(work: Work) -> list[str]:
    """The local sizes to compile ahead. PoCL compiles any other when it is first launched."""
    named = [re.split("[,x]", size) for name, size in work.options.backend if name == LOCAL_SIZE]
    required = [list(map(str, k.required_work_group_size or ())) for k in work.kernels]
    shapes = ["-".join([*size, "1", "1"][:3]) for size in (*named, *required) if size]
    # PoCL has separate code for launches with no offset and for small grids.
    endings = ("", "-goffs0", "-smallgrid", "-goffs0-smallgrid")
    return [shape + ending for shape in dict.fromkeys(shapes) for ending in endings]


def _compile(work: Work, spirv: bytes) -> bytes:
    if module.FLOAT16 in module.summarise(spirv).capabilities:
        message = "the CPU runtime has no half-precision arithmetic (cl_khr_fp16)"
        raise Unsupported(Diagnostic("error", message, work.job.name))
    environment = {
        **python_environment(),
        **runtime_environment(alone=True),
        "POCL_KERNELLIB_NAME": work.target.trait("level"),
        "POCL_CACHE_DIR": str(work.folder / "cache"),
        "POCL_CPU_MAX_CU_COUNT": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if shapes := _work_group_shapes(work):
        environment["POCL_BINARY_SPECIALIZE_WG"] = ",".join(shapes)
    arguments = work.write("job.spv", spirv), driver_options(work.options), "job.pocl"
    outcome = work.attempt(python_command("clkiln.backends.cpu.pocl", *arguments), environment)
    if outcome.status:
        raise BuildError(
            Diagnostic("error", f"PoCL refused it: {outcome.log.strip()}", work.job.name)
        )
    work.write(_REPORT, outcome.stdout)
    return work.read("job.pocl")


class CpuBackend(FromSpirv):
    name = "cpu"
    image_stage = BINARY
    assembly_stage = "s"
    steps = (Step(SPV, BINARY, _compile),)
    options = (BackendOption(LOCAL_SIZE, r"[1-9]\d*([,x][1-9]\d*){0,2}", "a size such as 16,16"),)
    components = (LLVM, POCL)

    def targets(self) -> Sequence[Target]:
        return [_target(level) for level in _LEVELS]

    def resolve(self, name: str, options: Options) -> Sequence[Target]:
        return [_target(host_level())] if name == "cpu" else super().resolve(name, options)

    def trunk(self, target: Target, stage: str, data: bytes) -> Target:
        return replace(SPIRV, profile=target.profile)

    def finish(self, work: Work, image: bytes) -> Image:
        report = json.loads(work.read(_REPORT))
        checks.every_kernel_present(work, report["kernels"])
        # The device's version names the level, and the platform's the build of PoCL.
        conditions = (
            queries.text_is(queries.PLATFORM_VERSION, report["platform"], scope=Scope.PLATFORM),
            queries.text_is(queries.DEVICE_VERSION, report["version"]),
        )
        options = driver_options(work.options)
        return Image(work.target.name, "pocl", Rank.EXACT, Method.BINARY, conditions, options)
