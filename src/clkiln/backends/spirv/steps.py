"""From bitcode to SPIR-V, and between SPIR-V and its text."""

import re

from clkiln.backends.spirv import addresses, lowering
from clkiln.compiler import clang, frontend
from clkiln.compiler.backend import KERNELS, Step
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.work import Work
from clkiln.toolchain.components import COMPONENTS

IR = "ll"
SPV = "spv"
ASSEMBLY = "spvasm"
LLVM = COMPONENTS["llvm19"]
DEFAULT_VERSION = "1.2"

_TOOL_ERROR = re.compile(r"error: (?:line )?(\d+): (?:(\d+): )?(.*)")


def _optimise(work: Work, bitcode: bytes) -> bytes:
    level = work.options.optimisation
    return work.with_llvm(lowering.optimise, bitcode, level, work.options.debug and level == 0)


def _translate(work: Work, ir: bytes) -> bytes:
    bitcode = work.with_llvm(lowering.for_translator, ir)
    flags = [f"--spirv-max-version={DEFAULT_VERSION}"]
    work.run(
        [clang.llvm_tool(19, "llvm-spirv"), *flags, work.write("job.bc", bitcode), "-o", "job.spv"]
    )
    if not (work.options.debug or work.options.line_tables):
        strip = ["--skip-validation", "--strip-debug"]
        work.run([LLVM.path("bin/spirv-opt"), *strip, "job.spv", "-o", "job.spv"])
    return addresses.mend(work.read("job.spv"))


def to_bitcode(work: Work, module: bytes) -> bytes:
    validate(work, module)
    work.run([clang.llvm_tool(19, "llvm-spirv"), "-r", work.write("job.spv", module), "-o", "r.bc"])
    return work.read("r.bc")


def validate(work: Work, module: bytes) -> None:
    outcome = work.attempt([LLVM.path("bin/spirv-val"), work.write("job.spv", module)])
    if outcome.status:
        message, _, detail = _TOOL_ERROR.sub(r"\3", outcome.log, count=1).strip().partition("\n")
        raise BuildError(
            Diagnostic("error", f"invalid SPIR-V: {message}", work.job.name, detail=detail)
        )


def _disassemble(work: Work, module: bytes) -> bytes:
    return work.run([LLVM.path("bin/spirv-dis"), work.write("job.spv", module)])


def _assemble(work: Work, text: bytes) -> bytes:
    stated = re.search(rb"; Version: (\d\.\d)", text)
    version = stated[1].decode() if stated else DEFAULT_VERSION
    command = [LLVM.path("bin/spirv-as"), "--target-env", f"spv{version}"]
    work.run([*command, work.write("job.spvasm", text), "-o", "job.spv"], parse=_assembly_errors)
    return work.read("job.spv")


def _assembly_errors(log: str) -> list[Diagnostic]:
    return [
        Diagnostic("error", message, "job.spvasm", int(line), int(column or 0))
        for line, column, message in _TOOL_ERROR.findall(log)
    ]


STEPS = (
    *frontend.STEPS,
    Step(BITCODE, SPV, lambda work, bc: _translate(work, _optimise(work, bc))),
    Step(BITCODE, IR, lambda work, bc: work.with_llvm(lowering.as_text, _optimise(work, bc))),
    Step(IR, KERNELS, frontend.kernel_table),
    Step(IR, SPV, _translate),
    Step(SPV, ASSEMBLY, _disassemble),
    Step(ASSEMBLY, SPV, _assemble),
    Step(SPV, KERNELS, lambda work, spv: frontend.kernel_table(work, to_bitcode(work, spv))),
)
