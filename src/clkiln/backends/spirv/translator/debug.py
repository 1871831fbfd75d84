"""Where the translator's debug instructions and Khronos's other tools disagree.

Drivers read SPIR-V with the same translator, so its spelling is the one that ships.
"""

from clkiln.backends.spirv import names
from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Op

_CHECKSUM = "//__CSK_"
_DEBUG_SET = "OpenCL.DebugInfo.100"
_TYPE_POINTER = 3
_NO_STORAGE_CLASS = 0xFFFFFFFF
_FEWEST_OPERANDS: dict[int, int] = {Op.EXT_INST: 4, Op.EXT_INST_IMPORT: 2}


def mend(module: bytes) -> bytes:
    """Gives image, sampler and event types a storage class, without which no tool can parse it.

    The source's checksum goes: it covers line markers, and so the folder of the build.
    """
    debug_set, body = None, []
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.EXT_INST_IMPORT and spirv.string(operands[1:]) == _DEBUG_SET:
            debug_set = operands[0]
        if opcode == Op.STRING and spirv.string(operands[1:]).startswith(_CHECKSUM):
            operands = [operands[0], 0]
        is_pointer = opcode == Op.EXT_INST and tuple(operands[2:4]) == (debug_set, _TYPE_POINTER)
        if is_pointer and operands[5] == _NO_STORAGE_CLASS:
            operands = [*operands[:5], spirv.PRIVATE_STORAGE, *operands[6:]]
        body.append((opcode, operands))
    return spirv.encode(module, body)


def for_validator(module: bytes) -> bytes:
    """The module's code, without the descriptions of its types and variables.

    The validator holds those to Vulkan's rules, which have no float8 and no array bounds.
    Nor does it know the set that DPC++ writes.
    """
    if b"DebugInfo" not in module or not _is_well_formed(module):
        return module
    return names.with_lines_only(module)


def _is_well_formed(module: bytes) -> bool:
    body = list(spirv.instructions(module))
    if any(len(operands) < _FEWEST_OPERANDS.get(opcode, 0) for opcode, operands in body):
        return False
    return spirv.encode(module, body) == module
