"""A child process that has the embedded PoCL compile SPIR-V to its own binary."""

import json
import sys
from pathlib import Path


def main() -> None:
    import pyopencl

    from clkiln.bundle.model import Method
    from clkiln.runtime import driver

    source, output, options, *extensions = sys.argv[1:]
    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    (found,) = context.devices
    if missing := [name for name in extensions if name not in found.extensions.split()]:
        sys.exit(f"it lacks {', '.join(missing)}")
    device = driver.Device(found.int_ptr)
    try:
        program = driver.create(context.int_ptr, [device], Method.IL, Path(source).read_bytes())
        driver.finish(program, [device], options.encode(), [])
        Path(output).write_bytes(driver.binary(program, device))
    except driver.DriverError as error:
        sys.exit(f"{error}\n{error.log}")
    json.dump({"platform": found.platform.version, "device": found.version}, sys.stdout)
