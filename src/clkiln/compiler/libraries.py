"""Builtin libraries that clkiln compiles itself, on first need."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from clkiln.bundle.files import write_whole
from clkiln.toolchain.errors import ToolchainError
from clkiln.toolchain.home import builtins_folder


def kept(name: str, recipe: Iterable[str], build: Callable[[], bytes]) -> Path:
    """The library's file. `recipe` is all that could change what `build` gives."""
    identity = hashlib.sha256("\0".join(recipe).encode(errors="surrogateescape")).hexdigest()
    path = builtins_folder() / f"{name}-{identity[:16]}.bc"
    if not path.exists():
        import filelock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    write_whole(path, build())
        except OSError as error:
            raise ToolchainError(
                f"cannot keep the builtins in {path.parent}: {error.strerror}; "
                "set CLKILN_HOME to another folder"
            ) from error
    return path
