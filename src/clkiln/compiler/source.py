"""Folds a program's includes into its text, for one target. Only this reads the user's headers."""

import codecs
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clkiln.compiler import clang, diagnostics
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.limits import Limits
from clkiln.compiler.options import Options
from clkiln.compiler.target import Profile
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.process import Supervisor

_LINE_SPLICE = re.compile(rb"\\[ \t]*\r?\n")
_MAY_READ_FILES = re.compile(rb"include|import|\?\?")
# Pasting can spell any name, as can a trigraph's line splice, and the rest ask about the target.
_MAY_ASK_ANYTHING = rb"##|%:|\?\?|__has_|__is_target"
_END_OF_DEFAULT_HEADER = re.compile(rb'# 1 "<built-in>" 2\r?\n')
# DOS editors end a file with Ctrl-Z. It stands before a line marker once the file is folded in.
_END_OF_FILE_MARK = re.compile(rb"\x1a(?=[\s\0\x1a]*(#endif /\*|# \d+ \"|\Z))")
_ENABLED = re.compile(rb"#pragma\s+OPENCL\s+EXTENSION\s+(\w+)\s*:\s*enable")
_DEPENDENCY = re.compile(rb"(?:\\[ #]|[^\s])+")


@dataclass(frozen=True)
class Folded:
    text: bytes
    files: tuple[str, ...]  # every file that was read
    requested: tuple[str, ...] = ()  # of the profile's `on_request` extensions


@dataclass(frozen=True)
class Reader:
    limits: Limits
    supervisor: Supervisor = field(repr=False)
    folder: Path  # what relative paths start from
    allowed_folders: tuple[Path, ...] | None = None  # None allows any

    def from_here(self, name: str) -> str:
        """A file's path as this process must spell it."""
        return str(Path(name) if self.folder == Path.cwd() else self.folder / name)

    def may_include(self, name: Path) -> bool:
        path = (self.folder / name).resolve()
        allowed = self.allowed_folders is None or any(
            map(path.is_relative_to, self.allowed_folders)
        )
        return allowed and path.is_file()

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

    def read_text(self, name: str) -> bytes:
        data = self.read(name)
        marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if marked or (b"\0" in data[:2] and data.strip(b"\0")):
            raise BuildError(Diagnostic("error", "the file is UTF-16; save it as UTF-8", name))
        return data.removeprefix(codecs.BOM_UTF8)

    def fold(self, files: Sequence[str], profile: Profile, options: Options) -> Folded:
        folded = self._fold(files, profile, options)
        if not any(name.encode() in folded.text for name in profile.on_request):
            return folded
        active = _ENABLED.findall(self._preprocess(files, profile, options, []))
        requested = tuple(name for name in profile.on_request if name.encode() in active)
        if requested:
            again = self._fold(files, profile, with_extensions(options, requested))
            return Folded(again.text, tuple(dict.fromkeys(folded.files + again.files)), requested)
        return folded

    def _fold(self, files: Sequence[str], profile: Profile, options: Options) -> Folded:
        text = [self.read_text(name) for name in files][-1]
        read = tuple(files)
        if len(files) > 1 or options.forced_includes or may_read_files(text):
            with tempfile.TemporaryDirectory(prefix="clkiln-") as scratch:
                rule = Path(scratch, "rule")
                action = ["-frewrite-includes", "-MT", "-", "-dependency-file", str(rule)]
                text = self._preprocess(files, profile, options, action)
                read = _prerequisites(rule.read_bytes())
            # The job includes that header itself, from wherever its toolchain lies.
            text = b'# 1 "<built-in>"\n' + _END_OF_DEFAULT_HEADER.split(text, 1)[1]
        else:
            text = line_marker(files[0]) + text
        if len(text) > self.limits.source_size:
            raise self.limits.source_too_large(files[-1])
        return Folded(_END_OF_FILE_MARK.sub(b"", text) if b"\x1a" in text else text, read)

    def _preprocess(
        self, files: Sequence[str], profile: Profile, options: Options, action: list[str]
    ) -> bytes:
        command = [*clang.language_command(profile, options), "-E", "-w", *action]
        for folder in options.include_folders:
            command += ["-I", folder]
        for name in (*options.forced_includes, *files[:-1]):
            command += ["-include", name]
        with tempfile.NamedTemporaryFile(prefix="clkiln-") as overlay:
            if self.allowed_folders is not None:
                visible = [*self.allowed_folders, clang.header_folder(profile.llvm)]
                Path(overlay.name).write_bytes(clang.confinement(visible))
                command += ["-ivfsoverlay", overlay.name]
            command.append(f"./{files[-1]}" if files[-1].startswith(("-", "@")) else files[-1])
            try:
                outcome = self.supervisor.run(
                    command, self.limits.fold_budget(), folder=self.folder
                )
            except LimitExceeded as exceeded:
                raise self.limits.fold_error(exceeded, files[-1]) from None
        if outcome.status:
            crash = Diagnostic("error", "clang crashed on its includes", files[-1])
            raise BuildError(*(diagnostics.parse(outcome.log) or [crash]))
        return outcome.stdout


def may_read_files(text: bytes) -> bool:
    return bool(_MAY_READ_FILES.search(_LINE_SPLICE.sub(b"", text)))


def folds_alike_in_family(profile: Profile, options: Options, text: bytes) -> bool:
    """Whether this folded text is also that of the family's other profiles."""
    seen = _LINE_SPLICE.sub(b"", text) + os.fsencode(" ".join(options.macros))
    return not re.search(_MAY_ASK_ANYTHING + b"|" + profile.flag_macros.encode(), seen)


def with_extensions(options: Options, names: Sequence[str]) -> Options:
    """These come first, so that the user's own -cl-ext has the last word."""
    changes = (*(f"+{name}" for name in names), *options.extension_changes)
    return replace(options, extension_changes=changes)


def line_marker(name: str) -> bytes:
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda odd: b"\\%03o" % odd[0][0], os.fsencode(name))
    return b'# 1 "%s"\n' % escaped


def _prerequisites(rule: bytes) -> tuple[str, ...]:
    words = _DEPENDENCY.findall(rule.replace(b"\\\n", b" "))[1:]
    names = (re.sub(rb"\\([ #])|\$(\$)", rb"\1\2", word) for word in words)
    return tuple(dict.fromkeys(map(os.fsdecode, names)))
