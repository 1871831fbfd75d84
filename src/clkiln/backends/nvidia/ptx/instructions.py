"""PTX's instructions, as LLVM or a person lays them out, and where their results go."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

_FUNCTION_END = re.compile(rb"(?m)(?<=^}\n)")
_NAME = re.compile(rb"[%$A-Za-z_][\w$]*")
_NO_RESULT = (b"st.", b"red.", b"sust.")


class PtxInstruction(NamedTuple):
    guard: bytes  # such as `@%p1 `
    opcode: bytes
    operands: list[bytes]  # a vector in braces is one

    def __bytes__(self) -> bytes:
        return b"%s%s \t%s;" % (self.guard, self.opcode, b", ".join(self.operands))


@functools.cache
def _statement(opcode: bytes) -> re.Pattern[bytes]:
    start, guard = rb"(?m)(?:^|(?<=[;{}:]))([ \t]*)", rb"(@!?[\w%$]+\s+)?"
    return re.compile(start + guard + rb'(%s)\s+([^;"]*);' % opcode)


def _parsed(found: re.Match[bytes]) -> PtxInstruction:
    operands = re.findall(rb"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*", found[4])
    return PtxInstruction(found[2] or b"", found[3], [operand.strip() for operand in operands])


class FunctionText:
    """The text of one, with whatever stands before it."""

    def __init__(self, text: bytes) -> None:
        self._text = text

    @functools.cached_property
    def _instructions(self) -> list[PtxInstruction]:
        return list(map(_parsed, _statement(rb"[a-z][\w.:]*").finditer(self._text)))

    @functools.cached_property
    def opcodes(self) -> set[bytes]:
        return {one.opcode for one in self._instructions}

    @functools.cached_property
    def writers(self) -> dict[bytes, list[PtxInstruction]]:
        """By register."""
        writers = defaultdict(list)
        for one in self._instructions:
            if one.operands and not one.opcode.startswith(_NO_RESULT):
                for name in _NAME.findall(one.operands[0]):
                    writers[name].append(one)
        return writers

    @functools.cached_property
    def _readers(self) -> dict[bytes, list[PtxInstruction]]:
        readers = defaultdict(list)
        for one in self._instructions:
            sources = one.operands[not one.opcode.startswith(_NO_RESULT) :]
            for name in _NAME.findall(b" ".join(sources)):
                readers[name].append(one)
        return readers

    def final_readers(
        self, register: bytes, copies: Callable[[PtxInstruction], object]
    ) -> set[bytes]:
        """The opcodes that read a register, directly or through instructions that copy it."""
        pending, seen, found = [register], {register}, set()
        while pending:
            for reader in self._readers[pending.pop()]:
                if not copies(reader):
                    found.add(reader.opcode)
                    continue
                fresh = set(_NAME.findall(reader.operands[0])) - seen
                seen |= fresh
                pending += fresh
        return found


def replace(
    text: bytes, opcode: bytes, rule: Callable[[PtxInstruction, FunctionText], list[bytes] | None]
) -> bytes:
    """Replaces each instruction that matches the pattern `opcode` by what a rule returns."""

    def replaced(function: FunctionText, found: re.Match[bytes]) -> bytes:
        statements = rule(_parsed(found), function)
        return found[1] + b"\n\t".join(statements) if statements else found[0]

    if not re.search(opcode, text):  # far quicker than the search for statements
        return text
    return b"".join(
        _statement(opcode).sub(functools.partial(replaced, FunctionText(part)), part)
        for part in _FUNCTION_END.split(text)
    )
