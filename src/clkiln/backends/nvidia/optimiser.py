"""LLVM's passes, in an order that suits a GPU whose real code generator is ptxas."""

from clkiln.backends.nvidia import (
    attributes,
    batching,
    bounds,
    codegen,
    division,
    float_division,
    packed,
    stack,
    tables,
    unswitching,
)
from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import FastMath, Opcode
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.options import Options

# The builtins go in first, already folded, so that every later pass sees plain instructions.
_INLINE_BUILTINS = "nvvm-reflect,function(sroa,instsimplify,simplifycfg),always-inline,globaldce"
# A thread has no vector unit. Left whole, vectors hide dead lanes and go through the stack.
_SPLIT_VECTORS = "sroa,scalarizer,early-cse,adce"
_UNROLL = "loop-mssa(licm),loop(indvars,loop-unroll-full),sroa,early-cse,instcombine,simplifycfg"
_TIDY = "gvn,sccp,instcombine,dse,adce,simplifycfg"
# The second half of LLVM's -O3, less the vectorisers: first loops of a known length, then others.
_KNOWN_LOOPS = (
    "lower-constant-intrinsics,loop(loop-rotate,loop-deletion),infer-alignment,instcombine,"
    "simplifycfg<switch-to-lookup;forward-switch-cond;no-keep-loops>,loop-unroll<O3;no-runtime>"
)
_OTHER_LOOPS = (
    "loop-unroll<O3>,sroa,early-cse<memssa>,infer-alignment,instcombine,loop-mssa(licm),"
    f"div-rem-pairs,simplifycfg,{_SPLIT_VECTORS}"
)
_KNOWN_SIZES = ("-unroll-partial-threshold=600",)
# Four at a time, and what is left over unrolled too, since many loops turn only a few times.
_OTHER_SIZES = (
    *("-unroll-partial-threshold=300", "-unroll-max-count=4"),
    *("-unroll-remainder", "-unroll-runtime-epilog"),
)
_WHOLE_LOOP, _WHOLE_LOOP_NEAR_BARRIER = 300, 1500
_ARRAY_THRESHOLDS = (1000, 2500, 8000)


def optimise(module: Module, machine: Value, options: Options, has_half_vectors: bool) -> None:
    def run(passes: str) -> None:
        # A pair of halves is one register, and has instructions of its own.
        pairs = passes.replace("scalarizer", "scalarizer<min-bits=32>")
        module.run_passes(_unchecked(pairs if has_half_vectors else passes), machine)

    _pass_structs_in_place(module)
    module.run_passes(_INLINE_BUILTINS, machine)
    if (level := options.optimisation) == 0:
        module.run_passes("function(sroa,lower-constant-intrinsics)", machine)
    else:
        attributes.fold_required_sizes(module)
        stack.free_volatile_integers(module)
        run(f"function({_SPLIT_VECTORS}),thinlto-pre-link<O{level}>")
        attributes.fold_required_sizes(module)  # in the helpers that are inlined by now
        _unroll_over_arrays(module, machine)
        unswitching.unswitch(module, machine)
        _unroll_known_loops(module, machine)
        bounds.merge_checks(module)
        stack.align(module)
        tables.move_scattered_reads(module)
        batching.batch_loads(module, machine)
        llvm.set_options(_OTHER_SIZES)
        run(f"function({_OTHER_LOOPS}),globaldce,constmerge")
        if codegen.divides_in_full_range(options):
            float_division.share_divisors(module, machine)
        # Read-only loads are marked now. Later, long chains of addresses hide what they point into.
        module.run_passes("function(nvptx-tag-invariant-loads)", machine)
        division.share_reciprocals(module)
        stack.store_three_lanes(module)
        packed.accumulate_dot_products(module)
    _limit_fusion(module)


def _unchecked(passes: str) -> str:
    """Named in a pipeline, instcombine aborts unless one round is enough."""
    return passes.replace("instcombine", "instcombine<no-verify-fixpoint>")


def _pass_structs_in_place(module: Module) -> None:
    """A kernel hands its own copy of a struct to its twin. A second one would be on the stack."""
    for kernel in module.kernels:
        twin = module.function(survey.KERNEL_TWIN + kernel.name)
        for index in range(1, len(kernel.parameters) + 1):
            if twin and twin.attribute("byval", index):
                twin.remove_attribute("byval", index)
                for call in twin.users:
                    if call.function == kernel:
                        call.remove_call_attribute("byval", index)


def _unroll_over_arrays(module: Module, machine: Value) -> None:
    """A private array stays in registers only if every loop over it is unrolled.

    Unrolling that much harms other code, so each function gets the least that helps, by trial.
    """
    functions = [function for function in module.functions if not function.is_declaration]
    sizes = {index: stack.size(module, function) for index, function in enumerate(functions)}
    chosen = {}
    for threshold in _ARRAY_THRESHOLDS:
        if any(sizes.values()):
            trial = Module(llvm.CloneModule(module.ref))
            copies = [function for function in trial.functions if not function.is_declaration]
            for index in filter(sizes.get, sizes):
                _unroll(copies[index], machine, threshold)
                if (size := stack.size(trial, copies[index])) < sizes[index]:
                    sizes[index], chosen[index] = size, threshold
            llvm.DisposeModule(trial.ref)
    for index, threshold in chosen.items():
        _unroll(functions[index], machine, threshold)
        _run_on(functions[index], _TIDY, machine)


def _unroll_known_loops(module: Module, machine: Value) -> None:
    """Code that steps through local memory between barriers gains most from constant indices.

    Elsewhere ptxas would start all of a long loop's loads at once, and run out of registers.
    """
    barriers = [each for each in module.functions if each.name.startswith("llvm.nvvm.barrier")]
    synchronising = {call.function for barrier in barriers for call in barrier.users}
    for function in module.functions:
        if not function.is_declaration:
            whole = _WHOLE_LOOP_NEAR_BARRIER if function in synchronising else _WHOLE_LOOP
            llvm.set_options([*_KNOWN_SIZES, f"-unroll-threshold-aggressive={whole}"])
            _run_on(function, _KNOWN_LOOPS, machine)
    llvm.set_options([f"-unroll-threshold-aggressive={_WHOLE_LOOP}"])


def _unroll(function: Value, machine: Value, threshold: int) -> None:
    # The last unrolling is at level 3, which has a threshold of its own.
    llvm.set_options([f"-unroll-threshold-default={threshold}"])
    # An inner loop may get its bounds only when the outer one is gone.
    _run_on(function, f"{_UNROLL},{_UNROLL}", machine)


def _run_on(function: Value, passes: str, machine: Value) -> None:
    options = llvm.CreatePassBuilderOptions()
    if llvm.RunPassesOnFunction(function, _unchecked(passes).encode(), machine, options):
        llvm.fail(f"LLVM does not know the passes {passes}")


def _limit_fusion(module: Module) -> None:
    """Keeps a product that is needed by itself out of fused multiply-adds.

    Fusing it saves nothing, and gives one variable two values, which ruins code that computes the
    product's rounding error. libdevice's pow is such code.
    """
    for function in module.functions:
        for product in function.instructions:
            if product.opcode == Opcode.FMUL and any(
                user.opcode not in (Opcode.FADD, Opcode.FSUB) for user in product.users
            ):
                # Flags can only be added, so it takes a new instruction.
                builder, flags = Builder(product), llvm.GetFastMathFlags(product)
                if (plain := builder.build(llvm.BuildFMul, *product.operands)).is_a("Instruction"):
                    llvm.SetFastMathFlags(plain, flags & ~FastMath.ALLOW_CONTRACT)
                builder.replace(plain)
