"""What a version may assume of a kernel. This reads clang's IR, where builtins still have names."""

import re
from typing import NamedTuple

from clkiln.compiler.ir import blocks, builtins, llvm, survey
from clkiln.compiler.ir.builtins import Builtin
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.late import TABLE

_BARRIERS = "barrier", "work_group_barrier", "wait_group_events"
_ABOUT_GROUP = re.compile(r"get_(?!global_|work_dim|image_|fence)")
_ABOUT_OTHERS = re.compile(r"sub_group|async_work_group_")
_MAKE_POINTERS = "LoadInst", "IntToPtrInst", "ExtractValueInst", "ExtractElementInst"


class Traits(NamedTuple):
    obstacle: str  # why it can have no version
    ignores_group: bool  # its results are the same for any size of the work-group
    keeps_to_itself: bool  # or at least for any way in which its work-items share threads
    has_loop: bool
    shares_memory: bool  # its work-items may see one another's writes
    has_stray_pointers: bool  # which come from no argument, and may lead into any buffer
    integers: dict[str, int]  # the place of each such argument, by its name and by its number
    signed: tuple[int, ...]
    sizes: tuple[int, ...]
    used: tuple[int, ...]
    buffers: dict[str, int]
    written: tuple[int, ...]  # its buffers and images, as far as it may write them


def read(data: bytes) -> dict[str, Traits]:
    module = Module.parse(data)
    # Inlining takes apart the structs in which pointers go to helpers.
    module.run_passes("function(sroa),cgscc(inline,function(sroa)),globaldce")
    stray, graph = _with_stray_pointers(module), survey.call_graph(module)
    used = {
        kernel: tuple(index for index, one in enumerate(kernel.parameters) if one.users)
        for kernel in module.kernels
    }
    for call in builtins.calls(module, lambda builtin: builtin.reads_from_second):
        llvm.SetOperand(call, 1, llvm.ConstNull(call.operands[1].type))  # LLVM cannot see that
    module.run_passes("cgscc(function-attrs)")
    return {
        one.name: _of(module, one, survey.reachable(graph, [one]), one.name in stray, used[one])
        for one in module.kernels
    }


def _with_stray_pointers(module: Module) -> set[str]:
    makers = {
        one.function
        for one in module.instructions
        if one.type.kind == TypeKind.POINTER and any(map(one.is_a, _MAKE_POINTERS))
    }
    return {function.name for function in survey.callers_of(module, makers)}


def _of(
    module: Module,
    kernel: Value,
    functions: set[Value],
    has_stray_pointers: bool,
    used: tuple[int, ...],
) -> Traits:
    described = survey.describe_kernel(module, kernel)
    bodies = [function for function in functions if not function.is_declaration]
    instructions = [one for function in bodies for one in function.instructions]
    called = [builtins.of(function) for function in functions if function.is_declaration]
    variables = [
        variable
        for variable in module.variables
        if any(use.function in functions for use in survey.using_instructions(variable))
    ]
    types = module.metadata(kernel, "kernel_arg_base_type")
    integers, buffers, written = dict[str, int](), dict[str, int](), []
    for index, argument in enumerate(described.arguments):
        names = dict.fromkeys(filter(None, (argument.name, str(index))), index)
        if argument.kind == "value" and kernel.parameters[index].type.kind == TypeKind.INTEGER:
            integers |= names if _is_integer(str(types[index])) else {}
        elif argument.kind == "pointer" and argument.address_space != "local":
            buffers |= names
            is_read = any(kernel.attribute(name, index + 1) for name in ("readonly", "readnone"))
            written += [index] * (argument.address_space != "constant" and not is_read)
        elif argument.kind == "image" and argument.access != "read_only":
            written.append(index)
    meets = any(one.synchronises or one.is_fence for one in called)
    sees_group = described.required_work_group_size or any(
        _ABOUT_GROUP.match(one.name) for one in called
    )
    sees_others = (
        meets
        or any(_ABOUT_OTHERS.search(one.name) for one in called)
        or any(argument.address_space == "local" for argument in described.arguments)
        or any(variable.address_space == survey.LOCAL_ADDRESS_SPACE for variable in variables)
        or any(map(_depends_on_order, instructions))
    )
    obstacle = _obstacle(module, bodies, instructions, called, variables)
    return Traits(
        obstacle,
        not (obstacle or sees_others or sees_group),
        not (obstacle or sees_others),
        any(blocks.latches(blocks.successors(function)) for function in bodies),
        meets or any(one.is_atomic for one in called) or any(map(_is_shared_access, instructions)),
        has_stray_pointers,
        integers,
        tuple({index for index in integers.values() if not str(types[index]).startswith("u")}),
        tuple(argument.size for argument in described.arguments),
        used,
        buffers,
        tuple(written),
    )


def _is_integer(base_type: str) -> bool:
    """A small struct or vector may be passed as one."""
    return bool(re.fullmatch(r"u?(char|short|int|long)|enum .*", base_type))


def _is_shared_access(one: Value) -> bool:
    if one.opcode in (Opcode.LOAD, Opcode.STORE):
        return bool(llvm.GetVolatile(one) or llvm.GetOrdering(one))
    return one.opcode in (Opcode.ATOMIC, Opcode.COMPARE_EXCHANGE) or one.is_a("FenceInst")


def _depends_on_order(one: Value) -> bool:
    """Only an atomic on integers that commutes, and whose result goes unused, does not."""
    builtin = builtins.called(one)
    if not builtin.is_atomic:
        return _is_shared_access(one)
    commutes = re.search(r"_(add|sub|inc|dec|min|max|and|or|xor)(_|$)", builtin.name)
    return bool(one.users) or not commutes or one.type.kind != TypeKind.INTEGER


def _obstacle(
    module: Module,
    bodies: list[Value],
    instructions: list[Value],
    called: list[Builtin],
    variables: list[Value],
) -> str:
    if any(map(_is_state, variables)):
        return "it uses a program-scope variable, of which a version would have its own copy"
    for one in called:
        is_collective = one.synchronises and one.name not in _BARRIERS
        is_own = one.parameters or one.name.startswith(("__translate_sampler", "__to_"))
        if is_collective or not (is_own or _is_portable_intrinsic(one)):
            return f"it calls {one.name}"
    if any(one.is_a("CallInst") and one.callee.is_a("InlineAsm") for one in instructions):
        return "it has inline assembly"
    return "it is recursive" if any(survey.calls_itself(module, one) for one in bodies) else ""


def _is_portable_intrinsic(builtin: Builtin) -> bool:
    return builtin.is_intrinsic and not builtin.name.startswith(("llvm.nvvm.", "llvm.amdgcn."))


def _is_state(variable: Value) -> bool:
    is_global = variable.address_space == survey.GLOBAL_SPACE and variable.name != TABLE
    return is_global and not (variable.is_declaration or llvm.IsGlobalConstant(variable))
