"""The language that portable code may assume."""

from dataclasses import replace

from clkiln.compiler.option_table import ADDRESS_BITS
from clkiln.compiler.options import Options
from clkiln.compiler.target import Profile, Target

SLOW_FMA = "slow-fma"  # a trait: the code is for a processor that has no fused multiply-add

# Nothing here is one vendor's, so that portable code takes no vendor's #ifdef branch.
_EXTENSIONS = (
    "cl_khr_fp64 cl_khr_byte_addressable_store cl_khr_3d_image_writes "
    "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "
    "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics "
    "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics "
    "__opencl_c_int64 __opencl_c_images __opencl_c_3d_image_writes __opencl_c_read_write_images "
    "__opencl_c_generic_address_space __opencl_c_program_scope_global_variables "
    "__opencl_c_work_group_collective_functions __opencl_c_atomic_order_acq_rel "
    "__opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device "
    "__opencl_c_atomic_scope_all_devices"
)
_ON_REQUEST = (
    "cl_khr_fp16 cl_khr_subgroups cl_khr_depth_images cl_khr_gl_msaa_sharing "
    "cl_khr_mipmap_image cl_khr_mipmap_image_writes cl_khr_subgroup_extended_types "
    "cl_khr_subgroup_ballot cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative "
    "cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_non_uniform_arithmetic "
    "cl_khr_subgroup_clustered_reduce cl_khr_subgroup_rotate cl_khr_extended_bit_ops "
    "cl_intel_subgroups cl_intel_subgroups_short cl_intel_subgroups_char cl_intel_subgroups_long"
)
# More than any device offers. What a device really has is a load condition.
LOCAL_MEMORY = 2 << 20

PROFILE = Profile(
    llvm=19,
    triple="spir64-unknown-unknown",
    # Given __SPIR__, clang's header claims a dozen extensions whatever -cl-ext says.
    flags=("-U__SPIR__",),
    macros=("__OPENCL_VERSION__=300", "__IMAGE_SUPPORT__=1"),
    extensions=tuple(_EXTENSIONS.split()),
    on_request=tuple(_ON_REQUEST.split()),
)
SPIRV = Target(
    "spirv", "spirv", PROFILE, "SPIR-V, for any driver that takes it", LOCAL_MEMORY, ("all",)
)


def with_address_bits(target: Target, options: Options) -> Target:
    if options.value(ADDRESS_BITS.name) != "32":
        return target
    return replace(target, profile=replace(target.profile, triple="spir-unknown-unknown"))
