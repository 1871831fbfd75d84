"""Source to ship: one text with the includes of every `#if` branch inlined, and none evaluated.

The driver that compiles it picks the branches, from its own macros and those given at load.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from clkiln.bundle.model import Image, Method, Rank
from clkiln.compiler.backend import SOURCE
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.options import Options
from clkiln.compiler.plan import Planned
from clkiln.compiler.source import Folded, Reader, line_marker

TARGET = "source"

_SPLICE = rb"\\[ \t]*\r?\n"
_BLOCK_COMMENT = rb"/\*.*?\*/"
_COMMENT = rb"%s|//(?:%s|[^\n])*" % (_BLOCK_COMMENT, _SPLICE)
_LITERAL = rb'"(?:\\.|[^"\\\n])*"' + rb"|'(?:\\.|[^'\\\n])*'"
_LEADING_SPACE = rb"(?:[ \t]|(?>%s))*" % _BLOCK_COMMENT
_DIRECTIVE = rb"^(?P<before>%s)\#(?P<body>(?>%s|%s|%s|[^\n])*)\n?" % (
    _LEADING_SPACE,
    _SPLICE,
    _COMMENT,
    _LITERAL,
)
_SCANNER = re.compile(
    b"|".join([_DIRECTIVE, _COMMENT, _LITERAL, _SPLICE]), re.DOTALL | re.MULTILINE
)
_SPELLED_NAME = rb'"([^"]*)"|<([^>]*)>'
_HAS_INCLUDE = re.compile(rb"__has_include\s*\(\s*(%s)\s*\)" % _SPELLED_NAME)
# How `clang -frewrite-includes` shows a directive, the file it stands in, and the file it found.
_RESOLVED = re.compile(rb'(?m)^\s*#\s*include\b(.*)\n#else .*\n# \d+ "(.*)".*\n# 1 "(.*)" 1')


@dataclass(frozen=True)
class _Directive:
    name: bytes
    rest: bytes  # without comments
    start: int
    end: int


def _without_comments(text: bytes) -> bytes:
    pattern = rb"(%s)|%s" % (_LITERAL, _COMMENT)
    spliced = re.sub(_SPLICE, b"", text)
    return re.sub(pattern, lambda found: found[1] or b" ", spliced, flags=re.DOTALL).strip()


def _directives(text: bytes) -> Iterator[_Directive]:
    for found in _SCANNER.finditer(text):
        if found["body"] is not None:
            words = re.match(rb"(\w*)\s*(.*)", _without_comments(found["body"]), re.DOTALL)
            assert words
            yield _Directive(words[1], words[2], found.end("before"), found.end())


def _guard(text: bytes, directives: Sequence[_Directive]) -> bytes:
    """The macro of an include guard that encloses the whole file."""
    if len(directives) < 3:
        return b""
    first, second, last = directives[0], directives[1], directives[-1]
    opens = (first.name, second.name, second.rest.split()[:1]) == (
        b"ifndef",
        b"define",
        [first.rest],
    )
    if not opens or _without_comments(text[: first.start] + text[last.end :]):
        return b""
    depth = 0
    for directive in directives[:-1]:
        depth += directive.name.startswith(b"if") - (directive.name == b"endif")
        if depth == 0 or (depth == 1 and directive.name.startswith(b"el")):
            return b""
    return first.rest


class _Inliner:
    def __init__(self, planned: Planned, reader: Reader) -> None:
        self._planned = planned
        self._reader = reader
        self._open_files: list[Path] = []
        self._branches: list[int] = []  # those that enclose the current line
        self._branch_ids = itertools.count()
        # For each file that is read only once: its guard, and the branches where it is inlined.
        self._once: dict[Path, tuple[bytes, list[list[int]]]] = {}
        self.files: list[str] = []
        self.text = bytearray()

    def add_program(self, files: Sequence[str]) -> None:
        options = self._planned.options
        self.text += b"".join(map(_definition, _last_words(options).values()))
        for name in options.forced_includes:
            places = (Path(folder, name) for folder in (".", *options.include_folders))
            self.inline(str(next(filter(self._reader.may_include, places), name)))
        for name in files:
            self.inline(name)

    def inline(self, name: str) -> None:
        path = (self._reader.folder / name).resolve()
        _, places = self._once.get(path, (b"", []))
        if any(self._branches[: len(place)] == place for place in places):
            return
        if self._open_files.count(path) > 1:
            self.text += b"#error a file includes itself\n"
            return
        self.files.append(name)
        text = self._reader.read_text(name).rstrip(b"\0\x1a").replace(b"\r\n", b"\n") + b"\n"
        directives = list(_directives(text))
        guard = _guard(text, directives)
        pragma = any((found.name, found.rest) == (b"pragma", b"once") for found in directives)
        if guard or pragma:
            own_guard = guard or b"CLKILN_INCLUDED_%d" % len(self._once)
            own_guard, places = self._once.setdefault(path, (own_guard, []))
            places.append(list(self._branches))
            if not guard:
                self.text += b"#ifndef %s\n#define %s\n" % (own_guard, own_guard)
        self._open_files.append(path)
        self._copy(name, text, directives[1:-1] if guard else directives)
        self._open_files.pop()
        self.text += b"\n#endif\n" if pragma and not guard else b"\n"
        if len(self.text) > self._reader.limits.source_size:
            raise self._reader.limits.source_too_large(self.files[0])

    def _copy(self, name: str, text: bytes, directives: Sequence[_Directive]) -> None:
        position, line = 0, 1
        self._mark_line(name, line)
        for directive in directives:
            self.text += text[position : directive.start]
            line += text.count(b"\n", position, directive.end)
            position = directive.end
            if self._rewrite(name, line - 1, directive, text[directive.start : directive.end]):
                self._mark_line(name, line)
        self.text += text[position:]

    def _rewrite(self, name: str, line: int, directive: _Directive, written: bytes) -> bool:
        """Returns whether the driver may have lost count of this file's lines."""
        if directive.name in (b"include", b"import", b"include_next"):
            self._include(name, line, directive)
            return True
        if (directive.name, directive.rest) == (b"pragma", b"once"):
            return True
        if directive.name == b"undef":
            self._once = {
                path: seen for path, seen in self._once.items() if seen[0] != directive.rest
            }
        self.text += _HAS_INCLUDE.sub(lambda found: self._has_include(name, found), written)
        ends_branch = directive.name.startswith((b"el", b"endif"))
        if ends_branch:
            del self._branches[-1:]
        if directive.name.startswith((b"if", b"el")):
            self._branches.append(next(self._branch_ids))
        return ends_branch

    def _has_include(self, includer: str, found: re.Match[bytes]) -> bytes:
        return b"%d" % bool(self._find(includer, found[1]))

    def _mark_line(self, name: str, line: int) -> None:
        shown = line_marker(Path(name).name).removeprefix(b"# 1")  # no folder of the build machine
        self.text += b"#line %d%s" % (line, shown)

    def _include(self, includer: str, line: int, directive: _Directive) -> None:
        if directive.name != b"include":
            message = f"#{directive.name.decode()} cannot be embedded; use #include"
            raise BuildError(Diagnostic("error", message, includer, line))
        if re.match(_SPELLED_NAME, directive.rest):
            found = self._find(includer, directive.rest)
        else:
            found = self._compute(includer, line, directive.rest)
        if found:
            self.inline(found)
        else:  # no target here takes this branch, or the build would have failed
            self.text += b"#error a file included here was not found when the source was embedded\n"

    def _find(self, includer: str, spelled: bytes) -> str | None:
        name = re.match(_SPELLED_NAME, spelled)
        assert name
        beside = [str(Path(includer).parent)] if name[1] is not None else []
        for folder in (*beside, *self._planned.options.include_folders):
            candidate = Path(folder, os.fsdecode(name[1] or name[2] or b""))
            if self._reader.may_include(candidate):
                return str(candidate)
        return None

    def _compute(self, includer: str, line: int, expression: bytes) -> str | None:
        matching = [row for row in self._resolved if row[0] == expression]
        # A guarded header shows only where it is first included.
        here = [row for row in matching if row[1] == os.path.normpath(includer)]
        found = sorted({row[2] for row in here or matching})
        if len(found) > 1:
            message = (
                f"this include is {found[0]} or {found[1]} by target, so it cannot be embedded"
            )
            raise BuildError(Diagnostic("error", message, includer, line))
        return found[0] if found else None

    @cached_property
    def _resolved(self) -> set[tuple[bytes, str, str]]:
        assert self._planned.source
        views = {(item.target.profile, item.options) for item in self._planned.items}
        views = {view for view in views if not view[0].read_by_driver}
        if not views:
            raise BuildError("embedding a computed include needs a target other than device:N")
        return {
            (_without_comments(expression), _marked_path(includer), _marked_path(found))
            for view in views
            for expression, includer, found in _RESOLVED.findall(
                self._reader.fold(self._planned.source.files, *view).text
            )
        }


