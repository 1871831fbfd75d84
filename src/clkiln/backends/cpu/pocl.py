"""Has the embedded PoCL compile SPIR-V to its own binary. This runs in a child process."""

import json
import sys
from collections.abc import Sequence


def compile_spirv(spirv: bytes, options: str, extensions: Sequence[str]) -> tuple[bytes, bytes]:
    """The binary, and as JSON the versions of the platform and the device that made it."""
    import pyopencl

    from clkiln.bundle.model import Method
    from clkiln.runtime import driver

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
    versions = {"platform": found.platform.version, "device": found.version}
    return driver.binary(program, device), json.dumps(versions).encode()
