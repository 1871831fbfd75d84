"""Reads and rewrites the words of a SPIR-V module."""

import array
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

MAGIC = b"\x03\x02\x23\x07"
HEADER_WORDS = 5

Instruction = tuple[int, Sequence[int]]  # opcode and operands

_OP_SOURCE, _OP_MEMORY_MODEL, _OP_ENTRY_POINT, _OP_CAPABILITY = 3, 14, 15, 17
_OP_SPEC_CONSTANT_OP, _OP_FUNCTION, _OP_VARIABLE, _OP_DECORATE = 52, 54, 59, 71
_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_PHYSICAL_32, _OPENCL_MEMORY_MODEL = 1, 2
_WORKGROUP, _CROSS_WORKGROUP = 4, 5
_BUILTIN_VARIABLE = "__spirv_BuiltIn"


class Capability(IntEnum):
    FLOAT16 = 9
    FLOAT64 = 10
    INT64_ATOMICS = 12
    IMAGE_BASIC = 13
    IMAGE_READ_WRITE = 14
    IMAGE_MIPMAP = 15
    PIPES = 17
    GROUPS = 18
    DEVICE_ENQUEUE = 19
    GENERIC_POINTER = 38
    NON_UNIFORM_VOTE = 62
    NON_UNIFORM_ARITHMETIC = 63
    NON_UNIFORM_BALLOT = 64
    NON_UNIFORM_SHUFFLE = 65
    NON_UNIFORM_SHUFFLE_RELATIVE = 66
    NON_UNIFORM_CLUSTERED = 67
    INTEL_SHUFFLE = 5568
    INTEL_BUFFER_BLOCKS = 5569
    INTEL_IMAGE_BLOCKS = 5570
    INTEL_MEDIA_BLOCKS = 5579
    DOT_PRODUCT = 6019
    BIT_INSTRUCTIONS = 6025
    NON_UNIFORM_ROTATE = 6026


# What in clang's IR gives a module a capability, for `frontend.unsupported`.
USES = {
    Capability.FLOAT16: r"\bhalf\b",
    Capability.FLOAT64: r"\bdouble\b",
    Capability.INT64_ATOMICS: r"@_Z\d+atom.*[lm]",
    Capability.IMAGE_BASIC: "ocl_image",
    Capability.IMAGE_READ_WRITE: r"ocl_image\w*_rw",
    Capability.PIPES: r"@__\w*pipe|reserve_id",
    Capability.GROUPS: r"@_Z\d+(work|sub)_group_(?!barrier)",
    Capability.DEVICE_ENQUEUE: "enqueue_|clk_?event|ndrange_|default_queue|user_event",
    Capability.GENERIC_POINTER: r"addrspace\(4\)",
}


@dataclass
class Summary:
    version: str
    capabilities: set[int]
    kernels: list[str]
    imports: list[str]  # symbols that the module uses and does not define
    address_bits: int = 64
    language_version: int = 0  # 102000 for OpenCL C 1.2
    for_opencl: bool = False
    has_local_variables: bool = False
    has_global_variables: bool = False
    computes_global_address: bool = False  # in an initialiser


def instructions(module: bytes) -> Iterator[Instruction]:
    """The module must have been validated, or come from the translator."""
    words = array.array("I", module)
    position = HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += length


def encode(module: bytes, body: Iterable[Instruction]) -> bytes:
    """The header of `module` with other instructions."""
    words = array.array("I", module[: 4 * HEADER_WORDS])
    for opcode, operands in body:
        words.append((len(operands) + 1) << 16 | opcode)
        words.extend(operands)
    return words.tobytes()


def string(words: Sequence[int]) -> str:
    return array.array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def summarise(module: bytes) -> Summary:
    summary = Summary(f"{module[6]}.{module[5]}", set(), [], [])
    global_variables = set()
    for opcode, operands in instructions(module):
        if opcode == _OP_CAPABILITY:
            summary.capabilities.add(operands[0])
        elif opcode == _OP_MEMORY_MODEL:
            summary.address_bits = 32 if operands[0] == _PHYSICAL_32 else 64
            summary.for_opencl = operands[1] == _OPENCL_MEMORY_MODEL
        elif opcode == _OP_SOURCE:
            summary.language_version = operands[1]
        elif opcode == _OP_ENTRY_POINT:
            summary.kernels.append(string(operands[2:]))
        elif opcode == _OP_DECORATE and operands[1] == _LINKAGE_ATTRIBUTES:
            name = string(operands[2:])
            if operands[-1] == _IMPORT and not name.startswith(_BUILTIN_VARIABLE):
                summary.imports.append(name)
        elif opcode == _OP_VARIABLE:
            summary.has_local_variables |= operands[2] == _WORKGROUP
            if operands[2] == _CROSS_WORKGROUP:
                summary.has_global_variables = True
                global_variables.add(operands[1])
        elif opcode == _OP_SPEC_CONSTANT_OP:
            summary.computes_global_address |= operands[3] in global_variables
        elif opcode == _OP_FUNCTION:
            break
    return summary


def with_whole_interfaces(module: bytes) -> bytes:
    """From 1.4 on, an entry point lists the variables that it uses. The translator misses some."""
    if module[5] < 4:
        return module
    body = list(instructions(module))
    declarations = itertools.takewhile(lambda instruction: instruction[0] != _OP_FUNCTION, body)
    variables = [operands[1] for opcode, operands in declarations if opcode == _OP_VARIABLE]
    for index, (opcode, operands) in enumerate(body):
        if opcode == _OP_ENTRY_POINT:
            end_of_name = 3 + array.array("I", operands[2:]).tobytes().index(0) // 4
            body[index] = opcode, [*operands[:end_of_name], *variables]
    return encode(module, body)
