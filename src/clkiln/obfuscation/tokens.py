"""Source as clang's lexer sees it, in every `#if` branch, grouped into logical lines."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clkiln.compiler import clang
from clkiln.compiler.errors import BuildError
from clkiln.compiler.source import Reader
from clkiln.obfuscation.vocabulary import LLVM
from clkiln.toolchain.errors import LimitExceeded
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Command, wait_within

_RECORD = re.compile(r"(\w+) '(.*?)'\t(?: \[\w+\])*(?: \[UnClean='.*'\])?", re.DOTALL)
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}", "%:": "#", "%:%:": "##"}
_WHITESPACE = " \t\r\n\f\v\0"
_NAME = re.compile(r"(?![0-9])[\w$\\\x80-\U0010ffff]+")
_PROSE_PRAGMAS = ("message", "region", "endregion", "mark")


class Token(NamedTuple):
    text: str
    spaced: bool  # whether white space or a comment comes before it
    line: int  # counted from the top of the text, whatever #line says


@dataclass(slots=True)
class LogicalLine:
    directive: str  # empty for code; a directive's tokens start after its name
    number: int
    tokens: list[Token] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [_DIGRAPHS.get(token.text, token.text) for token in self.tokens]

    @property
    def message(self) -> str:
        return "".join(" " * token.spaced + token.text for token in self.tokens).strip()


def is_name(word: str) -> bool:
    return word.isidentifier() or bool(_NAME.fullmatch(word))


def read_lines(
    text: bytes, reader: Reader, label: str, check_time: Callable[[], None]
) -> list[LogicalLine]:
    """Without comments, and without the prose and dead code that act as comments."""
    lines = filter(None, map(_line, _logical_lines(_raw_tokens(text, reader, label, check_time))))
    return list(_outside_if_zero(lines))


def _raw_tokens(
    text: bytes, reader: Reader, label: str, check_time: Callable[[], None]
) -> Iterator[tuple[str, str, int]]:
    name = os.urandom(6).hex()  # ends each record, so the source must not be able to spell it
    ending = f"\tLoc=<{name}:"
    command: Command = [
        clang.llvm_tool(LLVM, "clang"),
        "-cc1",
        "-x",
        "cl",
        "-dump-raw-tokens",
        name,
    ]
    with scratch_folder() as folder:
        Path(folder, name).write_bytes(text)
        # Into a file: clang does not buffer this output, and a pipe would wake us for each word.
        with Path(folder, "tokens").open("w+", -1, "utf-8", "surrogateescape", "\n") as dump:
            streams = {"stdin": subprocess.DEVNULL, "stderr": dump}
            with reader.supervisor.spawn(command, cwd=folder, env={}, **streams) as child:
                try:
                    wait_within(child, reader.limits.include_budget(), "clang")
                except LimitExceeded:
                    raise reader.limits.reading_too_slow(label) from None
            if child.returncode:
                raise BuildError("clang cannot split the source into tokens")
            dump.seek(0)
            pieces = []
            for row in dump:
                check_time()
                head, ended, place = row.partition(ending)
                pieces.append(head)
                if ended:
                    record = _RECORD.fullmatch("".join(pieces))
                    assert record
                    yield record[1], record[2], int(place.partition(":")[0])
                    pieces.clear()


def _logical_lines(raw: Iterable[tuple[str, str, int]]) -> Iterator[list[Token]]:
    tokens: list[Token] = []
    spaced = True
    for kind, text, line in raw:
        if kind == "comment":
            spaced = True
        elif text.strip(_WHITESPACE):
            tokens.append(Token(sys.intern(text), spaced, line))
            spaced = False
        else:
            spaced = True
            if tokens and ("\n" in text or "\r" in text):
                yield tokens
                tokens = []
    if tokens:
        yield tokens


def _line(tokens: list[Token]) -> LogicalLine | None:
    if tokens[0].text not in ("#", "%:"):
        return LogicalLine("", tokens[0].line, tokens)
    words = [token.text for token in tokens[1:3]]
    if not words or (words[0] == "pragma" and words[-1] in _PROSE_PRAGMAS):
        return None
    if words[0].isdigit():  # a line marker, as in the output of a preprocessor
        return LogicalLine("line", tokens[0].line, tokens[1:3])
    return LogicalLine(words[0], tokens[0].line, tokens[2:])


def _outside_if_zero(lines: Iterable[LogicalLine]) -> Iterator[LogicalLine]:
    depth = 0
    for line in lines:
        if depth == 1 and line.directive.startswith(("el", "endif")):
            depth = 0
        if depth:
            depth += line.directive.startswith("if") - (line.directive == "endif")
            continue
        yield line
        if line.directive in ("if", "elif") and line.words == ["0"]:
            depth = 1
