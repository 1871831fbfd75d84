"""Talks to OpenCL in a child: a kernel may crash or hang it, and each child picks its drivers."""

import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

from clkiln.launch.errors import LaunchError, NoDevice, NoFittingDevice
from clkiln.toolchain import child, host
from clkiln.toolchain.opencl import POCL, runtime_environment

T = TypeVar("T")


def with_some_driver(function: Callable[[], T]) -> T:
    """Calls it with the installed drivers, and if none will do, with the embedded PoCL too."""
    try:
        return isolated(function, {})
    except NoDevice:
        if not host.RUNS_TOOLCHAIN:
            raise
        print("clkiln: no OpenCL driver is installed; using the embedded PoCL", file=sys.stderr)
    except NoFittingDevice as refusal:
        if not host.RUNS_TOOLCHAIN:
            raise
        if not POCL.installed:  # with a driver at hand, nothing is installed unasked
            hint = "`clkiln toolchain install pocl` adds a CPU runtime"
            raise LaunchError(f"{refusal}\n{hint}") from None
        try:
            return isolated(function, runtime_environment())
        except NoFittingDevice:
            raise refusal from None
    return isolated(function, runtime_environment())


def isolated(function: Callable[[], T], environment: Mapping[str, str]) -> T:
    """Calls it in a child. OpenCL lists its drivers once, so this process must not have used it."""
    reply = child.call_in_foreground(function, environment)
    if not reply.answered:
        raise LaunchError(
            f"the kernel or the driver crashed ({reply.cause}); `clkiln check` finds bad accesses"
        )
    return reply.value()
