"""Rewrites of the IR that avoid wrong results from LLVM's PTX generator and from ptxas."""

import functools

from clkiln.backends.nvidia import copies, indices
from clkiln.compiler.ir import constants, llvm, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_ARGUMENT_ALIGNMENT = 16
_PASS_BITS_ON = (Opcode.PHI, Opcode.SELECT, Opcode.FREEZE, Opcode.INSERTELEMENT)


def limit_argument_alignment(module: Module) -> None:
    """Arguments start at a multiple of 16 only. Told more, LLVM indexes a struct with `or`."""
    for function in module.functions:
        if function.is_kernel or function.name.startswith(survey.KERNEL_TWIN):
            for index in range(1, len(function.parameters) + 1):
                is_struct = function.attribute("byval", index)
                if is_struct and function.alignment(index) > _ARGUMENT_ALIGNMENT:
                    function.remove_attribute_everywhere("align", index)
                    function.add_attribute("align", index, _ARGUMENT_ALIGNMENT)


def correct(module: Module) -> None:
    """The last rewrites before code generation."""
    _pad_vectors(module)
    for function in module.functions:
        indices.hide_wrapping(function)
        if function.name in ("llvm.maxnum.f64", "llvm.minnum.f64"):
            for call in function.users:
                _keep_high_half(call)
        elif not (function.is_kernel or function.is_declaration):
            _copy_structs_in_callee(module, function)


def _keep_high_half(call: Value) -> None:
    """ptxas chooses the wrong operand of a double's min or max when only the low half is used."""
    if _is_read_as_bits(call):
        builder = Builder(call)
        chosen = builder.call(call.operands[-1], call.operands[:-1])
        builder.replace(builder.assembly("add.rn.f64 $0, $1, 0d8000000000000000;", "=d,d", chosen))


def _is_read_as_bits(value: Value) -> bool:
    seen, pending = set(), value.users
    while pending:
        user = pending.pop()
        if user.opcode == Opcode.BITCAST:
            return True
        if user.opcode in _PASS_BITS_ON and user not in seen:
            seen.add(user)
            pending += user.users
    return False


def _copy_structs_in_callee(module: Module, function: Value) -> None:
    """ptxas may lose a helper's struct argument whose address is taken, so it gets a pointer."""
    for index in range(1, len(function.parameters) + 1):
        if not function.attribute("byval", index):
            continue
        copies.copy_argument(module, function, index)
        # What was known of the callee's own copy does not hold for the caller's memory.
        for name in ("byval", "readnone", "writeonly", "initializes"):
            function.remove_attribute_everywhere(name, index)
        function.remove_attribute_everywhere("memory")


def _pad_vectors(module: Module) -> None:
    """LLVM leaves a 3-vector's fourth lane out of an initial value, so that the rest moves."""
    for variable in module.variables:
        initialiser = llvm.GetInitializer(variable)
        if initialiser and (padded := _padded(initialiser)) != initialiser:
            constants.reinitialise(module, variable, padded)


@functools.cache
def _holds_three_lanes(type_: Value) -> bool:
    if type_.kind == TypeKind.VECTOR:
        return type_.lanes == 3
    return any(map(_holds_three_lanes, constants.member_types(type_)))


def _padded(constant: Value) -> Value:
    if constants.is_blank(constant) or not _holds_three_lanes(constant.type):
        return constant
    members, kind = constants.members(constant), constant.type.kind
    if kind == TypeKind.VECTOR:
        lanes = [*members, llvm.ConstNull(members[0].type)]
        return llvm.ConstVector(lanes)
    # An array becomes a struct, since its blank members keep their type.
    packed = kind == TypeKind.STRUCT and bool(llvm.IsPackedStruct(constant.type))
    return constants.struct([_padded(member) for member in members], packed)
