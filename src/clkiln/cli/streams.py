"""Standard streams that are full or closed end a command with a message."""

import io
import os
import sys
from typing import Any

from clkiln.bundle.errors import Error


class _StandardOutput(io.FileIO):
    failed = False

    def write(self, data: Any) -> int:
        if self.failed:  # Python flushes what is left once more, as it exits
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self.failed = True
            if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has had enough
                sys.exit(1)
            raise Error(f"cannot write to standard output: {error.strerror}") from None


def guard_streams() -> None:
    if sys.stdout is not sys.__stdout__:  # a caller in Python collects the output
        return
    # A closed stream's number would go to the next file opened. Output fails on a read-only one.
    modes = os.O_RDONLY, os.O_RDONLY, os.O_WRONLY
    for stream, mode in zip((sys.stdin, sys.stdout, sys.stderr), modes, strict=True):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    sys.stderr = sys.stderr or io.StringIO()
    raw, before = _StandardOutput(1, "w", closefd=False), sys.stdout or sys.stdin
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(raw), before.encoding, before.errors, line_buffering=True
    )
