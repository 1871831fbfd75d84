"""Builds a zebin from the text that the disassembler writes, edited or not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from clkiln.backends.intel import elf, iga, measure, targets, zebin
from clkiln.backends.intel.descriptor import Descriptor
from clkiln.backends.intel.disassembler import BINDINGS, ENTRIES, FORMAT, SYMBOL_KINDS
from clkiln.compiler.errors import BuildError
from clkiln.compiler.formats.elf import EXECUTABLE
from clkiln.compiler.work import Work

_NUMBER = r"(0x[0-9a-fA-F]{1,8}|0|[1-9]\d{0,8})"
_SYMBOL = rf"(\S+) ({'|'.join(SYMBOL_KINDS)}) ({'|'.join(BINDINGS)})"
# Each directive's operands, and how to say what they should be.
_OPERANDS = {
    ".zebin": (rf"{FORMAT} (\d)", f"{FORMAT} ABI-VERSION"),
    ".target": (r"(\S+)", "NAME"),
    ".extern": (_SYMBOL, "NAME KIND BINDING"),
    ".section": (rf"(\S+) {_NUMBER} {_NUMBER}", "NAME TYPE FLAGS"),
    ".symbol": (_SYMBOL, "NAME KIND BINDING"),
    ".end": (r"(\S+)", "NAME"),
    ".entry": (rf"({'|'.join(ENTRIES)})", " or ".join(ENTRIES)),
    ".reloc": (rf"(\S+) {_NUMBER} {_NUMBER}(?: (-?\d{{1,18}}))?", "SYMBOL TYPE OFFSET [ADDEND]"),
    ".exact": (r"([0-9a-f]{16}|[0-9a-f]{32}) ([0-9a-f]{16}|[0-9a-f]{32})", "ASSEMBLED ORIGINAL"),
    ".bytes": (r"((?:[0-9a-fA-F]{2} ?)+)", "pairs of hexadecimal digits"),
    ".zeros": (_NUMBER, "COUNT"),
    ".padding": (_NUMBER, "COUNT"),
}
_COMMENT = re.compile(r"(?m)^(\s*?\.info .*)|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LABELS = re.compile(r"\s*(\w+\s*:\s*)*")
_ALIGNMENT = 64  # of the places where a thread can start, and of a section's size
_UNCOMPACTED = 16


@dataclass(frozen=True)
class _AssemblyLine:
    number: int
    directive: str  # empty for iga64's lines
    text: str
    operands: tuple[str, ...] = ()

    @property
    def is_instruction(self) -> bool:
        return not (self.directive or _LABELS.fullmatch(self.text))


@dataclass
class _Assembly:
    work: Work
    descriptor: Descriptor
    binary: elf.Binary = field(default_factory=elf.Binary)
    # Resolved last, since a symbol may be defined further down.
    references: list[tuple[elf.ZebinSection, _AssemblyLine, int]] = field(default_factory=list)
    size: int = 0

    def add(self, lines: Sequence[_AssemblyLine]) -> None:
        name, kind, flags = lines[0].operands
        if self.binary.section(name):
            raise _error(self.work, lines[0], f"the section {name} is defined twice")
        section = elf.ZebinSection(name, int(kind, 0), int(flags, 0))
        self.binary.sections.append(section)
        lay_out = self._code if section.flags & EXECUTABLE else self._data
        for line, offset in zip(lines, lay_out(section, lines), strict=True):
            self._mark(section, line, offset)

    def _code(self, section: elf.ZebinSection, lines: Sequence[_AssemblyLine]) -> list[int]:
        """Fills the section, and gives each line's offset."""
        self._allow(lines, "", ".symbol", ".end", ".entry", ".reloc", ".exact", ".padding")
        written = [line for line in lines if line.is_instruction]
        text = ["" if line.directive else line.text for line in lines]
        code, warnings = iga.encode(self.work, text, lines[0].number) if written else (b"", [])
        self.work.warn(warnings)
        decoded = iga.decode(self.work, code, with_registers=True) if code else []
        if len(decoded[:-1]) != len(written):
            raise _error(self.work, lines[0], "write each instruction on a line of its own")
        for line, instruction in zip(written, decoded, strict=False):
            self.descriptor.check_register(section.name, instruction.last_register, line.number)
        starts, offsets, index = [found.offset for found in decoded] or [0], [], 0
        for line in lines:
            offsets.append(starts[index])
            length = starts[index + 1] - starts[index] if index < len(written) else 0
            if line.directive == ".reloc" and length != _UNCOMPACTED:
                raise _error(self.work, line, ".reloc needs an instruction that is not compacted")
            if line.directive == ".exact":
                start, (assembled, original) = offsets[-1], map(bytes.fromhex, line.operands)
                if code[start : start + length] == assembled and len(original) == length:
                    code = code[:start] + original + code[start + length :]
            index += line.is_instruction
        code += b"".join(self._zeros(line) for line in lines if line.directive == ".padding")
        section.data = code + bytes(-len(code) % _ALIGNMENT)
        return offsets

    def _data(self, section: elf.ZebinSection, lines: Sequence[_AssemblyLine]) -> list[int]:
        if section.name == zebin.INFO_SECTION:
            self._allow(lines, ".info")
        else:
            self._allow(lines, ".symbol", ".end", ".reloc", ".bytes", ".zeros")
        data, offsets = bytearray(), []
        for line in lines:
            offsets.append(len(data))
            if line.directive == ".bytes":
                data += bytes.fromhex(line.operands[0])
            elif line.directive == ".zeros":
                data += self._zeros(line)
        section.data = bytes(data)
        return offsets

    def _zeros(self, line: _AssemblyLine) -> bytes:
        self.size += int(line.operands[0], 0)
        if self.size > self.work.job.limits.image_size:
            raise self.work.job.limits.image_too_large(f"{self.work.job.name}:{line.number}")
        return bytes(int(line.operands[0], 0))

    def _allow(self, lines: Sequence[_AssemblyLine], *directives: str) -> None:
        for line in lines[1:]:
            if line.directive not in directives and line.text.strip():
                what = line.directive or "an instruction"
                raise _error(self.work, line, f"{what} cannot be in {lines[0].operands[0]}")

    def _mark(self, section: elf.ZebinSection, line: _AssemblyLine, offset: int) -> None:
        if line.directive == ".symbol":
            section.symbols.append(_symbol(line, offset))
        elif line.directive == ".end":
            name = line.operands[0]
            symbol = next((s for s in reversed(section.symbols) if s.name == name), None)
            if symbol is None:
                raise _error(self.work, line, f"no .symbol {name} comes before this in its section")
            symbol.size = offset - symbol.offset
        elif line.directive == ".reloc":
            self.references.append((section, line, offset))
        elif line.directive == ".entry":
            if offset % _ALIGNMENT:
                message = f"an entry must be at a multiple of {_ALIGNMENT} bytes, and this is at "
                raise _error(self.work, line, f"{message}{offset}; add nop before it")
            self.descriptor.move_entry(section.name, line.operands[0], offset, line.number)

    def link(self) -> bytes:
        defined = [symbol for section in self.binary.sections for symbol in section.symbols]
        symbols = {symbol.name: symbol for symbol in (*self.binary.undefined, *defined)}
        for section, line, offset in self.references:
            name, kind, within, addend = line.operands
            place = offset + int(within, 0)
            if name not in symbols:
                raise _error(self.work, line, f"undefined symbol {name!r}")
            if place + 4 > len(section.data):
                raise _error(self.work, line, "the relocation is past the end of its section")
            relocation = elf.Relocation(
                place, int(kind, 0), symbols[name], int(addend) if addend else None
            )
            section.relocations.append(relocation)
        info = self.binary.section(zebin.INFO_SECTION)
        assert info
        info.data = self.descriptor.finish([section.name for section in self.binary.sections])
        return elf.write(self.binary)


