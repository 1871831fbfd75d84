"""Stores at the first launch the addresses of `global` variables that initialisers hold.

PoCL moves those variables to a buffer, and crashes on such an address or leaves it undefined.
"""

from collections.abc import Iterator

from clkiln.compiler.ir import constants, llvm, prepare, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Linkage, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

# PoCL runs a group's work-items one by one, so only other threads can find the state at 1.
_ONCE = b"""
@first.launch.state = internal addrspace(1) global i32 0, align 4
declare spir_func i32 @_Z14atomic_cmpxchgPU3AS1Viii(ptr addrspace(1), i32, i32)
declare spir_func i32 @_Z11atomic_xchgPU3AS1Vii(ptr addrspace(1), i32)
define spir_func void @first.launch() {
  br label %check
check:
  %state = load volatile i32, ptr addrspace(1) @first.launch.state, align 4
  %is_set = icmp eq i32 %state, 2
  br i1 %is_set, label %done, label %claim
claim:
  %old = call spir_func i32 @_Z14atomic_cmpxchgPU3AS1Viii(
    ptr addrspace(1) @first.launch.state, i32 0, i32 1)
  %is_first = icmp eq i32 %old, 0
  br i1 %is_first, label %set, label %check
set:
  call spir_func i32 @_Z11atomic_xchgPU3AS1Vii(ptr addrspace(1) @first.launch.state, i32 2)
  br label %done
done:
  ret void
}
"""


def set_at_first_launch(module: Module) -> None:
    while fixed := [one for one in _holders(module) if not _is_moved(one)]:
        _make_global(module, fixed[0])
    if not (holders := _holders(module)):
        return
    library = Module.parse(_ONCE, module.context)
    llvm.SetDataLayout(library.ref, llvm.GetDataLayoutStr(module.ref))
    module.link(library)
    once = module.function("first.launch")
    builder = Builder(llvm.GetFirstInstruction(once.blocks[-2]))
    for holder in holders:
        initialiser = llvm.GetInitializer(holder)
        for path, address in _addresses(initialiser, (0,)):
            indices = list(map(module.int32, path))
            place = builder.build(llvm.BuildGEP2, holder.value_type, holder, indices)
            llvm.SetAlignment(builder.store(address, place), 1)
        llvm.SetInitializer(holder, _without_addresses(initialiser))
    for kernel in module.kernels:
        Builder.at_start(kernel).call(once, [])
    prepare.internalise(module)


def _is_moved(value: Value) -> bool:
    is_global = value.is_a("GlobalVariable") and value.address_space == survey.GLOBAL_SPACE
    return is_global and not llvm.IsGlobalConstant(value)


def _holders(module: Module) -> list[Value]:
    held = {holder for one in module.variables if _is_moved(one) for holder in survey.holders(one)}
    return [one for one in module.variables if one in held]


def _make_global(module: Module, old: Value) -> None:
    """A constant cannot be set later. On a CPU, an address means the same in every space."""
    new = llvm.AddGlobalInAddressSpace(module.ref, old.value_type, b"", survey.GLOBAL_SPACE)
    llvm.SetInitializer(new, llvm.GetInitializer(old))
    llvm.SetLinkage(new, Linkage.INTERNAL)
    llvm.SetAlignment(new, llvm.GetAlignment(old))
    number = llvm.ConstPtrToInt(new, module.size_type)
    llvm.ReplaceAllUsesWith(old, llvm.ConstIntToPtr(number, old.type))
    llvm.DeleteGlobal(old)


def _has_address(constant: Value) -> bool:
    if constant.is_a("GlobalValue"):
        return _is_moved(constant)
    return any(map(_has_address, constant.operands))


def _addresses(constant: Value, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Value]]:
    """The innermost members that have one, each with the indices that lead to it."""
    if constants.member_types(constant.type):
        for index, member in enumerate(constant.operands):
            yield from _addresses(member, (*path, index))
    elif _has_address(constant):
        yield path, constant


def _without_addresses(constant: Value) -> Value:
    if not _has_address(constant):
        return constant
    if not constants.member_types(constant.type):
        return llvm.ConstNull(constant.type)
    members = list(map(_without_addresses, constant.operands))
    if constant.type.kind == TypeKind.ARRAY:
        return llvm.ConstArray(members[0].type, members)
    return llvm.ConstNamedStruct(constant.type, members)
