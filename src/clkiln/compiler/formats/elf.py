"""Opens ELF files: AMD's code objects, cubins, zebins, and what CPU runtimes compile."""

import io
from typing import Any

MAGIC = b"\x7fELF"
WRITABLE, LOADED, EXECUTABLE = 1, 2, 4  # a section's flags


def open_elf(data: bytes) -> Any:
    """The `ELFFile` of pyelftools, which is slow to import and raises on a malformed file."""
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(data))


def offset_of(data: bytes, name: str) -> int | None:
    """Where in the file a symbol's data lies."""
    file = open_elf(data)
    for symbol in file.get_section_by_name(".symtab").get_symbol_by_name(name) or ():
        section = file.get_section(symbol["st_shndx"])
        return int(section["sh_offset"] + symbol["st_value"] - section["sh_addr"])
    return None
