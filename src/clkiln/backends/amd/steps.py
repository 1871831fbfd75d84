"""From bitcode to assembly and to a linked code object."""

import re
from pathlib import Path

from clkiln.backends.amd import code_object, library
from clkiln.backends.amd.targets import PROCESSORS, TRIPLE, machine_flags
from clkiln.compiler import clang, frontend
from clkiln.compiler.backend import KERNELS, Step
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.ir.prepare import FILE_DIRECTIVE
from clkiln.compiler.kernels import encode_kernels
from clkiln.compiler.work import Work
from clkiln.toolchain.components import COMPONENTS

IR = "ll"  # optimised, with the builtins linked in
ASSEMBLY = "s"
CODE_OBJECT = "co"

LLVM = COMPONENTS["llvm22"]
LIBRARIES = COMPONENTS["amd-libs"]

_UNDEFINED = re.compile(r"undefined (?:\w+ )?symbol: (\S+)")


def _library_folder() -> Path:
    return LIBRARIES.path("lib/amdgcn/bitcode")


def _control_libraries(work: Work) -> list[str]:
    """The builtins read their settings from constants, and each of these files defines one."""
    processor, switches = PROCESSORS[work.target.name], work.options.switches
    settings = {
        "unsafe_math": "-cl-unsafe-math-optimizations" in switches,
        "finite_only": "-cl-finite-math-only" in switches,
        "correctly_rounded_sqrt": "-cl-fp32-correctly-rounded-divide-sqrt" in switches,
        "daz_opt": "-cl-denorms-are-zero" in switches,
        "wavefrontsize64": processor.wavefront_size == 64,
    }
    return [
        *(f"oclc_{name}_{'on' if on else 'off'}" for name, on in settings.items()),
        f"oclc_isa_version_{processor.name.removeprefix('gfx')}",
        f"oclc_abi_version_{processor.code_object_version}00",
    ]


def _builtin_flags(work: Work, module: bytes) -> list[str | Path]:
    folder = _library_folder()
    whole = [folder / "opencl.bc", folder / "ockl.bc"]
    subset = work.with_llvm(library.subset_for, module, *whole, libraries=whole)
    flags: list[str | Path] = ["-mlink-builtin-bitcode", work.write("builtins.bc", subset.builtins)]
    if subset.printf_support:
        flags += ["-mlink-bitcode-file", work.write("printf.bc", subset.printf_support)]
    for name in ("ocml", "ockl", *_control_libraries(work)):
        flags += ["-mlink-builtin-bitcode", folder / f"{name}.bc"]
    return flags


def _generate(work: Work, module: bytes, action: str, *, optimised: bool = False) -> bytes:
    _refuse_missing_images(work)
    processor, options = PROCESSORS[work.target.name], work.options
    denormals = clang.SPELLINGS["-cl-denorms-are-zero"]
    work.run(
        [
            clang.llvm_tool(22, "clang"),
            *("-cc1", "-triple", TRIPLE, *machine_flags(processor), f"-O{options.optimisation}"),
            *("-mllvm", f"--amdhsa-code-object-version={processor.code_object_version}"),
            *("-mllvm", "-amdgpu-internalize-symbols", "-disable-free", "-disable-llvm-verifier"),
            *("-vectorize-loops", "-vectorize-slp") * (options.optimisation > 1),
            *denormals * ("-cl-denorms-are-zero" in options.switches),
            *["-disable-llvm-passes"] * optimised,
            *frontend.debug_flags(options),
            *frontend.confinement_flags(work, _library_folder()),
            *_builtin_flags(work, module),
            *options.warnings,
            *(action, "-x", "ir", work.write("job.ll", module), "-o", "generated"),
        ]
    )
    return work.read("generated")


def _refuse_missing_images(work: Work) -> None:
    """These processors have no image instructions, and LLVM turns their use into nonsense."""
    if PROCESSORS[work.target.name].images:
        return
    for kernel in work.kernels:
        if any(argument.kind == "image" for argument in kernel.arguments):
            message = f"the kernel {kernel.name} takes an image, and this GPU has no image support"
            raise Unsupported(Diagnostic("error", message, work.job.name))


def _link(work: Work, relocatable: bytes) -> bytes:
    outcome = work.attempt(
        [
            LLVM.path("bin/ld.lld"),
            *("-shared", "--no-undefined", "--no-demangle", "--threads=1"),
            *["--discard-all"] * work.options.strip,
            *(work.write("job.o", relocatable), "-o", "job.co"),
        ]
    )
    if undefined := _UNDEFINED.findall(outcome.log):
        raise frontend.undefined_functions(work, undefined)
    if outcome.status:
        raise BuildError(f"ld.lld failed on {work.job.name}: {outcome.log.strip()}")
    if work.options.strip:
        # AMD's runtime needs the symbol table, so --strip-all would not load.
        work.run([clang.llvm_tool(22, "llvm-objcopy"), "--discard-all", "-R", ".comment", "job.co"])
    return work.read("job.co")


def _assemble(work: Work, text: bytes) -> bytes:
    if directive := FILE_DIRECTIVE.search(text):
        line = text.count(b"\n", 0, directive.start()) + 1
        raise frontend.reads_a_file(work, directive[0].decode(), line)
    assembler = clang.llvm_tool(22, "llvm-mc")
    machine = (f"--triple={TRIPLE}", f"--mcpu={work.target.name}")
    work.run([assembler, *machine, "--filetype=obj", work.write("job.s", text), "-o", "job.o"])
    return _link(work, work.read("job.o"))


STEPS = (
    *frontend.STEPS,
    Step(BITCODE, CODE_OBJECT, lambda work, bc: _link(work, _generate(work, bc, "-emit-obj"))),
    Step(BITCODE, ASSEMBLY, lambda work, bc: _generate(work, bc, "-S")),
    Step(BITCODE, IR, lambda work, bc: _generate(work, bc, "-emit-llvm")),
    Step(IR, KERNELS, frontend.kernel_table),
    Step(IR, ASSEMBLY, lambda work, ir: _generate(work, ir, "-S", optimised=True)),
    Step(ASSEMBLY, CODE_OBJECT, _assemble),
    Step(CODE_OBJECT, KERNELS, lambda work, co: encode_kernels(code_object.kernels(co))),
)
