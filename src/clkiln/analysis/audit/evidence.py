"""What the readers of each format collect from one image."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from clkiln.obfuscation.vocabulary import is_reserved

WORD = re.compile(r"[^\W\d]\w*")
# Compilers make these up, alone or as the suffix of a kernel's name.
_GENERATED = re.compile(
    r"_|__\w*|_(pocl|cl|spirv|OCL|ocl)_\w*|pocl\w*|_entry|_DYNAMIC|str|kd|anon|const|vprintf|gVar"
    r"|struct(type)?|union|(dev|opencl)_(image|sampler)\w*_t|L?BB\d+_\d+|\w+_param_\d+"
)
_FILE_NAME = re.compile(r".*[/\\].*\w{2}.*|.+\.(cl|h|inc|clh|c)")


class Kind(StrEnum):
    """From the most that an image can give away to the least."""

    SOURCE = "source"
    OBFUSCATED_SOURCE = "obfuscated-source"
    COMMENTS = "comments"
    NAMES = "names"
    PATHS = "paths"
    OPTIONS = "options"
    WORDS = "words"
    DEBUG = "debug"
    IR = "ir"
    CODE = "code"
    INTERFACE = "interface"
    ENCRYPTED = "encrypted"


@dataclass
class Evidence:
    kernels: frozenset[str]
    source_words: frozenset[str] = frozenset()
    # By kind, description and place. The inner dictionary is an ordered set.
    found: dict[tuple[Kind, str, str], dict[str, None]] = field(default_factory=dict)
    # Bytes that no format accounts for, by place: any word of the source in them is a leak.
    unexplained: list[tuple[str, bytes]] = field(default_factory=list)
    # Everything that was unpacked or decoded on the way.
    layers: list[tuple[str, bytes]] = field(default_factory=list)

    def note(self, kind: Kind, what: str, where: str, items: Iterable[str] = ()) -> None:
        self.found.setdefault((kind, what, where), {}).update(dict.fromkeys(items))

    def note_any(self, kind: Kind, what: str, where: str, items: Iterable[str]) -> None:
        if listed := list(items):
            self.note(kind, what, where, listed)

    def note_names(self, what: str, where: str, spellings: Iterable[str]) -> None:
        """Notes the parts of symbols, or of type names, that the program's author chose."""
        names = (name for spelling in spellings for name in self.own_names(spelling))
        self.note_any(Kind.NAMES, what, where, names)

    def note_debug_strings(self, where: str, strings: Iterable[str]) -> None:
        theirs = [text for text in strings if not text.startswith(("clang", "lgenfe", "spirv"))]
        self.note_any(Kind.PATHS, "file names", where, filter(_FILE_NAME.fullmatch, theirs))
        self.note_names("names in debug data", where, filter(WORD.fullmatch, theirs))

    def own_names(self, spelling: str) -> list[str]:
        dotted = re.sub(r"_\$_(?!_cuda)", ".", spelling)  # as PTX spells a dot
        parts = re.findall(r"(?<!\w)[^\W\d]\w*", dotted)
        return list(filter(self._is_own, map(demangled, parts)))

    def _is_own(self, word: str) -> bool:
        if word in self.kernels or is_reserved(word):
            return False
        return not _GENERATED.fullmatch(word) or (word[:2] == "__" and word in self.source_words)

    def has(self, kind: Kind) -> bool:
        return any(key[0] == kind for key in self.found)


def demangled(symbol: str) -> str:
    mangled = re.match(r"_Z[ZL]*(\d{1,4})", symbol)
    return symbol[mangled.end() :][: int(mangled[1])] if mangled else symbol


def inside(where: str, part: str) -> str:
    return f"{where} > {part}" if where else part


def terminated_strings(data: bytes) -> list[str]:
    """The C strings in binary data."""
    runs = re.findall(rb"([ -~\xc2-\xf4\x80-\xbf]{3,})(\0?)", data)
    return [text.decode(errors="ignore") for text, ending in runs if ending]
