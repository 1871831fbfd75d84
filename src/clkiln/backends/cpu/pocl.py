"""A child process that has the embedded PoCL compile SPIR-V to its own binary."""

import json
import sys
from pathlib import Path


def main() -> None:
    import pyopencl

    from clkiln.bundle.model import Method
    from clkiln.runtime import driver

    source, options, output = sys.argv[1:]
    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    (found,) = context.devices
    device = driver.Device(found.int_ptr)
    try:
        program = driver.create(context.int_ptr, [device], Method.IL, Path(source).read_bytes())
        driver.finish(program, [device], options.encode(), [])
        Path(output).write_bytes(driver.binary(program, device))
    except driver.DriverError as error:
        sys.exit(f"{error}\n{error.log}")
    names = pyopencl.Program.from_int_ptr(program).get_info(pyopencl.program_info.KERNEL_NAMES)
    report = {"version": found.version, "platform": found.platform.version}
    json.dump({**report, "kernels": names.split(";")}, sys.stdout)
