"""Brings the translator's IR to the form that clang gives source. This runs in the LLVM child."""

import re
from collections.abc import Mapping
from functools import partial

from clkiln.backends.spirv.reading import frame, loops
from clkiln.compiler.ir import builtins, llvm, passes, prepare, survey
from clkiln.compiler.ir.builder import Builder, splat
from clkiln.compiler.ir.builtins import Builtin
from clkiln.compiler.ir.constants import is_blank
from clkiln.compiler.ir.enums import Linkage, Opcode, Predicate, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.passes import erratum, lowering, speed
from clkiln.compiler.source import overloads

_SHIFTS = (Opcode.SHL, Opcode.LSHR, Opcode.ASHR)
_MAY_WRAP = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL)
_FILLED = (Opcode.INSERTELEMENT, Opcode.SHUFFLE)  # which start from nothing
_CONSTANT_SPACE = 2
_RELAXED, _ACQUIRE, _RELEASE = 0, 2, 3  # memory orders
_WORK_GROUP, _ALL_DEVICES = 1, 3  # memory scopes
_UPDATE = re.compile(
    r"atomic_(?:fetch_(add|sub|min|max|and|or|xor)|(exchange)|(compare_exchange)_\w+)_explicit"
)
_ATOMIC_TYPE = re.compile(r"_Atomic([ijlmf])")


def framed(
    data: bytes,
    llvm_version: int,
    is_linked: bool,
    merges: Mapping[str, str],
    has_image_objects: bool,
) -> tuple[bytes, frame.Frame]:
    module = Module.parse(data)
    module.verify()
    pipeline = [
        lowering(_keep_shared_definitions).when(is_linked),
        lowering(prepare.internalise).when(not is_linked),
        lowering.of_llvm("globaldce"),  # a module exports the helpers of all its headers
        lowering(drop_lifetimes),
        erratum(loops.keep_votes, merges),
        lowering(_forget_names),
        lowering(_mark_constants),
        lowering(_inline_around_images).when(has_image_objects),
        lowering(_forgive),
        lowering(_call_older_atomics),
        lowering(_call_older_fences),
        lowering(_read_without_level),
        speed(_see_through_hiding),
        lowering(_promote_printed),
        lowering(_refuse_local_values),
        lowering.of_llvm("globaldce"),
    ]
    passes.run(module, pipeline)
    around = frame.around(module, partial(overloads.is_builtin, llvm_version), is_linked)
    return module.bitcode(), around


@passes.each_call(lambda builtin: builtin.marks_lifetime)
def drop_lifetimes(module: Module, call: Value) -> None:
    llvm.InstructionEraseFromParent(call)


@passes.each_function
def _forget_names(module: Module, function: Value) -> None:
    """Or `convergence` would take them for those of source."""
    for value in (*function.parameters, *function.blocks, *function.instructions):
        if value.name:
            value.rename("")


def _mark_constants(module: Module) -> None:
    """SPIR-V need not say so of constant memory, and AMD's `printf` takes no other format."""
    for variable in module.variables:
        if variable.address_space == _CONSTANT_SPACE:
            llvm.SetGlobalConstant(variable, True)


def _keep_shared_definitions(module: Module) -> None:
    """Another module may import what is LinkOnceODR, though this one makes no use of it."""
    for one in (*module.definitions, *module.variables):
        if llvm.GetLinkage(one) == Linkage.LINK_ONCE_ODR:
            llvm.SetLinkage(one, Linkage.WEAK)


def _inline_around_images(module: Module) -> None:
    """SYCL keeps an image in an object, and NVIDIA's GPUs must trace each to its argument."""
    accesses = builtins.declared(module, lambda builtin: builtin.takes_image)
    for function in survey.reachable(
        survey.call_graph(module), survey.callers_of(module, accesses)
    ):
        if not (function.is_declaration or function.is_kernel):
            prepare.force_inlining(function)


@passes.each_instruction
def _forgive(module: Module, one: Value) -> None:
    """What SPIR-V calls an undefined value would take the code around it away in LLVM."""
    opcode = one.opcode
    if opcode not in _FILLED:
        for index, operand in enumerate(one.operands):
            if operand.is_a("UndefValue"):
                llvm.SetOperand(one, index, llvm.ConstNull(operand.type))
    if opcode in _MAY_WRAP:
        llvm.SetNUW(one, False)
    if opcode in _SHIFTS and one.type.scalar.width.bit_count() == 1:  # others are an optimiser's
        last = splat(one.type, one.type.scalar.width - 1)
        llvm.SetOperand(one, 1, Builder(one).build(llvm.BuildAnd, one.operands[1], last))
    elif opcode == Opcode.FREM:  # which GPUs only approximate
        code = builtins.TYPE_CODES[one.type.scalar.kind]
        both = f"Dv{one.type.lanes}_{code}S_" if one.type.lanes > 1 else code * 2
        Builder(one).replace(_call(module, one, builtins.mangle("fmod", both), one.operands))
    elif _changes_nothing(one):
        Builder(one).replace(one.operands[0])


def _changes_nothing(one: Value) -> bool:
    """Later passes look for a constant or a variable itself, such as the format of `printf`."""
    if one.opcode == Opcode.BITCAST:
        return one.type == one.operands[0].type
    if one.opcode != Opcode.ELEMENT_ADDRESS or not one.operands[0].is_a("Constant"):
        return False
    return all(map(llvm.IsNull, one.operands[1:]))


