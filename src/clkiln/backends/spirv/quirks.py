"""Rewrites what producers leave in a module, and the validator or the translator stumbles on."""

import itertools

from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Op

_OPENCL, _PRINTF = "OpenCL.std", 184
_ALIAS_DECLARATIONS = range(5911, 5914)
_ALIAS_DECORATIONS = 5914, 5915
_ALIAS_OPERANDS = 0x30000  # the last two of an access's optional operands
_PARTLY_DEFINED = {134, 135, 137, 138, 139, 194, 195, 196}  # integers' divisions, and shifts
_MASK_PLACES: dict[int, int] = {Op.LOAD: 3, Op.STORE: 2, Op.COPY_MEMORY: 2, Op.COPY_MEMORY_SIZED: 3}


def without_repeats(module: bytes) -> bytes:
    """Older translators state a decoration twice."""
    seen, body = set(), []
    for opcode, operands in spirv.instructions(module):
        if opcode != Op.DECORATE or tuple(operands) not in seen:
            body.append((opcode, operands))
        if opcode == Op.DECORATE:
            seen.add(tuple(operands))
    return spirv.encode(module, body)


def with_extension(module: bytes, name: str) -> bytes:
    """`ocloc` states the capability for its fast maths, and not the extension that has it."""
    body = list(spirv.instructions(module))
    stated = Op.EXTENSION, spirv.string_words(name.encode())
    if stated not in body:
        body.insert(sum(opcode == Op.CAPABILITY for opcode, _ in body), stated)
    return spirv.encode(module, body)


def without_alias_scopes(module: bytes) -> bytes:
    """DPC++'s hints. They would also hold across a barrier, as `restrict` must not."""
    body = []
    for opcode, operands in spirv.instructions(module):
        words, place = list(operands), _MASK_PLACES.get(opcode, len(operands))
        if place < len(words) and (count := (words[place] & _ALIAS_OPERANDS).bit_count()):
            words[place] &= ~_ALIAS_OPERANDS
            del words[-count:]
        is_hint = opcode in (Op.DECORATE, Op.DECORATE_ID) and words[1] in _ALIAS_DECORATIONS
        if not (is_hint or opcode in _ALIAS_DECLARATIONS):
            body.append((opcode, words))
    return spirv.encode(module, body)


def with_formats_as_characters(module: bytes) -> bytes:
    """From clang's IR the translator hands `printf` the whole array, and not its start."""
    body = list(spirv.instructions(module))
    start = next(index for index, (opcode, _) in enumerate(body) if opcode == Op.FUNCTION)
    sets = {w[0] for op, w in body if op == Op.EXT_INST_IMPORT and spirv.string(w[1:]) == _OPENCL}
    arrays = {words[1] for opcode, words in body[:start] if opcode == Op.VARIABLE}
    byte = next((w[0] for opcode, w in body if opcode == Op.TYPE_INT and w[1] == 8), None)
    fresh = itertools.count(memoryview(module).cast("I")[spirv.ID_BOUND])
    pointer, zero, declared, code = next(fresh), next(fresh), [], list[spirv.Instruction]()
    for opcode, words in body[start:]:
        is_printf = opcode == Op.EXT_INST and words[2] in sets and words[3] == _PRINTF
        if is_printf and byte and words[4] in arrays:
            declared = [
                (Op.TYPE_POINTER, [pointer, spirv.CONSTANT_STORAGE, byte]),
                (Op.CONSTANT_NULL, [words[0], zero]),
            ]
            first = next(fresh)
            code.append((Op.IN_BOUNDS_PTR_ACCESS_CHAIN, [pointer, first, words[4], zero, zero]))
            code.append((opcode, [*words[:4], first, *words[5:]]))
        else:
            code.append((opcode, words))
    if not declared:
        return module
    return spirv.encode(module, [*body[:start], *declared, *code], bound=next(fresh))


def with_plain_sizes(module: bytes) -> bytes:
    """The translator passes over a work-group size that is given by constants."""
    body = list(spirv.instructions(module))
    values = {words[1]: words[2] for op, words in body if op in (Op.CONSTANT, Op.SPEC_CONSTANT)}
    for index, (opcode, operands) in enumerate(body):
        is_size = opcode == Op.EXECUTION_MODE_ID and operands[1] == spirv.LOCAL_SIZE_ID
        if is_size and all(one in values for one in operands[2:]):
            size = [values[one] for one in operands[2:]]
            body[index] = Op.EXECUTION_MODE, [operands[0], spirv.LOCAL_SIZE, *size]
    return spirv.encode(module, body)


def with_operands_hidden(module: bytes) -> bytes:
    """The translator folds constants, and loses the whole expression around `1 / 0` or `1 << 40`.

    It does not look through a cast to the same type.
    """
    fresh = itertools.count(memoryview(module).cast("I")[spirv.ID_BOUND])
    body = list[spirv.Instruction]()
    for opcode, words in spirv.instructions(module):
        if opcode in _PARTLY_DEFINED:
            type_, result, first, second = words
            body.append((Op.BITCAST, [type_, hidden := next(fresh), first]))
            body.append((opcode, [type_, result, hidden, second]))
        else:
            body.append((opcode, words))
    return spirv.encode(module, body, bound=next(fresh))
