"""Sets of extensions and OpenCL C 3.0 features that several vendors offer whole."""

from clkiln.compiler import extensions as names

BASIC = (
    "cl_khr_byte_addressable_store __opencl_c_int64 "
    "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "
    "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics"
)
OPENCL_2 = (
    "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics __opencl_c_generic_address_space "
    "__opencl_c_program_scope_global_variables __opencl_c_work_group_collective_functions "
    "__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst "
    "__opencl_c_atomic_scope_device __opencl_c_atomic_scope_all_devices"
)
IMAGES = (
    "cl_khr_3d_image_writes __opencl_c_images __opencl_c_3d_image_writes "
    "__opencl_c_read_write_images"
)

# For `Profile.chapters`: the files in builtins/supplied/.
ROTATION = "rotate.cl", (names.ROTATE,)
BIT_OPERATIONS = "bit_ops.cl", (names.BIT_OPS,)
DOT_PRODUCTS = "dot_product.cl", (names.DOT_PRODUCT,)
SUPPLIED_TO_GPUS = (
    *(ROTATION, BIT_OPERATIONS, DOT_PRODUCTS),
    ("extended_types.cl", (names.EXTENDED_TYPES,)),
    ("non_uniform.cl", (*names.NON_UNIFORM, names.ROTATE)),
    ("float_atomics.cl", (names.FLOAT_ATOMICS,)),
)
