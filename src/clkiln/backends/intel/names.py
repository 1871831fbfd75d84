"""Names a stripped SPIR-V module's variables.

Intel's compiler relocates a pointer in constant data by the name of what it points to. Given no
name, it silently writes a relocation against nothing.
"""

import array

from clkiln.backends.spirv import module

_OP_NAME, _OP_FUNCTION, _OP_VARIABLE = 5, 54, 59
# Sources, strings, names, extensions, imports, the memory model, entry points and capabilities.
_BEFORE_NAMES = {2, 3, 4, 5, 6, 7, 10, 11, 14, 15, 16, 17, 331}
_DATA_CLASSES = (0, 5)  # constant and global


def name_variables(spirv: bytes) -> bytes:
    named, variables = set(), []
    position = end_of_names = module.HEADER_WORDS
    for opcode, operands in module.instructions(spirv):
        if opcode == _OP_FUNCTION:
            break
        if opcode in _BEFORE_NAMES and position == end_of_names:
            end_of_names += 1 + len(operands)
        position += 1 + len(operands)
        if opcode == _OP_NAME and module.string(operands[1:]):
            named.add(operands[0])
        elif opcode == _OP_VARIABLE and operands[2] in _DATA_CLASSES:
            variables.append(operands[1])
    added = array.array("I")
    for number, variable in enumerate(found for found in variables if found not in named):
        name = b"gVar.%d" % number
        words = array.array("I", name + bytes(4 - len(name) % 4))
        added.extend([(2 + len(words)) << 16 | _OP_NAME, variable, *words])
    return spirv[: 4 * end_of_names] + added.tobytes() + spirv[4 * end_of_names :]