def stated_target(text: bytes) -> str | None:
    stated = re.search(rb"(?m)^\s*?\.target[ \t]+(intel-[\w-]+)", text)
    return targets.target_name(targets.gpu_of(stated[1].decode())) if stated else None


def assemble(work: Work, text: bytes) -> bytes:
    source = _COMMENT.sub(_blank, text.decode(errors="replace").replace("\r\n", "\n"))
    parts: list[list[_AssemblyLine]] = [[]]
    for number, written in enumerate(source.split("\n"), 1):
        line = _parse(work, number, written)
        if line.directive == ".section":
            parts.append([])
        parts[-1].append(line)
    info = {line.number: line.text for part in parts for line in part if line.directive == ".info"}
    assembly = _Assembly(work, Descriptor(work.job.name, info))
    for line in parts[0]:
        if line.directive == ".zebin":
            assembly.binary.abi_version = int(line.operands[0])
        elif line.directive == ".extern":
            assembly.binary.undefined.append(_symbol(line, 0))
        elif line.directive != ".target" and line.text.strip():
            raise _error(work, line, "this must be inside a .section")
    for part in parts[1:]:
        assembly.add(part)
    image = assembly.link()
    try:
        zebin.kernels(image), measure.resources(image)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
        message = f"the .info lines do not describe kernels: {cause}"
        raise BuildError(work.error(message, min(info))) from None
    return image


def _blank(comment: re.Match[str]) -> str:
    """Keeps every line and column where it is."""
    return comment[1] or re.sub(r"[^\n]", " ", comment[0])


def _parse(work: Work, number: int, text: str) -> _AssemblyLine:
    if not text.lstrip().startswith("."):
        return _AssemblyLine(number, "", text)
    directive, *words = text.split()
    line = _AssemblyLine(number, directive, text)
    if directive == ".info":
        return _AssemblyLine(number, directive, text.lstrip()[len(".info ") :])
    if directive not in _OPERANDS:
        raise _error(work, line, f"unknown directive {directive}")
    pattern, usage = _OPERANDS[directive]
    if not (operands := re.fullmatch(pattern, " ".join(words))):
        raise _error(work, line, f"{directive} takes {usage}")
    return _AssemblyLine(number, directive, text, operands.groups(""))


def _symbol(line: _AssemblyLine, offset: int) -> elf.ZebinSymbol:
    name, kind, binding = line.operands
    return elf.ZebinSymbol(name, BINDINGS.index(binding) << 4 | SYMBOL_KINDS.index(kind), offset)


def _error(work: Work, line: _AssemblyLine, message: str) -> BuildError:
    return BuildError(work.error(message, line.number))
