"""Optimises IR as far as the SPIR-V translator reliably follows."""

from clkiln.backends.spirv import halves, repairs
from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.llvm import Module

# Full -O2 forms integers and vectors of odd sizes, which SPIR-V lacks. The driver optimises anyway.
_PIPELINE = "function({0},early-cse),cgscc(inline),function({0},early-cse,adce),globaldce"


def optimise(data: bytes, level: int) -> bytes:
    module = Module.parse(data)
    module.run_passes(_PIPELINE.format("sroa") if level else "always-inline,globaldce")
    if level and repairs.has_odd_types(module):  # even splitting a union can form them
        module = Module.parse(data, llvm.get("ContextCreate"))
        module.run_passes(_PIPELINE.format("mem2reg"))
    return module.bitcode()


def verified(text: bytes) -> bytes:
    module = Module.parse(text)
    module.verify()
    return module.bitcode()


def for_translator(data: bytes) -> tuple[bytes, str | None]:
    """The repaired module, and the name of a variable that is beyond repair."""
    module = Module.parse(data)
    if circular := repairs.circular_variable(module):
        return b"", circular.name
    repairs.repair(module)
    halves.split(module)
    return module.bitcode(), None


def as_text(data: bytes) -> bytes:
    return Module.parse(data).text()


def local_memory(data: bytes) -> dict[str, int]:
    return survey.local_memory(Module.parse(data))
