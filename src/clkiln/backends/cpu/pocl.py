"""Has the embedded PoCL compile SPIR-V to its own binary. This runs in a child process."""

import sys
from collections.abc import Sequence

from clkiln.bundle.model import Method
from clkiln.runtime import driver


def compile_spirv(spirv: bytes, options: str, extensions: Sequence[str]) -> tuple[bytes, ...]:
    """The binary, and the versions of the platform and the device that made it."""
    import pyopencl

    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    (found,) = context.devices
    if missing := [name for name in extensions if name not in found.extensions.split()]:
        sys.exit(f"it lacks {', '.join(missing)}")
    device = driver.Device(found.int_ptr)
    try:
        program = driver.create(context.int_ptr, [device], Method.IL, spirv)
        driver.finish(program, [device], options.encode(), [])
    except driver.DriverError as error:
        sys.exit(f"{error}\n{error.log}")
    return driver.binary(program, device), found.platform.version.encode(), found.version.encode()
