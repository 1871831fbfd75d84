"""Source for a driver to compile: to ship in a bundle, or for `device:N` to compile now.

The driver picks the `#if` branches, from its own macros and those given at load.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clkiln.bundle.model import Image, Method, Rank
from clkiln.compiler import diagnostics
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.embedding.computed import ComputedIncludes
from clkiln.compiler.embedding.headers import Header, Headers
from clkiln.compiler.embedding.inliner import Inliner, LoadFault
from clkiln.compiler.embedding.needs import source_conditions
from clkiln.compiler.errors import BuildError
from clkiln.compiler.job import SOURCE
from clkiln.compiler.options import CPP, FIRST_CPP, Options, build_options
from clkiln.compiler.recorded.confinement import for_inliner
from clkiln.compiler.request.plan import Planned
from clkiln.compiler.source.expansion import squeezed
from clkiln.compiler.source.includes import PART_OF_PROBE, Inlined, Reader
from clkiln.compiler.source.lexer import LINE_END, LITERAL, may_paste, without_comments
from clkiln.compiler.target import Profile
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Outcome

TARGET = "source"
# What follows a macro's name in the `#error` for defining it at load.
FIXED_MACRO = "chooses an included file or was undefined by the build, so a load cannot define it"

# How often a file may be nested in itself: the first number that is enough for every target.
_NESTED_COPIES = (3, 4, 6, 9, 13, 20, 33, 66, 200)
_DRIVERS_MACRO = re.compile(r"_|cl_|CLK?_|FP_FAST_FMA")
_QUIET = b'#pragma clang diagnostic ignored "-Wbuiltin-macro-redefined"\n'
# The driver would look for the file on the user's machine.
_NO_PROBES = b"".join(
    b"#undef %s\n#define %s(x) %s_cannot_be_embedded_unless_it_spells_out_the_name()\n"
    % (name, name, name)
    for name in (b"__has_include", b"__has_include_next")
)
# Paths and times are not those of the build, by design.
_SAME_PLACE = [f'-D__{name}__=""' for name in ("FILE", "BASE_FILE", "TIMESTAMP", "DATE", "TIME")]


@dataclass(frozen=True)
class _JoinedText:
    text: bytes
    obstacles: list[Diagnostic]  # constructs that cannot be embedded
    probes: bool  # whether it may still use `__has_include`


def embedded_source(planned: Planned, reader: Reader) -> tuple[Image, bytes, list[str]]:
    """The image, its text, and the files that went into it."""
    options = planned.options
    if planned.source is None:
        raise BuildError(f"{planned.program.label} has no OpenCL C source to embed")
    if any(link.stage == SOURCE for item in planned.items for link in item.links):
        raise BuildError("--embed-source cannot hold a linked .cl file; use --join or #include")
    files = planned.source.files
    reader = for_inliner(reader, planned.program.recorded, files, options)
    profiles = {item.target.profile.family: item.target.profile for item in planned.items}
    clang_profiles = [profile for profile in profiles.values() if not profile.read_by_driver]
    headers = Headers(reader, options.include_folders, files[-1], options.late_lines)
    computed = ComputedIncludes(
        reader, clang_profiles[0].llvm if clang_profiles else None, files[-1]
    )
    for copies in _NESTED_COPIES:
        text = _text_to_ship(files, options, reader, headers, computed, copies)
        faults = (_difference(files, options, reader, text, each) for each in clang_profiles)
        fault = next(filter(None, faults), None)
        if not (fault and LoadFault.TOO_DEEP in fault.message):
            break
    if fault:
        raise BuildError(fault)
    conditions = source_conditions(files, options, reader, clang_profiles, text)
    # Drivers know C++ by this one name, and take the version that they have.
    words = build_options(options).replace(CPP, "CLC++").replace(FIRST_CPP, "CLC++")
    image = Image(TARGET, "source", Rank.SOURCE, Method.SOURCE, conditions, words)
    return image, text, list(dict.fromkeys(map(_tidy, headers.used)))


def _text_to_ship(
    files: Sequence[str],
    options: Options,
    reader: Reader,
    headers: Headers,
    computed: ComputedIncludes,
    copies: int,
) -> bytes:
    def inline(shown_name: Callable[[str], str]) -> _JoinedText:
        return _inline(files, options, Inliner(reader, headers, computed, shown_name, copies))

    inlined = inline(lambda name: Path(name).name)  # no folder of the build machine
    if b"__FILE__" in inlined.text:  # as the compiled images have it
        inlined = inline(lambda name: name.removeprefix(f"{reader.folder}/"))
    if inlined.obstacles:
        raise BuildError(inlined.obstacles[0])
    return _QUIET + _NO_PROBES + inlined.text if inlined.probes else inlined.text


def source_for_driver(files: Sequence[str], options: Options, reader: Reader) -> Inlined:
    """The text for a driver on this machine to compile now."""
    headers = Headers(reader, options.include_folders, files[-1])
    inlined = _inline(files, options, Inliner(reader, headers, None, _tidy, _NESTED_COPIES[0]))
    # As with clBuildProgram, a -D beats the driver's own definition.
    text = b"".join(b"#undef %s\n" % name for name in _given_macros(options))
    if inlined.obstacles or inlined.probes:  # then the driver reads the files itself
        for name, _ in reader.forwarded:
            raise BuildError(f"the driver must read {name} itself, and not its recorded copy")
        text += b"".join(
            b"#define %s/**/\n" % each for each in _given_macros(options).values() if each
        )
        # A driver's cache, and our search for source in its binary, may see only this text.
        text += b"#if 0\n%s#endif\n" % inlined.text
        for name in (*(headers.forced(name).name for name in options.forced_includes), *files):
            path = os.fsencode(reader.folder / name)
            if re.search(rb'["\r\n]', path):
                raise BuildError(f"the driver must read {name} itself, and cannot spell its path")
            text += b'#include "%s"\n' % path
    else:
        text += inlined.text
    return Inlined(text, tuple(dict.fromkeys(map(_tidy, headers.used))))


def _inline(files: Sequence[str], options: Options, inliner: Inliner) -> _JoinedText:
    given = _given_macros(options)
    while True:
        for name, definition in given.items():
            if definition:
                inliner.add_given_macro(name, definition)
        for forced in options.forced_includes:
            inliner.add_file(inliner.headers.forced(forced))
        for file in files[:-1]:
            inliner.add_file(Header(file))
        inliner.add_file(Header(files[-1]), is_main=True)
        if (learned := inliner.learned()) == inliner.whole_program:
            break
        inliner = replace(inliner, whole_program=learned)
    code = without_comments(bytes(inliner.text))
    obstacles = list(inliner.obstacles)
    if re.search(rb"__LINE__|__FILE", code):
        obstacles += inliner.lost_lines
    if b"_Pragma" in code and max(inliner.copies.values()) > 1 and _says_once(code):
        message = 'a _Pragma("once") in a macro or beside code cannot be embedded; use #pragma once'
        obstacles.append(Diagnostic("error", message, files[-1]))
    undefined = {name for name, definition in given.items() if not definition}
    # The text cannot tell a load's macro from the driver's, except by its name.
    drivers = {name for name in undefined if _DRIVERS_MACRO.match(os.fsdecode(name))}
    lines = [_QUIET] if inliner.whole_program.shows_levels else []
    lines += [b"#undef %s\n" % name for name in sorted(drivers)]
    for name in sorted((inliner.include_words | undefined) - drivers):
        lines.append(b"#ifdef %s\n#error %s %s\n#endif\n" % (name, name, FIXED_MACRO.encode()))
    return _JoinedText(b"".join([*lines, inliner.text]), obstacles, _may_probe(code))


def _says_once(code: bytes) -> bool:
    return any(word.strip(b'" ') == b"once" for word in re.findall(LITERAL + rb"|\bonce\b", code))


def _may_probe(code: bytes) -> bool:
    code = re.sub(rb"(?:defined|ifn?def)[\s(]*__has_include\w*", b"", code)
    return b"__has_include" in code or (may_paste(code) and bool(re.search(PART_OF_PROBE, code)))


def _given_macros(options: Options) -> dict[bytes, bytes]:
    """By name, what follows `#define` for its last `-D`, or nothing after a `-U`."""
    macros = {}
    for option in map(os.fsencode, options.macros):
        head, has_value, value = option[2:].partition(b"=")
        body = LINE_END.split(value)[0] if has_value else b"1"
        definition = without_comments(b"%s %s" % (head, body))
        macros[head.partition(b"(")[0]] = definition if option.startswith(b"-D") else b""
    return macros


def _difference(
    files: Sequence[str], options: Options, reader: Reader, text: bytes, profile: Profile
) -> Diagnostic | None:
    """Has clang preprocess the program and the text for one target, and compares the tokens."""

    def expand(reader: Reader, files: Sequence[str], options: Options) -> Outcome:
        budget = reader.limits.expansion_budget()
        return reader.preprocess(files, profile, options, ["-P", *_SAME_PLACE], budget)

    expected = expand(reader, files, options)
    if expected.status:
        return None  # a group brought this target, or it builds only with options of its own
    with scratch_folder() as scratch:
        (path := Path(scratch, "embedded")).write_bytes(text)
        bare = replace(options, macros=(), forced_includes=(), include_folders=())
        found = expand(reader.also_allowing(path.parent), [str(path)], bare)
    for error in diagnostics.parse(found.log):
        if error.severity == "error":
            place = (files[-1], 0) if error.file == str(path) else (error.file, error.line)
            return Diagnostic("error", f"embedded, this would not load: {error.message}", *place)
    if _squeezed(found.stdout) == _squeezed(expected.stdout):
        return None
    message = (
        "embedded, this would be another program; does a -D redefine one of the driver's macros, "
        "or does it depend on which file a line stands in?"
    )
    return Diagnostic("error", message, files[-1])


def _squeezed(expanded: bytes) -> bytes:
    return squeezed(expanded.replace(_QUIET, b""))


def _tidy(name: str) -> str:
    return str(Path(name))
