"""The SPIR-V back end, and the base of those that continue from it."""

import re
from collections.abc import Sequence

from clkiln.backends import queries
from clkiln.backends.spirv import lowering, module
from clkiln.backends.spirv.steps import ASSEMBLY, IR, LLVM, SPV, STEPS, to_bitcode, validate
from clkiln.backends.spirv.targets import SPIRV
from clkiln.bundle.model import Comparison, Condition, Image, Method, Rank, ValueType
from clkiln.compiler import checks, frontend
from clkiln.compiler.backend import Backend
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.options import Options
from clkiln.compiler.target import Target
from clkiln.compiler.work import Work

_GUARANTEED_LOCAL_MEMORY = 32 * 1024
_NEEDS = {
    module.FLOAT16: queries.has_extension("cl_khr_fp16"),
    module.FLOAT64: queries.has_extension("cl_khr_fp64"),
    module.INT64_ATOMICS: queries.has_extension("cl_khr_int64_base_atomics"),
    module.IMAGE_BASIC: queries.number_is(queries.DEVICE_IMAGE_SUPPORT, 1),
    module.IMAGE_MIPMAP: queries.has_extension("cl_khr_mipmap_image"),
}
# These still matter to the driver's code generator; the rest have done their work.
_DRIVER_SWITCHES = (
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-fp32-correctly-rounded-divide-sqrt",
)


class FromSpirv(Backend):
    """A back end that takes the same hand-written files as SPIR-V's own."""

    input_stages: Sequence[str] = (IR, SPV, ASSEMBLY)

    def written_for(self, stage: str, data: bytes) -> str | None:
        is_ours = stage != IR or re.search(rb'(?m)^target triple = "spir', data)
        return SPIRV.name if is_ours else None

    def takes(self, target: Target, stated: str) -> bool:
        return stated == SPIRV.name


class SpirvBackend(FromSpirv):
    name = SPIRV.backend
    image_stage = SPV
    assembly_stage = ASSEMBLY
    steps = STEPS
    components = (LLVM,)
    yields_il = True

    def targets(self) -> Sequence[Target]:
        return [SPIRV]

    def finish(self, work: Work, image: bytes) -> Image:
        validate(work, image)
        summary = module.summarise(image)
        if summary.imports:
            raise frontend.undefined_functions(work, summary.imports)
        checks.every_kernel_present(work, summary.kernels)
        bitcode = work.stage(BITCODE) if work.reaches(BITCODE) else to_bitcode(work, image)
        usage = work.with_llvm(lowering.local_memory, bitcode)
        checks.local_memory_fits(work, usage)
        version = f"SPIR-V_{summary.version}"
        conditions = [
            Condition(
                queries.DEVICE_IL_VERSION, ValueType.STRING, Comparison.VERSION_AT_LEAST, (version,)
            ),
            *device_needs(summary),
        ]
        if (most := max(usage.values())) > _GUARANTEED_LOCAL_MEMORY:
            size = queries.DEVICE_LOCAL_MEM_SIZE
            conditions.append(Condition(size, ValueType.UINT64, Comparison.AT_LEAST, (most,)))
        options = driver_options(work.options)
        return Image(work.target.name, "spirv", Rank.SPIRV, Method.IL, tuple(conditions), options)


def device_needs(summary: module.Summary) -> list[Condition]:
    needs = [need for capability, need in _NEEDS.items() if capability in summary.capabilities]
    return [queries.number_is(queries.DEVICE_ADDRESS_BITS, summary.address_bits), *needs]


def driver_options(options: Options) -> str:
    words = [switch for switch in _DRIVER_SWITCHES if switch in options.switches]
    words += ["-g"] * options.debug + ["-cl-opt-disable"] * (options.optimisation == 0)
    return " ".join(words)
