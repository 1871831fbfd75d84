"""Says so where two addresses are a constant apart, so that their loads are shared or joined.

LLVM misses most such pairs among a thread's work-items, having simplified each index by itself.
"""

import math
from collections import Counter
from functools import cache

from clkiln.backends.nvidia.passes.strides import ARITHMETIC, Polynomial, combined
from clkiln.compiler.ir import blocks, llvm, passes
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_DEEPEST = 24
_SMALL = 1 << 26


@passes.each_function
def relate(module: Module, function: Value) -> None:
    for block in function.blocks:
        firsts: dict[object, tuple[Value, int]] = {}
        for one in blocks.instructions(block):
            if one.opcode in (Opcode.LOAD, Opcode.STORE):
                root, offset = _place(module, address := one.operands[-1])
                constant = offset.pop((), 0)
                first, its = firsts.setdefault((root, _terms(offset, 64)), (address, constant))
                if first != address:
                    step = integer(module.size_type, (constant - its) % 2**64)
                    near = Builder(one).build(llvm.BuildGEP2, module.integer_type(8), first, [step])
                    llvm.SetOperand(one, len(one.operands) - 1, near)
    _wrapping.cache_clear()
    _exact.cache_clear()
    module.run_passes_on(function, "early-cse,gvn,adce,infer-alignment")


def _place(module: Module, address: Value) -> tuple[Value, Polynomial]:
    steps = []
    while address.opcode == Opcode.ELEMENT_ADDRESS and len(address.operands) == 2:
        size = module.size_of(llvm.GetGEPSourceElementType(address))
        address, index = address.operands
        steps.append((size, index))
    unknown = [index for size, index in steps if not _is_small(size, index)]
    is_from_start = address.is_a("Argument") and len(unknown) == 1
    offset = Polynomial()
    for size, index in steps:
        if is_from_start and index.opcode == Opcode.SEXT and index.operands[0].type.width == 32:
            own = _from_start(index.operands[0])
        else:
            own = _wrapping(index, 0) if index.type.width == 64 else _exact(index, True, 0)
        offset.update({term: size * factor for term, factor in own.items()})
    return address, offset


def _is_small(size: int, index: Value) -> bool:
    return index.is_a("ConstantInt") and abs(size * _exact(index, True, 0)[()]) < _SMALL


def _from_start(index: Value) -> Polynomial:
    """A version's argument is the start of a buffer, so an `int` that leads into it is hardly
    negative. Two that would be near each other if they did not wrap therefore are."""
    rest = _wrapping(index, 0).copy()
    constant = (rest.pop((), 0) + 2**31) % 2**32 - 2**31
    if abs(constant) >= _SMALL:
        return _exact(index, True, 0)
    return Counter({(_terms(rest, 32),): 1, (): constant})


def _terms(total: Polynomial, width: int) -> frozenset[tuple[object, int]]:
    reduced = ((term, factor % 2**width) for term, factor in total.items())
    return frozenset(pair for pair in reduced if pair[1])


@cache
def _wrapping(value: Value, depth: int) -> Polynomial:
    """It equals the value in as many bits as that has."""
    total = Polynomial()
    if value.is_a("ConstantInt"):
        return Counter({(): value.integer})
    if depth < _DEEPEST and value.opcode in (Opcode.SEXT, Opcode.ZEXT):
        total = _widened(value, depth)
    elif depth < _DEEPEST and _is_arithmetic(value):
        total = combined(value, *(_wrapping(one, depth + 1) for one in value.operands))
    return total or Counter({(value,): 1})


def _is_arithmetic(value: Value) -> bool:
    is_number = value.opcode in ARITHMETIC and value.type.kind == TypeKind.INTEGER
    return is_number and (value.opcode != Opcode.OR or bool(llvm.GetIsDisjoint(value)))


def _widened(value: Value, depth: int) -> Polynomial:
    is_signed = value.opcode == Opcode.SEXT or bool(llvm.GetNNeg(value))
    return _exact(value.operands[0], is_signed, depth + 1)


@cache
def _exact(value: Value, is_signed: bool, depth: int) -> Polynomial:
    """It equals the number that the value stands for."""
    width = value.type.width
    if value.is_a("ConstantInt"):
        sign = is_signed << width - 1
        return Counter({(): (value.integer ^ sign) - sign})
    fits = llvm.GetNSW if is_signed else llvm.GetNUW
    if depth < _DEEPEST and _is_arithmetic(value) and (value.opcode == Opcode.OR or fits(value)):
        total = combined(value, *(_exact(one, is_signed, depth + 1) for one in value.operands))
        if total:
            return total
    # It may wrap, but not for the bits of its constant that are below those of all other terms.
    rest = _wrapping(value, depth).copy()
    constant = rest.pop((), 0) % 2**width
    low = constant % math.gcd(1 << width - 1, *rest.values())
    return Counter({((width, is_signed, _terms(rest, width), constant - low),): 1, (): low})
