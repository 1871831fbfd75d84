"""AMD's builtin library, cut down to what a program calls.

Clang visits each of its 15,000 functions when it links it, which is half of a small job's time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.llvm import Module

_PRINTF_BUFFER = "__printf_alloc"


@dataclass(frozen=True)
class Subset:
    builtins: bytes
    # The code generator adds calls of this after the builtins are linked. Empty without printf.
    printf_support: bytes


def subset_for(data: bytes, builtins: Path, kernel_library: Path) -> Subset:
    called = survey.undefined_symbols(Module.parse(data))
    support = b""
    if "printf" in called:
        support = _extract(llvm.library(kernel_library), [_PRINTF_BUFFER])
    return Subset(_extract(llvm.library(builtins), called), support)


def _extract(library: Module, names: Sequence[str]) -> bytes:
    """The named functions and all that they need. The library's linkonce functions stay behind."""
    roots = [name for name in names if library.function(name)]
    for name in roots:
        llvm.call("SetLinkage", library.function(name), llvm.EXTERNAL_LINKAGE)
    subset = Module(llvm.get("ModuleCreateWithNameInContext", b"", library.context))
    subset.link(library)
    return subset.bitcode()