def _call(
    module: Module, place: Value, symbol: str, arguments: list[Value], result: Value | None = None
) -> Value:
    function = module.declare(symbol, result or place.type, [one.type for one in arguments])
    return Builder(place).call(function, arguments)


def _numbers(values: list[Value]) -> list[int | None]:
    return [one.integer if one.is_a("ConstantInt") else None for one in values]


@passes.each_call(lambda builtin: _UPDATE.fullmatch(builtin.name))
def _call_older_atomics(module: Module, call: Value) -> None:
    """Producers give `atomic_add` and its kin the scope of a work-group. They reach the device."""
    builtin, (pointer, *rest, _) = builtins.called(call), call.operands
    update, code = _UPDATE.fullmatch(builtin.name), _ATOMIC_TYPE.search(builtin.parameters)
    if not (update and code) or (code[1] == "f" and not update[2]):
        return
    count = 2 if update[3] else 1
    *orders, scope = _numbers(rest[count:])
    is_cast = pointer.opcode == Opcode.SPACE_CAST or pointer.is_a("ConstantExpr")
    named = pointer.operands[0] if is_cast else pointer
    if set(orders) != {_RELAXED} or scope in (None, _ALL_DEVICES):
        return
    if named.type.kind != TypeKind.POINTER or named.address_space not in (1, 3):
        return
    operation = update[1] or ("xchg" if update[2] else "cmpxchg")
    name = f"{'atom' if code[1] in 'lm' else 'atomic'}_{operation}"
    symbol = builtins.mangle(name, f"PU3AS{named.address_space}V{code[1] * (count + 1)}")
    builder = Builder(call)
    if not update[3]:
        builder.replace(_call(module, call, symbol, [named, rest[0]]))
        return
    place, desired = rest[:2]
    expected = builder.build(llvm.BuildLoad2, desired.type, place)
    old = _call(module, call, symbol, [named, expected, desired], desired.type)
    builder.store(old, place)
    builder.replace(builder.compare(Predicate.EQ, old, expected))


@passes.each_call(lambda builtin: builtin.name == "atomic_work_item_fence")
def _call_older_fences(module: Module, call: Value) -> None:
    """Likewise the one-sided fences, which programs rely on to reach as far as a driver's do."""
    flags, *rest, _ = call.operands
    order, scope = _numbers(rest)
    if scope == _WORK_GROUP and order in (_ACQUIRE, _RELEASE):
        name = f"{'read' if order == _ACQUIRE else 'write'}_mem_fence"
        Builder(call).replace(_call(module, call, builtins.mangle(name, "j"), [flags]))


@passes.each_call(lambda builtin: builtin.takes_image and "ocl_sampler" in builtin.parameters)
def _read_without_level(module: Module, call: Value) -> None:
    """SPIR-V always states one, and only a GPU with mipmaps takes it."""
    builtin, (*arguments, level, _) = builtins.called(call), call.operands
    if len(arguments) == 3 and level.is_a("Constant") and llvm.IsNull(level):
        symbol = builtins.mangle(builtin.name, builtin.parameters.removesuffix("f"))
        Builder(call).replace(_call(module, call, symbol, arguments))


@passes.each_instruction
def _see_through_hiding(module: Module, one: Value) -> None:
    """clkiln's own modules have `convergence.never_true`, for PoCL and for `loops`."""
    if one.opcode == Opcode.ICMP and one.predicate == Predicate.EQ:
        calls = [_lane_of(operand) for operand in one.operands]
        names = [builtins.called(call).name for call in calls]
        if names == ["get_group_id", "get_num_groups"] and len({c.operands[0] for c in calls}) == 1:
            Builder(one).replace(llvm.ConstNull(one.type))


def _lane_of(value: Value) -> Value:
    """The translator gathers a work-item's three answers in a vector, and then picks one."""
    if value.opcode == Opcode.SELECT and _numbers(value.operands[:1]) == [1]:
        value = value.operands[1]
    if value.opcode != Opcode.EXTRACTELEMENT:
        return value
    vector, wanted = value.operands
    while vector.opcode == Opcode.INSERTELEMENT:
        vector, lane, index = vector.operands
        if None in (indices := _numbers([index, wanted])):
            break
        if indices[0] == indices[1]:
            return lane
    return value


def _is_printf(builtin: Builtin) -> bool:
    return builtin.name == "printf"


@passes.each_call(_is_printf)
def _promote_printed(module: Module, call: Value) -> None:
    builder = Builder(call)
    for index, argument in enumerate(call.operands[:-1]):
        if argument.type.kind in (TypeKind.HALF, TypeKind.FLOAT):
            double = llvm.DoubleTypeInContext(module.context)
            llvm.SetOperand(call, index, builder.build(llvm.BuildFPCast, argument, double))
        elif argument.type.kind == TypeKind.INTEGER and argument.type.width < 32:
            word = module.integer_type(32)
            llvm.SetOperand(call, index, builder.build(llvm.BuildZExt, argument, word))


def _refuse_local_values(module: Module) -> None:
    for variable in module.variables:
        if variable.address_space == survey.LOCAL_ADDRESS_SPACE and not variable.is_declaration:
            if not is_blank(value := llvm.GetInitializer(variable)):
                llvm.fail("a Workgroup variable has an initial value, which OpenCL does not allow")
            llvm.SetInitializer(variable, llvm.GetUndef(value.type))
            llvm.SetLinkage(variable, Linkage.INTERNAL)
