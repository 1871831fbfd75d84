"""Finds a file's preprocessor directives, in every `#if` branch, however they are spelled."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clkiln.compiler.source import LINE_END

NAME = rb"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*"
HEADER_NAME = rb'"[^"\n]*"|<[^>\n]*>'
# One that is left open ends with its line, as in `#error don't`.
LITERAL = rb'"(?:\\[^\n]|[^"\\\n])*+"?' + rb"|'(?:\\[^\n]|[^'\\\n])*+'?"

_TRIGRAPHS = dict(zip(b"=/'()!<>-", b"#\\^[]|{}~", strict=True))
_SPLICE = re.compile(rb"\\[ \t\f\v]*\n")
_BLOCK_COMMENT = rb"(?>/\*.*?\*/)"
_COMMENT = rb"%s|//[^\n]*" % _BLOCK_COMMENT
_SPACE = rb"(?:[ \t\f\v\0]|%s)*+" % _BLOCK_COMMENT
_DIRECTIVE = (
    rb"(?:\#|%%:)%s(?P<name>\w*)%s(?P<header>(?:%s)?)(?P<rest>(?:%s|%s|(?!/\*)[^\n])*+)"
    % (
        _SPACE,
        _SPACE,
        HEADER_NAME,
        _COMMENT,
        LITERAL,
    )
)
_ONCE_OPERATOR = rb'_Pragma[ \t]*\([ \t]*"once"[ \t]*\)[ \t]*'
_SCANNER = re.compile(
    rb"^%s(?P<directive>%s|%s)\n|%s|%s|(?P<unclosed>/\*.*)"
    % (_SPACE, _DIRECTIVE, _ONCE_OPERATOR, _COMMENT, LITERAL),
    re.DOTALL | re.MULTILINE,
)
_LITERAL_OR_COMMENT = re.compile(rb"(%s)|%s|/\*.*" % (LITERAL, _COMMENT), re.DOTALL)
_NOT_DEFINED = re.compile(rb"!\s*defined\s*\(?\s*(%s)\s*\)?" % NAME)


@dataclass(frozen=True, slots=True)
class Directive:
    name: bytes
    rest: bytes  # without comments and line splices
    start: int
    end: int
    line: int
    next_line: int

    @property
    def macro(self) -> bytes:
        """The name that the rest starts with."""
        found = re.match(NAME, self.rest)
        return found[0] if found else b""

    @property
    def is_pragma_once(self) -> bool:
        return (self.name, self.macro) == (b"pragma", b"once")


@dataclass(frozen=True)
class ScannedFile:
    text: bytes  # with plain line ends and no trigraph
    directives: Sequence[Directive]
    guard: bytes  # the macro of an include guard that encloses the whole file
    is_whole: bool  # whether it closes each comment and `#if` that it opens, and no other


def scan(data: bytes, check_time: Callable[[], None]) -> ScannedFile:
    text = LINE_END.sub(b"\n", data.rstrip(b"\0\x1a")) + b"\n"
    text = re.sub(rb"\?\?([=/'()!<>-])", lambda found: bytes([_TRIGRAPHS[found[1][0]]]), text)
    if _SPLICE.match(text, max(text.rfind(b"\\"), 0)):
        text += b"\n"
    splices, removed = [], [0]
    for splice in _SPLICE.finditer(text):
        splices.append(splice.start() - removed[-1])
        removed.append(removed[-1] + len(splice[0]))

    def in_text(position: int) -> int:
        return position + removed[bisect_right(splices, position)]

    directives: list[Directive] = []
    end, next_line = 0, 1
    for found in _SCANNER.finditer(_SPLICE.sub(b"", text)):
        check_time()
        if found["unclosed"]:
            return ScannedFile(text, (), b"", is_whole=False)
        if found["directive"]:
            start = in_text(found.start("directive"))
            line = next_line + text.count(b"\n", end, start)
            end = in_text(found.end() - 1) + 1
            next_line = line + text.count(b"\n", start, end)
            name, rest = b"pragma", b"once"
            if found["name"] is not None:
                name, rest = found["name"], found["header"] + without_comments(found["rest"])
            directives.append(Directive(name, rest.strip(), start, end, line, next_line))
    depths = depths_after(directives) or [0]
    is_whole = min(depths) == depths[-1] == 0
    return ScannedFile(text, directives, _guard(text, directives), is_whole)


def without_comments(text: bytes) -> bytes:
    return _LITERAL_OR_COMMENT.sub(lambda found: found[1] or b" ", _SPLICE.sub(b"", text))


def depths_after(directives: Sequence[Directive]) -> list[int]:
    """How many `#if` groups are open after each directive."""
    depths = [0]
    for directive in directives:
        depths.append(depths[-1] + directive.name.startswith(b"if") - (directive.name == b"endif"))
    return depths[1:]


def _guard(text: bytes, directives: Sequence[Directive]) -> bytes:
    if len(directives) < 3:
        return b""
    first, second, last = directives[0], directives[1], directives[-1]
    negated = _NOT_DEFINED.fullmatch(first.rest) if first.name == b"if" else None
    macro = first.macro if first.name == b"ifndef" else negated and negated[1]
    if (second.name, second.macro) != (b"define", macro):
        return b""
    for directive, depth in zip(directives[:-1], depths_after(directives), strict=False):
        if depth == 0 or (depth == 1 and directive.name.startswith(b"el")):
            return b""
    return b"" if without_comments(text[: first.start] + text[last.end :]).strip() else second.macro
