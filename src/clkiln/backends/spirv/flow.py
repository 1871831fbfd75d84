"""Mends a SPIR-V module's hints about loops and calls."""

from clkiln.backends.spirv import module

_OP_FUNCTION = 54
_OP_LOOP_MERGE, _OP_LABEL, _OP_BRANCH, _OP_BRANCH_CONDITIONAL = 246, 248, 249, 250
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


def with_helpers_inlined(spirv: bytes) -> bytes:
    """In a function that stays apart, PoCL 3.1 ignores a barrier and crashes on `get_local_id`."""
    body = list(module.instructions(spirv))
    for index, (opcode, operands) in enumerate(body):
        if opcode == _OP_FUNCTION:
            control = operands[2] & ~_DONT_INLINE | _INLINE
            body[index] = opcode, [*operands[:2], control, *operands[3:]]
    return module.encode(spirv, body)
