"""What Intel's runtime says of a GPU, for `record --as`."""

from clkiln.backends.intel.steps import VENDOR_ID
from clkiln.backends.intel.targets import gpu_of
from clkiln.compiler.target import Target

DEVICE_IP_VERSION = 0x4250
QUERIES = {"CL_DEVICE_IP_VERSION_INTEL": (DEVICE_IP_VERSION, "I")}
_VENDOR = "Intel(R) Corporation"


def answers(target: Target, product: str) -> dict[str, str | int | list[int]]:
    name = product or next(iter(target.products), "")
    core = gpu_of(target.name).generation.core
    largest = core.largest_group if core else 1024
    widths = {"CHAR": 16, "SHORT": 8, "INT": 4, "HALF": 8}
    return {
        "CL_PLATFORM_NAME": "Intel(R) OpenCL Graphics",
        "CL_PLATFORM_VENDOR": _VENDOR,
        "CL_PLATFORM_VERSION": "OpenCL 3.0 ",
        "CL_DEVICE_NAME": name if name.startswith("Intel") else f"Intel(R) {name} Graphics",
        "CL_DEVICE_VENDOR": _VENDOR,
        "CL_DEVICE_VENDOR_ID": VENDOR_ID,
        "CL_DEVICE_VERSION": "OpenCL 3.0 NEO ",
        "CL_DRIVER_VERSION": "26.27",
        "CL_DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": largest,
        "CL_DEVICE_MAX_WORK_ITEM_SIZES": [largest] * 3,
        **{
            f"CL_DEVICE_{kind}_VECTOR_WIDTH_{type_}": width
            for kind in ("PREFERRED", "NATIVE")
            for type_, width in widths.items()
        },
    }
