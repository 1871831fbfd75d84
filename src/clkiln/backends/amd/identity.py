"""What AMD's runtime says of a GPU, for `record --as`."""

from clkiln.backends.amd.targets import PROCESSORS, VENDOR_ID
from clkiln.compiler.target import Target

QUERIES = {
    "CL_DEVICE_BOARD_NAME_AMD": (0x4038, ""),
    "CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD": (0x4040, "I"),
    "CL_DEVICE_SIMD_WIDTH_AMD": (0x4041, "I"),
    "CL_DEVICE_WAVEFRONT_WIDTH_AMD": (0x4043, "I"),
}
_VENDOR = "Advanced Micro Devices, Inc."


def answers(target: Target, product: str) -> dict[str, str | int | list[int]]:
    processor = PROCESSORS[target.name]
    if processor.is_generic or not processor.loadable:
        return {}
    wave_size = processor.simd.wave_size
    extensions = [name for name in target.profile.extensions if name.startswith(("cl_k", "cl_a"))]
    return {
        "CL_PLATFORM_NAME": "AMD Accelerated Parallel Processing",
        "CL_PLATFORM_VENDOR": _VENDOR,
        "CL_PLATFORM_VERSION": "OpenCL 2.1 AMD-APP (3649.0)",
        "CL_DEVICE_NAME": target.name,
        "CL_DEVICE_BOARD_NAME_AMD": product or f"AMD {next(iter(target.products), 'Radeon')}",
        "CL_DEVICE_VENDOR": _VENDOR,
        "CL_DEVICE_VENDOR_ID": VENDOR_ID,
        "CL_DEVICE_VERSION": "OpenCL 2.0 ",
        "CL_DRIVER_VERSION": "3649.0 (HSA1.1,LC)",
        "CL_DEVICE_OPENCL_C_VERSION": "OpenCL C 2.0 ",
        "CL_DEVICE_EXTENSIONS": " ".join([*extensions, "cl_amd_device_attribute_query"]),
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": 256,
        "CL_DEVICE_MAX_WORK_ITEM_SIZES": [1024, 1024, 1024],
        "CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD": 4,
        "CL_DEVICE_SIMD_WIDTH_AMD": 32 if wave_size == 32 else 16,
        "CL_DEVICE_WAVEFRONT_WIDTH_AMD": wave_size,
        **{
            f"CL_DEVICE_{kind}_VECTOR_WIDTH_{type_}": width
            for kind in ("PREFERRED", "NATIVE")
            for type_, width in (("CHAR", 4), ("SHORT", 2))
        },
    }
