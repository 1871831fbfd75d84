"""The registers that hold a value at each instruction, by data flow over a listing's blocks.

A write is taken to end a value's life, though lanes that are switched off keep theirs.
"""

from collections.abc import Sequence

from clkiln.backends.intel import dialect, elf, iga, zebin
from clkiln.compiler.listing.flow import blocks_of
from clkiln.compiler.listing.lines import Listing
from clkiln.compiler.work import Work


def annotate(work: Work, image: bytes, listing: Listing) -> None:
    binary = elf.read(image)
    for function in listing.functions:
        if section := binary.section(zebin.CODE_PREFIX + function):
            _annotate(listing, function, _decoded(work, section))


def most_live(work: Work, section: elf.ZebinSection) -> int:
    instructions = _decoded(work, section)
    lines = [line for found in instructions for line in (*found.labels, found.text)]
    listing = Listing("", dialect.read("\n".join([".section .text.kernel", *lines])))
    _annotate(listing, "kernel", instructions)
    return max(line.live or 0 for line in listing.lines)


def _decoded(work: Work, section: elf.ZebinSection) -> list[iga.IgaInstruction]:
    return iga.decode(work, section.data[: zebin.code_size(section)], with_registers=True)


def _annotate(listing: Listing, function: str, instructions: Sequence[iga.IgaInstruction]) -> None:
    indices = [index for index in listing.functions[function] if listing.lines[index].opcode]
    at = dict(zip(indices, instructions, strict=False))
    blocks = blocks_of(listing, function)
    live_in = [0] * len(blocks)
    before: dict[int, int] = {}
    settled = None
    while settled != (settled := live_in.copy()):
        for block in reversed(blocks):
            live = 0
            for successor in block.successors:
                live |= live_in[successor]
            for index in filter(at.__contains__, range(block.last, block.first - 1, -1)):
                before[index] = live = live & ~at[index].writes | at[index].reads
            live_in[block.index] = live
    for index, live in before.items():
        listing.lines[index].live = iga.register_count(live)
