"""What runs in the child process that talks to the driver, which may hang or crash.

The child gets the whole environment, since there is no knowing which variables a driver needs.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clkiln.backends.driver import opencl, table
from clkiln.bundle.model import Kernel, Query, Scope
from clkiln.compiler.kernels import encode_kernels
from clkiln.runtime import driver
from clkiln.runtime.driver import Device, DriverError, decode, get_info

_KERNEL_NAMES = 0x1168


@dataclass(frozen=True)
class Identity:
    name: str
    vendor_id: int
    version: str
    driver: str
    platform: str
    platform_version: str
    address_bits: int
    has_compiler: bool
    offline: bool  # one of AMD's virtual devices


def _return_to(folder: Path) -> None:
    """The driver's variables may hold relative paths. Its own files stay in the scratch folder."""
    os.environ.update(TMPDIR=str(Path.cwd()), OPENBLAS_NUM_THREADS="1")
    os.chdir(folder)


def identities(started_in: Path, *, offline: bool) -> list[Identity]:
    _return_to(started_in)
    return [_identify(*row) for row in opencl.devices(offline=offline)]


def _identify(device: Device, offline_context: int | None) -> Identity:
    return Identity(
        name=device.text(Query.DEVICE_NAME) or "",
        vendor_id=device.number(Query.DEVICE_VENDOR_ID) or 0,
        version=device.text(Query.DEVICE_VERSION) or "",
        driver=device.text(Query.DRIVER_VERSION) or "",
        platform=device.text(Query.PLATFORM_NAME, Scope.PLATFORM) or "",
        platform_version=device.text(Query.PLATFORM_VERSION, Scope.PLATFORM) or "",
        address_bits=device.number(Query.DEVICE_ADDRESS_BITS) or 0,
        # ROCm's virtual devices deny having one.
        has_compiler=bool(offline_context) or device.number(Query.DEVICE_COMPILER_AVAILABLE) != 0,
        offline=offline_context is not None,
    )


def compile_sources(
    started_in: Path,
    number: int,
    expected: Identity,
    sources: Sequence[bytes],
    options: bytes,
    load_options: str,
) -> tuple[bytes, bytes, str]:
    """Compiles for `device:NUMBER`. Returns the binary, the kernel table and the driver's log."""
    _return_to(started_in)
    found = opencl.devices(offline=expected.offline)
    if number >= len(found) or _identify(*found[number]) != expected:
        raise DriverError("the list of devices changed during the build")
    device, offline_context = found[number]
    context = offline_context or opencl.context_of(device)
    if table.has_argument_info(device):
        options += b" -cl-kernel-arg-info"
    program, log = opencl.build(context, device, sources, options)

    def build_with(addition: bytes) -> int:
        return opencl.build(context, device, [sources[0] + addition, *sources[1:]], options)[0]

    kernels = _kernels(program, device, offline=bool(offline_context))
    # Only now, since some drivers generate code when a kernel is created.
    binary = driver.binary(program, device)
    if kernels and not binary:
        raise DriverError("it gives no binary for the program")
    if kernels and not offline_context:
        _load_again(context, device, binary, load_options, kernels)
    return binary, encode_kernels(table.with_sizes(kernels, device, build_with)), log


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
    """Loads the binary as a loader will. Not every driver can read the binaries that it writes."""
    try:
        program = driver.create_with_binaries(context, [device], [binary])
        names = [kernel.name.encode() for kernel in kernels]
        driver.finish(program, [device], os.fsencode(options), names)
    except DriverError as error:
        raise DriverError(f"it cannot load its own binary: {error}", error.log) from None