class _DriverInliner(_Inliner):
    """Keeps the user's paths for messages, and leaves to the driver what only it can resolve."""

    def _mark_line(self, name: str, line: int) -> None:
        self.text += b"#line %d%s" % (line, line_marker(name).removeprefix(b"# 1"))

    def _include(self, includer: str, line: int, directive: _Directive) -> None:
        spelled = directive.name == b"include" and re.match(_SPELLED_NAME, directive.rest)
        if spelled and (found := self._find(includer, directive.rest)):
            self.inline(found)
        else:
            self.text += b"#%s %s\n" % (directive.name, directive.rest)

    def _has_include(self, includer: str, found: re.Match[bytes]) -> bytes:
        return b"1" if self._find(includer, found[1]) else found[0]


def _last_words(options: Options) -> dict[str, str]:
    return {re.split("[=(]", option[2:])[0]: option for option in options.macros}


def _marked_path(escaped: bytes) -> str:
    return os.path.normpath(os.fsdecode(escaped.decode("unicode_escape").encode("latin-1")))


def _definition(option: str) -> bytes:
    name, has_value, value = option[2:].partition("=")
    if option.startswith("-U"):
        return os.fsencode(f"#undef {name}\n")
    body = value.partition("\n")[0] if has_value else "1"
    # Guarded, so that a definition given at load wins. The comment keeps a backslash as text.
    return os.fsencode(f"#ifndef {name.partition('(')[0]}\n#define {name} {body}/**/\n#endif\n")


