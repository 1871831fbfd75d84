"""Reads what a loader and the checks need from a SPIR-V module."""

import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

FLOAT16, FLOAT64, INT64_ATOMICS, IMAGE_BASIC, IMAGE_MIPMAP = 9, 10, 12, 13, 15  # capabilities

HEADER_WORDS = 5
_OP_MEMORY_MODEL, _OP_ENTRY_POINT, _OP_CAPABILITY = 14, 15, 17
_OP_FUNCTION, _OP_DECORATE = 54, 71
_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_PHYSICAL_32 = 1
_BUILTIN_VARIABLE = "__spirv_BuiltIn"


@dataclass(frozen=True)
class Summary:
    version: str
    address_bits: int
    capabilities: frozenset[int]
    kernels: tuple[str, ...]
    imports: tuple[str, ...]  # symbols that the module uses and does not define


def instructions(module: bytes) -> Iterator[tuple[int, Sequence[int]]]:
    """Each instruction's opcode and operands. The module must have been validated."""
    words = array.array("I", module)
    position = HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += length


def string(words: Sequence[int]) -> str:
    return array.array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def summarise(module: bytes) -> Summary:
    capabilities, kernels, imports, address_bits = set(), [], [], 64
    for opcode, operands in instructions(module):
        if opcode == _OP_CAPABILITY:
            capabilities.add(operands[0])
        elif opcode == _OP_MEMORY_MODEL and operands[0] == _PHYSICAL_32:
            address_bits = 32
        elif opcode == _OP_ENTRY_POINT:
            kernels.append(string(operands[2:]))
        elif opcode == _OP_DECORATE and operands[1] == _LINKAGE_ATTRIBUTES:
            name = string(operands[2:])
            if operands[-1] == _IMPORT and not name.startswith(_BUILTIN_VARIABLE):
                imports.append(name)
        elif opcode == _OP_FUNCTION:
            break
    version = f"{module[6]}.{module[5]}"
    return Summary(version, address_bits, frozenset(capabilities), tuple(kernels), tuple(imports))
