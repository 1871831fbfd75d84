"""Joins a module and its frame into IR for the target. This runs in the LLVM child."""

from collections.abc import Sequence

from clkiln.backends.spirv.reading import habits, spaces
from clkiln.backends.spirv.reading.frame import INNER, MODEL, OUTER
from clkiln.compiler.ir import blocks, builtins, llvm, passes, prepare, survey
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import FastMath, Linkage, Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.passes import lowering

_OWN = "__clkiln_own_"  # INNER's place while the two modules are linked
_DESCRIPTIONS = (
    *("kernel_arg_name", "kernel_arg_type", "kernel_arg_type_qual"),
    *("vec_type_hint", "work_group_size_hint", "intel_reqd_sub_group_size"),
)
_PROMISES = ("memory", "willreturn", "optnone")
_WIDEST_ACCESS = 16


def joined(data: bytes, frame: bytes, names: Sequence[str], unfused: Sequence[str]) -> bytes:
    """`unfused` are the kernels that forbid fusing a product and a sum."""
    module = Module.parse(frame)
    own = spaces.moved_to(data, module)
    exact = [own.function(f"{INNER}{at}") for at, name in enumerate(names) if name in unfused]
    before = [
        lowering(_compile_like, module.function(MODEL), exact),
        lowering(_copy_values),
    ]
    passes.run(own, before)
    for number in range(len(names)):
        own.function(f"{INNER}{number}").rename(f"{_OWN}{number}")
    llvm.DeleteFunction(module.function(MODEL))
    module.link(own)
    passes.run(module, [lowering(_connect, names), lowering(habits.drop_lifetimes)])
    return module.bitcode()


def _compile_like(module: Module, model: Value, exact: list[Value]) -> None:
    """Gives functions and their arithmetic what the target and the options give source."""
    (division,) = (one for one in model.instructions if one.opcode == Opcode.FDIV)
    (product,) = (one for one in model.instructions if one.opcode == Opcode.FMUL)
    accuracy = module.metadata_kind("fpmath")
    unfused = survey.reachable(survey.call_graph(module), exact)
    for function in module.functions:
        llvm.SetFunctionCallConv(function, 0)
        for call in function.calls:
            llvm.SetInstructionCallConv(call, 0)
    for function in module.definitions:
        for promise in _PROMISES:
            function.remove_attribute_everywhere(promise)
        is_inlined = function.attribute("alwaysinline")
        for attribute in model.attributes:
            llvm.AddAttributeAtIndex(function, llvm.FUNCTION_ATTRIBUTES, attribute)
        if is_inlined:
            prepare.force_inlining(function)
        forbidden = FastMath.ALLOW_CONTRACT if function in unfused else 0
        for one in function.instructions:
            if llvm.CanValueUseFastMathFlags(one):
                stated = llvm.GetFastMathFlags(one) & ~int(FastMath.NO_NANS | FastMath.NO_INFS)
                flags = stated | llvm.GetFastMathFlags(product) & ~int(forbidden)
                llvm.SetFastMathFlags(one, flags)
            if one.opcode == Opcode.FDIV and one.type.scalar.kind == TypeKind.FLOAT:
                llvm.SetMetadata(one, accuracy, llvm.GetMetadata(division, accuracy))


@passes.each_function
def _copy_values(module: Module, function: Value) -> None:
    """`byval` is for the stack's own address space, so the function makes its copy itself."""
    for index, parameter in enumerate(function.parameters, 1):
        if (stated := function.attribute("byval", index)) and function.users:
            type_ = llvm.GetTypeAttributeValue(stated)
            slot = Builder(next(function.instructions)).build(llvm.BuildAlloca, type_)
            llvm.SetAlignment(slot, max(llvm.GetAlignment(slot), function.alignment(index)))
            prologue = (Opcode.ALLOCA, Opcode.SPACE_CAST)
            copy = Builder.after(slot).build(llvm.BuildPointerCast, slot, parameter.type)
            llvm.ReplaceAllUsesWith(parameter, copy)
            start = next(one for one in function.instructions if one.opcode not in prologue)
            size = integer(module.size_type, module.size_of(type_))
            Builder(start).copy(copy, parameter, size, function.alignment(index) or 1)
        function.remove_attribute_everywhere("byval", index)
        function.remove_attribute_everywhere("sret", index)


