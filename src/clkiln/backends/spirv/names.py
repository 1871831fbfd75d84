"""Takes names and debug data out of a SPIR-V module, and leaves what drivers depend on.

`spirv-opt --strip-debug` takes too much. Without OpSource a driver offers only OpenCL C 1.2's
builtins, and Intel's GPU compiler silently drops a pointer to a variable that has no name.
"""

import array

from clkiln.backends.spirv import module

_OP_SOURCE, _OP_NAME, _OP_STRING, _OP_EXT_INST_IMPORT, _OP_EXT_INST = 3, 5, 7, 11, 12
_OP_FUNCTION, _OP_FUNCTION_PARAMETER, _OP_VARIABLE = 54, 55, 59
# The source's continuation, members' names, lines and the tools' history.
_FOR_PEOPLE = {2, 6, 8, 317, 330}
# Sources, strings, names, extensions, imports, the memory model, entry points and capabilities.
_UP_TO_NAMES = {2, 3, 4, 5, 6, 7, 10, 11, 14, 15, 16, 17, 331}
_DATA_CLASSES = (0, 5)  # constant and global
_BUILTIN_TYPE = "struct.ndrange_t"


def strip(spirv: bytes, *, keep_arguments: bool = False) -> bytes:
    """`keep_arguments` leaves what clGetKernelArgInfo answers with."""
    body = list(module.instructions(with_lines_only(spirv)))
    parameters = {operands[1] for opcode, operands in body if opcode == _OP_FUNCTION_PARAMETER}
    kept = []
    for opcode, operands in body:
        if opcode == _OP_NAME:
            is_wanted = keep_arguments and operands[0] in parameters
            is_wanted |= module.string(operands[1:]) == _BUILTIN_TYPE
        elif opcode == _OP_STRING:
            is_wanted = keep_arguments
        else:
            is_wanted = opcode not in _FOR_PEOPLE
        if is_wanted:
            kept.append((opcode, operands[:2] if opcode == _OP_SOURCE else operands))
    return name_variables(module.encode(spirv, kept))


def with_lines_only(spirv: bytes) -> bytes:
    """Drops the debug instructions for scopes, types and variables. OpLine stays."""
    debug_sets, kept = set(), []
    for opcode, operands in module.instructions(spirv):
        name = module.string(operands[1:]) if opcode == _OP_EXT_INST_IMPORT else ""
        if "DebugInfo" in name or name.startswith(("NonSemantic.", "SPIRV.debug")):
            debug_sets.add(operands[0])
        elif opcode != _OP_EXT_INST or operands[2] not in debug_sets:
            kept.append((opcode, operands))
    return module.encode(spirv, kept)


def name_variables(spirv: bytes) -> bytes:
    """Numbers the constant and global variables that have no name."""
    body = list(module.instructions(spirv))
    named, variables = set(), []
    for opcode, operands in body:
        if opcode == _OP_FUNCTION:
            break
        if opcode == _OP_NAME and module.string(operands[1:]):
            named.add(operands[0])
        elif opcode == _OP_VARIABLE and operands[2] in _DATA_CLASSES:
            variables.append(operands[1])
    end = next(index for index, (opcode, _) in enumerate(body) if opcode not in _UP_TO_NAMES)
    body[end:end] = [
        (_OP_NAME, [variable, *_words(b"gVar.%d" % number)])
        for number, variable in enumerate(found for found in variables if found not in named)
    ]
    return module.encode(spirv, body)


def _words(text: bytes) -> list[int]:
    return array.array("I", text + bytes(4 - len(text) % 4)).tolist()
