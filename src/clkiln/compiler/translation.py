"""Runs clang on one source, and again where that needs the full header or its IR needs mending."""

import contextlib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clkiln.compiler import clang, extensions, late
from clkiln.compiler.diagnostics import Diagnostic, parse
from clkiln.compiler.errors import BuildError, Unsupported, suggestion
from clkiln.compiler.ir import convergence
from clkiln.compiler.ir.language import spaces
from clkiln.compiler.options import Options
from clkiln.compiler.source import overloads, prototypes
from clkiln.compiler.target import Profile
from clkiln.compiler.work import Work
from clkiln.toolchain.process import Command

_NO_EMBED = "#embed is not allowed: a build reads only source and its includes"

NEVER_RUN = (
    "no driver runs the constructor or destructor of a variable at program scope; "
    "make it constexpr, or move it into a kernel"
)
_INVALID_IR, _AS_TEXT = "Broken module", ("-disable-llvm-verifier", "-emit-llvm")
_NO_CONVERSION = "clang cannot convert between these address spaces; cast each pointer to one type"
# An atomic function would work on a part of the value. Other loose pointers pass in silence.
_LOOSE_POINTERS = "incompatible-pointer-types"
_WARN_OF_POINTERS = (f"-W{_LOOSE_POINTERS}", f"-Wno-error={_LOOSE_POINTERS}")
_POINTER_AS = r"(?: \(?\*|\[).* to parameter of type 'volatile"  # or an array
_GIVEN_TO_ATOMIC = re.compile(f"(long|double|short|char){_POINTER_AS}")
_HALF_AN_ATOMIC = re.compile(rf"(long|double){_POINTER_AS}.*_Atomic\((\w* ?int|float)\)")
# A pragma, or the line marker of a system header.
_MAY_HIDE_WARNINGS = re.compile(rb'diagnostic|system_header|" ([12] )?3\b')
_CONST_SAMPLERS = b"#define sampler_t const sampler_t\n#line 1\n"  # as NVIDIA's driver takes them
_MOST_ERRORS = 20
_UNDECLARED = re.compile(r"use of undeclared identifier '(\w+)'")
_NEEDS_FEATURE = re.compile(r"requires .*(cl_\w+|__opencl_c_\w+).* support|is not supported on")


@dataclass(frozen=True)
class Language:
    """How source is read. A back end may depart from its target's profile and the job's options."""

    profile: Profile
    options: Options
    full_header: bool = False


def compile_source(work: Work, source: bytes, language: Language | None = None) -> bytes:
    """Clang's own bitcode for OpenCL C text, before any pass has run."""
    language = language or Language(work.target.profile, work.options)
    llvm, header = language.profile.llvm, None
    macros = os.fsencode(" ".join(language.options.macros))
    more = language.profile.more_overloads
    whole_header = partial(overloads.whole_header, llvm, more, language.options.macros)
    _refuse_missing_extensions(work, language)
    is_extended = extensions.need_full_header(language.profile, language.options)
    if language.full_header or is_extended or overloads.needs_header(source + macros, more):
        header = whole_header()
    while True:
        try:
            return _run_clang(work, source, language, header)
        except BuildError as error:
            found = error.diagnostics
            if header is None and overloads.may_hide_builtin(llvm, found):
                header = whole_header()
            elif header and (smaller := overloads.without_clashes(header, found)) != header:
                header = smaller
            elif "global sampler requires" in str(error) and not source.startswith(_CONST_SAMPLERS):
                source = _CONST_SAMPLERS + source
            elif _INVALID_IR in str(error):
                return _with_mended_casts(work, source, language, header, error)
            else:
                raise _explained(error, language) from None


def _with_mended_casts(
    work: Work, source: bytes, language: Language, header: bytes | None, error: BuildError
) -> bytes:
    invalid = _run_clang(work, source, language, header, *_AS_TEXT)
    with contextlib.suppress(BuildError):
        return work.with_llvm(spaces.mended, invalid)
    located = replace(language, options=replace(language.options, line_tables=True))
    text = _run_clang(work, source, located, header, *_AS_TEXT)
    if place := spaces.place_of_invalid_cast(text.decode(errors="replace")):
        raise BuildError(Diagnostic("error", _NO_CONVERSION, *place, detail=f"  ({_INVALID_IR})"))
    raise error


def without_prototypes(
    work: Work, source: bytes, language: Language, names: Collection[str]
) -> bytes:
    command = [
        *clang.language_command(language.profile, language.options),
        *confinement_flags(work, clang.header_folder(language.profile.llvm)),
        *(*prototypes.FLAGS, work.write("job.cl", prototypes.probe(source, names))),
    ]
    return prototypes.renamed(source, work.attempt(command).log)


def _refuse_missing_extensions(work: Work, language: Language) -> None:
    offered = extensions.offered(language.profile)
    for name in language.options.required_extensions:
        if name not in offered:
            message = f"--extension {name}: this target does not have it{suggestion(name, offered)}"
            raise Unsupported(work.error(message))


