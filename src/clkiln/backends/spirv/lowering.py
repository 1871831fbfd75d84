"""Optimises IR as far as the SPIR-V translator reliably follows."""

from clkiln.backends.spirv import debug, repairs
from clkiln.compiler.ir import survey
from clkiln.compiler.ir.llvm import Module

# Full -O2 forms integers and vectors of odd sizes, which SPIR-V lacks. The driver optimises anyway.
_PIPELINE = "function(sroa,early-cse),cgscc(inline),function(sroa,early-cse,adce),globaldce"


def optimise(data: bytes, level: int, for_debugger: bool) -> bytes:
    module = Module.parse(data)
    module.run_passes(_PIPELINE if level else "always-inline,globaldce")
    if for_debugger:
        debug.keep_variables(module)
    return module.bitcode()


def for_translator(data: bytes) -> bytes:
    """Takes bitcode, or text that may have been edited."""
    module = Module.parse(data)
    module.verify()
    repairs.repair(module)
    return module.bitcode()


def as_text(data: bytes) -> bytes:
    return Module.parse(data).text()


def local_memory(data: bytes) -> dict[str, int]:
    return survey.local_memory(Module.parse(data))
