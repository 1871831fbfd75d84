"""Gives memory types that SPIR-V can declare and initialise, with the same layout.

SPIR-V has no integer over 64 bits, and no constant of more than 65,532 members. LLVM's pointers
have no type, so the code that reads the memory can stay as it is.
"""

import functools
from collections.abc import Sequence

from clkiln.compiler.ir import constants, llvm
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Module, TypeKind, Value

_MOST_MEMBERS = 65532
_CHUNK = 1 << 15


@functools.cache
def is_wide(type_: Value) -> bool:
    """Whether this is an integer of up to 128 bits, of a width that SPIR-V lacks."""
    is_integer = llvm.type_kind(type_) == TypeKind.INTEGER
    return is_integer and type_.width <= 128 and type_.width not in (1, 8, 16, 32, 64)


@functools.cache
def stored_type(type_: Value, chunked: bool = False) -> Value:
    """With `chunked`, a long array becomes a struct of shorter ones."""
    context, kind = llvm.get("GetTypeContext", type_), llvm.type_kind(type_)
    if is_wide(type_) and type_.width == 128:
        return llvm.get("ArrayType", llvm.get("Int64TypeInContext", context), 2)
    if kind == TypeKind.ARRAY:
        element = stored_type(llvm.get("GetElementType", type_), chunked)
        length = llvm.number("GetArrayLength", type_)
        if not chunked or length <= _MOST_MEMBERS:
            return llvm.get("ArrayType", element, length)
        sizes = [min(_CHUNK, length - start) for start in range(0, length, _CHUNK)]
        return _struct(context, [llvm.get("ArrayType", element, size) for size in sizes], False)
    if kind == TypeKind.STRUCT:
        members = constants.member_types(type_)
        if (stored := [stored_type(member, chunked) for member in members]) != members:
            return _struct(context, stored, bool(llvm.number("IsPackedStruct", type_)))
    return type_


def _struct(context: Value, members: Sequence[Value], packed: bool) -> Value:
    return llvm.get("StructTypeInContext", context, llvm.array(members), len(members), packed)


def retype(module: Module) -> None:
    for variable in module.variables:
        if initialiser := llvm.get("GetInitializer", variable):
            chunked = not constants.is_blank(initialiser)
            if stored_type(initialiser.type, chunked) != initialiser.type:
                constants.reinitialise(module, variable, _stored(module, initialiser, chunked))
    for function in module.functions:
        for instruction in function.instructions:
            if instruction.is_a("AllocaInst"):
                _retype_allocation(instruction)
            elif instruction.is_a("GetElementPtrInst"):
                _retype_address(instruction)


def _stored(module: Module, constant: Value, chunked: bool) -> Value:
    old, new = constant.type, stored_type(constant.type, chunked)
    if new == old:
        return constant
    if constants.is_blank(constant):
        return llvm.get("GetUndef" if constant.is_a("UndefValue") else "ConstNull", new)
    if is_wide(old):
        value = int(llvm.printed(constant).split()[1])
        halves = [integer(module.integer_type(64), value >> shift) for shift in (0, 64)]
        return _array(halves)
    members = [_stored(module, member, chunked) for member in constants.members(constant)]
    if llvm.type_kind(new) == TypeKind.ARRAY:
        return _array(members)
    if llvm.type_kind(old) == TypeKind.ARRAY:
        starts = range(0, len(members), _CHUNK)
        members = [_array(members[start : start + _CHUNK]) for start in starts]
    return llvm.get("ConstNamedStruct", new, llvm.array(members), len(members))


def _array(members: Sequence[Value]) -> Value:
    return llvm.get("ConstArray", members[0].type, llvm.array(members), len(members))


def _retype_allocation(old: Value) -> None:
    allocated = llvm.get("GetAllocatedType", old)
    if stored_type(allocated) != allocated:
        builder = Builder(old)
        new = builder.build("Alloca", stored_type(allocated))
        llvm.call("SetAlignment", new, llvm.number("GetAlignment", old))
        builder.replace(new)


def _retype_address(old: Value) -> None:
    pointee = llvm.get("GetGEPSourceElementType", old)
    if stored_type(pointee) != pointee:
        builder, (base, *indices) = Builder(old), old.operands
        steps = llvm.array(indices), len(indices)
        builder.replace(builder.build("GEP2", stored_type(pointee), base, *steps))
