"""LLVM's PTX generator, set up to compute as the driver's compiler does."""

import ctypes

from clkiln.backends.nvidia.errata.indices import NO_SPECULATION
from clkiln.backends.nvidia.targets import PROFILE
from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.options import Options

_ASSEMBLY_FILE = 0
_TUNING = (
    "-inline-threshold=5000",  # a call costs a GPU far more than code size does
    "-disable-vector-combine",
    "-min-jump-table-entries=1000",  # ptxas does better with comparisons
    # Moved down to its use, a value keeps all its operands alive on the way.
    *("-instcombine-code-sinking=false", "-disable-machine-sink"),
)


def is_relaxed(options: Options) -> bool:
    return "-cl-unsafe-math-optimizations" in options.switches


def flushes_to_zero(options: Options) -> bool:
    return is_relaxed(options) or "-cl-denorms-are-zero" in options.switches


def rounds_correctly(options: Options) -> bool:
    return "-cl-fp32-correctly-rounded-divide-sqrt" in options.switches


def divides_in_full_range(options: Options) -> bool:
    """Whether a division of floats is plain `div.full`."""
    return not (rounds_correctly(options) or flushes_to_zero(options))


def llvm_options(options: Options) -> tuple[str, ...]:
    rounded = rounds_correctly(options)
    # Division of floats is approximate (0), good to 2 ulp (1), or correctly rounded (2).
    division = 2 if rounded else 0 if is_relaxed(options) else 1
    return (
        f"-nvptx-prec-divf32={division}",
        f"-nvptx-prec-sqrtf32={rounded:d}",
        f"-nvvm-reflect-add=__CUDA_PREC_SQRT={rounded:d}",  # libdevice reads these two
        f"-nvvm-reflect-add=__CUDA_FTZ={flushes_to_zero(options):d}",
        "-expand-fp-convert-bits=64",  # there is no library to convert a long long
        NO_SPECULATION,
        *_TUNING,
    )


def machine(capability: int, ptx_version: int, level: int) -> Value:
    llvm.InitializeNVPTXTargetInfo()
    llvm.InitializeNVPTXTarget()
    llvm.InitializeNVPTXTargetMC()
    llvm.InitializeNVPTXAsmPrinter()
    description = map(str.encode, (PROFILE.triple, f"sm_{capability}", f"+ptx{ptx_version}"))
    target = llvm.GetTargetFromName(b"nvptx64")
    # At level 0, LLVM cannot trace an image to its parameter.
    return llvm.CreateTargetMachine(target, *description, max(level, 1), 0, 0)


def emit(module: Module) -> bytes:
    buffer, message = Value(), ctypes.c_char_p()
    outputs = ctypes.byref(message), ctypes.byref(buffer)
    if llvm.TargetMachineEmitToMemoryBuffer(module.machine, module.ref, _ASSEMBLY_FILE, *outputs):
        llvm.fail((message.value or b"").decode(errors="replace"))
    return llvm.buffer_bytes(buffer)
