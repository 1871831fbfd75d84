"""Turns a program as PoCL has linked it into one that `work_items.c` runs. Needs `ir.llvm`."""

from collections.abc import Iterable

from clkiln.compiler.ir import llvm, prepare
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Linkage, Opcode, Predicate, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_PRINTF_PLACEHOLDER = "pocl_printf_alloc_stub"  # PoCL's own passes would replace it
_SIGNED_DIVISIONS, _UNSIGNED_DIVISIONS = (Opcode.SDIV, Opcode.SREM), (Opcode.UDIV, Opcode.UREM)
_WIDEST_VECTOR = 128  # bytes
# With these gone, every function passes wide vectors in the same way.
_PROCESSOR_ATTRIBUTES = (b"target-cpu", b"target-features", b"min-legal-vector-width")


def for_work_items(module: Module) -> None:
    kernels = {kernel.name: kernel for kernel in module.kernels}
    if placeholder := module.function(_PRINTF_PLACEHOLDER):
        placeholder.rename("")
        real = llvm.AddFunction(module.ref, _PRINTF_PLACEHOLDER.encode(), placeholder.value_type)
        llvm.ReplaceAllUsesWith(placeholder, real)
    prepare.internalise(module)
    for function in module.functions:
        if not function.is_declaration:
            # gdb goes by the debug data. The code generator must not take a helper for libc's.
            function.rename(f"cl.{function.name}")
        function.remove_string_attributes(*_PROCESSOR_ATTRIBUTES)
        if llvm.GetSubprogram(function):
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
        opcode = division.opcode
        if opcode not in (*_SIGNED_DIVISIONS, *_UNSIGNED_DIVISIONS):
            continue
        dividend, divisor = division.operands
        builder = Builder(division)
        build, minus_one = builder.build, llvm.ConstAllOnes(divisor.type)
        traps = builder.compare(Predicate.EQ, divisor, llvm.ConstNull(divisor.type))
        if opcode in _SIGNED_DIVISIONS:
            own_negative = builder.compare(Predicate.EQ, dividend, build(llvm.BuildNeg, dividend))
            negates = builder.compare(Predicate.EQ, divisor, minus_one)
            traps = build(llvm.BuildOr, traps, build(llvm.BuildAnd, own_negative, negates))
        safe = build(llvm.BuildSelect, traps, build(llvm.BuildNeg, minus_one), divisor)
        llvm.SetOperand(division, 1, safe)


def _align_for_vectors(variables: Iterable[Value]) -> None:
    """Kernels read arrays of scalars as vectors, which works as devices align them generously."""
    for variable in variables:
        is_slot = variable.is_a("AllocaInst")
        held = llvm.GetAllocatedType(variable) if is_slot else variable.value_type
        if held.kind == TypeKind.ARRAY:
            llvm.SetAlignment(variable, max(llvm.GetAlignment(variable), _WIDEST_VECTOR))


def _assume_no_alignment(function: Value) -> None:
    """PoCL's builtins take an address of halves to be aligned as a whole vector of them."""
    for access in function.instructions:
        if access.is_a("LoadInst") or access.is_a("StoreInst"):
            llvm.SetAlignment(access, 1)


def _unpacker(module: Module, kernel: Value) -> Value:
    """A function that calls the kernel, given the address of each argument."""
    pointer, size = llvm.PointerTypeInContext(module.context, 0), module.integer_type(64)
    function, builder = _define(module, "work_item", [pointer])
    for hidden in (function, kernel):
        llvm.SetLinkage(hidden, Linkage.INTERNAL)
    _end_backtraces(module, builder)
    values = []
    for index, parameter in enumerate(kernel.parameters):
        place = [integer(size, index)]
        slot = builder.build(llvm.BuildGEP2, pointer, function.parameters[0], place)
        value = builder.build(llvm.BuildLoad2, pointer, slot)
        if not kernel.attribute("byval", index + 1):
            value = builder.build(llvm.BuildLoad2, parameter.type, value)
            llvm.SetAlignment(value, 1)
        values.append(value)
    call = builder.call(kernel, values)
    for index in range(1, len(values) + 1):
        for name in ("byval", "align", "signext", "zeroext"):
            if attribute := kernel.attribute(name, index):
                llvm.AddCallSiteAttribute(call, index, attribute)
    return function


def _end_backtraces(module: Module, builder: Builder) -> None:
    signature = llvm.FunctionType(llvm.VoidTypeInContext(module.context), [], False)
    assembly = llvm.GetInlineAsm(signature, b".cfi_undefined rip", b"", True, False, 0, False)
    builder.build(llvm.BuildCall2, signature, assembly, [])


def _add_entry(module: Module, name: str, unpacker: Value) -> None:
    """The function that PoCL calls for each work-group."""
    pointer, size = llvm.PointerTypeInContext(module.context, 0), module.integer_type(64)
    types = [pointer, pointer, size, size, size]
    function, builder = _define(module, f"_pocl_kernel_{name}_workgroup", types)
    void = llvm.VoidTypeInContext(module.context)
    scheduler = module.declare("clkiln_run_group", void, [*types, pointer])
    builder.call(scheduler, [*function.parameters, unpacker])


def _define(module: Module, name: str, types: list[Value]) -> tuple[Value, Builder]:
    signature = llvm.FunctionType(llvm.VoidTypeInContext(module.context), types, False)
    function = llvm.AddFunction(module.ref, name.encode(), signature)  # numbered, if it is taken
    builder = llvm.CreateBuilderInContext(module.context)
    block = llvm.AppendBasicBlockInContext(module.context, function, b"")
    llvm.PositionBuilderAtEnd(builder, block)
    return function, Builder(llvm.BuildRetVoid(builder))
