"""Runs iga64, Intel's assembler and disassembler, on the code of one section."""

import re
from dataclasses import dataclass

from clkiln.backends.intel import ocloc, targets
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.work import Work

_PLACED = re.compile(r"/\* \[([0-9A-F]+)\] +\*/ (.*)")
_MESSAGE = re.compile(r"(?m)^line (\d+)\.(\d+): (error|warning): (.*)((?:\n(?!line \d).*){0,2})")
_REGISTERS = re.compile(r"\br(\d+)(?::(\d+)|\[([\d,-]+)\])?")
_ACCESSES = re.compile(r"// (d|s\d?)(-\w+)?:\{")
_WIDTH = 64  # bytes in the widest register


@dataclass(frozen=True)
class IgaInstruction:
    offset: int
    text: str
    labels: tuple[str, ...]
    # With a bit for each byte of each register; 0 unless asked for.
    reads: int = 0
    writes: int = 0

    @property
    def last_register(self) -> int:
        return ((self.reads | self.writes).bit_length() - 1) // _WIDTH


def register_count(accessed: int) -> int:
    size = -(-accessed.bit_length() // _WIDTH) * _WIDTH // 8
    registers = memoryview(accessed.to_bytes(size, "little")).cast("Q").tolist()
    return len(registers) - registers.count(0)


def _accessed(line: str, width: int) -> int:
    found = 0
    for first, count, ranges in _REGISTERS.findall(line):
        for register in range(int(first), int(first) + int(count or 1)):
            for part in (ranges or f"0-{width - 1}").split(","):
                low, _, high = part.partition("-")
                found |= (2 << int(high or low)) - (1 << int(low)) << register * _WIDTH
    return found


def _command(work: Work) -> list[str]:
    path = ocloc.locate("iga64")
    platform = targets.gpu_of(work.target.name).generation.assembler_platform
    if path is None:
        raise BuildError(ocloc.missing("iga64"))
    if not platform:
        raise BuildError(f"clkiln does not know the assembly language of {work.target.name}")
    return [path, "-p", platform]


def decode(work: Work, code: bytes, *, with_registers: bool = False) -> list[IgaInstruction]:
    command = [*_command(work), "-d", "-Xprint-pc", "-Xprint-hex-floats"]
    if with_registers:
        command.append("-Xprint-deps")
    outcome = work.attempt([*command, work.write("code.krn", code)], ocloc.environment())
    if outcome.status:
        raise BuildError(f"iga64 cannot disassemble for {work.target.name}: {outcome.log.strip()}")
    labels: list[str] = []
    instructions, accessed = [], {"s": 0, "d": 0}
    width = targets.gpu_of(work.target.name).generation.register_size
    for line in outcome.stdout.decode(errors="replace").splitlines():
        if placed := _PLACED.match(line):
            offset, text = int(placed[1], 16), placed[2].rstrip()
            instructions.append(IgaInstruction(offset, text, tuple(labels), *accessed.values()))
            labels, accessed = [], {"s": 0, "d": 0}
        elif access := _ACCESSES.match(line):
            accessed[access[1][0]] |= _accessed(line, width)
        elif line.endswith(":"):
            labels.append(line)
    # The entry that ends the list marks the end of the code, which can have a label too.
    return [*instructions, IgaInstruction(len(code), "", tuple(labels))]


def encode(work: Work, lines: list[str], first_line: int) -> tuple[bytes, list[Diagnostic]]:
    """The code and the warnings for lines that start at `first_line` of the user's file."""
    source = work.write("code.asm", "".join(f"{line}\n" for line in lines).encode())
    (work.folder / "code.krn").unlink(missing_ok=True)
    outcome = work.attempt([*_command(work), "-a", source, "-o", "code.krn"], ocloc.environment())
    found = [
        Diagnostic(kind, text, work.job.name, first_line + int(line) - 1, int(column), detail[1:])
        for line, column, kind, text, detail in _MESSAGE.findall(outcome.log.rstrip())
        if not text.startswith("implicit type")  # it says so of its own listing of a call
    ]
    if outcome.status:
        complaint = f"iga64 failed: {outcome.log.strip()}"
        errors = [diagnostic for diagnostic in found if diagnostic.severity == "error"]
        raise BuildError(*errors or [work.error(complaint, first_line)])
    return work.read("code.krn"), found
