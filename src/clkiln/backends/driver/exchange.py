"""Calls the driver in a child process, and turns its silence into errors."""

import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from clkiln.backends.driver.child import DriverFailure, Identity, identities, run_in
from clkiln.compiler.errors import BuildError
from clkiln.toolchain import child
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Budget, Supervisor

T = TypeVar("T")
Caller = Callable[[Callable[[], T], Mapping[str, str]], child.Reply[T]]

LISTING_SECONDS = 30

_QUOTED_LINES = 5


class Died(Exception):
    """The child ended with no reply. The first line of the text says how."""


def ask(function: Callable[[], T], folder: Path, call: Caller[T]) -> T:
    """Has `call` run the function with this process's environment, and `folder` for scratch."""
    # A driver needs its own variables, and there is no knowing which those are.
    environment = {**os.environ, "TMPDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    reply = call(partial(run_in, Path.cwd(), function), environment)
    if not reply.answered:
        quoted = [f"  {line[:200]}" for line in reply.log.splitlines()[-_QUOTED_LINES:]]
        raise Died("\n".join([f"crashed ({reply.cause})", *quoted]))
    return reply.value()


def installed_devices(*, offline: bool = False) -> list[Identity]:
    """In the order of `device:N`."""
    with scratch_folder() as name:
        budget = Budget(time.monotonic() + LISTING_SECONDS)
        call = partial(child.call, budget=budget, supervisor=Supervisor(), place=Path(name))
        try:
            return ask(partial(identities, offline=offline), Path(name), call)
        except DriverFailure as failure:
            reason = failure.args[0]
        except Died as death:
            reason = f"a driver {death}"
        except LimitExceeded as exceeded:
            hung = f"a driver did not answer within {LISTING_SECONDS} s"
            reason = hung if exceeded.resource == "time" else "a driver ran out of memory"
    raise BuildError(f"cannot list the OpenCL devices: {reason}")
