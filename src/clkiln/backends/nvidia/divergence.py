"""Which values may differ between the threads of a warp.

It follows data and not branches, so it may guide a choice between two right programs, and no more.
"""

from clkiln.backends.nvidia import spaces
from clkiln.compiler.ir.enums import Opcode
from clkiln.compiler.ir.llvm import Value

_OWN_REGISTERS = ("llvm.nvvm.read.ptx.sreg.tid", "llvm.nvvm.read.ptx.sreg.lane")


def varying(function: Value) -> set[Value]:
    pending = [one for one in function.instructions if _is_own(one)]
    pending += [] if function.is_kernel else function.parameters
    found = set(pending)
    while pending:
        fresh = set(pending.pop().users) - found
        found |= fresh
        pending += fresh
    return found


def _is_own(instruction: Value) -> bool:
    opcode = instruction.opcode
    if opcode == Opcode.CALL:
        name = instruction.operands[-1].name
        return name.startswith(_OWN_REGISTERS) or not name.startswith("llvm.")
    if opcode == Opcode.LOAD:
        return instruction.operands[0].address_space == spaces.PRIVATE
    return opcode in (Opcode.ALLOCA, Opcode.COMPARE_EXCHANGE, Opcode.ATOMIC)
