"""Mends the addresses that the translator writes into initialisers.

LLVM's pointers have no type, so no IR can ask for the cast that is missing there. The validator
does not look inside these constants, and a driver would scale each offset by the wrong size.
"""

import array

from clkiln.backends.spirv.module import HEADER_WORDS, instructions

_OP_CONSTANT_NULL, _OP_CONSTANT_COMPOSITE, _OP_SPEC_CONSTANT_COMPOSITE = 46, 44, 51
_OP_SPEC_CONSTANT_OP, _OP_FUNCTION, _OP_VARIABLE, _OP_BITCAST = 52, 54, 59, 124
_POINTER_STEPS = (67, 70)  # OpPtrAccessChain, OpInBoundsPtrAccessChain
_BOUND = 3  # the header's word that all ids are below


def mend(module: bytes) -> bytes:
    words = array.array("I", module[: 4 * HEADER_WORDS])
    types: dict[int, int] = {}
    computed: set[int] = set()
    position = HEADER_WORDS

    def emit(opcode: int, *operands: int) -> None:
        words.extend([(len(operands) + 1) << 16 | opcode, *operands])

    for opcode, found in instructions(module):
        if opcode == _OP_FUNCTION:
            break
        position += len(found) + 1
        operands = list(found)
        if opcode == _OP_SPEC_CONSTANT_OP:
            result_type, result, operation, base, *indices = operands
            computed.add(result)
            keeps_type = operation in _POINTER_STEPS and len(indices) == 1
            if keeps_type and types.get(base) != result_type:
                operands[3] = words[_BOUND]
                words[_BOUND] += 1
                emit(_OP_SPEC_CONSTANT_OP, result_type, operands[3], _OP_BITCAST, base)
        elif opcode == _OP_CONSTANT_COMPOSITE and computed.intersection(operands[2:]):
            opcode = _OP_SPEC_CONSTANT_COMPOSITE
            computed.add(operands[1])
        if opcode in (_OP_VARIABLE, _OP_SPEC_CONSTANT_OP, _OP_CONSTANT_NULL):
            types[operands[1]] = operands[0]
        emit(opcode, *operands)
    return words.tobytes() + module[4 * position :]
