"""From clang's bitcode to PTX. Everything here runs in the LLVM child."""

from dataclasses import dataclass, field
from pathlib import Path

from clkiln.backends.nvidia import codegen, spaces
from clkiln.backends.nvidia.errata import arguments, indices, initialisers
from clkiln.backends.nvidia.passes import (
    attributes,
    batching,
    bounds,
    conversions,
    copies,
    division,
    float_division,
    fusion,
    images,
    lanes,
    loops,
    optimiser,
    packed,
    printf,
    relaxed,
    rows,
    signs,
    stack,
    strides,
    sums,
    symbols,
    tables,
    unswitching,
)
from clkiln.backends.nvidia.ptx import text as ptx
from clkiln.backends.nvidia.targets import PROFILE
from clkiln.compiler.extensions import HALF, asked
from clkiln.compiler.ir import addresses, hints, llvm, passes, prepare, survey, unknown
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Linkage
from clkiln.compiler.ir.language import unset
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module, read_library
from clkiln.compiler.ir.passes import Pass, erratum, lowering, speed
from clkiln.compiler.ir.versions import floats
from clkiln.compiler.options import Options


@dataclass(frozen=True)
class LoweringRequest:
    capability: int
    ptx_version: int
    options: Options
    library: Path
    written_in_ptx: frozenset[str]  # functions that are linked in later
    finished: bool  # the module may be one that was lowered before
    to_ptx: bool  # or else to LLVM's text


@dataclass(frozen=True)
class LoweredPtx:
    text: bytes = b""
    local_memory: dict[str, int] = field(default_factory=dict)  # bytes, by kernel
    constant_memory: int = 0
    undefined: tuple[str, ...] = ()


def zero_unknown_to_ptxas(module: Module, builder: Builder) -> Value:
    """A launch has at most three dimensions."""
    dimensions = builder.call(module.intrinsic("llvm.nvvm.read.ptx.sreg.envreg9"), [])
    return builder.build(llvm.BuildLShr, dimensions, module.int32(2))


def _to_ir(library: Module, options: Options, has_halves: bool, has_pairs: bool) -> list[Pass]:
    level, in_full_range = options.optimisation, codegen.divides_in_full_range(options)
    is_relaxed, is_rounded = codegen.is_relaxed(options), codegen.rounds_correctly(options)
    operations: dict[str, floats.Operation] = {}
    return [
        erratum(arguments.limit_alignment),
        lowering(images.inline_users),
        lowering(lanes.inline_askers),
        lowering(packed.divide_exactly).when(has_halves and not is_relaxed),
        lowering(Module.link, library),
        lowering(prepare.internalise),
        lowering(_apply_options, options),
        lowering(images.annotate),
        lowering(attributes.apply),
        speed(copies.pass_structs_in_place),
        lowering(optimiser.inline_builtins),
        lowering(lanes.answer),
        lowering.of_llvm("function(sroa,lower-constant-intrinsics)").when(not level),
        speed(attributes.fold_required_sizes).when(level),
        speed(stack.free_volatile_integers).when(level),
        speed(rows.split_addresses).when(level),
        lowering(optimiser.simplify, level, has_pairs).when(level),
        speed(attributes.fold_required_sizes).when(level),  # in the helpers, now inlined
        speed(optimiser.unroll_over_arrays).when(level),
        speed(unswitching.unswitch).when(level),
        speed(optimiser.unroll_known_loops).when(level),
        speed(bounds.merge_checks).when(level),
        speed(stack.align).when(level),
        speed(tables.move_scattered_reads).when(level),
        speed(float_division.share_divisors).when(level and in_full_range),
        speed(fusion.spell_out_quotients).when(level and in_full_range),
        speed(relaxed.join_factors).when(level and is_relaxed),
        speed(relaxed.multiply_by_reciprocals, not is_rounded).when(level and is_relaxed),
        lowering(relaxed.end).when(level and is_relaxed),
        lowering(fusion.limit).when(level),
        lowering(fusion.settle).when(level),
        # Versions start here, so no later pass may fold what the GPU only approximates.
        lowering(floats.conceal, operations, floats.may_be_approximate).when(level),
        speed(sums.keep_in_registers).when(level),
        speed(batching.batch_loads).when(level),
        speed(loops.keep_outer_loops).when(level),
        speed(optimiser.unroll_other_loops, has_pairs).when(level),
        lowering(floats.reveal, operations, zero_unknown_to_ptxas, may_refuse=False).when(level),
        speed(stack.store_three_lanes).when(level),
        lowering(unset.settle),
        speed(optimiser.mark_read_only_loads).when(level),
        speed(division.share_reciprocals).when(level),
        speed(packed.accumulate_dot_products).when(level),
        lowering(fusion.limit).when(not level),
        lowering(printf.lower),
        lowering.of_llvm("globaldce,strip" if options.strip else "globaldce"),
    ]


