"""Mends a program's debug data for gdb on a CPU. Needs `ir.llvm`."""

import ctypes
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.enums import MetadataKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_SCOPE_KINDS = (MetadataKind.SUBPROGRAM, MetadataKind.BLOCK, MetadataKind.INCLUDED_BLOCK)
_FILE_OPERAND, _SYMBOL_OPERAND, _UNIT_OPERAND = 0, 3, 5
_DEREFERENCE = 6  # DW_OP_deref
# PoCL's headers turn every `step` and `length` in source into this and the name.
_RENAMED = b"_cl_"


def has_debug_data(module: Module) -> bool:
    return any(llvm.GetSubprogram(kernel) for kernel in module.kernels)


def mend(module: Module, locate: Callable[[Path], Path | None]) -> list[Path]:
    """`locate` takes the path that a source file had, and says where it is.

    Returns the paths that it did not find.
    """
    llvm.SetIsNewDbgInfoFormat(module.ref, False)  # the C API cannot read the new one
    declarations = [
        call
        for name in ("llvm.dbg.declare", "llvm.dbg.value")
        if (intrinsic := module.function(name))
        for call in intrinsic.users
    ]
    for call in declarations:
        llvm.SetOperand(call, 2, _without_address_space(module, call.operands[2]))
    roots = [llvm.MetadataAsValue(module.context, scope) for scope in _scopes(module)]
    for kernel in module.kernels:
        _name_unit_after(module, kernel)
    nodes = list(_nodes([*roots, *(call.operands[1] for call in declarations)]))
    scopes = [node for node in nodes if _kind(node) in _SCOPE_KINDS]
    files = {scope.operands[_FILE_OPERAND] for scope in scopes}
    missing = [path for file in files if file and (path := _relocate(module, file, locate))]
    for node in nodes:
        # gdb would know an overload only by its mangled name.
        if _kind(node) == MetadataKind.SUBPROGRAM:
            llvm.ReplaceMDNodeOperandWith(node, _SYMBOL_OPERAND, None)
        if _kind(node) != MetadataKind.FILE:
            _mend_operands(module, node)
    llvm.SetIsNewDbgInfoFormat(module.ref, True)
    return sorted(set(missing))


def _scopes(module: Module) -> set[Value]:
    scopes = set()
    for function in module.functions:
        if subprogram := llvm.GetSubprogram(function):
            places = {llvm.InstructionGetDebugLoc(one) for one in function.instructions}
            scopes |= {subprogram, *(llvm.DILocationGetScope(at) for at in places if at)}
    return scopes


def _name_unit_after(module: Module, kernel: Value) -> None:
    """The unit bears the name of a scratch file, and gdb takes the language from its file."""
    if subprogram := llvm.GetSubprogram(kernel):
        parts = llvm.MetadataAsValue(module.context, subprogram).operands
        file = llvm.ValueAsMetadata(parts[_FILE_OPERAND])
        llvm.ReplaceMDNodeOperandWith(parts[_UNIT_OPERAND], _FILE_OPERAND, file)


def _without_address_space(module: Module, expression: Value) -> Value:
    """gdb gives up on DW_OP_xderef. Beside that, clang only ever adds one DW_OP_deref."""
    spelling = llvm.PrintValueToString(expression)
    if b"DW_OP_xderef" not in spelling:
        return expression
    operations = (ctypes.c_uint64 * 1)(_DEREFERENCE)
    count = 1 if b"DW_OP_deref" in spelling else 0
    builder = llvm.CreateDIBuilder(module.ref)
    plain = llvm.DIBuilderCreateExpression(builder, operations, count)
    return llvm.MetadataAsValue(module.context, plain)


def _mend_operands(module: Module, node: Value) -> None:
    for index, operand in enumerate(node.operands):
        if not operand:
            continue
        if operand.is_a("MDString") and (name := _string(operand)).startswith(_RENAMED):
            _set_string(module, node, index, name.removeprefix(_RENAMED))
        elif _is_node(operand) and _kind(operand) == MetadataKind.EXPRESSION:
            plain = llvm.ValueAsMetadata(_without_address_space(module, operand))
            llvm.ReplaceMDNodeOperandWith(node, index, plain)


def _relocate(module: Module, file: Value, locate: Callable[[Path], Path | None]) -> Path | None:
    """Returns the file's recorded path if it is not found."""
    name, folder = (os.fsdecode(_string(part)) if part else "" for part in file.operands[:2])
    if not (found := locate(Path(folder, name))):
        return Path(folder, name)
    _set_string(module, file, 0, os.fsencode(found))
    _set_string(module, file, 1, os.fsencode(Path.cwd()))
    return None


def _nodes(roots: list[Value]) -> Iterator[Value]:
    seen = set(roots)
    waiting = list(seen)
    while waiting:
        yield (node := waiting.pop())
        found = {one for one in node.operands if one and one not in seen and _is_node(one)}
        seen |= found
        waiting += found


def _is_node(value: Value) -> bool:
    return value.is_a("MDNode") and not value.is_a("ValueAsMetadata")


def _kind(node: Value) -> int:
    return llvm.GetMetadataKind(llvm.ValueAsMetadata(node))


def _string(value: Value) -> bytes:
    return llvm.GetMDString(value)


def _set_string(module: Module, node: Value, index: int, text: bytes) -> None:
    string = llvm.MDStringInContext2(module.context, text)
    llvm.ReplaceMDNodeOperandWith(node, index, string)
