"""Kernel attributes: what they tell the code generator, and what the driver tells the host."""

import ctypes

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.llvm import Module, TypeKind, Value

_FLOAT_KINDS: dict[int, str] = {
    TypeKind.HALF: "half",
    TypeKind.FLOAT: "float",
    TypeKind.DOUBLE: "double",
}
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}


def _size(module: Module, kernel: Value, attribute: str) -> str:
    return ",".join(map(str, module.metadata(kernel, attribute)))


def apply(module: Module) -> None:
    for kernel in module.kernels:
        if size := _size(module, kernel, "reqd_work_group_size"):
            llvm.call("AddTargetDependentFunctionAttr", kernel, b"nvvm.reqntid", size.encode())


def spellings(module: Module) -> dict[str, str]:
    """CL_KERNEL_ATTRIBUTES of each kernel that has any."""
    found = {}
    for kernel in module.kernels:
        values = {"vec_type_hint": _hinted_type(module, kernel)}
        for name in ("work_group_size_hint", "reqd_work_group_size"):
            values[name] = _size(module, kernel, name)
        if text := " ".join(f"{name}({value})" for name, value in values.items() if value):
            found[kernel.name] = text
    return found


def _hinted_type(module: Module, kernel: Value) -> str:
    count = ctypes.c_size_t()
    entries = llvm.get("GlobalCopyAllMetadata", kernel, ctypes.byref(count))
    for index in range(count.value):
        kind = llvm.number("ValueMetadataEntriesGetKind", entries, index)
        if kind == module.metadata_kind("vec_type_hint"):
            node = llvm.get("ValueMetadataEntriesGetMetadata", entries, index)
            example, signed = llvm.get("MetadataAsValue", module.context, node).operands
            return _type_name(example.type, bool(signed.integer))
    return ""


def _type_name(type_: Value, signed: bool) -> str:
    kind = llvm.type_kind(type_)
    if kind == TypeKind.VECTOR:
        element = _type_name(llvm.get("GetElementType", type_), signed)
        return f"{element}{llvm.number('GetVectorSize', type_)}"
    if kind in _FLOAT_KINDS:
        return _FLOAT_KINDS[kind]
    return ("" if signed else "u") + _INTEGERS[llvm.number("GetIntTypeWidth", type_)]
