"""Carries a kernel's floating point through an optimiser, so that no bit of a result changes.

Meanwhile each operation is a call that LLVM can move and share, but cannot look into.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from clkiln.compiler.ir import builtins, llvm, unknown
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import FastMath, Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

REORDERS = FastMath.ALLOW_REORDERING | FastMath.ALLOW_RECIPROCAL

_PREFIX = "llvm.clkiln.float."  # LLVM unrolls no loop with a call, other than an intrinsic's
_KINDS = TypeKind.HALF, TypeKind.FLOAT, TypeKind.DOUBLE
_ARITHMETIC = "BinaryOperator", "UnaryOperator", "FCmpInst"
_CONVERSIONS = "FPToUIInst", "FPToSIInst", "UIToFPInst", "SIToFPInst", "FPTruncInst", "FPExtInst"
_NEGATION, _COMPARISON = 66, 43  # opcodes
_PLAIN = re.compile(
    rf"({Opcode.FADD}|{Opcode.FSUB}|{Opcode.FMUL}|{_NEGATION}|{_COMPARISON})$"
    r"|llvm\.(fma|fmuladd|fabs)\."
)
PURE = "nounwind", "willreturn", "nosync", "nofree", "nocallback", "memory"


class NoVersion(Exception):
    """The message says why, such as that it might not give its kernel's very results."""


class _Provenance(NamedTuple):
    """What a code generator can tell of an operand."""

    operation: str
    constants: frozenset[Value]


class Operation(NamedTuple):
    name: str
    template: Value  # an instruction in no block
    intrinsic: tuple[str, Value] | None  # which LLVM deletes while nothing calls it
    origins: dict[int, _Provenance]  # by the place of each operand that is no constant


def is_float(value: Value) -> bool:
    return value.type.scalar.kind in _KINDS


def is_literal(value: Value) -> bool:
    return value.is_a("Constant") and not (value.is_a("ConstantExpr") or value.is_a("GlobalValue"))


def is_operation(one: Value) -> bool:
    if not one.is_a("Instruction") or not any(map(is_float, (one, *one.operands))):
        return False
    if not one.is_a("CallInst"):
        return any(map(one.is_a, (*_ARITHMETIC, *_CONVERSIONS)))
    kind = llvm.GetEnumAttributeKindForName(b"memory")
    stated = [llvm.GetCallSiteEnumAttribute(one, llvm.FUNCTION_ATTRIBUTES, kind)]
    if one.callee.is_a("Function"):
        if not one.callee.is_declaration:
            return False
        stated.append(one.callee.attribute("memory"))
    return any(memory and not llvm.GetEnumAttributeValue(memory) for memory in stated)


def flags_of(one: Value) -> int:
    return llvm.GetFastMathFlags(one) if llvm.CanValueUseFastMathFlags(one) else 0


def name_of(operation: Value) -> str:
    """The builtin that it calls, or else its opcode in decimal."""
    return builtins.called(operation).name or str(operation.opcode)


def refuse_flags(module: Module, flags: int) -> None:
    if any(flags_of(one) & flags for one in module.instructions):
        raise NoVersion("relaxed mathematics lets the compiler reorder its floating point")


def may_be_approximate(one: Value) -> bool:
    if one.opcode != Opcode.CALL:
        return one.opcode == Opcode.FDIV
    is_free = builtins.called(one).is_intrinsic and not one.callee.attribute("convergent")
    return is_free and not is_plain(name_of(one)) and is_operation(one)


