"""From SPIR-V to a zebin, with ocloc."""

import re

from clkiln.backends.intel import elf, ocloc, targets
from clkiln.backends.spirv import module, names
from clkiln.backends.spirv.backend import driver_options
from clkiln.backends.spirv.needs import extensions_used, uses_of
from clkiln.compiler import clang, frontend
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.option_table import DRIVER_OPTION
from clkiln.compiler.target import Target
from clkiln.compiler.work import Work

ZEBIN = "zebin"
OCLOC_VERSION = "ocloc"  # a trait

# IR, options, and what only Intel's profilers read.
_LEFT_OUT = (".spv", ".visaasm", ".misc.", ".gtpin_info", ".note.intelgt.metrics")
_BUILD_OPTIONS = ".misc.buildOptions", 0xFF000014  # a section's name and type
_WIDE_REGISTERS = re.compile(r"type local_id .* expected : 32 or 64 or 96\. Got : (128|192)")
_CHATTER = re.compile(r"Compilation from IR|Build (succeeded|failed)|Command was:|\s*$")
# Clang declares these, and Intel's library has none: the symbol, the error, and the call.
_MISSING_BUILTINS = {
    r"OpImageSample\w+_rw_": (
        "a read_write image cannot be read with a sampler",
        r"@_Z\d+read_image\w+_rw11ocl_sampler",
    ),
    r"OpImageWrite_\w+_rw_": (
        "Intel's compiler cannot write to a mipmap level of a read_write image",
        r"@_Z\d+write_image\w+_rw(Dv\d_)?ii",
    ),
    r"BlockWriteINTEL\w+_ro_": (
        "a read_only image cannot be written",
        r"@_Z\d+intel_sub_group_\w*block_write\w+_ro",
    ),
}


def tool_for(target: Target) -> tuple[str, str]:
    """ocloc's path, and its name for the target."""
    tool = ocloc.installed()
    if tool.problem:
        raise Unsupported(tool.problem)
    acronym = targets.acronym_for(targets.gpu_of(target.name), tool)
    version = ocloc.version(tool.path)
    if acronym is None:
        raise Unsupported(f"{tool.path}, version {version}, does not know {target.name}")
    if (planned := target.trait(OCLOC_VERSION)) not in ("", version):
        raise BuildError(f"the build began with ocloc {planned}, and this machine has {version}")
    return tool.path, acronym


def _refuse_missing_features(work: Work, spirv: bytes) -> None:
    """For SPIR-V that the user handed in; clang has already refused such source."""
    offered = clang.extensions(work.target.profile, work.options)
    summary = module.summarise(spirv)
    lacks = [name for name in extensions_used(summary) if name not in offered]
    takes_image = any(a.kind == "image" for kernel in work.kernels for a in kernel.arguments)
    if takes_image and "__opencl_c_images" not in offered:
        lacks.append("image support")
    if summary.address_bits == 32:
        lacks.append("32-bit addresses")
    if lacks:
        message = f"{work.target.name} has no {', '.join(lacks)}"
        raise frontend.unsupported(work, message, uses_of(lacks) or "ocl_image")


def _standard_option(work: Work) -> str:
    """The -cl-std to record in the zebin. Without it, the runtime refuses a partial work-group."""
    options = work.options
    uniform = clang.language_version(work.target.profile, options) < 200
    uniform |= "-cl-uniform-work-group-size" in options.switches
    return "" if uniform else f"-cl-std={options.standard}"


def compile_spirv(work: Work, spirv: bytes) -> bytes:
    path, acronym = tool_for(work.target)
    _refuse_missing_features(work, spirv)
    named = names.name_variables(spirv)
    command = [path, "compile", "-spirv_input", "-file", work.write("job.spv", named)]
    command += ["-device", acronym, "--format", "zebin", "-exclude_ir"]
    command += ["-output", "job.bin", "-output_no_suffix"]
    standard = _standard_option(work)
    words = [standard, driver_options(work.options), *work.options.values(DRIVER_OPTION.name)]
    if options := " ".join(filter(None, words)):
        command += ["-options", options]
    outcome = work.attempt(command, ocloc.environment())
    printed = (outcome.stdout.decode(errors="replace") + outcome.log).splitlines()
    said = "\n".join(line for line in printed if not _CHATTER.match(line))
    # Some versions add a suffix all the same, and a failure can still exit 0.
    written = sorted(work.folder.glob("job*.bin"))
    if outcome.status or not written:
        cause, _, detail = said.removeprefix("error: ").partition("\n")
        message = f"Intel's compiler refused it: {cause or 'ocloc wrote nothing'}"
        for symbol, (reason, about) in _MISSING_BUILTINS.items():
            if re.search(symbol, cause):
                raise frontend.unsupported(work, reason, about)
        raise BuildError(work.error(message, detail=detail))
    warnings = re.findall(r"(?m)^warning: (.*)", said)
    work.warn(Diagnostic("warning", text, work.job.name) for text in warnings)
    binary = elf.read(written[0].read_bytes())
    binary.sections = [kept for kept in binary.sections if not kept.name.startswith(_LEFT_OUT)]
    if standard:
        binary.sections.append(elf.ZebinSection(*_BUILD_OPTIONS, 0, standard.encode()))
    for section in binary.sections:
        if section.flags and not all(row.symbol.name for row in section.relocations):
            message = f"Intel's compiler left an address in {section.name} unresolved"
            raise BuildError(work.error(message))
    return elf.write(binary)


def validate(work: Work, image: bytes) -> None:
    """Has the decoder of Intel's runtime read the image."""
    command = [tool_for(work.target)[0], "validate", "-file", work.write("job.zebin", image)]
    outcome = work.attempt(command, ocloc.environment())
    printed = outcome.stdout.decode(errors="replace").rpartition("detected errors :")[2]
    cause = printed.strip().partition("\n")[0].partition(" : ")[2].strip()
    # `validate` takes no device, and so misjudges the GPUs whose registers are twice as wide.
    if outcome.status and not _WIDE_REGISTERS.search(printed):
        message = f"Intel's runtime would refuse this binary: {cause}"
        raise BuildError(work.error(message))