# These also serve IR that a user hands in. `errata/in_ptx.py` lists what follows them.
_TO_PTX = (
    erratum(initialisers.pad_vectors),
    erratum(arguments.copy_structs_in_callee),
    lowering(images.pin_handles),
    lowering(signs.keep_subnormals),
    speed(copies.expand),
    speed(conversions.saturate_to_bytes),
    speed(conversions.from_narrow_integers),
    speed(strides.step_addresses),
    erratum(unknown.hide_difference, indices.unknown_zero),
    erratum(addresses.keep_apart, indices.unknown_zero),
    erratum(indices.hide_widening),
    lowering(symbols.set_apart),
    lowering(symbols.declare_rings_ahead),
)


def translate(data: bytes, request: LoweringRequest) -> LoweredPtx:
    library, options = read_library(request.library), request.options
    module = Module.parse(data, library.context)
    with passes.llvm_options(*codegen.llvm_options(options)):
        module.machine = codegen.machine(
            request.capability, request.ptx_version, options.optimisation
        )
        if request.finished:
            module.verify()
        if not request.finished or _undefined(module, request):
            has_halves = HALF in asked(PROFILE, options)
            has_pairs = has_halves and packed.has_half_vectors(module)
            passes.run(module, _to_ir(library, options, has_halves, has_pairs))
        if undefined := _undefined(module, request):
            return LoweredPtx(undefined=undefined)
        usage = survey.local_memory(module), _constant_memory(module)
        return LoweredPtx(_to_ptx(module, options) if request.to_ptx else module.text(), *usage)


def _to_ptx(module: Module, options: Options) -> bytes:
    passes.run(module, _TO_PTX)
    described = "-cl-kernel-arg-info" in options.switches and not options.strip
    kernels = [survey.describe_kernel(module, kernel) for kernel in module.kernels if described]
    metadata = ptx.metadata_section(hints.spellings(module), kernels)
    return symbols.without_stand_ins(codegen.emit(module)) + metadata


def _undefined(module: Module, request: LoweringRequest) -> tuple[str, ...]:
    provided = {printf.RUNTIME, *request.written_in_ptx}
    return tuple(name for name in survey.undefined_symbols(module) if name not in provided)


def _apply_options(module: Module, options: Options) -> None:
    flush = codegen.flushes_to_zero(options)
    switches = {"relaxed_math": codegen.is_relaxed(options), "flush_to_zero": flush}
    for name, on in switches.items():  # declared in builtins/options.h
        if variable := llvm.GetNamedGlobal(module.ref, f"__clkiln_{name}".encode()):
            value = integer(variable.value_type, on)
            llvm.SetInitializer(variable, value)
            llvm.SetLinkage(variable, Linkage.PRIVATE)
    for function in module.functions:
        if not function.is_declaration:
            function.remove_attribute("optnone")
            if flush:
                mode = b"denormal-fp-math-f32", b"preserve-sign,preserve-sign"
                llvm.AddTargetDependentFunctionAttr(function, *mode)


def _constant_memory(module: Module) -> int:
    tables = [item for item in module.variables if item.address_space == spaces.CONSTANT]
    return sum(survey.variable_size(module, table) for table in tables)
