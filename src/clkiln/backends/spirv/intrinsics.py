"""Spells out LLVM's intrinsics that the translator lacks, or that drivers do not read back."""

import re

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Module, Predicate, Value

_WITH_OVERFLOW = re.compile(r"llvm\.([su])(add|sub|mul)\.with\.overflow\.i\d+")
_MULTIPLY_ADD = re.compile(r"llvm\.fmuladd\.(v\d+)?f(32|64)")
_HINTS = ("llvm.expect.", "llvm.prefetch.", "llvm.experimental.noalias.scope.decl")


def expand(module: Module) -> None:
    for function in module.functions:
        if found := _WITH_OVERFLOW.fullmatch(function.name):
            for call in function.users:
                _spell_out_overflow(call, found[2].title(), is_signed=found[1] == "s")
        elif function.name.startswith(_HINTS):
            for call in function.users:
                Builder(call).replace(call.operands[0])
        elif function.name.startswith("llvm.objectsize."):
            for call in function.users:
                asks_for_least = call.operands[1].integer
                Builder(call).replace(integer(call.type, 0 if asks_for_least else -1))
        else:
            continue
        llvm.call("DeleteFunction", function)


def fuse(module: Module) -> None:
    """Makes `a * b + c` an `fma` where the source allows it. PoCL never fuses a `mad`."""
    for function in module.functions:
        if _MULTIPLY_ADD.fullmatch(function.name):
            fused = module.intrinsic("llvm.fma", function.parameters[0].type)
            llvm.call("ReplaceAllUsesWith", function, fused)
            llvm.call("DeleteFunction", function)


def _spell_out_overflow(call: Value, operation: str, *, is_signed: bool) -> None:
    builder, (left, right, _) = Builder(call), call.operands
    result = builder.build(operation, left, right)
    if operation == "Mul":
        overflow = _product_overflows(builder, left, right, result, is_signed)
    elif is_signed:  # the result moves the other way than the right operand's sign says
        fell = builder.build(
            "ICmp", Predicate.SLT if operation == "Add" else Predicate.SGT, result, left
        )
        is_negative = builder.build("ICmp", Predicate.SLT, right, integer(right.type, 0))
        overflow = builder.build("Xor", fell, is_negative)
    else:
        sides = (result, left) if operation == "Add" else (left, right)
        overflow = builder.build("ICmp", Predicate.ULT, *sides)
    for user in call.users:
        if user.is_a("ExtractValueInst"):
            Builder(user).replace(result if user.type == result.type else overflow)
    pair = llvm.get("GetUndef", call.type)
    for position, member in enumerate((result, overflow) if call.users else ()):
        pair = builder.build("InsertValue", pair, member, position)
    builder.replace(pair)


def _product_overflows(
    builder: Builder, left: Value, right: Value, product: Value, is_signed: bool
) -> Value:
    type_, zero = left.type, integer(left.type, 0)
    if type_.width <= 64:
        width = 64 if type_.width <= 32 else 128
        wider = llvm.get("IntTypeInContext", llvm.get("GetTypeContext", type_), width)
        a, b, kept = (
            builder.build("IntCast2", v, wider, is_signed) for v in (left, right, product)
        )
        return builder.build("ICmp", Predicate.NE, builder.build("Mul", a, b), kept)
    quotient = builder.build("SDiv" if is_signed else "UDiv", product, _unless_zero(builder, left))
    differs = builder.build("ICmp", Predicate.NE, quotient, right)
    if is_signed:  # the least number times -1 divides back to itself
        signs = builder.build("And", builder.build("And", left, right), product)
        differs = builder.build("Or", differs, builder.build("ICmp", Predicate.SLT, signs, zero))
    return builder.build("And", differs, builder.build("ICmp", Predicate.NE, left, zero))


def _unless_zero(builder: Builder, divisor: Value) -> Value:
    is_zero = builder.build("ICmp", Predicate.EQ, divisor, integer(divisor.type, 0))
    return builder.build("Select", is_zero, integer(divisor.type, 1), divisor)
