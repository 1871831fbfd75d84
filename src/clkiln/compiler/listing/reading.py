"""What the readers share."""

import functools
import posixpath
import re
from collections.abc import Callable

from clkiln.compiler.listing.lines import Place

_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_FILE = re.compile(rf"(?m)^\s*\.file\s+(\d+)\s+{_QUOTED}(?:[ \t]+{_QUOTED})?")
_LOC = re.compile(r"\s*\.loc\s+(\d{1,9})\s+(\d{1,9})")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")


def classifier(default: str, **patterns: str) -> Callable[[str], str]:
    """Gives an opcode the first category whose pattern matches its start."""
    compiled = {category: re.compile(pattern) for category, pattern in patterns.items()}

    @functools.lru_cache(4096)
    def category_of(opcode: str) -> str:
        return next((name for name, pattern in compiled.items() if pattern.match(opcode)), default)

    return category_of


@functools.lru_cache(4096)
def place(file: str, line: int) -> Place | None:
    """Compilers give line 0 to code that comes from no line."""
    return Place(posixpath.normpath(file), line) if file and line else None


def unescaped(text: str) -> str:
    """An assembler's string, in which bytes beyond ASCII are octal."""
    data = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if m[1][1:] else m[1], text.encode())
    return data.decode(errors="replace")


class Locations:
    """Follows the `.file` and `.loc` directives of an assembly text."""

    def __init__(self, text: str) -> None:
        self._files = {
            number: posixpath.join(unescaped(folder), unescaped(name)).rstrip("/")
            for number, folder, name in _FILE.findall(text)
        }
        self.current: Place | None = None

    def follow(self, line: str) -> None:
        if found := _LOC.match(line):
            self.current = place(self._files.get(found[1], ""), int(found[2]))
