"""Hides a widened sign from PoCL where an unsigned integer becomes a float.

Its vectoriser narrows `(float)(ulong)some_short` again, and then converts the short as unsigned.
"""

import re

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Opcode, Predicate, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_FROM_UNSIGNED = re.compile(r"_Z\d+convert_(half|float|double)\w*?(Dv\d+_)?[tjm]")
_FROM_NARROW_SIGNED = re.compile(r"_Z\d+convert_u?(short|int|long)\w*?(Dv\d+_)?[acsi]")
_LARGEST_EXPRESSION = 64


def hide(module: Module) -> None:
    for function in module.functions:
        for instruction in list(function.instructions):
            converts = _is(instruction, Opcode.UITOFP, _FROM_UNSIGNED)
            if converts and _may_be_widened(number := instruction.operands[0]):
                llvm.SetOperand(instruction, 0, _opaque(module, Builder(instruction), number))


def _is(instruction: Value, opcode: Opcode, builtin: re.Pattern[str]) -> bool:
    if instruction.is_a("CallInst"):
        return bool(builtin.fullmatch(instruction.operands[-1].name))
    return instruction.opcode == opcode


def _may_be_widened(number: Value) -> bool:
    """Whether the expression that gives it spreads a sign."""
    seen = [number]
    for value in seen:
        if not value.is_a("Instruction") or value.opcode in (Opcode.LOAD, Opcode.ZEXT):
            continue
        if value.opcode == Opcode.ASHR or _is(value, Opcode.SEXT, _FROM_NARROW_SIGNED):
            return True
        if len(seen) < _LARGEST_EXPRESSION:
            seen += [operand for operand in value.operands if operand not in seen]
    return False


def _opaque(module: Module, builder: Builder, number: Value) -> Value:
    """The number, combined with a zero that only the launch knows."""
    is_vector = number.type.kind == TypeKind.VECTOR
    size = module.integer_type(8 * module.size_of(llvm.PointerTypeInContext(module.context, 0)))
    group, groups = (
        builder.call(module.declare(name, size, [module.integer_type(32)]), [module.int32(0)])
        for name in ("_Z12get_group_idj", "_Z14get_num_groupsj")
    )
    never = builder.compare(Predicate.EQ, group, groups)
    lane = number.type.element if is_vector else number.type
    no_sign_copies = integer(lane, 1 << lane.width - 2)
    zero = builder.build(llvm.BuildSelect, never, no_sign_copies, integer(lane, 0))
    if is_vector:
        lanes = llvm.GetUndef(number.type)
        for index in map(module.int32, range(number.type.lanes)):
            lanes = builder.build(llvm.BuildInsertElement, lanes, zero, index)
        zero = lanes
    return builder.build(llvm.BuildXor, number, zero)
