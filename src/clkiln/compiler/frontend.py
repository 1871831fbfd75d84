"""The steps that every LLVM back end starts with: source to checked bitcode, and its kernels."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from clkiln.compiler import clang
from clkiln.compiler.backend import KERNELS, SOURCE, Step
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.ir import prepare, survey
from clkiln.compiler.kernels import encode_kernels
from clkiln.compiler.options import Options
from clkiln.compiler.work import Work

BITCODE = "bc"  # unoptimised, with only the kernels external and nothing unreachable
NO_EMBED = "#embed is not allowed: a build reads only source and its includes"

_NEEDS_FEATURE = re.compile(r"requires .*(cl_\w+|__opencl_c_\w+).* support|is not supported on")
# These are declared only in clang's full header, which takes 100 ms more to read.
_FULL_HEADER_NAMES = re.compile(
    rb"\b(amd_(bitalign|bytealign|lerp|pack|sad|unpack|bfe|bfm|m[aie]\w+3|m?q?sad)"
    rb"|intel_sub_group_)"
)


def compile_source(work: Work, source: bytes, options: Options | None = None) -> bytes:
    """Clang's own bitcode for OpenCL C text, before any pass has run."""
    options = options or work.options
    profile = work.target.profile
    command = clang.language_command(profile, options)
    if _FULL_HEADER_NAMES.search(source + " ".join(options.macros).encode(errors="replace")):
        command.remove("-fdeclare-opencl-builtins")
    command += [
        *confinement_flags(work, clang.header_folder(profile.llvm)),
        *("-emit-llvm-bc", "-disable-llvm-passes", "-disable-free", "-discard-value-names"),
        *("-main-file-name", "kernel.cl", "-fdebug-compilation-dir=.", "-cl-kernel-arg-info"),
        *("-source-date-epoch", work.job.epoch, *debug_flags(options)),
        *(f"-fmacro-prefix-map={prefix}" for prefix in work.job.path_prefixes),
        *(f"-fdebug-prefix-map={prefix}" for prefix in work.job.path_prefixes),
        f"-fdebug-prefix-map={clang.header_folder(profile.llvm)}=clang",
        *options.warnings,
        *(work.write("job.cl", source), "-o", "front.bc"),
    ]
    try:
        work.run(command)
    except BuildError as error:
        if embed := next((found for found in error.diagnostics if "#embed" in found.detail), None):
            raise BuildError(replace(embed, severity="error", message=NO_EMBED)) from None
        if any(_NEEDS_FEATURE.search(found.message) for found in error.diagnostics):
            raise Unsupported(*error.diagnostics) from None
        raise
    return work.read("front.bc")


def confinement_flags(work: Work, *folders: Path) -> list[str]:
    """Hides all but the job's own folder and `folders` from clang."""
    overlay = clang.confinement([work.folder.resolve(), *folders])
    return ["-ivfsoverlay", work.write("overlay.json", overlay)]


def debug_flags(options: Options) -> list[str]:
    if not (options.debug or options.line_tables):
        return []
    kind = "constructor" if options.debug else "line-tables-only"
    return [f"-debug-info-kind={kind}", "-dwarf-version=5", "-debugger-tuning=gdb"]


def to_bitcode(work: Work, source: bytes, replaced: Sequence[str] = ()) -> bytes:
    linked = [
        compile_source(work, link.data) if link.stage == SOURCE else link.data
        for link in work.job.links
        if link.stage in (SOURCE, "ll", BITCODE)
    ]
    return prepared(work, compile_source(work, source), linked, replaced)


def may_have_assembly(work: Work) -> bool:
    texts = [*work.job.inputs.values(), *(link.data for link in work.job.links)]
    return any(b"asm" in text for text in texts) or "asm" in "".join(work.options.macros)


def prepared(
    work: Work, module: bytes, linked: Sequence[bytes] = (), replaced: Sequence[str] = ()
) -> bytes:
    """Joins the modules, drops what no kernel uses, and refuses what no target can run.

    The functions in `replaced` lose their bodies: the back end links others, written in assembly.
    """
    limit, has_assembly = work.job.limits.image_size, may_have_assembly(work)
    files = {link.data: link.name for link in work.job.links}
    named = [(files.get(data, "job.ll"), data) for data in linked]
    bitcode, faults, found = work.with_llvm(
        prepare.prepare, module, named, replaced, work.options.strip, limit, has_assembly
    )
    if faults.oversized_data:
        raise work.job.limits.image_too_large(f"the constant data of {work.job.name}")
    if faults.file_directive:
        raise reads_a_file(work, faults.file_directive)
    if cycle := faults.recursion:
        trail = " -> ".join(readable_name(name) for name in (*cycle, cycle[0]))
        message = f"OpenCL does not allow recursion: {trail}"
        raise BuildError(_at_call(work, message, cycle[0], cycle[-1]))
    work.outlines[bitcode] = found
    return bitcode


def reads_a_file(work: Work, directive: str, line: int = 0) -> BuildError:
    message = f"{directive} is not allowed: a build reads only source and its includes"
    return BuildError(Diagnostic("error", message, work.job.name, line))


def outline(work: Work, module: bytes) -> survey.Outline:
    if module not in work.outlines:
        work.outlines[module] = work.with_llvm(survey.read_outline, module)
    return work.outlines[module]


def kernel_table(work: Work, module: bytes) -> bytes:
    return encode_kernels(outline(work, module).kernels)


def undefined_functions(work: Work, names: Collection[str]) -> BuildError:
    """The error for symbols that are still undefined once the builtins are linked."""
    return BuildError(*(_at_call(work, _undefined(work, name), name) for name in sorted(names)))


def _undefined(work: Work, name: str) -> str:
    if name.startswith(("_Z", "__")):
        return (
            f"undefined function {readable_name(name)!r}: {work.target.backend} has no such builtin"
        )
    return f"undefined function or variable {name!r}"


def unsupported_call(work: Work, name: str, message: str) -> Unsupported:
    """The error for a function that this target lacks, placed at its first call."""
    return Unsupported(_at_call(work, message, name))


def _at_call(work: Work, message: str, callee: str, caller: str = "") -> Diagnostic:
    """Places a message at a call. Only errors need this, so only they pay for line tables."""
    place = None
    if SOURCE in work.job.inputs:
        place = work.with_llvm(survey.call_site, _with_lines(work), callee, caller)
    file, line, column = place or (work.job.name, 0, 0)
    return Diagnostic("error", message, file, line, column)


def at_inline_assembly(work: Work, found: Diagnostic, statement: str) -> Diagnostic:
    """Moves an assembler's message to the first `asm` that has the statement's mnemonic."""
    place = None
    if SOURCE in work.job.inputs and (mnemonic := re.search(r"[A-Za-z][\w.]*", statement)):
        place = work.with_llvm(survey.assembly_site, _with_lines(work), mnemonic[0])
    file, line, column = place or (work.job.name, 0, 0)
    return replace(found, file=file, line=line, column=column)


def _with_lines(work: Work) -> bytes:
    located = replace(work.options, line_tables=True, warnings=("-w",))
    return compile_source(work, work.job.inputs[SOURCE], located)


def readable_name(symbol: str) -> str:
    """A function's name in the source, without the mangling of overloads."""
    if mangled := re.match(r"_Z(\d+)", symbol):
        return symbol[mangled.end() :][: int(mangled[1])]
    return symbol.removeprefix(prepare.KERNEL_TWIN)


STEPS = (
    Step(SOURCE, BITCODE, to_bitcode),
    Step(BITCODE, KERNELS, kernel_table),
)
