"""The `#define` lines of a generated source, and those whose numbers are late values.

The line stays, and only its number gives way. So `#ifdef`, `#undef` and a later definition mean
what they meant, and a use that needs a constant is an error, as it is for a late `-D`.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from clkiln.bundle.model import LateValue

# Each line that looks like this counts, in a comment too. native/outlines.c finds the same.
_LINE = re.compile(rb"(?m)^([ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+)([\w.()+-]+)")


class Defined(NamedTuple):
    line: int
    name: str
    word: str  # with which its definition starts


class LateLine(NamedTuple):
    file: str
    place: int  # among the file's `Defined`
    value: LateValue

    @property
    def macro(self) -> str:
        return f"__clkiln_late_{self.value.name}"


def defined_in(text: bytes) -> list[Defined]:
    """Here and below, the text has Unix's line ends."""
    found, line, done = [], 1, 0
    for one in _LINE.finditer(text):
        line, done = line + text.count(b"\n", done, one.start()), one.start()
        found.append(Defined(line, one[2].decode(), one[3].decode()))
    return found


def outline_of(text: bytes) -> bytes:
    """Equal for the sources that differ only in those words."""
    return _LINE.sub(rb"\g<1>0", text)


def rewritten(text: bytes, lines: Sequence[LateLine], file: str) -> bytes:
    if not (macros := {one.place: one.macro.encode() for one in lines if one.file == file}):
        return text
    places = itertools.count()
    return _LINE.sub(lambda found: found[1] + macros.get(next(places), found[3]), text)
