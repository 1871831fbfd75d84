"""Gives a module its table of late values. This runs in the LLVM child."""

import itertools

from clkiln.compiler import late
from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_GLOBAL = 1  # an address space
_PROTECTED = 2  # a visibility


def add_table(data: bytes, count: int, must_be_writable: bool) -> bytes:
    """Each function reads a value once, as it starts. A table that none reads is kept too."""
    module = Module.parse(data)
    slot_type = module.integer_type(64)
    read = module.declare(late.READ, slot_type, [module.integer_type(32)])
    markers = (int.from_bytes(late.marker(slot), "little") for slot in range(count))
    content = llvm.ConstArray(slot_type, [integer(slot_type, one) for one in markers])
    constant = 2 if llvm.GetTarget(module.ref).startswith(b"spir") else 4
    space = _GLOBAL if must_be_writable else constant
    table = llvm.AddGlobalInAddressSpace(module.ref, content.type, late.TABLE.encode(), space)
    llvm.SetInitializer(table, content)
    llvm.SetGlobalConstant(table, not must_be_writable)
    llvm.SetExternallyInitialized(table, True)  # so that no pass takes a marker for the value
    llvm.SetAlignment(table, 8)
    if llvm.GetTarget(module.ref).startswith(b"amdgcn"):  # or it is reached through a pointer
        llvm.SetVisibility(table, _PROTECTED)
    loaded: dict[tuple[Value, int], Value] = {}
    for call in read.users:
        key = call.function, call.operands[0].integer
        if key not in loaded:
            start = itertools.dropwhile(_is_allocation, call.function.instructions)
            address = llvm.ConstInBoundsGEP2(content.type, table, [*map(module.int32, (0, key[1]))])
            loaded[key] = Builder(next(start)).build(llvm.BuildLoad2, slot_type, address)
        Builder(call).replace(loaded[key])
    llvm.DeleteFunction(read)
    return module.bitcode()


def _is_allocation(instruction: Value) -> bool:
    return instruction.is_a("AllocaInst")