def conceal(
    module: Module,
    operations: dict[str, Operation],
    is_wanted: Callable[[Value], bool] = is_operation,
) -> None:
    """Notes what each of the new functions stands for."""
    names = {one: name_of(one) for one in module.instructions if is_wanted(one)}
    origins = {
        one: {at: _origin(one.operands[at], names) for at in _variable_places(one)} for one in names
    }
    functions: dict[object, Value] = {}
    for one, name in names.items():
        arguments = [one.operands[at] for at in origins[one]]
        callee = (one.callee.name, one.callee.value_type) if builtins.called(one).name else None
        template = llvm.InstructionClone(one)
        for at in [*origins[one], *[len(one.operands) - 1] * bool(callee)]:
            llvm.SetOperand(template, at, llvm.GetUndef(one.operands[at].type))
        precision = llvm.GetMetadata(one, module.metadata_kind("fpmath"))
        text = re.sub(rb"<0x\w+>", b"", llvm.PrintValueToString(template))
        if (key := (name, text, precision, *origins[one].items())) not in functions:
            symbol, types = f"{_PREFIX}{len(functions)}", [each.type for each in arguments]
            functions[key] = module.declare(symbol, one.type, types)
            for attribute in PURE:
                functions[key].add_attribute(attribute)
            operations[symbol] = Operation(name, template, callee, origins[one])
        builder = Builder(one)
        builder.replace(builder.call(functions[key], arguments))


def _variable_places(one: Value) -> list[int]:
    operands = one.operands[:-1] if one.is_a("CallInst") else one.operands
    return [at for at, operand in enumerate(operands) if not is_literal(operand)]


def _origin(value: Value, names: dict[Value, str]) -> _Provenance:
    constants, pending = set(), [value]
    while pending:
        if (part := pending.pop()).is_a("Constant"):
            constants.add(part)
        elif part.is_a("InsertElementInst") or part.is_a("ShuffleVectorInst"):
            pending += [one for one in part.operands[:2] if not one.is_a("UndefValue")]
    return _Provenance(names.get(value, ""), frozenset(constants))


def reveal(
    module: Module, operations: dict[str, Operation], zero: unknown.Zero, may_refuse: bool = True
) -> None:
    """What the optimiser has newly brought to an operand stays hidden from the code generator."""
    if not operations:
        return
    if _hide_news(module, operations, zero) and may_refuse:
        raise NoVersion("the optimiser would part two operations that may be fused")
    module.run_passes("function(early-cse,loop-mssa(licm))")
    for call, operation in _calls(module, operations).items():
        operands = operation.template.operands
        for at, argument in zip(operation.origins, call.operands, strict=False):
            operands[at] = argument
        if operation.intrinsic:
            name, signature = operation.intrinsic
            declared = module.function(name)
            operands[-1] = declared or llvm.AddFunction(module.ref, name.encode(), signature)
        builder = Builder(call)
        builder.replace(builder.clone(operation.template, operands))
    module.run_passes("strip-dead-prototypes")


def _calls(module: Module, operations: dict[str, Operation]) -> dict[Value, Operation]:
    functions = filter(None, map(module.function, operations))
    return {call: operations[function.name] for function in functions for call in function.calls}


def _hide_news(module: Module, operations: dict[str, Operation], zero: unknown.Zero) -> bool:
    """Returns whether two operations have been parted that a GPU may take together."""
    calls, has_parted = _calls(module, operations), False
    names = {call: operation.name for call, operation in calls.items()}
    for call, operation in calls.items():
        for place, before in enumerate(operation.origins.values()):
            now = _origin(call.operands[place], names)
            # Such as a square root and a division, of which a GPU makes one instruction.
            is_paired_anew = now.operation != before.operation and not is_plain(operation.name)
            if is_paired_anew and before.operation and not is_plain(before.operation):
                has_parted = True
            if is_paired_anew or not now.constants <= before.constants:
                _hide(module, call, place, zero)
    return has_parted


def is_plain(name: str) -> bool:
    """Whether every device rounds the operation correctly."""
    return bool(_PLAIN.match(name))


def _hide(module: Module, call: Value, place: int, zero: unknown.Zero) -> None:
    builder, value = Builder(call), call.operands[place]
    bits = value.type
    if is_float(value):
        bits = module.integer_type(8 * module.size_of(value.type.scalar))
        if value.type.kind == TypeKind.VECTOR:
            bits = llvm.VectorType(bits, value.type.lanes)
    hidden = unknown.plus_zero(module, builder, builder.build(llvm.BuildBitCast, value, bits), zero)
    llvm.SetOperand(call, place, builder.build(llvm.BuildBitCast, hidden, value.type))
