"""The fork server that holds libLLVM.

Loading LLVM costs more than most calls do, and it cannot live in clkiln's own process: it needs
its own libstdc++, exits on errors, and must be stoppable at a limit.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.module import read_library
from clkiln.toolchain.child import ForkServer

_open_once = cache(llvm.open_library)


def llvm_server(library: Path, bitcode: Sequence[Path]) -> ForkServer:
    """The server for that libLLVM. It also keeps the `bitcode` libraries parsed."""
    return ForkServer("LLVM", library, partial(_load, library, bitcode))


def _load(library: Path, bitcode: Sequence[Path]) -> None:
    _open_once(str(library))
    for path in bitcode:
        read_library(path)