def _run_clang(
    work: Work, source: bytes, language: Language, header: bytes | None, *flags: str
) -> bytes:
    profile, options = language.profile, language.options
    command = clang.language_command(profile, options, hides=True)
    if header:
        command.remove("-fdeclare-opencl-builtins")
        (work.folder / "builtins").mkdir(exist_ok=True)
        work.write(f"builtins/{overloads.HEADER}", header)
        command += ["-isystem", "builtins", "-ferror-limit", "0"]  # all clashes at once
    text = profile.prelude + extensions.prelude(profile, options)
    text += (late.PRELUDE if options.late else b"") + source
    is_silent = "-w" in options.warnings  # clang would hide a warning that we take for an error
    spelled = source + os.fsencode(" ".join(options.macros))
    may_vote = convergence.NEEDS_NAMES in spelled
    command += [
        *confinement_flags(work, clang.header_folder(profile.llvm)),
        *("-emit-llvm-bc", "-disable-llvm-passes", "-disable-free"),
        *(() if may_vote else ("-discard-value-names",)),
        *("-main-file-name", "kernel.cl", "-fdebug-compilation-dir=.", "-cl-kernel-arg-info"),
        *("-source-date-epoch", work.job.epoch, *debug_flags(options)),
        *(f"-fmacro-prefix-map={prefix}" for prefix in work.job.path_prefixes),
        *(f"-fdebug-prefix-map={prefix}" for prefix in work.job.path_prefixes),
        f"-fdebug-prefix-map={clang.header_folder(profile.llvm)}=clang",
        *clang.FORGIVING,
        *(() if options.is_cpp else _WARN_OF_POINTERS),
    ]
    may_hide = "-Wno-" in str(options.warnings) or _MAY_HIDE_WARNINGS.search(spelled)
    if may_hide and b"atomic" in spelled and not options.is_cpp:
        _refuse_hidden_half_atomics(work, command, text)
    command += [
        *(word for word in options.warnings if not is_silent or word.startswith("-Wno-")),
        *(*flags, work.write("job.cl", text), "-o", "front.bc"),
    ]
    quiet = [
        name for name in extensions.with_unknown_pragma(profile, options) if name.encode() in text
    ]
    ignored = re.compile(f"(unsupported )?OpenCL extension '({'|'.join(quiet)})'")

    def is_shown(found: Diagnostic) -> bool:
        _refuse_half_atomic(found)
        if is_silent and found.severity == "warning":
            return False
        if _LOOSE_POINTERS in found.message and _LOOSE_POINTERS not in str(options.warnings):
            return found.severity == "error" or bool(_GIVEN_TO_ATOMIC.search(found.message))
        return not ignored.match(found.message)

    work.run(
        [*command, "-Wno-error=ignored-pragmas"] if quiet else command,
        parse=lambda log: list(filter(is_shown, parse(log))),
    )
    return work.read("front.bc")


def _refuse_half_atomic(found: Diagnostic) -> None:
    if _LOOSE_POINTERS in found.message and _HALF_AN_ATOMIC.search(found.message):
        message = "this atomic has 32 bits and the value 64; cast to a pointer to atomic_long"
        raise BuildError(replace(found, severity="error", message=message))


def _refuse_hidden_half_atomics(work: Work, command: Command, text: bytes) -> None:
    """Clang reads it once more, with no -W of the user's and no pragma about warnings."""
    known, unknown = "diagnostic", "diagnostiC"  # a name stays one name
    words = [
        str(w).replace(known, unknown) if str(w).startswith(("-D", "-U")) else w for w in command
    ]
    file = work.write("job.cl", text.replace(known.encode(), unknown.encode()))
    words += ["-Wno-everything", *_WARN_OF_POINTERS, "-Wsystem-headers", "-ferror-limit", "0"]
    for found in parse(work.attempt([*words, "-fsyntax-only", file]).log):
        _refuse_half_atomic(found)


def _with_pragma(found: Diagnostic, language: Language) -> Diagnostic:
    name = _UNDECLARED.match(found.message)
    if name and (extension := extensions.lacked_for(name[1], language.profile, language.options)):
        advice = f"it needs `#pragma OPENCL EXTENSION {extension} : enable`"
        return replace(found, message=f"{name[0]}; {advice}")
    return found


def _explained(error: BuildError, language: Language) -> BuildError:
    if embed := next((found for found in error.diagnostics if "#embed" in found.detail), None):
        return BuildError(replace(embed, severity="error", message=_NO_EMBED))
    if ending := [found for found in error.diagnostics if "exit-time destructor" in found.message]:
        return BuildError(*(replace(found, message=NEVER_RUN) for found in ending))
    errors = [at for at, found in enumerate(error.diagnostics) if found.severity == "error"]
    shown = error.diagnostics[: errors[_MOST_ERRORS] if len(errors) > _MOST_ERRORS else None]
    shown = tuple(_with_pragma(found, language) for found in shown)
    if any(_NEEDS_FEATURE.search(found.message) for found in shown):
        return Unsupported(*shown)
    return BuildError(*shown)


def confinement_flags(work: Work, *folders: Path) -> list[str]:
    """Hides all but the job's own folder and `folders` from clang."""
    overlay = clang.confinement([work.folder.resolve(), *folders])
    return ["-ivfsoverlay", work.write("overlay.json", overlay)]


def debug_flags(options: Options) -> list[str]:
    if not (options.debug or options.line_tables):
        return []
    kind = "constructor" if options.debug else "line-tables-only"
    return [f"-debug-info-kind={kind}", "-dwarf-version=5", "-debugger-tuning=gdb"]
