"""Inlines a program's includes, for one target. Only this reads the user's headers."""

import codecs
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clkiln.compiler import clang, diagnostics
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.late_lines import LateLine, rewritten
from clkiln.compiler.limits import Limits
from clkiln.compiler.options import Options
from clkiln.compiler.source import expansion
from clkiln.compiler.source.late_misuse import refuse_quoted
from clkiln.compiler.source.lexer import LINE_END, quoted, unescaped, without_splices
from clkiln.compiler.target import Profile
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Budget, Command, Outcome, Supervisor

# A word that pasting could extend to `__has_include`, which is called a probe here.
PART_OF_PROBE = rb"\b(?:_|__|__h|__ha|__has_?|__has_i(?:n(?:c\w*)?)?)\b"
_MAY_READ_FILES = rb"include|import|\?\?|" + PART_OF_PROBE
# These make any use of a probe an error, however it is spelled.
FORBID_PROBES = [f"-D__has_{name}=@" for name in ("include", "include_next", "embed")]
_ASK_ABOUT_TARGET = ("__has_", "__is_target")
_SPLICING_TRIGRAPH = b"??/"
_PASTING = (b"##", b"%:", b"??=")
_END_OF_DEFAULT_HEADER = re.compile(rb'# 1 "<built-in>" 2[\r\n]+')
# DOS editors end a file with Ctrl-Z. It stands before a line marker once the file is inlined.
_END_OF_FILE_MARK = re.compile(rb"\x1a(?=[\s\0\x1a]*(#endif /\*|# \d+ \"|\Z))")
_ONCE_OPERATOR = re.compile(rb'(?m)^[ \t]*_Pragma ?\( ?"once" ?\)(?=[ \t]*(\r?$|//))')
_ENABLED = re.compile(rb"#pragma\s+OPENCL\s+EXTENSION\s+(\w+)\s*:\s*enable")
_DEPENDENCY = re.compile(rb"(?:\\[ #]|[^\s])+")
# Clang's list of dependencies garbles these characters, and its line markers do not.
_ENTERS_ODD_FILE = re.compile(rb'# 1 "((?:[^"\\\r\n]|\\[^\\tn])*+\\[\\tn][^\r\n]*)" 1')


@dataclass(frozen=True)
class Inlined:
    text: bytes
    files: tuple[str, ...]  # every file that was read
    requested: tuple[str, ...] = ()  # of the profile's `by_pragma` extensions
    clang_headers: tuple[str, ...] = ()  # those of clang's own that were read, as spelled
    probes_files: bool = False  # with `__has_include`


