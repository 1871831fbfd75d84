"""Where the translator's debug instructions and Khronos's other tools disagree.

Drivers read SPIR-V with the same translator, so its spelling is the one that ships.
"""

import array

from clkiln.backends.spirv import module, names

_OP_STRING, _OP_EXT_INST_IMPORT, _OP_EXT_INST = 7, 11, 12
_CHECKSUM = "//__CSK_"
_DEBUG_SET = "OpenCL.DebugInfo.100"
_TYPE_POINTER = 3
_NO_STORAGE_CLASS, _FUNCTION_STORAGE = 0xFFFFFFFF, 7


def mend(spirv: bytes) -> bytes:
    """Gives image, sampler and event types a storage class, without which no tool can parse it.

    The source's checksum goes: it covers line markers, and so the folder of the build.
    """
    debug_set, body = None, []
    for opcode, operands in module.instructions(spirv):
        if opcode == _OP_EXT_INST_IMPORT and module.string(operands[1:]) == _DEBUG_SET:
            debug_set = operands[0]
        if opcode == _OP_STRING and module.string(operands[1:]).startswith(_CHECKSUM):
            operands = [operands[0], 0]
        is_pointer = opcode == _OP_EXT_INST and tuple(operands[2:4]) == (debug_set, _TYPE_POINTER)
        if is_pointer and operands[5] == _NO_STORAGE_CLASS:
            operands = [*operands[:5], _FUNCTION_STORAGE, *operands[6:]]
        body.append((opcode, operands))
    return module.encode(spirv, body)


def for_validator(spirv: bytes) -> bytes:
    """The module's code, without the descriptions of its types and variables.

    The validator holds those to Vulkan's rules, which have no float8 and no array bounds.
    """
    if _DEBUG_SET.encode() not in spirv or not _is_well_formed(spirv):
        return spirv
    return names.with_lines_only(spirv)


def _is_well_formed(spirv: bytes) -> bool:
    words, position = array.array("I", spirv), module.HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if length < {_OP_EXT_INST: 5, _OP_EXT_INST_IMPORT: 3}.get(opcode, 1):
            return False
        position += length
    return position == len(words)
