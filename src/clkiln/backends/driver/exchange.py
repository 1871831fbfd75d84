"""Asks the child process, and turns its silence into errors."""

import json
import os
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clkiln.compiler.errors import BuildError
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Budget, Command, Outcome, Supervisor, python_command

REQUEST_FILE, REPLY_FILE, BINARY_FILE = "request.json", "reply.json", "job.bin"
LISTING_SECONDS = 30

_QUOTED_LINES = 5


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


class Died(Exception):
    """The child ended with no reply. The first line of the text says how."""


def ask(
    folder: Path, request: dict[str, Any], run: Callable[[Command, Mapping[str, str]], Outcome]
) -> dict[str, Any]:
    (folder / REQUEST_FILE).write_text(json.dumps({**request, "started_in": str(Path.cwd())}))
    # A driver needs its own variables, and there is no knowing which those are.
    environment = {**os.environ, "TMPDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    outcome = run(python_command("clkiln.backends.driver.child"), environment)
    if outcome.status or not (folder / REPLY_FILE).exists():
        status = outcome.status
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        quoted = [f"  {line[:200]}" for line in outcome.log.splitlines()[-_QUOTED_LINES:]]
        raise Died("\n".join([f"crashed ({cause})", *quoted]))
    return dict(json.loads((folder / REPLY_FILE).read_bytes()))


def installed_devices(*, offline: bool = False) -> list[Identity]:
    """In the order of `device:N`."""
    with scratch_folder() as name:
        folder, budget = Path(name), Budget(time.monotonic() + LISTING_SECONDS)

        def run(command: Command, environment: Mapping[str, str]) -> Outcome:
            return Supervisor().run(command, budget, folder=folder, environment=environment)

        try:
            reply = ask(folder, {"offline": offline}, run)
        except Died as death:
            reply = {"error": f"a driver {death}"}
        except LimitExceeded as exceeded:
            hung = f"a driver did not answer within {LISTING_SECONDS} s"
            reply = {"error": hung if exceeded.resource == "time" else "a driver ran out of memory"}
    if "error" in reply:
        raise BuildError(f"cannot list the OpenCL devices: {reply['error']}")
    return [Identity(**row) for row in reply["devices"]]
