"""Mends a SPIR-V module's hints about loops and calls."""

import graphlib
from collections import defaultdict

from clkiln.backends.spirv import module

_OP_FUNCTION, _OP_FUNCTION_CALL = 54, 57
_OP_LOOP_MERGE, _OP_LABEL, _OP_BRANCH, _OP_BRANCH_CONDITIONAL = 246, 248, 249, 250
_SYNCHRONISING = (224, 259, 260)  # OpControlBarrier, OpGroupAsyncCopy, OpGroupWaitEvents
_INLINE, _DONT_INLINE = 1, 2


def without_invalid_hints(spirv: bytes) -> bytes:
    """Drops the unrolling hints that the translator misplaces, as where loops share an exit."""
    body, kept, exits, block = list(module.instructions(spirv)), [], set(), 0
    for index, (opcode, operands) in enumerate(body):
        if opcode == _OP_LABEL:
            block = operands[0]
        elif opcode == _OP_LOOP_MERGE:
            end, latch = operands[:2]
            before_branch = body[index + 1][0] in (_OP_BRANCH, _OP_BRANCH_CONDITIONAL)
            if end in exits or end in (block, latch) or not before_branch:
                continue
            exits.add(end)
        kept.append((opcode, operands))
    return spirv if len(kept) == len(body) else module.encode(spirv, kept)


def with_barriers_inlined(spirv: bytes) -> bytes:
    """Marks each function that leads to a barrier for inlining. PoCL 3.1 ignores it otherwise."""
    body, callees, marked, function = list(module.instructions(spirv)), defaultdict(set), set(), 0
    for opcode, operands in body:
        if opcode == _OP_FUNCTION:
            function = operands[1]
        elif opcode == _OP_FUNCTION_CALL:
            callees[function].add(operands[2])
        elif opcode in _SYNCHRONISING:
            marked.add(function)
    for function in graphlib.TopologicalSorter(callees).static_order():
        if callees[function] & marked:
            marked.add(function)
    for index, (opcode, operands) in enumerate(body):
        if opcode == _OP_FUNCTION and operands[1] in marked:
            control = operands[2] & ~_DONT_INLINE | _INLINE
            body[index] = opcode, [*operands[:2], control, *operands[3:]]
    return module.encode(spirv, body)
