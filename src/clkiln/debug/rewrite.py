"""Turns a program as PoCL has linked it into one that `work_items.c` runs. Needs `ir.llvm`."""

import ctypes
from collections.abc import Iterable

from clkiln.compiler.ir import llvm, prepare
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Module, TypeKind, Value

_PRINTF_PLACEHOLDER = "pocl_printf_alloc_stub"  # PoCL's own passes would replace it
_SIGNED_DIVISIONS, _UNSIGNED_DIVISIONS = (15, 18), (14, 17)  # opcodes of quotient and remainder
_EQUAL = 32
_WIDEST_VECTOR = 128  # bytes
# With these gone, every function passes wide vectors in the same way.
_PROCESSOR_ATTRIBUTES = (b"target-cpu", b"target-features", b"min-legal-vector-width")


def for_work_items(module: Module) -> None:
    kernels = {kernel.name: kernel for kernel in module.kernels}
    if placeholder := module.function(_PRINTF_PLACEHOLDER):
        placeholder.rename("")
        real = _declare(module, _PRINTF_PLACEHOLDER, llvm.get("GlobalGetValueType", placeholder))
        llvm.call("ReplaceAllUsesWith", placeholder, real)
    prepare.internalise(module)
    for function in module.functions:
        if not function.is_declaration:
            # gdb goes by the debug data. The code generator must not take a helper for libc's.
            function.rename(f"cl.{function.name}")
        for key in _PROCESSOR_ATTRIBUTES:
            where = llvm.FUNCTION_ATTRIBUTES
            llvm.call("RemoveStringAttributeAtIndex", function, where, key, len(key))
        if llvm.get("GetSubprogram", function):
            _guard_divisions(function)
            _align_for_vectors(one for one in function.instructions if one.is_a("AllocaInst"))
        elif "vload_half" in function.name or "vstore_half" in function.name:
            _assume_no_alignment(function)
    _align_for_vectors(one for one in module.variables if not one.is_declaration)
    for name, kernel in kernels.items():
        _add_entry(module, name, _unpacker(module, kernel))
    module.run_passes("globaldce")


def _guard_divisions(function: Value) -> None:
    """In OpenCL a division by zero gives any value, where an x86 processor traps."""
    for division in function.instructions:
        opcode = llvm.number("GetInstructionOpcode", division)
        if opcode not in (*_SIGNED_DIVISIONS, *_UNSIGNED_DIVISIONS):
            continue
        dividend, divisor = division.operands
        build = Builder(division).build
        minus_one = llvm.get("ConstAllOnes", divisor.type)
        traps = build("ICmp", _EQUAL, divisor, llvm.get("ConstNull", divisor.type))
        if opcode in _SIGNED_DIVISIONS:
            own_negative = build("ICmp", _EQUAL, dividend, build("Neg", dividend))
            overflows = build("And", own_negative, build("ICmp", _EQUAL, divisor, minus_one))
            traps = build("Or", traps, overflows)
        safe = build("Select", traps, build("Neg", minus_one), divisor)
        llvm.call("SetOperand", division, 1, safe)


def _align_for_vectors(variables: Iterable[Value]) -> None:
    """Kernels read arrays of scalars as vectors, which works as devices align them generously."""
    for variable in variables:
        getter = "GetAllocatedType" if variable.is_a("AllocaInst") else "GlobalGetValueType"
        if llvm.type_kind(llvm.get(getter, variable)) == TypeKind.ARRAY:
            stated = llvm.number("GetAlignment", variable)
            llvm.call("SetAlignment", variable, max(stated, _WIDEST_VECTOR))


def _assume_no_alignment(function: Value) -> None:
    """PoCL's builtins take an address of halves to be aligned as a whole vector of them."""
    for access in function.instructions:
        if access.is_a("LoadInst") or access.is_a("StoreInst"):
            llvm.call("SetAlignment", access, 1)


def _unpacker(module: Module, kernel: Value) -> Value:
    """A function that calls the kernel, given the address of each argument."""
    pointer, size = _pointer(module), _size(module)
    function, builder = _define(module, "work_item", [pointer])
    for hidden in (function, kernel):
        llvm.call("SetLinkage", hidden, llvm.INTERNAL_LINKAGE)
    _end_backtraces(module, builder)
    values = []
    for index, parameter in enumerate(kernel.parameters):
        place = llvm.array([integer(size, index)])
        slot = builder.build("GEP2", pointer, function.parameters[0], place, 1)
        value = builder.build("Load2", pointer, slot)
        if not kernel.attribute("byval", index + 1):
            value = builder.build("Load2", parameter.type, value)
            llvm.call("SetAlignment", value, 1)
        values.append(value)
    call = builder.call(kernel, values)
    for index in range(1, len(values) + 1):
        for name in ("byval", "align", "signext", "zeroext"):
            if attribute := kernel.attribute(name, index):
                llvm.call("AddCallSiteAttribute", call, index, attribute)
    return function


def _end_backtraces(module: Module, builder: Builder) -> None:
    signature, text = _procedure(module, []), b".cfi_undefined rip"
    size = ctypes.c_size_t
    assembly = llvm.get("GetInlineAsm", signature, text, size(len(text)), b"", size(0), 1, 0, 0, 0)
    builder.build("Call2", signature, assembly, None, 0)


def _add_entry(module: Module, name: str, unpacker: Value) -> None:
    """The function that PoCL calls for each work-group."""
    pointer, size = _pointer(module), _size(module)
    types = [pointer, pointer, size, size, size]
    function, builder = _define(module, f"_pocl_kernel_{name}_workgroup", types)
    scheduler = module.function("clkiln_run_group") or _declare(
        module, "clkiln_run_group", _procedure(module, [*types, pointer])
    )
    builder.call(scheduler, [*function.parameters, unpacker])


def _define(module: Module, name: str, types: list[Value]) -> tuple[Value, Builder]:
    function = _declare(module, name, _procedure(module, types))
    builder = llvm.get("CreateBuilderInContext", module.context)
    block = llvm.get("AppendBasicBlockInContext", module.context, function, b"")
    llvm.call("PositionBuilderAtEnd", builder, block)
    return function, Builder(llvm.get("BuildRetVoid", builder))


def _declare(module: Module, name: str, signature: Value) -> Value:
    return llvm.get("AddFunction", module.ref, name.encode(), signature)


def _procedure(module: Module, types: list[Value]) -> Value:
    void = llvm.get("VoidTypeInContext", module.context)
    return llvm.get("FunctionType", void, llvm.array(types), len(types), False)


def _pointer(module: Module) -> Value:
    return llvm.get("PointerTypeInContext", module.context, 0)


def _size(module: Module) -> Value:
    return llvm.get("Int64TypeInContext", module.context)