@dataclass(frozen=True)
class Reader:
    limits: Limits
    supervisor: Supervisor = field(repr=False)
    folder: Path  # what relative paths start from
    allowed_folders: tuple[Path, ...] | None = None  # None allows any
    remaps: str = ""  # as JSON, more roots for clang's overlay of the file system
    # Absolute names, each with the file that it leads to. Clang takes one more #include to get
    # there, and so seeks that file's own headers on the disk, where `link/..` means what it says.
    forwarded: tuple[tuple[str, str], ...] = ()

    def from_here(self, name: str) -> str:
        """A file's path as this process must spell it."""
        return str(Path(name) if self.folder == Path.cwd() else self.folder / name)

    def timer(self, name: str, clock: Callable[[], float] = time.monotonic) -> Callable[[], None]:
        """A function for long loops to call. It raises once time is up or the build cancelled."""
        deadline, next_look = clock() + self.limits.include_time, 0.0

        def check_time() -> None:
            nonlocal next_look
            self.supervisor.raise_if_cancelled()
            if time.monotonic() > next_look:  # other clocks are slow to read
                if (left := deadline - clock()) <= 0:
                    raise self.limits.reading_too_slow(name)
                next_look = time.monotonic() + left

        return check_time

    def also_allowing(self, folder: Path) -> "Reader":
        allowed = self.allowed_folders
        return self if allowed is None else replace(self, allowed_folders=(*allowed, folder))

    def may_include(self, name: str | Path) -> bool:
        path = self.folder / name
        if not os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` raises for a long name
            return False
        allowed = self.allowed_folders
        return allowed is None or any(map(path.resolve().is_relative_to, allowed))

    def read(self, name: str) -> bytes:
        path = self.folder / name
        try:
            if path.exists() and not path.is_file():
                raise BuildError(f"cannot read {name}: not a regular file")
            if path.stat().st_size > self.limits.source_size:
                raise self.limits.source_too_large(name)
            return path.read_bytes()
        except OSError as error:
            raise BuildError(f"cannot read {name}: {error.strerror}") from None
        except ValueError as error:
            raise BuildError(f"cannot read {name!r}: {error}") from None

    def read_text(self, name: str, late_lines: Sequence[LateLine] = ()) -> bytes:
        data = self.read(name)
        marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if marked or (b"\0" in data[:2] and data.strip(b"\0")):
            raise BuildError(Diagnostic("error", "the file is UTF-16; save it as UTF-8", name))
        data = data.removeprefix(codecs.BOM_UTF8)
        is_rewritten = any(line.file == name for line in late_lines)
        return rewritten(LINE_END.sub(b"\n", data), late_lines, name) if is_rewritten else data

    def inline_includes(self, files: Sequence[str], profile: Profile, options: Options) -> Inlined:
        inlined = self._inline(files, profile, options)
        if options.late:
            refuse_quoted(_output(self.preprocess(files, profile, options, []), files[-1]), options)
        text = inlined.text + os.fsencode(" ".join(options.macros))
        if not any(name.encode() in text for name in profile.by_pragma):
            return inlined
        expanded = self.preprocess(files, profile, options, [])
        requested = enabled_extensions(_output(expanded, files[-1]), profile.by_pragma)
        if set(requested) & set(profile.on_request):  # whose macros may open other branches
            again = self._inline(files, profile, replace(options, pragmas=requested))
            return Inlined(
                again.text,
                tuple(dict.fromkeys(inlined.files + again.files)),
                requested,
                inlined.clang_headers + again.clang_headers,
                inlined.probes_files or again.probes_files,
            )
        return replace(inlined, requested=requested)

    def _inline(self, files: Sequence[str], profile: Profile, options: Options) -> Inlined:
        *_, text = (self.read_text(file, options.late_lines) for file in files)
        if len(files) > 1 or options.forced_includes or may_read_files(text, options):
            inlined = self._rewrite_includes(files, profile, options)
            inlined = self._with_same_meaning(inlined, files, profile, options)
        else:
            inlined = Inlined(b"# 1 %s\n" % quoted(files[0]) + text, tuple(files))
        for line in options.late_lines:  # with its number, the image would be a wrong hit
            if line.file in files and line.macro.encode() not in inlined.text:
                raise BuildError(f"cannot put the late value {line.value.name} into {line.file}")
        if len(inlined.text) > self.limits.source_size:
            raise self.limits.source_too_large(files[-1])
        if b"\x1a" in inlined.text:
            return replace(inlined, text=_END_OF_FILE_MARK.sub(b"", inlined.text))
        return inlined

    def _with_same_meaning(
        self, inlined: Inlined, files: Sequence[str], profile: Profile, options: Options
    ) -> Inlined:
        """Has clang confirm a text that is at risk, and expands its macros if that is needed."""
        macros = os.fsencode(" ".join(options.macros))
        originals = map(self.read, filter(self.may_include, inlined.files))
        if not (risks := expansion.risks(inlined.text + macros, originals)):
            return inlined
        budget = self.limits.expansion_budget()
        written = self.preprocess(files, profile, options, expansion.AS_TOKENS, budget)
        tokens = expansion.squeezed(_output(written, files[-1]))

        def is_same(text: bytes) -> bool:
            with scratch_folder() as scratch:
                (path := scratch / "inlined").write_bytes(text)
                reader, bare = self.also_allowing(scratch), replace(options, forced_includes=())
                again = reader.preprocess([str(path)], profile, bare, expansion.AS_TOKENS, budget)
            return not again.status and expansion.squeezed(again.stdout) == tokens

        if is_same(inlined.text) and not expansion.asks_compiler_for_place(tokens):
            return inlined
        expanded = self._rewrite_includes(files, profile, options, expands=True)
        if is_same(expanded.text):
            return expanded
        raise BuildError(Diagnostic("error", expansion.refusal(risks), files[-1]))

    def _rewrite_includes(
        self, files: Sequence[str], profile: Profile, options: Options, *, expands: bool = False
    ) -> Inlined:
        with scratch_folder() as scratch:
            rule = Path(scratch, "rule")
            action = [*expansion.FLAGS] if expands else ["-frewrite-includes"]
            action += ["-sys-header-deps", "-MT", "-"]
            action += ["-dependency-file", str(rule)]
            outcome = self.preprocess(files, profile, options, action + FORBID_PROBES)
            if probes_files := bool(outcome.status):
                outcome = self.preprocess(files, profile, options, action)
            text = _output(outcome, files[-1])
            read = _prerequisites(rule.read_bytes())
            if odd := [os.fsdecode(unescaped(name)) for name in _ENTERS_ODD_FILE.findall(text)]:
                read = tuple(filter(self.may_include, dict.fromkeys([*read, *odd])))
            if remaps := self._mended(read, Path(scratch)):
                reader = self.also_allowing(Path(scratch))
                outcome = reader.preprocess(files, profile, options, action + remaps)
                text = _output(outcome, files[-1])
        # The job includes that header itself, from wherever its toolchain lies.
        text = expansion.own_part(text) if expands else _END_OF_DEFAULT_HEADER.split(text, 1)[1]
        own, forwarded = f"{clang.header_folder(profile.llvm)}/", dict(self.forwarded)
        read = tuple(name for name in read if as_overlay_reads(name) not in forwarded)
        return Inlined(
            b'# 1 "<built-in>"\n' + text,
            tuple(name for name in read if not name.startswith(own)),
            clang_headers=tuple(name.removeprefix(own) for name in read if name.startswith(own)),
            probes_files=probes_files,
        )

    def sought(self, files: Sequence[str], profile: Profile, options: Options) -> tuple[str, ...]:
        """What even a failing program reads. A header that is absent stands as it was spelled."""
        with scratch_folder() as scratch:
            (rule := Path(scratch, "rule")).touch()
            action = ["-MG", "-MT", "-", "-dependency-file", str(rule), "-o", os.devnull]
            self.preprocess(files, profile, options, action)
            return _prerequisites(rule.read_bytes())

    def _mended(self, names: Sequence[str], scratch: Path) -> list[str]:
        """Flags that replace each file that clang would inline wrongly.

        It miscounts lines of mixed ends, and overlooks `_Pragma("once")`.
        """
        flags = []
        for number, name in enumerate(filter(self.may_include, names)):
            mended = data = self.read(name)
            if b"\r" in data and len(set(LINE_END.findall(data))) > 1:
                mended = LINE_END.sub(b"\n", data)
            if b"_Pragma" in data:
                mended = _ONCE_OPERATOR.sub(b"#pragma once", mended)
            if mended != data and ";" not in name:
                (copy := scratch / str(number)).write_bytes(mended)
                flags += ["-remap-file", f"{name};{copy}"]
        return flags

    def preprocess(
        self,
        files: Sequence[str],
        profile: Profile,
        options: Options,
        action: list[str],
        budget: Budget | None = None,
    ) -> Outcome:
        """Runs clang's preprocessor. Raises only if it exceeds a limit."""
        command = [*clang.language_command(profile, options), "-E", *action]
        return self.run_on_files(files, profile, options, command, budget)

    def run_on_files(
        self,
        files: Sequence[str],
        profile: Profile,
        options: Options,
        start: Command,
        budget: Budget | None = None,
    ) -> Outcome:
        """Adds the files, and where their includes are, to the start of a command of clang's."""
        if any(line.file == files[-1] for line in options.late_lines):
            return self._run_with_late_lines(files, profile, options, start, budget)
        command = [*start, "-w"]
        for folder in options.include_folders:
            command += ["-I", folder]
        for name in (*options.forced_includes, *files[:-1]):
            command += ["-include", name]
        with scratch_folder() as scratch:
            if self.allowed_folders is not None or self.remaps or self.forwarded:
                (overlay := scratch / "overlay").write_bytes(self._overlay(profile, scratch))
                command += ["-ivfsoverlay", overlay]
            command.append(f"./{files[-1]}" if files[-1].startswith(("-", "@")) else files[-1])
            return self.run_clang(command, files[-1], budget)

    def _run_with_late_lines(
        self,
        files: Sequence[str],
        profile: Profile,
        options: Options,
        start: Command,
        budget: Budget | None,
    ) -> Outcome:
        """Clang reads a copy in the source's place, and calls it by the copy's name."""
        with scratch_folder() as scratch:
            (copy := scratch / "late").write_bytes(self.read_text(files[-1], options.late_lines))
            command = [*start, "-remap-file", f"{files[-1]};{copy}"]
            bare = replace(options, late_lines=())
            outcome = self.also_allowing(scratch).run_on_files(
                files, profile, bare, command, budget
            )
        return replace(outcome, stdout=outcome.stdout.replace(quoted(str(copy)), quoted(files[-1])))

    def _overlay(self, profile: Profile, scratch: Path) -> bytes:
        visible = [*(self.allowed_folders or ()), clang.header_folder(profile.llvm)]
        remaps = json.loads(self.remaps or "[]")
        for number, (name, file) in enumerate(self.forwarded):
            (step := scratch / str(number)).write_bytes(b'#include "%s"\n' % os.fsencode(file))
            remaps.append({"type": "file", "name": name, "external-contents": str(step)})
        return clang.confinement(visible, remaps, hides=self.allowed_folders is not None)

    def run_clang(self, command: Command, name: str, budget: Budget | None = None) -> Outcome:
        """Within the limits for reading includes. Messages blame the file `name`."""
        try:
            budget = budget or self.limits.include_budget()
            return self.supervisor.run(command, budget, folder=self.folder)
        except LimitExceeded as exceeded:
            raise self.limits.include_error(exceeded, name) from None


def _output(outcome: Outcome, name: str) -> bytes:
    if outcome.status:
        crash = Diagnostic("error", "clang crashed on its includes", name)
        raise BuildError(*(diagnostics.parse(outcome.log) or [crash]))
    return outcome.stdout


def as_overlay_reads(name: str) -> str:
    return os.path.normpath(name).replace("//", "/")


def may_read_files(text: bytes, options: Options) -> bool:
    macros = os.fsencode(" ".join(options.macros))
    return bool(re.search(_MAY_READ_FILES, without_splices(text + b" " + macros)))


def enabled_extensions(expanded: bytes, among: Sequence[str]) -> tuple[str, ...]:
    active = _ENABLED.findall(expanded)
    return tuple(name for name in among if name.encode() in active)


def inlines_alike_in_family(profile: Profile, options: Options, text: bytes) -> bool:
    """Whether inlining for the family's other profiles would give the same text."""
    text = without_splices(text + b" " + os.fsencode(" ".join(options.macros)))
    starts = [start.encode() for start in (*profile.flag_macros, *_ASK_ABOUT_TARGET)]
    if any(word in text for word in (*starts, _SPLICING_TRIGRAPH, expansion.MARK)):
        return False
    if not any(sign in text for sign in _PASTING):
        return True
    # A pasted name starts with a word of the text.
    pieces = {start[:length] for start in starts for length in range(1, len(start))}
    return pieces.isdisjoint(re.findall(rb"\w+", text))


def _prerequisites(rule: bytes) -> tuple[str, ...]:
    words = _DEPENDENCY.findall(rule.replace(b"\\\n", b" "))[1:]
    names = (re.sub(rb"\\([ #])|\$(\$)", rb"\1\2", word) for word in words)
    return tuple(dict.fromkeys(map(os.fsdecode, names)))
