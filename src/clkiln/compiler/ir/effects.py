"""What each kernel does that a check of its launches has to know. This runs in the LLVM child."""

from collections import defaultdict
from dataclasses import replace

from clkiln.bundle.model import Kernel, KernelEffect
from clkiln.compiler import late
from clkiln.compiler.ir import builtins, llvm, pointees, survey
from clkiln.compiler.ir.enums import TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_OF_TYPE: dict[int, KernelEffect] = {
    TypeKind.HALF: KernelEffect.HALVES,
    TypeKind.FLOAT: KernelEffect.FLOATS,
    TypeKind.DOUBLE: KernelEffect.DOUBLES,
}


def told_of(kernels: list[Kernel], data: bytes) -> list[Kernel]:
    """The same kernels, with their effects and pointees."""
    module = Module.parse(data)
    effects = _of_kernels(module)
    module.run_passes("function(mem2reg)")
    return [
        replace(one, effects=effects[one.name], pointees=tuple(pointees.of_kernel(module, one)))
        for one in kernels
    ]


def _of_kernels(module: Module) -> dict[str, int]:
    own = defaultdict[Value, int](int)
    for function in module.functions:
        own[function] = _of_function(function)
    for variable in module.variables:
        is_clkiln_s = variable.name == late.TABLE or variable.name.startswith("llvm.")
        is_state = variable.address_space == survey.GLOBAL_SPACE and not is_clkiln_s
        if is_state and not llvm.IsGlobalConstant(variable):
            for use in survey.using_instructions(variable):
                own[use.function] |= KernelEffect.VARIABLES
    graph = survey.call_graph(module)
    reached = {kernel.name: survey.reachable(graph, [kernel]) for kernel in module.kernels}
    return {
        name: sum(effect for effect in KernelEffect if any(own[one] & effect for one in functions))
        for name, functions in reached.items()
    }


def _of_function(function: Value) -> int:
    if function.is_declaration:  # each target has its own name for these two
        prints, enqueues = "printf" in function.name, "enqueue_kernel" in function.name
        is_atomic = builtins.of(function).is_atomic
        return (
            KernelEffect.PRINTS * prints
            | KernelEffect.ENQUEUES * enqueues
            | KernelEffect.ATOMICS * is_atomic
        )
    kinds = {one.scalar.kind for one in {instruction.type for instruction in function.instructions}}
    return sum(_OF_TYPE.get(kind, 0) for kind in kinds)
