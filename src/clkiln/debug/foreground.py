"""Runs a program that the user talks to, or whose output is the user's."""

import contextlib
import os
import signal
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from clkiln.toolchain.process import Command, Supervisor


@contextlib.contextmanager
def session_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="clkiln-") as folder:
        yield Path(folder).resolve()


def run_in_foreground(command: Command, environment: Mapping[str, str]) -> int:
    """Returns its status as a shell would. Ctrl-C is left to it."""
    previous = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        with Supervisor().spawn(command, env={**os.environ, **environment}) as child:
            status = child.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    return status if status >= 0 else 128 - status
