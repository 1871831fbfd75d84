"""Talks to OpenCL in a child: a kernel may crash or hang it, and each child picks its drivers."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import TypeVar

from clkiln.bundle.errors import Error
from clkiln.launch.errors import LaunchError, NoDevice, NoFittingDevice
from clkiln.toolchain.opencl import POCL, runtime_environment
from clkiln.toolchain.process import die_with_parent

T = TypeVar("T")

_SECONDS_TO_UNWIND = 1


def with_some_driver(function: Callable[[], T]) -> T:
    """Calls it with the installed drivers, and if none will do, with the embedded PoCL too."""
    try:
        return isolated(function, {})
    except NoDevice:
        print("clkiln: no OpenCL driver is installed; using the embedded PoCL", file=sys.stderr)
    except NoFittingDevice as refusal:
        if not POCL.installed:  # with a driver at hand, nothing is installed unasked
            hint = "`clkiln toolchain install pocl` adds a CPU runtime"
            raise LaunchError(f"{refusal}\n{hint}") from None
        try:
            return isolated(function, runtime_environment())
        except NoFittingDevice:
            raise refusal from None
    return isolated(function, runtime_environment())


def isolated(function: Callable[[], T], environment: Mapping[str, str]) -> T:
    """This process must not have called OpenCL yet: the driver list is read once."""
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)
    child = forking.Process(target=_answer, args=(function, environment, sender))
    child.start()
    sender.close()
    try:
        answer: T | Error = receiver.recv()
    except EOFError:
        child.join()
        status = child.exitcode or 0
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise LaunchError(
            f"the kernel or the driver crashed ({cause}); `clkiln check` finds bad accesses"
        ) from None
    except BaseException:
        child.terminate()
        raise
    finally:
        child.join(_SECONDS_TO_UNWIND)
        child.kill()
        child.join()
    if isinstance(answer, Error):
        raise answer
    return answer


def _answer(function: Callable[[], object], environment: Mapping[str, str], to: Connection) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when this process ends
    os.environ.update(environment)
    try:
        answer = function()
    except Error as error:
        answer = error
    ctypes.CDLL(None).fflush(None)  # what the kernel printed comes first
    to.send(answer)