def embedded_source(planned: Planned, reader: Reader) -> tuple[Image, bytes, list[str]]:
    """The image, its text, and the files that went into it."""
    options = planned.options
    if planned.source is None:
        raise BuildError(f"{planned.program.label} has no OpenCL C source to embed")
    if any(link.stage == SOURCE for item in planned.items for link in item.links):
        raise BuildError("--embed-source cannot hold a linked .cl file; use --join or #include")
    inliner = _Inliner(planned, reader)
    inliner.add_program(planned.source.files)
    image = Image(TARGET, "source", Rank.SOURCE, Method.SOURCE, (), build_options(options))
    return image, bytes(inliner.text), inliner.files


def source_for_driver(
    planned: Planned, files: Sequence[str], options: Options, reader: Reader
) -> Folded:
    """The text for a driver on this machine to compile now."""
    inliner = _DriverInliner(replace(planned, options=options), reader)
    # As with clBuildProgram, a -D beats the driver's own definition.
    inliner.text += b"".join(_definition(f"-U{name}") for name in _last_words(options))
    inliner.add_program(files)
    return Folded(bytes(inliner.text), tuple(inliner.files))


def build_options(options: Options) -> str:
    """What clBuildProgram still has to be told, once macros and includes are in the text."""
    words = [f"-cl-std={options.standard}"] * bool(options.standard) + list(options.switches)
    words += ["-g"] * options.debug + ["-cl-opt-disable"] * (options.optimisation == 0)
    return " ".join(words)
