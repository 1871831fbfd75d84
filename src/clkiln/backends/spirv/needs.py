"""What a SPIR-V module needs of a device, as load conditions."""

from collections.abc import Collection

from clkiln.backends import queries
from clkiln.backends.spirv import lowering, module
from clkiln.backends.spirv.steps import to_bitcode
from clkiln.bundle.model import Comparison, Condition, Query, ValueType
from clkiln.compiler import checks
from clkiln.compiler.extensions import EXTENDED_TYPES
from clkiln.compiler.formats.spirv import Capability
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.work import Work

_GUARANTEED_LOCAL_MEMORY = 32 * 1024
_EXTENSIONS = {
    Capability.FLOAT16: "cl_khr_fp16",
    Capability.FLOAT64: "cl_khr_fp64",
    Capability.INT64_ATOMICS: "cl_khr_int64_base_atomics",
    Capability.IMAGE_MIPMAP: "cl_khr_mipmap_image",
    Capability.NON_UNIFORM_VOTE: "cl_khr_subgroup_non_uniform_vote",
    Capability.NON_UNIFORM_ARITHMETIC: "cl_khr_subgroup_non_uniform_arithmetic",
    Capability.NON_UNIFORM_BALLOT: "cl_khr_subgroup_ballot",
    Capability.NON_UNIFORM_SHUFFLE: "cl_khr_subgroup_shuffle",
    Capability.NON_UNIFORM_SHUFFLE_RELATIVE: "cl_khr_subgroup_shuffle_relative",
    Capability.NON_UNIFORM_CLUSTERED: "cl_khr_subgroup_clustered_reduce",
    Capability.NON_UNIFORM_ROTATE: "cl_khr_subgroup_rotate",
    Capability.INTEL_SHUFFLE: "cl_intel_subgroups",
    Capability.INTEL_BUFFER_BLOCKS: "cl_intel_subgroups",
    Capability.INTEL_IMAGE_BLOCKS: "cl_intel_subgroups",
    Capability.INTEL_MEDIA_BLOCKS: "cl_intel_media_block_io",
    Capability.INTEL_BFLOAT16: "cl_intel_bfloat16_conversions",
    Capability.INTEL_SPLIT_BARRIER: "cl_intel_split_work_group_barrier",
    Capability.ATOMIC_FLOAT16_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT32_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT64_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT32_ADD: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT64_ADD: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT16_ADD: "cl_ext_float_atomics",
    Capability.DOT_PRODUCT: "cl_khr_integer_dot_product",
    Capability.BIT_INSTRUCTIONS: "cl_khr_extended_bit_ops",
}
# The limits that a device gives as 0, or not at all, where it lacks a feature.
_FEATURE_LIMITS = {
    Capability.IMAGE_READ_WRITE: Query.DEVICE_MAX_READ_WRITE_IMAGE_ARGS,
    Capability.DEVICE_ENQUEUE: Query.DEVICE_MAX_ON_DEVICE_QUEUES,
    Capability.PIPES: Query.DEVICE_MAX_PIPE_ARGS,
}


def extensions_used(summary: module.Summary) -> list[str]:
    return sorted({name for key, name in _EXTENSIONS.items() if key in summary.capabilities})


def uses_of(extensions: Collection[str]) -> str:
    """A pattern for the IR that needs one of these, for `frontend.unsupported`."""
    needing = [capability for capability, name in _EXTENSIONS.items() if name in extensions]
    return "|".join(module.USES.get(capability, "sub_group_") for capability in needing)


def device_needs(work: Work, spirv: bytes) -> list[Condition]:
    """The conditions for loading a module, or any image that is made from it."""
    summary = module.summarise(spirv)
    needs = [queries.number_is(Query.DEVICE_ADDRESS_BITS, summary.address_bits)]
    needs += map(queries.has_extension, extensions_used(summary))
    if of_sub_groups := module.sub_group_extensions(spirv):
        # A device may have sub-groups as a feature of OpenCL 3.0, and list no extension for them.
        needs.append(queries.number_at_least(Query.DEVICE_MAX_NUM_SUB_GROUPS, 1))
    if EXTENDED_TYPES in of_sub_groups:
        needs.append(queries.has_extension(EXTENDED_TYPES, "cl_intel_subgroups_short"))
    if Capability.IMAGE_BASIC in summary.capabilities:
        needs.append(queries.number_is(Query.DEVICE_IMAGE_SUPPORT, 1))
    needs += [
        queries.number_at_least(query, 1)
        for capability, query in _FEATURE_LIMITS.items()
        if capability in summary.capabilities
    ]
    if summary.has_local_variables:
        bitcode = work.stage(BITCODE) if work.reaches(BITCODE) else to_bitcode(work, spirv)
        usage = work.with_llvm(lowering.local_memory, bitcode)
        checks.local_memory_fits(work, usage)
        if (most := max(usage.values())) > _GUARANTEED_LOCAL_MEMORY:
            size = Query.DEVICE_LOCAL_MEM_SIZE
            needs.append(Condition(size, ValueType.UINT64, Comparison.AT_LEAST, (most,)))
    return needs
