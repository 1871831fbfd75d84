"""The process that talks to the driver, which may hang or crash.

It reads request.json and writes reply.json, since drivers print what they like.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from clkiln.backends import queries
from clkiln.backends.driver import opencl, table
from clkiln.backends.driver.exchange import BINARY_FILE, REPLY_FILE, REQUEST_FILE, Identity
from clkiln.bundle.model import Kernel, Scope
from clkiln.compiler.kernels import encode_kernels
from clkiln.runtime import driver
from clkiln.runtime.driver import Device, DriverError, decode, get_info
from clkiln.toolchain.process import die_with_parent

_COMPILER_AVAILABLE, _KERNEL_NAMES = 0x1028, 0x1168


def main() -> None:
    die_with_parent()
    folder = Path.cwd()
    request = json.loads((folder / REQUEST_FILE).read_bytes())
    os.chdir(request["started_in"])  # the driver's variables may hold relative paths
    reply: dict[str, Any]
    try:
        found = opencl.devices(offline=request["offline"])
        reply = {"devices": [vars(_identify(*row)) for row in found]}
        if "device" in request:
            reply = _compile(folder, request, found)
    except DriverError as error:
        reply = {"error": str(error), "log": error.log}
    (folder / REPLY_FILE).write_text(json.dumps(reply))
    sys.stdout.flush()
    os._exit(0)  # some drivers hang or crash as they unload


def _identify(device: Device, offline_context: int | None) -> Identity:
    return Identity(
        name=device.text(queries.DEVICE_NAME) or "",
        vendor_id=device.number(queries.DEVICE_VENDOR_ID) or 0,
        version=device.text(queries.DEVICE_VERSION) or "",
        driver=device.text(queries.DRIVER_VERSION) or "",
        platform=device.text(queries.PLATFORM_NAME, Scope.PLATFORM) or "",
        platform_version=device.text(queries.PLATFORM_VERSION, Scope.PLATFORM) or "",
        address_bits=device.number(queries.DEVICE_ADDRESS_BITS) or 0,
        has_compiler=device.number(_COMPILER_AVAILABLE) != 0,
        offline=offline_context is not None,
    )


def _compile(
    folder: Path, request: dict[str, Any], found: list[tuple[Device, int | None]]
) -> dict[str, Any]:
    number = request["number"]
    if number >= len(found) or vars(_identify(*found[number])) != request["device"]:
        return {"error": "the list of devices changed during the build", "log": ""}
    device, offline_context = found[number]
    context = offline_context or opencl.context_of(device)
    sources = [(folder / name).read_bytes() for name in request["sources"]]
    options = os.fsencode(request["options"])
    options += b" -cl-kernel-arg-info" * table.has_argument_info(device)
    program, log = opencl.build(context, device, sources, options)

    def build_with(addition: bytes) -> int:
        return opencl.build(context, device, [sources[0] + addition, *sources[1:]], options)[0]

    kernels = _kernels(program, device, offline=bool(offline_context))
    # Only now, since some drivers generate code when a kernel is created.
    binary = driver.binary(program, device)
    if kernels and not binary:
        return {"error": "it gives no binary for the program", "log": ""}
    if kernels and not offline_context:
        _load_again(context, device, binary, request["load_options"], kernels)
    (folder / BINARY_FILE).write_bytes(binary)
    kernels = table.with_sizes(kernels, device, build_with)
    return {"kernels": encode_kernels(kernels).decode(), "log": log}


def _kernels(program: int, device: Device, *, offline: bool) -> list[Kernel]:
    try:
        return [table.describe(kernel, device) for kernel in opencl.kernels(program)]
    except DriverError:
        answer = get_info("clGetProgramInfo", program, _KERNEL_NAMES)
        # Kernels cannot be created where there is none, nor on every virtual device.
        if answer is None or (decode(answer) and not offline):
            raise
        return [Kernel(name) for name in decode(answer).split(";") if name]


def _load_again(
    context: int, device: Device, binary: bytes, options: str, kernels: list[Kernel]
) -> None:
    """What a loader will do. Not every driver can read the binaries that it writes."""
    try:
        program = driver.create_with_binaries(context, [device], [binary])
        names = [kernel.name.encode() for kernel in kernels]
        driver.finish(program, [device], os.fsencode(options), names)
    except DriverError as error:
        error.args = (f"it cannot load its own binary: {error}",)
        raise
