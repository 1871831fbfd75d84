"""Source lines from a zebin's DWARF, which has one sequence for each section of code."""

import io
import posixpath
from collections import defaultdict

from clkiln.backends.intel import elf
from clkiln.compiler.listing.lines import Place
from clkiln.compiler.listing.reading import place


def places(binary: elf.Binary) -> dict[str, dict[int, Place | None]]:
    """By section and offset, the line at which a run of instructions starts."""
    from elftools.common.utils import struct_parse
    from elftools.dwarf.lineprogram import LineProgram
    from elftools.dwarf.structs import DWARFStructs

    found: dict[str, dict[int, Place | None]] = defaultdict(dict)
    table = binary.section(".debug_line")
    if table is None:
        return found
    structs, stream = DWARFStructs(True, 32, 8), io.BytesIO(table.data)
    # Each sequence sets its address once, to the start of its section.
    starts = iter(sorted(table.relocations, key=lambda row: row.offset))
    position = 0
    while position < len(table.data):
        header = struct_parse(structs.Dwarf_lineprog_header, stream, position)
        position += header["unit_length"] + 4
        folders = [b"", *header["include_directory"]]
        files = [
            posixpath.join(folders[file.dir_index], file.name) for file in header["file_entry"]
        ]
        start = None
        for entry in LineProgram(header, stream, structs, stream.tell(), position).get_entries():
            if (row := entry.state) and (start := start or next(starts, None)):
                offset = start.symbol.offset + (start.addend or 0) + row.address
                name = files[row.file - 1].decode(errors="replace")
                found[_section_of(binary, start.symbol)][offset] = place(name, row.line)
                start = None if row.end_sequence else start
    return found


def _section_of(binary: elf.Binary, symbol: elf.ZebinSymbol) -> str:
    return next((one.name for one in binary.sections if symbol in one.symbols), symbol.name)
