"""Output that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import BundleError

TEMPORARY_SUFFIX = ".tmp"


@contextmanager
def naming_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BundleError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from error


@contextmanager
def replacing(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block ends without an exception."""
    final = Path(os.path.realpath(path))  # write through a symbolic link, not over it
    temporary = (
        final.with_name(f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}") if final.name else final
    )
    with naming_write_errors(path):
        if final.exists() and not final.is_file():
            raise OSError("it is a folder" if final.is_dir() else "it is not a regular file")
        file = temporary.open("xb")
    try:
        yield file
        with naming_write_errors(path):
            file.flush()
            if sync:
                os.fsync(file.fileno())
            file.close()
            temporary.replace(final)
    except BaseException:
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            temporary.unlink()
        raise


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    with replacing(path) as file, naming_write_errors(path):
        file.write(data)
