"""The steps that every LLVM back end starts with: source to checked bitcode, and its kernels."""

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.ir import effects, prepare, survey
from clkiln.compiler.ir.builtins import MANGLED, readable_name
from clkiln.compiler.ir.language import samplers
from clkiln.compiler.ir.language.rules import Reading
from clkiln.compiler.ir.late import add_table
from clkiln.compiler.job import KERNELS, SOURCE, Job, Link
from clkiln.compiler.kernels import encode_kernels
from clkiln.compiler.options import Options, for_file
from clkiln.compiler.source import divisions, overloads
from clkiln.compiler.translation import NEVER_RUN, Language, compile_source, without_prototypes
from clkiln.compiler.work import Step, Work
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Supervisor

BITCODE = "bc"  # unoptimised, with only the kernels external and nothing unreachable
_PLAIN_VARIABLE = re.compile(r"_ZL|[^_]|_[^_Z]")  # and no builtin
_DIVIDES_BY_ZERO = (
    "constants are divided by zero, in a macro or among expressions that must stay constant, and "
    "clang then loses the whole expression; put the divisor in a variable"
)
_ANY_WIDTH = re.compile(rb"_(Bit|Ext)Int")


class _Texts(NamedTuple):
    """All that clang reads of a program."""

    source: bytes
    language: Language
    links: Sequence[Link]

    def compiled(self, work: Work, replaced: Collection[str]) -> bytes:
        source, language, links = self
        own = replace(language, options=for_file(language.options, work.job.name))
        module = compile_source(work, source, own)
        linked = linked_modules(work, links, language)
        return prepared(work, module, linked, replaced, _reading(source, language.options, linked))

    def unfolded(self, work: Work, replaced: Collection[str]) -> "_Texts | None":
        """None if that changes nothing."""
        macros = list(map(os.fsencode, self.language.options.macros))
        linked = [link.data if link.stage == SOURCE else b"" for link in self.links]
        given = [self.source, *linked, *macros]
        if any(divisions.FACTOR in text for text in given):
            return None

        def of(texts: divisions.Texts) -> _Texts:
            pairs = zip(self.links, texts[1:], strict=False)
            links = [link._replace(data=text or link.data) for link, text in pairs]
            defined = tuple(map(os.fsdecode, texts[1 + len(links) :]))
            options = replace(self.language.options, macros=defined, warnings=("-w",))
            return _Texts(texts[0], replace(self.language, options=options), links)

        def count_lost(texts: divisions.Texts) -> int | None:
            with contextlib.suppress(BuildError):  # a constant expression had to be one
                return outline(work, of(texts).compiled(work, replaced)).lost_values
            return None

        if (changed := divisions.unfolded(given, count_lost)) is None:
            raise BuildError(work.error(_DIVIDES_BY_ZERO))
        return None if changed == given else of(changed)


def to_bitcode(
    work: Work,
    source: bytes,
    language: Language | None = None,
    *,
    links: Sequence[Link] = (),
    replaced: Collection[str] = (),
) -> bytes:
    """The program and its linked OpenCL C and LLVM IR, compiled and `prepared`."""
    language = language or Language(work.target.profile, work.options)
    bitcode = _Texts(source, language, links or work.job.links).compiled(work, replaced)
    names = outline(work, bitcode).plain_functions
    bodiless = sorted(names & outline(work, bitcode).imports - {"printf", *replaced})
    hidden = [name for name in bodiless if overloads.is_builtin(language.profile.llvm, name)]
    if hidden and source != (source := without_prototypes(work, source, language, hidden)):
        return to_bitcode(work, source, language, links=links, replaced=replaced)
    variables = sorted(filter(_PLAIN_VARIABLE.match, outline(work, bitcode).imports - names))
    if variables and b"sampler_t" in source and samplers.PREFIX.encode() not in source:
        with contextlib.suppress(BuildError):  # they are no samplers
            extended = source + samplers.calls(variables)
            return to_bitcode(work, extended, language, links=links, replaced=replaced)
    if outline(work, bitcode).lost_values:
        texts = _Texts(source, language, links or work.job.links)
        if unfolded := texts.unfolded(work, replaced):
            source, language, links = unfolded
            return to_bitcode(work, source, language, links=links, replaced=replaced)
    if language.full_header or not overloads.any_is_builtin(language.profile.llvm, names):
        count, is_writable = len(work.options.late), language.profile.folds_constants_later
        return work.with_llvm(add_table, bitcode, count, is_writable) if count else bitcode
    # A function of the program's may have taken calls that were meant for a builtin of its name.
    language = replace(language, full_header=True)
    return to_bitcode(work, source, language, links=links, replaced=replaced)


def _reading(source: bytes, options: Options, linked: Sequence[object]) -> Reading:
    is_optimised = options.optimisation > 0
    text = source + os.fsencode(" ".join(options.macros))
    return Reading(is_optimised, not (is_optimised or linked or _ANY_WIDTH.search(text)))


def linked_modules(
    work: Work, links: Sequence[Link], language: Language | None = None
) -> list[tuple[str, bytes]]:
    language = language or Language(work.target.profile, work.options)

    def module(link: Link) -> bytes:
        own = replace(language, options=for_file(language.options, link.name))
        return compile_source(work, link.data, own) if link.stage == SOURCE else link.data

    return [(link.name, module(link)) for link in links if link.stage in (SOURCE, "ll", BITCODE)]


