"""Keeps a debug build's variables visible through the CPU runtime's own passes."""

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.llvm import Module


def keep_variables(module: Module) -> None:
    """PoCL promotes variables to registers even when told not to optimise, unless volatile."""
    for function in module.functions:
        for instruction in function.instructions:
            if instruction.is_a("LoadInst") or instruction.is_a("StoreInst"):
                llvm.call("SetVolatile", instruction, True)
