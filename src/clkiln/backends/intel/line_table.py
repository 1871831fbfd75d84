"""Source lines from a zebin's DWARF, which has one sequence for each section of code."""

import io
import posixpath
from collections import defaultdict
from dataclasses import replace

from clkiln.backends.intel import elf
from clkiln.compiler.formats.elf import EXECUTABLE
from clkiln.compiler.listing.lines import Place
from clkiln.compiler.listing.reading import place

SECTION = ".debug_line"


def places(binary: elf.Binary) -> dict[str, dict[int, Place | None]]:
    """By section and offset, the line at which a run of instructions starts."""
    from elftools.common.utils import struct_parse
    from elftools.dwarf.lineprogram import LineProgram
    from elftools.dwarf.structs import DWARFStructs

    found: dict[str, dict[int, Place | None]] = defaultdict(dict)
    table = binary.section(SECTION)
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


def take_over(binary: elf.Binary, part: elf.Binary) -> None:
    """Appends the table of a build of some of its kernels, if they have the same code there."""
    theirs = part.section(SECTION)
    ours = {section.name: section.data for section in binary.sections}
    code = [section for section in part.sections if section.flags & EXECUTABLE]
    if not theirs or any(section.data != ours.get(section.name) for section in code):
        return
    if (table := binary.section(SECTION)) is None:
        binary.sections.append(table := elf.ZebinSection(SECTION, theirs.type, theirs.flags))
    for row in theirs.relocations:
        table.symbols.append(row.symbol)
        table.relocations.append(replace(row, offset=len(table.data) + row.offset))
    table.data += theirs.data


def _section_of(binary: elf.Binary, symbol: elf.ZebinSymbol) -> str:
    if binary.section(symbol.name):  # ocloc 22.43 files a section's symbol under another
        return symbol.name
    return next((one.name for one in binary.sections if symbol in one.symbols), symbol.name)
