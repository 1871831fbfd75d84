"""Runs a program that the user talks to, or whose output is the user's."""

import os
import signal
from collections.abc import Mapping

from clkiln.toolchain.process import Command, Supervisor


def run_in_foreground(command: Command, environment: Mapping[str, str]) -> int:
    """Returns the program's status as a shell would. Ctrl-C goes to the program alone."""
    previous = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        with Supervisor().spawn(command, env={**os.environ, **environment}) as child:
            status = child.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    return status if status >= 0 else 128 - status
