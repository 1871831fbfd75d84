"""From clang's bitcode to PTX. Everything here runs in the LLVM child."""

from dataclasses import dataclass, field
from pathlib import Path

from clkiln.backends.nvidia import (
    attributes,
    codegen,
    conversions,
    copies,
    errata,
    images,
    optimiser,
    packed,
    printf,
    ptx,
    spaces,
)
from clkiln.backends.nvidia.targets import PROFILE
from clkiln.compiler.extensions import HALF, asked
from clkiln.compiler.ir import llvm, prepare, survey
from clkiln.compiler.ir.builder import integer
from clkiln.compiler.ir.enums import Linkage
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module, read_library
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


def translate(data: bytes, request: LoweringRequest) -> LoweredPtx:
    library = read_library(request.library)
    module = Module.parse(data, library.context)
    llvm.set_options(codegen.llvm_options(request.options))
    machine = codegen.machine(request.capability, request.ptx_version, request.options.optimisation)
    if request.finished:
        module.verify()
    if not request.finished or _undefined(module, request):
        _lower(module, library, machine, request.options)
    if undefined := _undefined(module, request):
        return LoweredPtx(undefined=undefined)
    usage = survey.local_memory(module), _constant_memory(module)
    if not request.to_ptx:
        return LoweredPtx(module.text(), *usage)
    errata.correct(module)
    images.pin_handles(module)
    copies.expand(module)
    conversions.choose(module)
    described = "-cl-kernel-arg-info" in request.options.switches and not request.options.strip
    kernels = [survey.describe_kernel(module, kernel) for kernel in module.kernels if described]
    metadata = ptx.metadata_section(attributes.spellings(module), kernels)
    return LoweredPtx(codegen.emit(module, machine) + metadata, *usage)


def _undefined(module: Module, request: LoweringRequest) -> tuple[str, ...]:
    provided = {printf.RUNTIME, *request.written_in_ptx}
    return tuple(name for name in survey.undefined_symbols(module) if name not in provided)


def _lower(module: Module, library: Module, machine: Value, options: Options) -> None:
    errata.limit_argument_alignment(module)
    images.inline_users(module)
    halves = packed.half_arithmetic(module) if HALF in asked(PROFILE, options) else []
    has_half_vectors = any(instruction.type.lanes > 1 for instruction in halves)
    if not codegen.is_relaxed(options):
        packed.divide_exactly(module, halves)
    module.link(library)
    prepare.internalise(module)
    _apply_options(module, options)
    images.annotate(module)
    attributes.apply(module)
    optimiser.optimise(module, machine, options, has_half_vectors)
    printf.lower(module)
    module.run_passes("globaldce,strip" if options.strip else "globaldce")
    _name_by_number(module)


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


def _name_by_number(module: Module) -> None:
    """PTX needs a name for everything, and LLVM's own for nameless symbols are not all valid."""
    for number, symbol in enumerate((*module.functions, *module.variables)):
        if symbol.name in ("", "WARP_SZ"):  # the one word that PTX reserves
            symbol.rename(f"_${number}")


def _constant_memory(module: Module) -> int:
    tables = [item for item in module.variables if item.address_space == spaces.CONSTANT]
    return sum(survey.variable_size(module, table) for table in tables)
