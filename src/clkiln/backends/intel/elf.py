"""A zebin as sections, symbols and relocations, which can be changed and written again."""

import struct
from dataclasses import dataclass, field

from clkiln.compiler.errors import BuildError
from clkiln.compiler.formats.elf import MAGIC, open_elf

_SYMTAB, _STRTAB, _RELA, _NOBITS, _REL = 2, 3, 4, 8, 9
_HEADER, _SECTION = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_IDENTITY = MAGIC + b"\x02\x01\x01\x00"
_RELOCATABLE, _INTEL_GT = 1, 205


@dataclass(eq=False)
class ZebinSymbol:
    name: str
    info: int  # ELF's binding << 4 | type
    offset: int = 0
    size: int = 0


@dataclass(frozen=True)
class Relocation:
    offset: int
    type: int
    symbol: ZebinSymbol
    addend: int | None = None


@dataclass
class ZebinSection:
    name: str
    type: int
    flags: int
    data: bytes = b""  # zeros for NOBITS
    symbols: list[ZebinSymbol] = field(default_factory=list)
    relocations: list[Relocation] = field(default_factory=list)


@dataclass
class Binary:
    abi_version: int = 1
    sections: list[ZebinSection] = field(default_factory=list)
    undefined: list[ZebinSymbol] = field(default_factory=list)  # the runtime fills these in

    def section(self, name: str) -> ZebinSection | None:
        return next((section for section in self.sections if section.name == name), None)


def read(image: bytes) -> Binary:
    from elftools.common.exceptions import ELFError

    try:
        return _read(image)
    except (ELFError, LookupError, ValueError, OverflowError, struct.error) as error:
        raise BuildError(f"not a zebin: {error}") from None


def _read(image: bytes) -> Binary:
    from elftools.elf.enums import ENUM_SH_TYPE_BASE, ENUM_ST_INFO_BIND, ENUM_ST_INFO_TYPE
    from elftools.elf.relocation import RelocationSection
    from elftools.elf.sections import SymbolTableSection

    file = open_elf(image)
    listed = list(file.iter_sections())
    sections = {}
    for index, found in enumerate(listed):
        kind = int(ENUM_SH_TYPE_BASE.get(found["sh_type"], found["sh_type"]))
        if index and kind not in (_SYMTAB, _STRTAB, _REL, _RELA):
            sections[index] = ZebinSection(found.name, kind, found["sh_flags"], found.data())
    binary = Binary(file["e_ident"]["EI_ABIVERSION"], list(sections.values()))
    symbols = [ZebinSymbol("", 0)]
    for table in (found for found in listed if isinstance(found, SymbolTableSection)):
        for row in list(table.iter_symbols())[1:]:
            info = ENUM_ST_INFO_BIND[row["st_info"].bind] << 4
            info |= ENUM_ST_INFO_TYPE[row["st_info"].type]
            symbols.append(ZebinSymbol(row.name, info, row["st_value"], row["st_size"]))
            home = sections.get(row["st_shndx"])
            (home.symbols if home else binary.undefined).append(symbols[-1])
    for rows in (found for found in listed if isinstance(found, RelocationSection)):
        sections[rows["sh_info"]].relocations += [
            Relocation(
                row["r_offset"],
                row["r_info_type"],
                symbols[row["r_info_sym"]],
                row["r_addend"] if rows.is_RELA() else None,
            )
            for row in rows.iter_relocations()
        ]
    return binary


class _ElfWriter:
    def __init__(self) -> None:
        self.body = bytearray(_HEADER.size)
        self.names = bytearray(1)
        self.headers = [bytes(_SECTION.size)]

    def name(self, text: str) -> int:
        self.names += text.encode() + b"\0"
        return len(self.names) - len(text.encode()) - 1

    def add(self, section: ZebinSection, link: int = 0, info: int = 0, entry_size: int = 0) -> None:
        name = self.name(section.name)
        data = bytes(self.names) if section.type == _STRTAB else section.data
        self.body += bytes(-len(self.body) % 8)
        place = (len(self.body), len(data))
        self.body += data if section.type != _NOBITS else b""
        self.headers.append(
            _SECTION.pack(name, section.type, section.flags, 0, *place, link, info, 0, entry_size)
        )


def write(binary: Binary) -> bytes:
    """The same content always gives the same bytes, whatever the order that it was read in."""
    out = _ElfWriter()
    placed = [(0, symbol) for symbol in binary.undefined]
    for index, section in enumerate(binary.sections, 1):
        out.add(section)
        placed += [(index, symbol) for symbol in section.symbols]
    placed.sort(key=lambda row: (row[1].info >= 16, row[0], row[1].offset, row[1].name))
    numbers = {symbol: number for number, (_, symbol) in enumerate(placed, 1)}
    rows = [_SYMBOL.pack(out.name(s.name), s.info, 0, at, s.offset, s.size) for at, s in placed]
    symbol_table, late = len(out.headers), []
    for index, section in enumerate(binary.sections, 1):
        for kind, prefix, layout in ((_REL, ".rel", "<QII"), (_RELA, ".rela", "<QIIq")):
            entries = b"".join(
                struct.pack(layout, r.offset, r.type, numbers.get(r.symbol, 0), *_addend(r))
                for r in sorted(section.relocations, key=lambda r: r.offset)
                if (r.addend is None) == (kind == _REL)
            )
            if entries:
                table = ZebinSection(prefix + section.name, kind, 0, entries)
                late.append((table, symbol_table, index, struct.calcsize(layout)))
    first_global = 1 + sum(symbol.info < 16 for symbol in numbers)
    string_table = symbol_table + 1 + len(late)
    symbols = ZebinSection(".symtab", _SYMTAB, 0, bytes(_SYMBOL.size) + b"".join(rows))
    out.add(symbols, string_table, first_global, _SYMBOL.size)
    for arguments in late:
        out.add(*arguments)
    out.add(ZebinSection(".strtab", _STRTAB, 0))
    out.body += bytes(-len(out.body) % 8)
    out.body[: _HEADER.size] = _HEADER.pack(
        _IDENTITY + bytes([binary.abi_version]),
        *(_RELOCATABLE, _INTEL_GT, 1, 0, 0, len(out.body), 0, _HEADER.size, 0, 0),
        *(_SECTION.size, len(out.headers), string_table),
    )
    return bytes(out.body) + b"".join(out.headers)


def _addend(relocation: Relocation) -> list[int]:
    return [] if relocation.addend is None else [relocation.addend]
