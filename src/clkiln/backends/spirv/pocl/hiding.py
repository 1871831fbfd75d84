"""Hides from PoCL's optimiser the values that it goes wrong on, once it knows them.

Each is combined with a zero that only the launch knows. PoCL inlines and unrolls before it looks,
so how a value comes about here says nothing of what it will know.
"""

import math
import re

from clkiln.compiler.ir import builtins, convergence, llvm, passes
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_TO_FLOAT = ("convert_half", "convert_float", "convert_double")
_FLOATS = (TypeKind.HALF, TypeKind.FLOAT, TypeKind.DOUBLE)
_REDUCES_RANGE = re.compile(
    r"(llvm\.|native_|half_)?(ceil|floor|trunc|rint|nearbyint|round|fract|modf|fmod|rem|exp|pow"
    r"|rootn|sin|cos|tan|erf|[lt]gamma)|convert_u?(char|short|int|long)\w*_rt[enp]"
)


@passes.each_instruction
def signs(module: Module, conversion: Value) -> None:
    """Its vectoriser narrows `(float)(ulong)some_short` again, and converts it as unsigned."""
    builtin = builtins.called(conversion)
    is_called = builtin.name.startswith(_TO_FLOAT) and builtin.first.is_unsigned
    if is_called or conversion.opcode == Opcode.UITOFP:
        number = conversion.operands[0]
        is_plain = number.is_a("Constant") or number.opcode == Opcode.ZEXT
        if number.type.scalar.width > 8 and not is_plain:
            llvm.SetOperand(conversion, 0, _hidden(module, Builder(conversion), number))


@passes.each_call(lambda builtin: _REDUCES_RANGE.match(builtin.name))
def nans(module: Module, call: Value) -> None:
    """Its library casts such an argument to an integer. A known NaN then leaves no result."""
    for index, number in enumerate(call.operands[:-1]):
        if number.type.scalar.kind in _FLOATS and not _is_finite_constant(number):
            builder = Builder(call)
            whole = module.integer_type(8 * module.size_of(number.type.scalar))
            if number.type.kind == TypeKind.VECTOR:
                whole = llvm.VectorType(whole, number.type.lanes)
            bits = _hidden(module, builder, builder.build(llvm.BuildBitCast, number, whole))
            llvm.SetOperand(call, index, builder.build(llvm.BuildBitCast, bits, number.type))


def _is_finite_constant(number: Value) -> bool:
    return number.is_a("ConstantFP") and math.isfinite(number.real)


def _hidden(module: Module, builder: Builder, number: Value) -> Value:
    never, lane = convergence.never_true(module, builder), number.type.scalar
    no_sign_copies = integer(lane, 1 << lane.width - 2)
    zero = builder.build(llvm.BuildSelect, never, no_sign_copies, integer(lane, 0))
    if number.type.kind == TypeKind.VECTOR:
        lanes = llvm.GetUndef(number.type)
        for index in map(module.int32, range(number.type.lanes)):
            lanes = builder.build(llvm.BuildInsertElement, lanes, zero, index)
        zero = lanes
    return builder.build(llvm.BuildXor, number, zero)
