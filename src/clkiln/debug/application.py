"""The user's own program, named after `--`."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from clkiln.debug.errors import DebugError


def command(words: Sequence[str]) -> list[str]:
    """The command with a real executable first: gdb cannot start a script."""
    if not (program := shutil.which(words[0])):
        cause = "it is not an executable file" if "/" in words[0] else "it is not on PATH"
        raise DebugError(f"cannot run {words[0]}: {cause}")
    try:
        with Path(program).open("rb") as file:
            first_line = file.readline(256)
    except OSError as error:
        raise DebugError(f"cannot read {program}: {error.strerror}") from None
    interpreter = first_line[2:].strip().split(None, 1) if first_line.startswith(b"#!") else []
    return [*map(os.fsdecode, interpreter), program, *words[1:]]


def folders(words: Sequence[str]) -> list[Path]:
    """Where kernels' files are likely to be: beside any file that the command names."""
    return [Path(word).absolute().parent for word in words if os.path.isfile(word)]  # noqa: PTH113
