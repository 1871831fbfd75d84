"""Lists the installed devices from a child process, since a driver may hang or crash."""

import os
import time
from functools import partial
from pathlib import Path

from clkiln.backends.driver import logs
from clkiln.backends.driver.child import Identity, identities
from clkiln.compiler.errors import BuildError
from clkiln.runtime.driver import DriverError
from clkiln.toolchain import child
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Budget, Supervisor

LISTING_SECONDS = 30


def installed_devices(*, offline: bool = False) -> list[Identity]:
    """In the order of `device:N`."""
    function = partial(identities, Path.cwd(), offline=offline)
    budget = Budget(time.monotonic() + LISTING_SECONDS)
    try:
        with scratch_folder() as folder:
            reply = child.call(function, os.environ, budget, Supervisor(), folder)
        if reply.answered:
            return reply.value()
        reason = f"a driver crashed ({reply.cause})\n{logs.last_lines(reply.log)}".rstrip()
    except DriverError as error:
        reason = str(error)
    except LimitExceeded as exceeded:
        hung = f"a driver did not answer within {LISTING_SECONDS} s"
        reason = hung if exceeded.resource == "time" else "a driver ran out of memory"
    raise BuildError(f"cannot list the OpenCL devices: {reason}")