def _connect(module: Module, names: Sequence[str]) -> None:
    inlined, bodies = [], {}
    for number, name in enumerate(names):
        own, outer, inner = (module.function(f"{one}{number}") for one in (_OWN, OUTER, INNER))
        if not own:  # a declaration that nothing calls
            continue
        if own.is_declaration:
            inlined.append(inner or outer)
            _redirect(own, inner or outer)
        else:
            _redirect(inner, own)
            if outer.is_kernel:
                twin = module.function(builtins.KERNEL_TWIN + outer.name)
                _describe(module, outer, own)
                inlined.append(twin)
                bodies[outer] = own
            elif llvm.GetLinkage(own) != Linkage.EXTERNAL:
                llvm.SetLinkage(outer, Linkage.WEAK)
            llvm.SetLinkage(own, Linkage.INTERNAL)
            own.rename(f"{name}.body")
        if name:
            if other := module.function(name):  # a helper's name means nothing
                other.rename(f"{name}.own")
            outer.rename(name)
    _inline(module, inlined)
    for kernel, own in bodies.items():
        _take_body(kernel, own)


def _take_body(kernel: Value, own: Value) -> None:
    """LLVM's inliner would fold `x / 0` and its kin before the language's rules have seen them."""
    if len(own.users) > 1:  # another kernel calls it, so it is inlined after those rules
        prepare.force_inlining(own)
        return
    (call,), (frame,) = own.calls, kernel.blocks
    for parameter, argument in zip(own.parameters, call.operands[:-1], strict=True):
        llvm.ReplaceAllUsesWith(parameter, argument)
    builder, head = Builder(next(own.instructions)), blocks.instructions(frame)
    for one in head[: head.index(call)]:
        builder.move(one)
    for block in own.blocks:
        llvm.RemoveBasicBlockFromParent(block)
        llvm.AppendExistingBasicBlock(kernel, block)
    llvm.DeleteBasicBlock(frame)
    if scope := llvm.GetSubprogram(own):
        llvm.SetSubprogram(kernel, scope)
    llvm.DeleteFunction(own)


def _redirect(declared: Value, function: Value) -> None:
    for call in declared.calls:
        builder, types = Builder(call), [one.type for one in function.parameters]
        pairs = zip(call.operands[:-1], types, strict=True)
        result = builder.call(function, [_as(builder, *pair) for pair in pairs])
        builder.replace(_as(builder, result, call.type) if call.users else result)
    llvm.DeleteFunction(declared)


def _as(builder: Builder, value: Value, type_: Value) -> Value:
    kinds = {value.type.kind, type_.kind}
    if value.type == type_:
        return value
    if kinds == {TypeKind.POINTER}:
        return builder.build(llvm.BuildPointerCast, value, type_)
    if kinds == {TypeKind.INTEGER}:
        return builder.build(llvm.BuildIntCast2, value, type_, False)
    if TypeKind.POINTER not in kinds:
        return builder.build(llvm.BuildBitCast, value, type_)
    if value.type.kind == TypeKind.POINTER:
        return builder.build(llvm.BuildLoad2, type_, value)
    slot = builder.build(llvm.BuildAlloca, value.type)
    builder.store(value, slot)
    return builder.build(llvm.BuildPointerCast, slot, type_)


def _describe(module: Module, kernel: Value, own: Value) -> None:
    nodes = own.attached_metadata
    for kind in map(module.metadata_kind, _DESCRIPTIONS):
        if kind in nodes:
            llvm.GlobalSetMetadata(kernel, kind, nodes[kind])
        else:
            llvm.GlobalEraseMetadata(kernel, kind)
    for index, parameter in enumerate(kernel.parameters, 1):
        space = parameter.type.kind == TypeKind.POINTER and parameter.address_space
        alignment = own.alignment(index)
        if space == survey.LOCAL_ADDRESS_SPACE:
            # The driver aligns the memory by this, and a producer may have guessed the type.
            alignment = alignment or max(_WIDEST_ACCESS, kernel.alignment(index))
        if alignment and space and not kernel.attribute("byref", index):
            kernel.add_attribute("align", index, alignment)


def _inline(module: Module, functions: list[Value]) -> None:
    """Only these. Inlining turns `restrict` into promises that later passes cannot take back."""
    others = [one for one in module.definitions if one.attribute("alwaysinline")]
    others = [one for one in others if one not in functions]
    for function in others:
        function.remove_attribute_everywhere("alwaysinline")
    for function in functions:
        prepare.force_inlining(function)
        llvm.SetLinkage(function, Linkage.INTERNAL)
        for index in range(1, len(function.parameters) + 1):
            function.remove_attribute_everywhere("noalias", index)
        if function.name.startswith((OUTER, INNER)):
            module.run_passes_on(function, "sroa")
    names = [function.name or _named(function, at) for at, function in enumerate(others)]
    module.run_passes("always-inline")
    for function in filter(None, map(module.function, names)):
        function.add_attribute("alwaysinline")


def _named(function: Value, number: int) -> str:
    function.rename(f"helper.{number}")
    return function.name
