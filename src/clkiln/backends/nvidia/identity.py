"""What NVIDIA's driver says of a GPU, for `record --as`."""

from clkiln.backends.nvidia.targets import CONSTANT_MEMORY, generation
from clkiln.compiler.target import Target

VENDOR_ID = 0x10DE
CAPABILITY_MAJOR, CAPABILITY_MINOR = 0x4000, 0x4001
_OWN = (
    "COMPUTE_CAPABILITY_MAJOR COMPUTE_CAPABILITY_MINOR REGISTERS_PER_BLOCK WARP_SIZE GPU_OVERLAP "
    "KERNEL_EXEC_TIMEOUT INTEGRATED_MEMORY ATTRIBUTE_ASYNC_ENGINE_COUNT PCI_BUS_ID PCI_SLOT_ID"
)
QUERIES = {
    f"CL_DEVICE_{name}_NV": (query, "I")
    for query, name in enumerate(_OWN.split(), CAPABILITY_MAJOR)
}
_EXTENSIONS = (
    "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "
    "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_fp64 "
    "cl_khr_3d_image_writes cl_khr_byte_addressable_store cl_khr_icd cl_nv_compiler_options "
    "cl_nv_device_attribute_query cl_nv_pragma_unroll cl_khr_int64_base_atomics "
    "cl_khr_int64_extended_atomics"
)


def answers(target: Target, product: str) -> dict[str, str | int | list[int]]:
    row = generation(target)
    name = product or next(iter(target.products), target.name).upper()
    own = (*divmod(row.capability, 10), row.multiprocessor.block_registers, 32, 1, 0, 0, 2, 1, 0)
    return {
        "CL_PLATFORM_NAME": "NVIDIA CUDA",
        "CL_PLATFORM_VENDOR": "NVIDIA Corporation",
        "CL_PLATFORM_VERSION": "OpenCL 3.0 CUDA 13.0.0",
        "CL_DEVICE_NAME": name if name.startswith("NVIDIA") else f"NVIDIA {name}",
        "CL_DEVICE_VENDOR": "NVIDIA Corporation",
        "CL_DEVICE_VENDOR_ID": VENDOR_ID,
        "CL_DEVICE_VERSION": "OpenCL 3.0 CUDA",
        "CL_DRIVER_VERSION": "580.0",
        "CL_DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
        "CL_DEVICE_EXTENSIONS": _EXTENSIONS,
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": 1024,
        "CL_DEVICE_MAX_WORK_ITEM_SIZES": [1024, 1024, 64],
        "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE": CONSTANT_MEMORY,
        "CL_DEVICE_SINGLE_FP_CONFIG": 0xBF,
        **dict(zip(QUERIES, own, strict=True)),
    }
