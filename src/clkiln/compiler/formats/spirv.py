"""SPIR-V's numbers, and a module as a list of instructions."""

import array
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

MAGIC = b"\x03\x02\x23\x07"
HEADER_WORDS = 5
ID_BOUND = 3  # the header's word that all ids are below
SPEC_ID, BUILT_IN, LINKAGE_ATTRIBUTES, USER_SEMANTIC = 1, 11, 41, 5635  # decorations
LOCAL_SIZE, CONTRACTION_OFF, INITIALISER, FINALISER, SUB_GROUP_SIZE = 17, 31, 33, 34, 35  # modes
LOCAL_SIZE_ID = 38  # a mode too
OPENCL_C, OPENCL_CPP = 3, 4  # source languages. DPC++ calls SYCL the second
SUB_GROUP_BUILT_INS = range(36, 42)
SUB_GROUP_SCOPE = 3
EXPORT, IMPORT = 0, 1  # linkages
CONSTANT_STORAGE, LOCAL_STORAGE, GLOBAL_STORAGE, PRIVATE_STORAGE = 0, 4, 5, 7
PHYSICAL_32, OPENCL_MEMORY_MODEL = 1, 2
INLINE, DONT_INLINE = 1, 2  # a function's control bits
LEVEL_OPERAND = 2  # among an image instruction's optional operands

Instruction = tuple[int, Sequence[int]]  # opcode and operands


class Op(IntEnum):
    SOURCE_CONTINUED = 2
    SOURCE = 3
    SOURCE_EXTENSION = 4
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    LINE = 8
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    MEMORY_MODEL = 14
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_ARRAY = 28
    TYPE_STRUCT = 30
    TYPE_OPAQUE = 31
    TYPE_POINTER = 32
    TYPE_FUNCTION = 33
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    CONSTANT_NULL = 46
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    COPY_MEMORY = 63
    COPY_MEMORY_SIZED = 64
    PTR_ACCESS_CHAIN = 67
    IN_BOUNDS_PTR_ACCESS_CHAIN = 70
    DECORATE = 71
    IMAGE_WRITE = 99
    BITCAST = 124
    CONTROL_BARRIER = 224
    ATOMIC_LOAD = 227
    ATOMIC_EXCHANGE = 229
    LOOP_MERGE = 246
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    GROUP_ASYNC_COPY = 259
    GROUP_ALL = 261
    GROUP_SIGNED_MAX = 271
    NO_LINE = 317
    MODULE_PROCESSED = 330
    EXECUTION_MODE_ID = 331
    DECORATE_ID = 332
    NON_UNIFORM_BALLOT = 339
    NON_UNIFORM_SHUFFLE_XOR = 346
    INTEL_SHUFFLE = 5571
    INTEL_BLOCK_WRITE = 5576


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
    NON_UNIFORM = 61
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
    ATOMIC_FLOAT32_MIN_MAX = 5612
    ATOMIC_FLOAT64_MIN_MAX = 5613
    ATOMIC_FLOAT16_MIN_MAX = 5616
    INTEL_ANY_WIDTH = 5844  # ArbitraryPrecisionIntegersINTEL
    DOT_PRODUCT = 6019
    BIT_INSTRUCTIONS = 6025
    NON_UNIFORM_ROTATE = 6026
    ATOMIC_FLOAT32_ADD = 6033
    ATOMIC_FLOAT64_ADD = 6034
    ATOMIC_FLOAT16_ADD = 6095
    INTEL_BFLOAT16 = 6115
    INTEL_SPLIT_BARRIER = 6141
    MORE_COLLECTIVES = 6400  # GroupUniformArithmeticKHR


def instructions(module: bytes) -> Iterator[Instruction]:
    """Stops at an instruction that has no length or is cut short."""
    words = memoryview(module)[: len(module) // 4 * 4].cast("I")
    position = HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if not 0 < length <= len(words) - position:
            return
        yield opcode, words[position + 1 : position + length].tolist()
        position += length


def encode(module: bytes, body: Iterable[Instruction], bound: int = 0) -> bytes:
    """The header of `module` with other instructions, whose ids may reach up to a new `bound`."""
    words = array.array("I", module[: 4 * HEADER_WORDS])
    words[ID_BOUND] = bound or words[ID_BOUND]
    for opcode, operands in body:
        words.append((len(operands) + 1) << 16 | opcode)
        words.extend(operands)
    return words.tobytes()


def as_bytes(words: Sequence[int]) -> bytes:
    return array.array("I", words).tobytes()


def string(words: Sequence[int]) -> str:
    return as_bytes(words).partition(b"\0")[0].decode(errors="replace")


def string_words(text: bytes) -> list[int]:
    return array.array("I", text + bytes(4 - len(text) % 4)).tolist()
