"""A code object's instructions, as LLVM's disassembler reads them, cut into functions."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from clkiln.backends.amd import code_object, modes, operands
from clkiln.backends.amd.targets import PROCESSORS
from clkiln.compiler import clang
from clkiln.compiler.work import Work

PADDING = ("s_nop 0", "s_code_end")

_INSTRUCTION = re.compile(r"\t(.*?) *// ([0-9A-F]+): ((?:[0-9A-F]{8} ?)+)")
_PLACE = re.compile(r"; (.*):(\d+)")
_BRANCH = re.compile(r"(s_branch|s_cbranch_(?!join)\w+|s_call_b64 \S+,) \S+")
_ADDITION = re.compile(r"s_add(c|_co|_co_ci)?_u32 s(\d+), s\2, ")
_PROGRAM_COUNTER = re.compile(r"s_getpc_b64 s\[(\d+):(\d+)\]")
_ADDRESS_SEQUENCE = 8  # hazards put waits between the three instructions that form an address


@dataclass(slots=True)
class Instruction:
    address: int
    text: str
    words: list[int]
    place: tuple[str, int] | None
    # The address that the last operand stands for, and what turns a label there into the operand.
    target: int | None = None
    relocation: str = ""


@dataclass
class Function:
    name: str
    start: int
    instructions: list[Instruction] = field(default_factory=list)
    callees: set[int] = field(default_factory=set)

    @property
    def size(self) -> int:
        """The code's size in bytes, without the padding that follows."""
        last = next((i for i in reversed(self.instructions) if i.text not in PADDING), None)
        return last.address + 4 * len(last.words) - self.start if last else 0


def functions(work: Work, elf: bytes) -> dict[int, Function]:
    """The object's functions by address. One without a symbol is found through its callers."""
    instructions = list(_instructions(work, elf))
    for index, instruction in enumerate(instructions):
        if _BRANCH.fullmatch(instruction.text):
            instruction.target = instruction.address + 4 + 4 * _signed(instruction.words[0], 16)
        elif pair := _PROGRAM_COUNTER.fullmatch(instruction.text):
            following = instructions[index + 1 : index + _ADDRESS_SEQUENCE]
            _resolve_address(instruction.address + 4, pair.groups(), following)
    names = _function_names(elf, instructions)
    found = {start: Function(names[start], start) for start in sorted(names)}
    starts = list(found)
    for instruction in instructions:
        function = found[starts[bisect.bisect(starts, instruction.address) - 1]]
        function.instructions.append(instruction)
        if instruction.target in found:
            function.callees.add(instruction.target)
    return found


def with_callees(function: Function, every: dict[int, Function]) -> list[Function]:
    starts = [function.start]
    for start in starts:
        starts += every[start].callees.difference(starts)
    return [every[start] for start in starts]


def registers_used(function: Function, every: dict[int, Function]) -> dict[str, int]:
    """How many registers of each bank a function and its callees use."""
    reached = with_callees(function, every)
    return operands.counts(one.text for part in reached for one in part.instructions)


def objdump(work: Work, elf: bytes, *flags: str) -> str:
    tool, file = clang.llvm_tool(22, "llvm-objdump"), work.write("listed.co", elf)
    if any(note[".wavefront_size"] == 64 for note in code_object.kernel_notes(elf)):
        flags = (*flags, f"--mattr=+{modes.WAVE64}")
    return work.run([tool, *flags, file], parse=lambda log: []).decode(errors="replace")


def _instructions(work: Work, elf: bytes) -> Iterator[Instruction]:
    if not PROCESSORS[work.target.name].loadable:  # LLVM cannot disassemble for these
        return
    flags = ("--disassemble", "--disassemble-zeroes", "--line-numbers", "--no-debuginfod")
    place = None
    for line in objdump(work, elf, *flags).split("\n"):
        if found := _INSTRUCTION.match(line):
            words = [int(word, 16) for word in found[3].split()]
            yield Instruction(int(found[2], 16), found[1], words, place)
        elif found := _PLACE.fullmatch(line):
            place = found[1], int(found[2])
        elif line.endswith(">:"):
            place = None


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def _resolve_address(base: int, pair: tuple[str, ...], following: list[Instruction]) -> None:
    """Finds the address that code forms by adding two 32-bit literals to the program counter."""
    halves: dict[str, Instruction] = {}
    for instruction in following:
        if (addition := _ADDITION.match(instruction.text)) and len(instruction.words) == 2:
            halves.setdefault(addition[2], instruction)
    if all(register in halves for register in pair):
        low, high = (halves[register] for register in pair)
        target = base + _signed(high.words[1] << 32 | low.words[1], 64)
        for half, name in ((low, "lo"), (high, "hi")):
            half.target, half.relocation = target, f"@rel32@{name}+{half.address + 4 - base}"


def _function_names(elf: bytes, instructions: list[Instruction]) -> dict[int, str]:
    if not instructions:
        return {}
    addresses = {instruction.address for instruction in instructions}
    labels = [s for s in code_object.symbols(elf) if s.section.startswith(".text") and s.name]
    symbols = [s for s in labels if s.address in addresses and (s.is_function or s.is_global)]
    unnamed = {instructions[0].address} | {
        instruction.target
        for instruction in instructions
        if (instruction.relocation or instruction.text.startswith("s_call"))
        and instruction.target in addresses
        and not any(0 <= instruction.target - s.address < s.size for s in symbols)
    }
    labelled = {label.address: label.name for label in labels}
    names = {start: labelled.get(start, f"function_{start:x}") for start in unnamed}
    return names | {symbol.address: symbol.name for symbol in symbols}
