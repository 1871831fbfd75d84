"""A whole zebin as text: iga64's instructions, and directives for all that surrounds them.

Everything that points into the code is written at the place that it points to, so it follows an
edit. docs/assembly.md describes the directives.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from clkiln.backends.intel import elf, iga, line_table, zebin
from clkiln.compiler.errors import BuildError
from clkiln.compiler.formats.elf import EXECUTABLE
from clkiln.compiler.listing.lines import Place
from clkiln.compiler.work import Work
from clkiln.text import printable

ASSEMBLY = "asm"
FORMAT = 1
# The keys of a kernel's `execution_env` that hold a place in its code.
ENTRIES = (
    "actual_kernel_start_offset",
    "offset_to_skip_per_thread_data_load",
    "offset_to_skip_set_ffid_gp",
)
SYMBOL_KINDS = ("none", "object", "function", "section", "file")
BINDINGS = ("local", "global", "weak")

_BYTES_IN_A_LINE = 32


def disassemble(work: Work, image: bytes) -> bytes:
    binary = elf.read(image)
    kernels = zebin.parse_info((binary.section(zebin.INFO_SECTION) or binary.sections[0]).data)
    settings = {
        zebin.CODE_PREFIX + row["name"]: row["execution_env"] for row in kernels.get("kernels", ())
    }
    lines = [f".zebin {FORMAT} {binary.abi_version}", f".target {work.target.name}"]
    lines += [f".extern {_describe(symbol)}" for symbol in binary.undefined]
    places = line_table.places(binary)
    for section in binary.sections:
        if section.name.startswith(".debug_"):  # an edit would make it wrong
            continue
        lines += ["", f".section {section.name} {section.type:#x} {section.flags:#x}"]
        if section.flags & EXECUTABLE:
            lines += _code(work, section, settings.get(section.name, {}), places[section.name])
        elif section.name == zebin.INFO_SECTION:
            lines += [f".info {line}" for line in section.data.decode().splitlines()]
        else:
            lines += _data(section)
    return "".join(f"{line}\n" for line in lines).encode()


def _describe(symbol: elf.ZebinSymbol) -> str:
    return f"{symbol.name} {SYMBOL_KINDS[symbol.info & 15]} {BINDINGS[symbol.info >> 4]}"


def _marks(section: elf.ZebinSection, places: list[int] | None = None) -> dict[int, list[str]]:
    """The directives by offset. A relocation goes before the one of `places` that holds it."""
    marks = defaultdict(list)
    named = [symbol for symbol in section.symbols if symbol.name]
    for symbol in reversed(named):
        if symbol.size:
            marks[symbol.offset + symbol.size].append(f".end {symbol.name}")
    for symbol in named:
        marks[symbol.offset].append(f".symbol {_describe(symbol)}")
    for row in section.relocations:
        place = places[bisect_right(places, row.offset) - 1] if places else row.offset
        addend = "" if row.addend is None else f" {row.addend}"
        marks[place].append(f".reloc {row.symbol.name} {row.type} {row.offset - place}{addend}")
    return marks


def _code(
    work: Work, section: elf.ZebinSection, settings: dict[str, Any], places: dict[int, Place | None]
) -> Iterator[str]:
    size = zebin.code_size(section)
    instructions = iga.decode(work, section.data[:size]) if size else []
    marks = _marks(section, [instruction.offset for instruction in instructions])
    for key in ENTRIES:
        if key in settings:
            marks[int(settings[key])].insert(0, f".entry {key}")
    for offset, directive in _unprinted_bits(work, section.data[:size], instructions):
        marks[offset].append(directive)
    shown = None
    for instruction in instructions:
        yield from instruction.labels
        if instruction.text and shown != (shown := places.get(instruction.offset, shown)):
            yield f"// line {shown.line} of {printable(shown.file)}" if shown else "// line 0 of -"
        yield from marks.get(instruction.offset, ())
        yield from filter(None, [instruction.text])
    yield f".padding {len(section.data) - size}"


def _unprinted_bits(
    work: Work, code: bytes, instructions: list[iga.IgaInstruction]
) -> Iterator[tuple[int, str]]:
    """`.exact` directives for the bits that, before Xe, iga64 neither prints nor sets."""
    lines = [line for found in instructions for line in (*found.labels, found.text)]
    try:
        again, _ = iga.encode(work, lines, 1)
    except BuildError:  # the listing can still be read
        return
    for this, following in pairwise(instructions if len(again) == len(code) else ()):
        span = slice(this.offset, following.offset)
        if again[span] != code[span]:
            yield this.offset, f".exact {again[span].hex()} {code[span].hex()}"


def _data(section: elf.ZebinSection) -> Iterator[str]:
    marks, size = _marks(section), len(section.data)
    for start, end in pairwise([*sorted({0, size, *marks}), size]):
        yield from marks.get(start, ())
        run = section.data[start:end]
        if run and not any(run):
            yield f".zeros {len(run)}"
            continue
        for position in range(0, len(run), _BYTES_IN_A_LINE):
            yield f".bytes {run[position : position + _BYTES_IN_A_LINE].hex(' ', -4)}"
