"""Optimises IR as far as the SPIR-V translator reliably follows."""

import itertools
import re
from dataclasses import dataclass

from clkiln.backends.spirv import (
    divergence,
    halves,
    intrinsics,
    repairs,
    signs,
    storage,
    synonyms,
    wide,
)
from clkiln.compiler.extensions import HALF
from clkiln.compiler.ir import llvm, prepare, survey
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

# Full -O2 forms integers and vectors of odd sizes, which SPIR-V lacks. The driver optimises anyway.
_PIPELINE = "function({0},early-cse),cgscc(inline),function({0},early-cse,adce),globaldce"
_OPENCL_C_3 = 3, 300000  # as SPIR-V numbers the language and its version
_BARRIER = re.compile(r"_Z\d+(barrier|work_group_|wait_group_events)")
_WORK_ITEM_ID = re.compile(r"_Z\d+get_(local|global)_(linear_)?id")


def optimise(data: bytes, level: int, for_debugger: bool) -> bytes:
    module = _parsed(data, for_debugger)
    module.run_passes(_PIPELINE.format("sroa") if level else "always-inline,globaldce")
    if level and repairs.has_odd_types(module):  # even splitting a union can form them
        module = _parsed(data, for_debugger)
        module.run_passes(_PIPELINE.format("mem2reg"))
    return module.bitcode()


def _parsed(data: bytes, for_debugger: bool) -> Module:
    """PoCL's work-items share a struct that is passed by value to a function with a barrier."""
    module = Module.parse(data, llvm.ContextCreate())
    for function in _with_barriers(module):
        if not (for_debugger or function.is_declaration or function.is_kernel):
            prepare.force_inlining(function)
    return module


def _with_barriers(module: Module) -> set[Value]:
    barriers = [function for function in module.functions if _BARRIER.match(function.name)]
    return survey.callers_of(module, barriers)


def _forget_lifetimes(module: Module) -> None:
    """Across a barrier, PoCL ends a variable's life for all work-items when the first ends it.

    It adds barriers of its own to the loops of whatever a function with a barrier calls.
    """
    waiting = survey.reachable(survey.call_graph(module), _with_barriers(module))
    for marker in module.functions:
        if marker.name.startswith("llvm.lifetime."):
            for call in marker.users:
                if call.function in waiting:
                    llvm.InstructionEraseFromParent(call)
    # Inlining a helper would mark its variables again, unless their start is marked.
    for helper in (one for one in module.functions if one in waiting and not one.is_kernel):
        for slot, following in itertools.pairwise(list(helper.instructions)):
            if slot.is_a("AllocaInst"):
                whole = integer(module.integer_type(64), -1)
                start = module.intrinsic("llvm.lifetime.start", slot.type)
                Builder(following).call(start, [whole, slot])


def _allow_inlining(module: Module) -> None:
    """PoCL can leave a work-item's id undefined in a helper that a `noinline` helper calls."""
    ids = [function for function in module.functions if _WORK_ITEM_ID.match(function.name)]
    for function in survey.callers_of(module, ids):
        if not function.attribute("optnone"):
            function.remove_attribute_everywhere("noinline")


def _state_opencl_c(module: Module) -> None:
    """The translator, and the drivers that are built on it, know no builtins in C++."""
    if llvm.GetNamedMetadataNumOperands(module.ref, b"opencl.cxx.version"):
        source = llvm.MDNodeInContext(module.context, list(map(module.int32, _OPENCL_C_3)))
        llvm.AddNamedMetadataOperand(module.ref, b"spirv.Source", source)


def _state_halves(module: Module) -> None:
    """Otherwise the translator claims only that the module points to halves."""
    values = (each for function in module.functions for each in function.instructions)
    if any(value.type.scalar.kind == TypeKind.HALF for value in values):
        name = llvm.MDStringInContext(module.context, HALF.encode())
        node = llvm.MDNodeInContext(module.context, [name])
        llvm.AddNamedMetadataOperand(module.ref, b"opencl.used.extensions", node)


def verified(text: bytes) -> bytes:
    module = Module.parse(text)
    module.verify()
    return module.bitcode()


@dataclass(frozen=True)
class Lowered:
    bitcode: bytes = b""
    lacking: str = ""  # what SPIR-V cannot express
    needs_arithmetic: bool = False


def for_translator(data: bytes, fuses: bool, has_halves: bool, arithmetic: bytes = b"") -> Lowered:
    """`arithmetic` is the bitcode of wide.cl, which few programs need."""
    module = Module.parse(data)
    if circular := repairs.circular_variable(module):
        variable = repr(circular.name) if circular.name else "a variable"
        return Lowered(lacking=f"{variable}, whose initialiser leads back to its address")
    _state_opencl_c(module)
    if has_halves:
        _state_halves(module)
    intrinsics.expand(module)
    if fuses:
        intrinsics.fuse(module)
    if wide.instructions(module):
        if not arithmetic:
            return Lowered(needs_arithmetic=True)
        try:
            wide.lower(module, arithmetic)
        except wide.Inexpressible as error:
            return Lowered(lacking=str(error))
    _forget_lifetimes(module)
    divergence.guard_loops(module, _with_barriers(module))
    divergence.expose_stores(module, _with_barriers(module))
    _allow_inlining(module)
    signs.hide(module)
    storage.retype(module)
    repairs.repair(module)
    halves.split(module)
    synonyms.substitute(module)
    return Lowered(module.bitcode())


def as_text(data: bytes) -> bytes:
    return Module.parse(data).text()


def local_memory(data: bytes) -> dict[str, int]:
    return survey.local_memory(Module.parse(data))
