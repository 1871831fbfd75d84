"""Takes constants apart, and gives a variable one of another type."""

from collections.abc import Sequence

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.llvm import Module, TypeKind, Value


def is_blank(constant: Value) -> bool:
    return bool(llvm.number("IsNull", constant)) or constant.is_a("UndefValue")


def member_types(type_: Value) -> list[Value]:
    """Those of a struct, or the one of an array. Other types have none."""
    if llvm.type_kind(type_) == TypeKind.ARRAY:
        return [llvm.get("GetElementType", type_)]
    if llvm.type_kind(type_) == TypeKind.STRUCT:
        count = llvm.number("CountStructElementTypes", type_)
        return [llvm.get("StructGetTypeAtIndex", type_, index) for index in range(count)]
    return []


def members(constant: Value) -> list[Value]:
    """Those of a struct, an array or a vector."""
    found: list[Value] = []
    while member := llvm.get("GetAggregateElement", constant, len(found)):
        found.append(member)
    return found


def struct(members: Sequence[Value], packed: bool) -> Value:
    context = llvm.get("GetTypeContext", members[0].type)
    return llvm.get("ConstStructInContext", context, llvm.array(members), len(members), packed)


def reinitialise(module: Module, old: Value, initialiser: Value) -> None:
    """Replaces a variable. Pointers have no type, so the code that reads it stays as it is."""
    name = old.name
    new = llvm.get("AddGlobalInAddressSpace", module.ref, initialiser.type, b"", old.address_space)
    llvm.call("SetInitializer", new, initialiser)
    llvm.call("SetGlobalConstant", new, llvm.number("IsGlobalConstant", old))
    llvm.call("SetLinkage", new, llvm.number("GetLinkage", old))
    llvm.call("SetAlignment", new, llvm.number("GetAlignment", old))
    llvm.call("SetUnnamedAddress", new, llvm.number("GetUnnamedAddress", old))
    for kind, node in old.attached_metadata.items():
        llvm.call("GlobalSetMetadata", new, kind, node)
    llvm.call("ReplaceAllUsesWith", old, new)
    llvm.call("DeleteGlobal", old)
    new.rename(name)