def may_have_assembly(work: Work) -> bool:
    texts = [*work.job.inputs.values(), *(link.data for link in work.job.links)]
    return any(b"asm" in text for text in texts) or "asm" in "".join(work.options.macros)


def prepared(
    work: Work,
    module: bytes,
    linked: Sequence[tuple[str, bytes]] = (),
    replaced: Collection[str] = (),
    reading: Reading | None = None,
) -> bytes:
    """Joins the modules, drops what no kernel uses, and refuses what no target can run.

    `linked` has each file's name and IR. The functions in `replaced` lose their bodies: the back
    end links others, written in assembly. With a `reading`, the program is OpenCL C and not IR.
    """
    limit, has_assembly = work.job.limits.image_size, may_have_assembly(work)
    bitcode, faults, outlined = work.with_llvm(
        prepare.prepare, module, linked, replaced, work.options.strip, limit, has_assembly, reading
    )
    if faults.oversized_data:
        raise work.job.limits.image_too_large(f"the constant data of {work.job.name}")
    if faults.file_directive:
        raise reads_a_file(work, faults.file_directive)
    if faults.initialiser:
        found = Diagnostic("error", NEVER_RUN, work.job.name, about=".")
        raise BuildError(placed(work, found, faults.initialiser))
    if (cycle := faults.recursion) and not work.target.profile.runs_recursion:
        trail = " -> ".join(readable_name(name) for name in (*cycle, cycle[0]))
        message = f"OpenCL does not allow recursion: {trail}"
        raise BuildError(_at_call(work, message, cycle[0], cycle[-1]))
    work.outlines[bitcode] = outlined
    return bitcode


def reads_a_file(work: Work, directive: str, line: int = 0) -> BuildError:
    message = f"{directive} is not allowed: a build reads only source and its includes"
    return BuildError(Diagnostic("error", message, work.job.name, line))


def outline(work: Work, module: bytes) -> survey.Outline:
    if module not in work.outlines:
        work.outlines[module] = work.with_llvm(survey.read_outline, module)
    return work.outlines[module]


def kernel_table(work: Work, module: bytes) -> bytes:
    kernels = outline(work, module).kernels
    if work.options.tells_effects:
        kernels = work.with_llvm(effects.told_of, kernels, module)
    return encode_kernels(kernels)


def undefined_functions(work: Work, names: Collection[str]) -> BuildError:
    """The error for symbols that are still undefined once the builtins are linked."""
    return BuildError(*(_at_call(work, _undefined(work, name), name) for name in sorted(names)))


def _undefined(work: Work, name: str) -> str:
    if name.startswith((MANGLED, "__")):
        return (
            f"undefined function {readable_name(name)!r}: {work.target.backend} has no such builtin"
        )
    return f"undefined function or variable {name!r}"


def unsupported_call(work: Work, name: str, message: str) -> Unsupported:
    """The error for a function that this target lacks, placed at its first call."""
    return Unsupported(_at_call(work, message, name))


def unsupported(work: Work, message: str, about: str) -> Unsupported:
    """The error for what this target lacks, placed at the first instruction that matches."""
    return Unsupported(placed(work, Diagnostic("error", message, work.job.name, about=about)))


def _at_call(work: Work, message: str, callee: str, caller: str = "") -> Diagnostic:
    found = Diagnostic("error", message, work.job.name, about=f"^@{re.escape(callee)}$")
    return placed(work, found, caller)


def placed(work: Work, found: Diagnostic, caller: str = "") -> Diagnostic:
    """Finds the line that a message is about. Only errors need this, so only they pay for it."""
    if found.about and not found.line and SOURCE in work.job.inputs:
        with contextlib.suppress(BuildError):  # the message matters more than its place
            if place := work.with_llvm(survey.first_use, _with_lines(work), found.about, caller):
                return replace(found, file=place[0], line=place[1], column=place[2])
    return found


def at_inline_assembly(work: Work, found: Diagnostic, statement: str) -> Diagnostic:
    """Moves an assembler's message to the first `asm` that has the statement's mnemonic."""
    place = None
    if SOURCE in work.job.inputs and (mnemonic := re.search(r"[A-Za-z][\w.]*", statement)):
        place = work.with_llvm(survey.assembly_site, _with_lines(work), mnemonic[0])
    file, line, column = place or (work.job.name, 0, 0)
    return replace(found, file=file, line=line, column=column)


def _with_lines(work: Work) -> bytes:
    located = replace(for_file(work.options, work.job.name), line_tables=True, warnings=("-w",))
    language = Language(work.target.profile, located)
    return compile_source(work, work.job.inputs[SOURCE], language)


def placed_in_source(job: Job, error: BuildError) -> BuildError:
    """The error of a job that continued from this one, and so never saw the source."""
    with scratch_folder() as folder:
        work = Work(job, folder, Supervisor())
        return type(error)(*(placed(work, found) for found in error.diagnostics))


STEPS = (
    Step(SOURCE, BITCODE, to_bitcode),
    Step(BITCODE, KERNELS, kernel_table),
)
